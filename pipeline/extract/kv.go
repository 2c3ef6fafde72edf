package extract

import (
	"fmt"
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

// kv cuts a string into pairs, and keeps those that hold exactly one key separator.
type kv struct {
	separators []separator
	starts     [256]bool
}

type separator struct {
	text      string
	endsField bool // else it ends a key
}

func compileKV(pattern string, _ Options) (Extractor, error) {
	var betweenFields, afterKey []string
	for rest := pattern; rest != ""; {
		before, pair, found := strings.Cut(rest, "%{key}")
		inner, after, closed := strings.Cut(pair, "%{val}")
		if found && !closed {
			return nil, fmt.Errorf("`%%{key}` has no `%%{val}` after it in `%s`", rest)
		}
		betweenFields, afterKey, rest = append(betweenFields, before), append(afterKey, inner), after
	}
	x := new(kv)
	if err := x.add(betweenFields, " ", true); err != nil {
		return nil, err
	}
	return x, x.add(afterKey, ":", false)
}

func (x *kv) add(texts []string, fallback string, endsField bool) error {
	if texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" }); len(texts) == 0 {
		texts = []string{fallback}
	}
	for _, escaped := range texts {
		text, err := unescape(escaped)
		if err != nil {
			return err
		}
		added := separator{text, endsField}
		for _, other := range x.separators {
			if other != added && (strings.Contains(text, other.text) || strings.Contains(other.text, text)) {
				return fmt.Errorf("the separators %q and %q overlap", other.text, text)
			}
		}
		x.separators, x.starts[text[0]] = append(x.separators, added), true
	}
	return nil
}

// next finds the first separator from pos. The end of the text counts as an empty one between fields.
func (x *kv) next(text string, pos int) (int, separator) {
	for ; pos < len(text); pos++ {
		if !x.starts[text[pos]] {
			continue
		}
		for _, s := range x.separators {
			if s.text[0] == text[pos] && (len(s.text) == 1 || strings.HasPrefix(text[pos:], s.text)) {
				return pos, s
			}
		}
	}
	return pos, separator{endsField: true}
}

func (x *kv) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	var record *value.Record
	for text, start := v.Str(), 0; start < len(text); {
		keyEnd, s := x.next(text, start)
		valueStart, end, cuts := keyEnd+len(s.text), keyEnd, 0
		for ; !s.endsField; cuts++ {
			end, s = x.next(text, end+len(s.text))
		}
		if cuts == 1 {
			if !wanted {
				return value.Value{}, true
			}
			if record == nil {
				record = ctx.Arena.NewRecord(8)
			}
			record.Set(text[start:keyEnd], v.Slice(valueStart, end))
		}
		start = end + len(s.text)
	}
	if record == nil {
		return value.Value{}, false
	}
	return record.Value(), true
}
