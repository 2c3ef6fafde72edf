package stdlib

import (
	"regexp/syntax"
	"strconv"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract/regex"
)

type regexCache = cache[*regex.Regex]

func reModule() Module {
	with := func(signature, doc string, build func(*regexCache) Call) Function {
		return prepared(signature, doc, func(constants []*value.Value) (Call, error) {
			patterns := &regexCache{compile: compileRegex}
			return build(patterns), patterns.prime(constants, 0)
		})
	}
	return Module{Doc: "Regular expressions, in the [syntax of the `re` extractor](extractors.md#regular-expressions).", Functions: []Function{
		with("is_match(regex: string, input: string) -> bool", "Whether the expression matches anywhere in the input.", isMatch),
		with("replace(regex: string, input: string, with: string) -> string",
			"Replaces the first match. In `with`, `$1`, `$name` and `${name}` stand for groups, and `$$` for a dollar sign.",
			func(patterns *regexCache) Call { return replacer(patterns, false).call() }),
		with("replace_all(regex: string, input: string, with: string) -> string", "Replaces every match, as `replace` does the first.",
			func(patterns *regexCache) Call { return replacer(patterns, true).call() }),
		with("find_all(regex: string, input: string) -> array",
			"The text of each match or, where a group took part in it, of the first such group.", finder),
		with("split(regex: string, input: string) -> array", "The parts between the matches.", splitter),
	}}
}

func compileRegex(pattern string) (*regex.Regex, int, error) {
	compiled, err := regex.Compile(pattern, regex.Options{})
	if err != nil {
		return nil, 0, err
	}
	return compiled, 50 + 10*compiled.Size(), nil
}

func isMatch(patterns *regexCache) Call {
	return func(_ *event.Context, args []value.Value) (value.Value, error) {
		pattern, err := patterns.get(args[0].Str())
		return value.Bool(err == nil && pattern.Find(args[1].Str()) != nil), err
	}
}

func splitter(patterns *regexCache) Call {
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		pattern, err := patterns.get(args[0].Str())
		if err != nil {
			return value.Value{}, err
		}
		input, parts, from := args[1], ctx.Arena.NewArray(4), 0
		matches := pattern.All(input.Str())
		for spans := matches.Next(); spans != nil; spans = matches.Next() {
			// An array that doubles as it grows leaves as much again behind.
			if err := fits(ctx, parts.Len(), 2*itemSize); err != nil {
				return value.Value{}, err
			}
			parts.Append(input.Slice(from, spans[0]))
			from = spans[1]
		}
		parts.Append(input.Slice(from, len(input.Str())))
		return parts.Value(), nil
	}
}

func finder(patterns *regexCache) Call {
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		pattern, err := patterns.get(args[0].Str())
		if err != nil {
			return value.Value{}, err
		}
		input, found := args[1], ctx.Arena.NewArray(4)
		matches := pattern.All(input.Str())
		for spans := matches.Next(); spans != nil; spans = matches.Next() {
			if err := fits(ctx, found.Len(), 2*itemSize); err != nil {
				return value.Value{}, err
			}
			at := 2
			for at < len(spans) && spans[at] < 0 {
				at += 2
			}
			at %= len(spans) // the whole match, if no group took part
			found.Append(input.Slice(spans[at], spans[at+1]))
		}
		return found.Value(), nil
	}
}

func replacer(patterns *regexCache, all bool) writer {
	return func(dst []byte, ctx *event.Context, args []value.Value) ([]byte, error) {
		pattern, err := patterns.get(args[0].Str())
		if err != nil {
			return nil, err
		}
		input, from := args[1].Str(), 0
		matches := pattern.All(input)
		for spans := matches.Next(); spans != nil; spans = matches.Next() {
			dst, from = append(dst, input[from:spans[0]]...), spans[1]
			for rest := args[2].Str(); rest != ""; {
				var text, group string
				text, group, rest = cutReference(rest)
				dst = append(append(dst, text...), groupText(pattern.Names(), spans, input, group)...)
				if err := fits(ctx, len(dst), 1); err != nil {
					return nil, err
				}
			}
			if !all {
				break
			}
		}
		return append(dst, input[from:]...), nil
	}
}

// cutReference splits a replacement at its first `$`. group is "" if that refers to none.
func cutReference(template string) (text, group, rest string) {
	text, after, found := strings.Cut(template, "$")
	if !found {
		return text, "", ""
	}
	if end := strings.IndexByte(after, '}'); end > 0 && after[0] == '{' {
		return text, after[1:end], after[end+1:]
	}
	if rest = strings.TrimLeftFunc(after, syntax.IsWordChar); rest != after {
		return text, after[:len(after)-len(rest)], rest
	}
	return template[:len(text)+1], "", strings.TrimPrefix(after, "$")
}

// groupText returns what a group, given by number or name, captured.
func groupText(names []string, spans []int, input, group string) string {
	if group == "" {
		return ""
	}
	number := -1
	if strings.Trim(group, "0123456789") == "" {
		number, _ = strconv.Atoi(group) // one that is out of range names no group either
	}
	for i, name := range names {
		if (i == number || name == group) && spans[2*i] >= 0 {
			return input[spans[2*i]:spans[2*i+1]]
		}
	}
	return ""
}
