package influx

import (
	"strings"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// Fields are most of a line, and most pipelines never read them. So once the library has read the
// measurement and the tags, an ordinary field set is only validated, and waits as text. Ordinary
// means no escapes and only the commonest spellings; the library judges everything else.

// ordinaryRest reads the fields and the timestamp, if both are ordinary.
func (d *Decoder) ordinaryRest(now int64) (fields *value.Record, timestamp value.Value, ok bool) {
	if d.Eager || d.Precision != Nanosecond || d.at >= len(d.line) {
		return nil, timestamp, false
	}
	rest := d.line[d.at:]
	end := scanOrdinaryFields(rest, nil)
	if end == len(rest) {
		timestamp, ok = value.Int(now), true
	} else if end > 0 {
		timestamp, ok = wire.Int(rest[end+1:])
	}
	if !ok {
		return nil, timestamp, false
	}
	return d.arena.LazyRecord(value.Source{Text: rest[:end], Format: &fieldSet, Verbatim: true}).Record(), timestamp, true
}

var keyEnds = wire.ControlsAnd(`,= \"`)

// scanOrdinaryFields returns where the field set at the start of text ends, or -1 if it is not
// ordinary. It adds the fields to r, unless that is nil.
func scanOrdinaryFields(text string, r *value.Record) int {
	for start := 0; ; {
		i := start + keyEnds.Span(text[start:])
		key := text[start:i]
		if key == "" || i+1 >= len(text) || text[i] != '=' || isReservedField(key) {
			return -1
		}
		v, size := ordinaryValue(text[i+1:], r != nil)
		if size == 0 {
			return -1
		}
		if r != nil {
			r.AddDecoded(key, v)
		}
		if i += 1 + size; i == len(text) || text[i] == ' ' {
			return i
		} else if text[i] != ',' {
			return -1
		}
		start = i + 1
	}
}

// ordinaryValue returns the size of the value that s begins with, or 0, and the value if it is wanted.
func ordinaryValue(s string, wanted bool) (v value.Value, size int) {
	const safeDigits = 18
	switch {
	case s[0] == '"':
		if size = controlsAndQuote.Span(s[1:]); size+1 == len(s) || s[size+1] != '"' {
			return v, 0
		}
		return value.PlainString(s[1 : size+1]), size + 2
	case strings.HasPrefix(s, "true"):
		return value.Bool(true), len("true")
	case strings.HasPrefix(s, "false"):
		return value.Bool(false), len("false")
	case s[0] == '-':
		size = 1
	}
	end := wire.SkipDigits(s, size)
	if end == size || end-size > safeDigits {
		return v, 0
	}
	if end < len(s) && s[end] == 'i' {
		if wanted {
			v, _ = wire.Int(s[:end])
		}
		return v, end + 1
	}
	if end < len(s) && s[end] == '.' {
		end = wire.SkipDigits(s, end+1)
	}
	if wanted {
		v, _ = wire.Float(s[:end])
	}
	return v, end
}

var controlsAndQuote = wire.ControlsAnd(`"\`)
