// Package sections is the grammar that statsd and DogStatsD share: a line is `name:value|type`
// and then optional sections, each after a `|` and known by its prefix.
package sections

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// Kind says what a section holds.
type Kind uint8

// The kinds.
const (
	Word    Kind = iota // text on one line
	Message             // text whose line breaks are written as `\n`
	Seconds
	Rate
	Tags
)

// Section is one optional section, and its key in the record.
type Section struct {
	Prefix string
	Key    value.Key
	Kind   Kind
}

// New returns a section.
func New(prefix, key string, kind Kind) Section { return Section{prefix, value.NewKey(key), kind} }

// Table is the sections of one kind of line, in the order in which they are written.
type Table []Section

// Metric is the table for a metric.
var Metric = Table{
	New("@", "sample_rate", Rate), New("#", "tags", Tags), New("c:", "container_id", Word),
	New("T", "timestamp", Seconds), New("e:", "external_data", Word), New("card:", "cardinality", Word),
}

var (
	notInName   = wire.ControlsAnd(":|@ ")
	notInWord   = wire.ControlsAnd("|")
	notInTag    = wire.ControlsAnd("|,")
	notInMember = wire.ControlsAnd("|: ")
	lineBreaks  = wire.NewByteSet("\r\n")
)

// CutMetric cuts a line into its name, its values, its type and its sections.
func CutMetric(line string) (name, values, metricType, rest string, err error) {
	name, rest, named := strings.Cut(line, ":")
	values, rest, typed := strings.Cut(rest, "|")
	metricType, rest, _ = strings.Cut(rest, "|")
	switch {
	case strings.IndexByte(line, '\n') >= 0:
		err = errors.New("the frame holds more than one line")
	case name == "" || !named || values == "" || !typed:
		err = wire.Expected("`name:value|type`", line)
	default:
		err = checkType(metricType)
	}
	return name, values, metricType, rest, err
}

func checkType(metricType string) error {
	switch metricType {
	case "c", "g", "ms", "h", "s", "d":
		return nil
	}
	return wire.Expected("the type c, g, ms, h, s or d", metricType)
}

// Read adds the sections in text to r. As the Datadog agent does, it passes over unknown ones.
func (t Table) Read(r *value.Record, text string) error {
	for text != "" {
		var section string
		section, text, _ = strings.Cut(text, "|")
		for i := range t {
			if content, found := strings.CutPrefix(section, t[i].Prefix); found {
				v, ok := t[i].Kind.read(content, r.Arena())
				if !ok {
					return fmt.Errorf("%s: %w", t[i].Key.Name(), wire.Expected("a number", content))
				}
				r.Put(&t[i].Key, v)
				break
			}
		}
	}
	return nil
}

func (k Kind) read(content string, arena *value.Arena) (v value.Value, ok bool) {
	switch k {
	case Seconds:
		return wire.Int(content)
	case Rate:
		return wire.Float(content)
	case Message:
		return value.String(Unescape(content, arena)), true
	case Tags:
		tags := arena.NewArray(4)
		for tag := range strings.SplitSeq(content, ",") {
			if tag != "" {
				tags.AppendDecoded(value.String(tag))
			}
		}
		return tags.Value(), true
	default:
		return value.String(content), true
	}
}

// Unescape turns each `\n` of s into a line break.
func Unescape(s string, arena *value.Arena) string {
	if !strings.Contains(s, `\n`) {
		return s
	}
	b := arena.Spare()
	for line := range strings.SplitSeq(s, `\n`) {
		b = append(append(b, line...), '\n')
	}
	return arena.Commit(b[:len(b)-1])
}

// WriteEscaped writes s on one line, and EscapedLen says in how many bytes.
func WriteEscaped(w *wire.Writer, s string) { w.Escaping(s, lineBreaks) }

// EscapedLen returns the size of what WriteEscaped writes.
func EscapedLen(s string) int { return len(s) + strings.Count(s, "\n") + strings.Count(s, "\r") }

// WriteWord writes s as the content of one section.
func WriteWord(w *wire.Writer, s string) { w.Replacing(s, notInWord, '_') }

// WriteName writes a metric's name and the colon after it.
func WriteName(w *wire.Writer, metric value.Value) {
	name := w.Name(metric, "metric")
	if strings.HasPrefix(name, "#") || strings.HasPrefix(name, "_e{") {
		w.Refuse(name, "cannot name a metric: it would be read as a comment or an event")
	}
	w.Replacing(name, notInName, '_')
	w.Byte(':')
}

// Type returns a metric's type.
func Type(w *wire.Writer, metric value.Value) string {
	metricType := w.Name(metric, "type")
	w.Fail(checkType(metricType))
	return metricType
}

// WriteValue writes one value of a metric: a number, or in a set also a string.
func WriteValue(w *wire.Writer, metricType, key string, v value.Value) {
	if metricType == "s" && v.Kind() == value.KindString && v.Str() != "" {
		w.Replacing(v.Str(), notInMember, '_')
	} else {
		w.Number(key, v)
	}
}

// Write writes the sections that v has.
func (t Table) Write(w *wire.Writer, v value.Value) {
	for i := range t {
		key := t[i].Key.Name()
		member := wire.Member(v, key)
		if member.IsNull() || member.Array() != nil && member.Array().Len() == 0 {
			continue
		}
		w.Byte('|')
		w.String(t[i].Prefix)
		switch t[i].Kind {
		case Word:
			WriteWord(w, w.Required(v, key, value.KindString).Str())
		case Message:
			for line := range strings.SplitSeq(w.Required(v, key, value.KindString).Str(), "\n") {
				WriteWord(w, line)
				w.String(`\n`)
			}
			w.Out = w.Out[:len(w.Out)-len(`\n`)]
		case Seconds:
			if w.Number(key, w.Required(v, key, value.KindInt)); member.Int() > math.MaxUint32 {
				w.Refuse(key, "must be in seconds")
			}
		case Rate:
			w.Number(key, member)
		case Tags:
			writeTags(w, wire.Items(w.Required(v, key, value.KindArray)))
		}
	}
}

func writeTags(w *wire.Writer, tags []value.Value) {
	for i := 0; i < len(tags) && w.OK(); i++ {
		if i > 0 {
			w.Byte(',')
		}
		if tags[i].Kind() != value.KindString {
			w.Mismatch("tags", "strings", tags[i])
		}
		w.Replacing(tags[i].Str(), notInTag, '_')
	}
}
