package influx

import (
	"strings"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// Fields are most of a line, and a relay never reads them. So unless the pipeline needs whole
// points, an ordinary line is only validated, and its fields wait as text. Ordinary means ASCII, no
// escapes and only the commonest spellings; the library judges everything else.

// nameEnds are the bytes that an ordinary name or tag value cannot have, and stringEnds those of a string.
var nameEnds, stringEnds = beyondASCIIAnd(`,= \"`), beyondASCIIAnd(`"\`)

func beyondASCIIAnd(others string) *wire.ByteSet {
	set := wire.ControlsAnd(others)
	for c := utf8.RuneSelf; c < len(set); c++ {
		set[c] = true
	}
	return set
}

// skipName returns the position of the first byte from i on that is in nameEnds, and that byte.
func skipName(line string, i int) (end int, next byte) {
	for ends := nameEnds; uint(i) < uint(len(line)); i++ {
		if ends[line[i]] {
			return i, line[i]
		}
	}
	return i, 0
}

func ordinaryPoint(line string, in *codec.Input) (point value.Value, ok bool) {
	i, next := skipName(line, 0)
	if i == 0 || line[0] == '#' {
		return point, false
	}
	measurement, tags, previous, copyable := line[:i], in.Arena.NewRecord(8), "", true
	for next == ',' {
		equals, sign := skipName(line, i+1)
		key := line[i+1 : equals]
		if i, next = skipName(line, equals+1); key == "" || sign != '=' || i == equals+1 {
			return point, false
		}
		tags.AddDecoded(key, value.PlainString(line[equals+1:i]))
		copyable, previous = copyable && precedes(previous, key) && !isReservedTag(key), key
	}
	if next != ' ' {
		return point, false
	}
	if i > len(measurement) {
		tags.SetSource(value.Source{Text: line[len(measurement)+1 : i], Format: &tagSet, Verbatim: copyable})
	}

	rest := line[i+1:]
	end, timestamp := scanOrdinaryFields(rest, nil), value.Int(in.Now)
	if ok = end == len(rest); !ok && end > 0 {
		timestamp, ok = wire.Int(rest[end+1:])
	}
	if !ok {
		return point, false
	}
	fields := in.Arena.LazyRecord(value.Source{Text: rest[:end], Format: &fieldSet, Verbatim: true})
	return Point(in.Arena, measurement, tags, fields.Record(), timestamp), true
}

// scanOrdinaryFields returns where the field set at the start of text ends, or -1 if it is not
// ordinary. It adds the fields to r, unless that is nil.
func scanOrdinaryFields(text string, r *value.Record) int {
	for start := 0; ; {
		i, sign := skipName(text, start)
		key := text[start:i]
		if key == "" || i+1 >= len(text) || sign != '=' || isReservedField(key) {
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
		if size = stringEnds.Span(s[1:]); size+1 == len(s) || s[size+1] != '"' {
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
