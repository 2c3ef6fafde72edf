package stdlib

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func stringModule() Module {
	return Module{Doc: "Strings. Lengths and positions count characters, not bytes.", Functions: []Function{
		textual("format(format: string, ...) -> string",
			"Fills each `{}` with the next argument: a string as it is, any other value as JSON. `{{` and `}}` give a brace.",
			format).whole(),
		unary("is_empty(input: string) -> bool", "Whether the string has no characters.",
			func(v value.Value) value.Value { return value.Bool(v.Str() == "") }),
		unary("len(input: string) -> integer", "The number of characters.",
			func(v value.Value) value.Value { return integer(utf8.RuneCountInString(v.Str())) }),
		unary("bytes(input: string) -> integer", "The number of bytes in UTF-8.", byteCount),
		native("contains(input: string, part: string) -> bool", "Whether `part` occurs in the string.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				return value.Bool(strings.Contains(args[0].Str(), args[1].Str())), nil
			}),
		native("replace(input: string, old: string, new: string) -> string", "Replaces every `old` with `new`.", replaceText),
		unary("trim(input: string) -> string", "Removes white space from both ends.",
			func(v value.Value) value.Value { return trimEnd(trimStart(v)) }),
		unary("trim_start(input: string) -> string", "Removes white space from the start.", trimStart),
		unary("trim_end(input: string) -> string", "Removes white space from the end.", trimEnd),
		textual("lowercase(input: string) -> string", "The string in lower case.",
			func(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
				return appendLower(dst, args[0].Str()), nil
			}),
		textual("uppercase(input: string) -> string", "The string in upper case.",
			func(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
				return appendUpper(dst, args[0].Str()), nil
			}),
		textual("capitalize(input: string) -> string", "The string with its first character in upper case.",
			func(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
				s := args[0].Str()
				_, size := utf8.DecodeRuneInString(s)
				return append(appendUpper(dst, s[:size]), s[size:]...), nil
			}),
		native("substr(input: string, start: integer, end: integer) -> string",
			"The characters from `start` up to, but without, `end`. As in Tremor, a `start` past the last "+
				"character counts as 0, and a `start` after `end` gives the whole string.", substring),
		native("split(input: string, separator: string) -> array", "The parts between the separators.", splitText),
		native("reverse(input: string) -> string", "The characters in reverse order.", reverseText),
		textual("from_utf8_lossy(bytes: binary) -> string", "Reads bytes as UTF-8, with U+FFFD for each invalid sequence.", repairUTF8),
		unary("into_binary(input: string) -> binary", "The bytes of the string.",
			func(v value.Value) value.Value { return value.Bytes(v.Bytes()) }),
	}}
}

func byteCount(v value.Value) value.Value { return integer(len(v.Str())) }

func trimStart(v value.Value) value.Value {
	s := v.Str()
	return v.Slice(len(s)-len(strings.TrimLeftFunc(s, unicode.IsSpace)), len(s))
}

func trimEnd(v value.Value) value.Value {
	return v.Slice(0, len(strings.TrimRightFunc(v.Str(), unicode.IsSpace)))
}

func format(dst []byte, ctx *event.Context, args []value.Value) ([]byte, error) {
	template, fillers := args[0].Str(), args[1:]
	for i := 0; i < len(template); i++ {
		c := template[i]
		if c != '{' && c != '}' && c != '\\' {
			dst = append(dst, c)
			continue
		}
		switch pair := template[i:min(i+2, len(template))]; {
		case pair == "{}":
			if len(fillers) == 0 {
				return nil, errors.New("the format has more `{}` than there are arguments")
			}
			var err error
			if dst, err = appendText(dst, ctx, fillers[0]); err != nil {
				return nil, err
			}
			fillers = fillers[1:]
		case pair == "{{", pair == "}}", pair == `\{`, pair == `\}`:
			dst = append(dst, pair[1])
		case c == '\\' && len(pair) == 2:
			dst = append(dst, pair...)
		default:
			return nil, fmt.Errorf("the format has a lone `%c` at byte %d; write it twice", c, i)
		}
		i++
	}
	if len(fillers) > 0 {
		return nil, errors.New("the format has fewer `{}` than there are arguments")
	}
	return dst, nil
}

func replaceText(ctx *event.Context, args []value.Value) (value.Value, error) {
	s, old, replacement := args[0].Str(), args[1].Str(), args[2].Str()
	count := strings.Count(s, old)
	if count == 0 {
		return args[0], nil
	}
	size := len(s) + count*(len(replacement)-len(old))
	if err := fits(ctx, size, 1); err != nil {
		return value.Value{}, err
	}
	text := ctx.Arena.Alloc(size)[:0]
	for i := range count {
		at := nextSeparator(s, old, i)
		text, s = append(append(text, s[:at]...), replacement...), s[at+len(old):]
	}
	return value.String(value.Borrow(append(text, s...))), nil
}

// nextSeparator finds the nth separator in the rest of a string. An empty one stands before each
// character, and after the last.
func nextSeparator(rest, separator string, n int) int {
	if separator == "" && n > 0 {
		_, size := utf8.DecodeRuneInString(rest)
		return size
	}
	return strings.Index(rest, separator)
}

func splitText(ctx *event.Context, args []value.Value) (value.Value, error) {
	s, separator := args[0].Str(), args[1].Str()
	count, next := strings.Count(s, separator), 0
	return arrayOf(ctx, count+1, itemSize, func(i int) value.Value {
		from, to := next, len(s)
		if i < count {
			to = from + nextSeparator(s[from:], separator, i)
		}
		next = to + len(separator)
		return args[0].Slice(from, to)
	})
}

func substring(_ *event.Context, args []value.Value) (value.Value, error) {
	start, err := natural("`start`", args[1])
	if err != nil {
		return value.Value{}, err
	}
	end, err := natural("`end`", args[2])
	if err != nil {
		return value.Value{}, err
	}
	s := args[0].Str()
	from, to, n := 0, len(s), uint64(0)
	for i := range s {
		if n == start {
			from = i
		}
		if n == end {
			to = i
		}
		if n++; n > max(start, end) {
			break
		}
	}
	if from > to {
		return args[0], nil
	}
	return args[0].Slice(from, to), nil
}

func reverseText(ctx *event.Context, args []value.Value) (value.Value, error) {
	s := args[0].Str()
	text := ctx.Arena.Alloc(len(s))
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		copy(text[len(s)-size:], s[:size])
		s = s[size:]
	}
	return value.String(value.Borrow(text)), nil
}

func repairUTF8(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
	s := args[0].Str()
	if utf8.ValidString(s) {
		return append(dst, s...), nil
	}
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		// The start of a character that was cut short is one fault, however many bytes it has.
		for r == utf8.RuneError && size < len(s) && !utf8.FullRuneInString(s[:size+1]) {
			size++
		}
		dst, s = utf8.AppendRune(dst, r), s[size:]
	}
	return dst, nil
}
