package json

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// quoted reads the string whose opening quote is at start.
func (s *scanner) quoted(start int, build bool) (value.Value, int) {
	text, marks, escaped := s.text, vector.MarksIn(s.marks), false
	for i := start + 1; ; {
		i = marks.Next(i)
		switch c := at(text, i); {
		case c == '"':
			if !escaped || !build {
				return value.PlainString(text[start+1 : i]), i + 1
			}
			return value.String(s.unescape(start+1, i)), i + 1
		case c == '\\':
			if escaped = true; at(text, i+1) == '"' {
				i += quotingLength(text[i:])
				continue
			}
			if !isEscape(text, i+1) {
				return value.Value{}, s.fail(i+1, "an escape such as \\n or \\u00e9")
			}
			i += 2 // the digits of a \u are not marked
		case c >= utf8.RuneSelf:
			from := i
			for at(text, i) >= utf8.RuneSelf {
				i++
			}
			s.badUTF8 = s.badUTF8 || !utf8.ValidString(text[from:i])
		default:
			return value.Value{}, s.fail(i, "the rest of the string")
		}
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexDigits has 16 more than the value of each hexadecimal digit, and 0 for any other byte.
var hexDigits = [256]byte{
	'0': 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 'A': 26, 27, 28, 29, 30, 31, 'a': 26, 27, 28, 29, 30, 31,
}

// isEscape reports whether what follows a backslash is valid. Which kind of escape comes next is
// not to be predicted, so it tests for both without a branch.
func isEscape(text string, i int) bool {
	if len(text)-i < len("u0000") {
		return unescaped[at(text, i)] != 0
	}
	e := text[i : i+len("u0000")]
	isU := byte((uint32(e[0]^'u') - 1) >> 8)
	return unescaped[e[0]]|isU&hexDigits[e[1]]&hexDigits[e[2]]&hexDigits[e[3]]&hexDigits[e[4]] != 0
}

// hex4 returns the value of the four valid hexadecimal digits at i.
func hex4(text string, i int) (r rune) {
	for _, c := range value.View(text[i : i+4]) {
		r = r<<4 | rune(hexDigits[c]%16)
	}
	return r
}

// unescape decodes validated text. Half a surrogate pair becomes U+FFFD.
func (s *scanner) unescape(from, to int) string {
	text, out := s.text, s.arena.Alloc(to - from)[:0]
	for i := from; ; {
		i = vector.MarksIn(s.marks).Next(i)
		for text[i] >= utf8.RuneSelf {
			i++
		}
		if i < to && text[i] != '\\' {
			continue
		}
		out = append(out, text[from:i]...)
		switch {
		case i == to:
			return value.Borrow(out)
		case text[i+1] != 'u':
			out = append(out, unescaped[text[i+1]])
			i += 2
		default:
			r := hex4(text, i+2)
			if i += 6; utf16.IsSurrogate(r) && strings.HasPrefix(text[i:], `\u`) {
				if pair := utf16.DecodeRune(r, hex4(text, i+2)); pair != utf8.RuneError {
					r, i = pair, i+6
				}
			}
			out = utf8.AppendRune(out, r)
		}
		from = i
	}
}

func skipDigits(text string, i int) int {
	for at(text, i)-'0' <= 9 {
		i++
	}
	return i
}

// So many digits before the point always fit.
const sureInteger, sureFloat = 18, 300

// number reads a number without converting it, unless its range is in doubt.
func (s *scanner) number(start int) (value.Value, int) {
	text, first := s.text, start
	if at(text, first) == '-' {
		first++
	}
	i := skipDigits(text, first)
	whole := i - first
	switch {
	case whole == 0:
		return value.Value{}, s.fail(i, "a value")
	case whole > 1 && text[first] == '0':
		return value.Value{}, s.fail(first, "a number without leading zeros")
	}
	c := at(text, i)
	if c != '.' && c|0x20 != 'e' {
		if whole <= sureInteger {
			return value.IntDigits(text[start:i]), i
		}
		if v, fits := longInteger(text[start:i]); fits {
			return v, i
		}
	}
	if c == '.' {
		if first, i = i+1, skipDigits(text, i+1); i == first {
			return value.Value{}, s.fail(i, "a digit")
		}
	}
	doubtful := whole > sureFloat
	if at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		if first, i = i, skipDigits(text, i); i == first {
			return value.Value{}, s.fail(i, "a digit")
		}
		doubtful = whole > sureFloat-99 || i-first > 2
	}
	if doubtful {
		if _, err := strconv.ParseFloat(text[start:i], 64); err != nil {
			return value.Value{}, s.fail(start, "a number that fits a 64-bit float")
		}
	}
	return value.FloatDigits(text[start:i]), i
}

// longInteger compares the digits with those of the limits: times in nanoseconds come this way.
func longInteger(digits string) (v value.Value, fits bool) {
	const maxInt, minInt, maxUint = "9223372036854775807", "-9223372036854775808", "18446744073709551615"
	within := func(limit string) bool {
		return len(digits) < len(limit) || len(digits) == len(limit) && digits <= limit
	}
	switch {
	case digits[0] == '-':
		return value.IntDigits(digits), within(minInt)
	case within(maxInt):
		return value.IntDigits(digits), true
	case within(maxUint):
		n, _ := strconv.ParseUint(digits, 10, 64)
		return value.Uint(n), true
	default:
		return v, false
	}
}
