package influx

import (
	"strings"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
	"temblor/codec/vector"
)

// Fields are most of a line, and a relay never reads them. So unless the pipeline needs whole
// points, an ordinary line is only validated, and its fields wait as text. Ordinary means ASCII, no
// escapes and only the commonest spellings; the library judges everything else.

// nameEnds are the bytes that an ordinary name or tag value cannot have.
var nameEnds = vector.NewSet(func(c byte) bool { return c <= ' ' || c > '~' || strings.IndexByte(`,=\"`, c) >= 0 })

// marked is text whose nameEnds are marked.
type marked struct {
	text  string
	marks vector.Marks
}

func mark(text string, arena *value.Arena) marked {
	return marked{text, nameEnds.Mark(arena.Alloc(vector.MarksSize(len(text))), text)}
}

// skipName returns the position of the first byte from i on that is in nameEnds, and that byte.
// i may be the end of the text.
func (m marked) skipName(i int) (end int, next byte) {
	if end = m.marks.Next(i); end < len(m.text) {
		next = m.text[end]
	}
	return end, next
}

func ordinaryPoint(line string, in *codec.Input) (point value.Value, ok bool) {
	m := mark(line, in.Arena)
	i, next := m.skipName(0)
	if i == 0 || line[0] == '#' {
		return point, false
	}
	measurement, tags, previous, copyable := line[:i], in.Arena.NewRecord(8), "", true
	for next == ',' {
		equals, sign := m.skipName(i + 1)
		key := line[i+1 : equals]
		if key == "" || sign != '=' {
			return point, false
		}
		if i, next = m.skipName(equals + 1); i == equals+1 {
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

	end, timestamp := m.scanFields(i+1, nil), value.Int(in.Now)
	if ok = end == len(line); !ok && end > 0 {
		timestamp, ok = wire.Int(line[end+1:])
	}
	if !ok {
		return point, false
	}
	fields := in.Arena.LazyRecord(value.Source{Text: line[i+1 : end], Format: &fieldSet, Verbatim: true})
	return Point(in.Arena, measurement, tags, fields.Record(), timestamp), true
}

// scanFields returns where the field set at start ends, or -1 if it is not ordinary. It adds the
// fields to r, unless that is nil.
func (m marked) scanFields(start int, r *value.Record) int {
	for text := m.text; ; {
		i, sign := m.skipName(start)
		key := text[start:i]
		if key == "" || i+1 >= len(text) || sign != '=' || isReservedField(key) {
			return -1
		}
		v, end := m.fieldValue(i+1, r != nil)
		if end < 0 {
			return -1
		}
		if r != nil {
			r.AddDecoded(key, v)
		}
		if i = end; i == len(text) || text[i] == ' ' {
			return i
		} else if text[i] != ',' {
			return -1
		}
		start = i + 1
	}
}

// fieldValue returns where the value at start ends, or -1, and the value if it is wanted.
func (m marked) fieldValue(start int, wanted bool) (v value.Value, end int) {
	const safeDigits = 18
	text, first := m.text, start
	if text[start] == '"' {
		end, next := m.skipName(start + 1)
		for next == ' ' || next == ',' || next == '=' {
			end, next = m.skipName(end + 1)
		}
		if next != '"' {
			return v, -1
		}
		return value.PlainString(text[start+1 : end]), end + 1
	}
	end, _ = m.skipName(start)
	switch c := text[start]; {
	case c > '9':
		// Which of the two comes is not to be predicted, so it is told by its length.
		if word := text[start:end]; len(word) < 4 || len(word) > 5 || word != booleans[len(word)-4] {
			return v, -1
		}
		return value.Bool(c == 't'), end
	case c == '-':
		first++
	}
	i := wire.SkipDigits(text, first)
	if i == first || i-first > safeDigits {
		return v, -1
	}
	if i+1 == end && text[i] == 'i' {
		if wanted {
			v, _ = wire.Int(text[start:i])
		}
		return v, end
	}
	if i < end && (text[i] != '.' || wire.SkipDigits(text, i+1) != end) {
		return v, -1
	}
	if wanted {
		v, _ = wire.Float(text[start:end])
	}
	return v, end
}

var booleans = [...]string{"true", "false"}
