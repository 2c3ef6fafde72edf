package poll

import (
	"strconv"

	"temblor/codec/json"
)

// Points writes {measurement, tags, fields, timestamp} records as JSON. A point is Begin, its
// fields, then End.
type Points struct {
	// Emit takes each point, which expires when it returns. It fits Stream.Record.
	Emit func(point []byte, timestamp int64)
	// Timestamp is in nanoseconds since 1970.
	Timestamp int64
	// Host, if set, is every point's `host` tag.
	Host string

	text []byte
}

// Begin starts a point. tags are keys and values by turns.
func (p *Points) Begin(measurement string, tags ...string) {
	p.text = json.AppendString(append(p.text[:0], `{"measurement":`...), measurement)
	p.text = append(p.text, `,"tags":{`...)
	for i := 0; i < len(tags); i += 2 {
		p.text = json.AppendString(p.key(tags[i]), tags[i+1])
	}
	if p.Host != "" {
		p.text = json.AppendString(p.key("host"), p.Host)
	}
	p.text = append(p.text, `},"fields":{`...)
}

func (p *Points) key(name string) []byte {
	if p.text[len(p.text)-1] != '{' {
		p.text = append(p.text, ',')
	}
	return append(json.AppendString(p.text, name), ':')
}

// Int adds a field.
func (p *Points) Int(name string, n int64) { p.text = strconv.AppendInt(p.key(name), n, 10) }

// Uint adds a field.
func (p *Points) Uint(name string, n uint64) { p.text = strconv.AppendUint(p.key(name), n, 10) }

// Float adds a field, which must be finite.
func (p *Points) Float(name string, f float64) { p.text = json.AppendFloat(p.key(name), f) }

// Percent adds part as a percentage of whole, or 0 if whole is.
func (p *Points) Percent(name string, part, whole float64) {
	if whole == 0 {
		part, whole = 0, 1
	}
	p.Float(name, 100*part/whole)
}

// End emits the point.
func (p *Points) End() {
	p.text = append(strconv.AppendInt(append(p.text, `},"timestamp":`...), p.Timestamp, 10), '}')
	p.Emit(p.text, p.Timestamp)
}
