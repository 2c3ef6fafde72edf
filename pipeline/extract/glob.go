package extract

import (
	"fmt"
	"regexp"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract/regex"
)

// glob is a test on a whole string, which extracts `true`.
type glob func(text string) bool

func (matches glob) Extract(_ *event.Context, v value.Value, _ bool) (value.Value, bool) {
	return value.Bool(true), v.Kind() == value.KindString && matches(v.Str())
}

func compileGlob(pattern string, options Options) (Extractor, error) {
	core, openStart := strings.CutPrefix(pattern, "*")
	core, openEnd := strings.CutSuffix(core, "*")
	// As in Tremor, brackets stand for themselves in a plain prefix or suffix: `[INFO]*`.
	switch plain := !strings.ContainsAny(core, "*?"); {
	case plain && openEnd && !openStart:
		return glob(func(text string) bool { return strings.HasPrefix(text, core) }), nil
	case plain && openStart && !openEnd:
		return glob(func(text string) bool { return strings.HasSuffix(text, core) }), nil
	case !plain || options.Unspecialised || strings.Contains(core, "["):
	case openStart:
		return glob(func(text string) bool { return strings.Contains(text, core) }), nil
	default:
		return glob(func(text string) bool { return text == core }), nil
	}
	source, err := globToRegex(pattern)
	if err != nil {
		return nil, err
	}
	compiled, err := regex.Compile(source, regex.Options{General: options.Unspecialised})
	return glob(func(text string) bool { return compiled.Find(text) != nil }), err
}

func globToRegex(pattern string) (string, error) {
	source := []byte(`(?s)^`)
	for rest := pattern; rest != ""; {
		size, startsName := 1, len(rest) == len(pattern) || pattern[len(pattern)-len(rest)-1] == '/'
		switch {
		case startsName && strings.HasPrefix(rest, "**/"):
			source, size = append(source, `(?:.*?/)?`...), 3
		case rest[0] == '*':
			source, size = append(source, `.*?`...), len(rest)-len(strings.TrimLeft(rest, "*"))
		case rest[0] == '?':
			source = append(source, '.')
		case rest[0] == '[':
			if source, size = appendGlobClass(source, rest); size == 0 {
				return "", fmt.Errorf("the `[` in `%s` is not closed; `[[]` stands for the character", rest)
			}
		default:
			source = append(source, regexp.QuoteMeta(rest[:1])...)
		}
		rest = rest[size:]
	}
	return string(source) + "$", nil
}

// appendGlobClass translates the class that text starts with, and returns its length, or 0.
func appendGlobClass(source []byte, text string) ([]byte, int) {
	members, negated := strings.CutPrefix(text[1:], "!")
	end := strings.IndexByte(members[min(1, len(members)):], ']') + 1
	if end == 0 {
		return source, 0
	}
	if source = append(source, '['); negated {
		source = append(source, '^')
	}
	for i, r := range members[:end] {
		if r == '-' && i > 0 && i < end-1 {
			source = append(source, '-')
		} else {
			source = fmt.Appendf(source, `\x{%x}`, r)
		}
	}
	return append(source, ']'), len(text) - len(members) + end + 1
}
