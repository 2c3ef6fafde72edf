package extract

import (
	"fmt"
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

// dissect reads a string from left to right: each field ends where the next piece first occurs.
type dissect struct{ pieces []piece }

type role uint8

const (
	delimiter role = iota
	padding
	skipped  // %{?name} and %{}
	stored   // %{name}
	appended // %{+name}
	keyed    // %{&name}
)

type piece struct {
	role role
	// text is the delimiter, the padding, or what an appended field is joined with.
	text string
	key  value.Key
	as   conversion
	// fresh means that no earlier field can have the key.
	fresh bool
	// source is the skipped piece whose text is a keyed field's key.
	source int
	// from and to are where a skipped field last matched.
	from, to int
}

func compileDissect(pattern string, _ Options) (Extractor, error) {
	x := new(dissect)
	for rest := pattern; rest != ""; {
		before, after, found := strings.Cut(rest, "%{")
		text, err := unescape(before)
		if err != nil {
			return nil, err
		}
		if text != "" {
			x.pieces = append(x.pieces, piece{role: delimiter, text: text})
		}
		if !found {
			break
		}
		token, after, closed := strings.Cut(after, "}")
		if !closed || strings.Contains(token, "%{") {
			return nil, fmt.Errorf("`%%{%.20s` has no closing `}`", token)
		}
		if err := x.addToken(token, after); err != nil {
			return nil, fmt.Errorf("`%%{%s}`: %w", token, err)
		}
		rest = after
	}
	return x, nil
}

var roles = map[string]role{"": skipped, "?": skipped, "+": appended, "&": keyed, "_": padding}

func (x *dissect) addToken(token, after string) (err error) {
	sigil := token[:min(1, len(token))]
	p, name := piece{role: stored, text: " "}, token
	if special, found := roles[sigil]; found {
		p.role, name = special, token[len(sigil):]
	}
	if p.role == padding {
		return x.addPadding(name, after)
	}
	if last := len(x.pieces) - 1; last >= 0 && x.pieces[last].role > padding {
		return fmt.Errorf("it needs a delimiter between it and the field `%s`", x.pieces[last].key.Name())
	}
	if p.role == stored || p.role == keyed {
		if name, p.as, err = cutConversion(name); err != nil {
			return err
		}
	}
	p.key, p.source = value.NewKey(name), -1
	p.fresh = p.role != keyed && !slices.ContainsFunc(x.pieces, func(q piece) bool {
		return q.role == keyed || q.role > skipped && q.key.Name() == name
	})
	for i, earlier := range x.pieces {
		if earlier.role == padding {
			p.text = earlier.text
		} else if earlier.role == skipped && earlier.key.Name() == name {
			p.source = i
		}
	}
	if p.role == keyed && p.source < 0 {
		return fmt.Errorf("it needs an earlier `%%{?%s}` to take its key from", name)
	}
	x.pieces = append(x.pieces, p)
	return nil
}

func (x *dissect) addPadding(argument, after string) error {
	filler := " "
	if argument != "" {
		if len(argument) < 3 || argument[0] != '(' || argument[len(argument)-1] != ')' {
			return fmt.Errorf("padding is written `%%{_}` or `%%{_(TEXT)}`, without `%s`", argument)
		}
		filler = argument[1 : len(argument)-1]
	}
	if strings.HasPrefix(after, filler) {
		return fmt.Errorf("the delimiter after it starts with %q, which the padding would take", filler)
	}
	x.pieces = append(x.pieces, piece{role: padding, text: filler})
	return nil
}

// fieldLength returns how much of rest belongs to a field that the given pieces follow, or -1.
func fieldLength(rest string, following []piece) int {
	if len(following) == 0 {
		return len(rest)
	}
	// A delimiter's first byte is far quicker to find than all of it, and seldom misleads.
	end := following[0].text
	n := strings.IndexByte(rest, end[0])
	if n >= 0 && len(end) > 1 && !strings.HasPrefix(rest[n:], end) {
		n = strings.Index(rest, end)
	}
	if n < 0 && following[0].role == padding && (len(following) == 1 || following[1].role == delimiter) {
		return fieldLength(rest, following[1:])
	}
	return n
}

func (x *dissect) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	var record *value.Record
	if wanted {
		record = ctx.Arena.NewRecord(len(x.pieces)/2 + 1)
	}
	text, pos := v.Str(), 0
	for i := 0; i < len(x.pieces); i++ {
		switch p := &x.pieces[i]; p.role {
		case delimiter:
			if !strings.HasPrefix(text[pos:], p.text) {
				return value.Value{}, false
			}
			pos += len(p.text)
		case padding:
			for strings.HasPrefix(text[pos:], p.text) {
				pos += len(p.text)
			}
		default:
			following := x.pieces[i+1:]
			n := fieldLength(text[pos:], following)
			if n < 0 || !x.take(ctx.Arena, record, p, v, pos, pos+n) {
				return value.Value{}, false
			}
			if pos += n; len(following) > 0 && following[0].role == delimiter {
				pos, i = pos+len(following[0].text), i+1 // finding it has checked it
			}
		}
	}
	if record == nil {
		return value.Value{}, pos == len(text)
	}
	return record.Value(), pos == len(text)
}

// take checks one field, and stores it unless record is nil.
func (x *dissect) take(arena *value.Arena, record *value.Record, p *piece, v value.Value, from, to int) bool {
	field := v.Slice(from, to)
	if p.as != asString {
		var valid bool
		if field, valid = p.as.apply(field); !valid {
			return false
		}
	}
	switch {
	case p.role == skipped:
		p.from, p.to = from, to
	case p.role == keyed:
		key := v.Str()[x.pieces[p.source].from:x.pieces[p.source].to]
		if record != nil {
			record.Set(key, field)
		}
		return key != ""
	case record == nil:
	case p.fresh && arena != nil:
		record.AddOwned(&p.key, field)
	default:
		if earlier, _ := record.Find(&p.key); p.role == appended && earlier.Kind() == value.KindString {
			joined := append(append(append(arena.Spare(), earlier.Str()...), p.text...), field.Str()...)
			field = value.String(arena.Commit(joined))
		}
		record.Put(&p.key, field)
	}
	return true
}
