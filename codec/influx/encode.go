package influx

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// InfluxDB's limit on the measurement, the tag set and one field key together.
const maxSeriesKey = 65535 - len("#!~#")

var (
	measurementEscapes = wire.ControlsAnd(", ")
	nameEscapes        = wire.ControlsAnd(",= ")
	nameSpecials       = wire.ControlsAnd(`,= \`)
	controls           = wire.ControlsAnd("")
	stringEscapes      = wire.NewByteSet(`"\`)
	oneLineEscapes     = wire.NewByteSet("\"\\\r\n")
)

// encoder is not the library's, which escapes line breaks and backslashes as the server does not
// read them, and drops a point for one empty tag.
type encoder struct {
	Config
	sorted []value.Field
}

func (e *encoder) write(w *wire.Writer, point value.Value) {
	if !w.Event(point) {
		return
	}
	writeMeasurement(w, w.Name(point, "measurement"))
	if tags := w.Optional(point, "tags", value.KindRecord).Record(); tags != nil {
		e.writeTags(w, tags)
	}
	series := len(w.Message())
	fields := w.Required(point, "fields", value.KindRecord).Record()
	if fields == nil {
		return
	}
	e.writeFields(w, fields)
	checkSeries(w, series, fields)
	e.writeTimestamp(w, w.Optional(point, "timestamp", value.KindInt))
}

// isBare reports whether a name can be written as it is.
func isBare(name string) bool { return name != "" && nameSpecials.Span(name) == len(name) }

func writeMeasurement(w *wire.Writer, name string) {
	if isBare(name) && name[0] != '#' {
		w.String(name)
		return
	}
	name = strings.TrimRight(name, `\`)
	if name == "" || name[0] == '#' || strings.Contains(name, `\=`) || strings.Contains(name, `\"`) {
		w.Refuse(name, "cannot be a measurement: InfluxDB would read a comment or another name")
	}
	w.Escaping(name, measurementEscapes)
}

// writeKey refuses a key that it cannot write exactly: a changed one might collide with another.
func writeKey(w *wire.Writer, separator byte, key string) {
	w.Byte(separator)
	if isBare(key) {
		w.String(key)
	} else {
		if key == "" || controls.Span(key) < len(key) || hasEscapingBackslash(key) {
			w.Refuse(key, "cannot be a key: it is empty, or has a control character or a backslash that InfluxDB takes for an escape")
		}
		w.Escaping(key, nameEscapes)
	}
	w.Byte('=')
}

func hasEscapingBackslash(key string) bool {
	for i := range len(key) {
		if key[i] == '\\' && (i+1 == len(key) || strings.IndexByte(`,=" `, key[i+1]) >= 0) {
			return true
		}
	}
	return false
}

// inOrder returns the fields of set sorted by key, valid until the next call.
func (e *encoder) inOrder(set *value.Record) []value.Field {
	fields := set.FieldsWithRepeats()
	for i := 1; i < len(fields); i++ {
		if !precedes(fields[i-1].Key, fields[i].Key) {
			// The usual case is one key added to a set that was in order.
			if last := &fields[i]; i == len(fields)-1 {
				for i > 0 && precedes(last.Key, fields[i-1].Key) {
					i--
				}
				if i == 0 || fields[i-1].Key != last.Key {
					e.sorted = append(append(append(e.sorted[:0], fields[:i]...), *last), fields[i:len(fields)-1]...)
					return e.sorted
				}
			}
			e.sorted = append(e.sorted[:0], set.Fields()...)
			slices.SortFunc(e.sorted, func(a, b value.Field) int { return strings.Compare(a.Key, b.Key) })
			return e.sorted
		}
	}
	return fields
}

func (e *encoder) writeTags(w *wire.Writer, set *value.Record) {
	if text := set.Verbatim(&tagSet); text != "" {
		w.Byte(',')
		w.String(text)
		return
	}
	tags := e.inOrder(set)
	for i := 0; i < len(tags) && w.OK(); i++ {
		key, v := tags[i].Key, tags[i].Value
		text := v.Str()
		if pair := set.Spanning(&tagSet, key, text); pair != "" && pair[len(key)] == '=' && v.Kind() == value.KindString && !isReservedTag(key) {
			w.Out = append(append(w.Out, ','), pair...)
			continue
		}
		if v.Kind() == value.KindString && isBare(key) && isBare(text) && !isReservedTag(key) {
			w.Out = append(append(append(append(w.Out, ','), key...), '='), text...)
			continue
		}
		// No spelling of a final backslash keeps InfluxDB from taking it for an escape.
		for text != "" && text[len(text)-1] == '\\' {
			text = text[:len(text)-1]
		}
		switch {
		case v.Kind() >= value.KindBytes:
			w.Mismatch(key, "a string, a number or a bool to be a tag", v)
		case isReservedTag(key):
			w.Refuse(key, "is a tag key that InfluxDB reserves")
		case text != "":
			writeKey(w, ',', key)
			w.Escaping(text, nameEscapes)
		case v.Kind() == value.KindBool || wire.IsFinite(v):
			writeKey(w, ',', key)
			w.JSON(v)
		}
	}
}

func (e *encoder) writeFields(w *wire.Writer, set *value.Record) {
	if text := set.Verbatim(&fieldSet); text != "" {
		w.Byte(' ')
		w.String(text)
		return
	}
	fields, separator := e.inOrder(set), byte(' ')
	for i := 0; i < len(fields) && w.OK(); i++ {
		key, v := fields[i].Key, fields[i].Value
		if v.IsNull() || v.IsNumber() && !wire.IsFinite(v) {
			continue
		}
		if isReservedField(key) {
			w.Refuse(key, "is a field key that InfluxDB reserves")
		}
		writeKey(w, separator, key)
		e.writeFieldValue(w, key, v)
		separator = ','
	}
	if separator == ' ' {
		w.Fail(errors.New("the point has no field left: line protocol cannot carry null, NaN or an infinity"))
	}
}

func (e *encoder) writeFieldValue(w *wire.Writer, key string, v value.Value) {
	switch kind := v.Kind(); {
	case kind == value.KindString:
		escapes := oneLineEscapes
		if e.KeepLineBreaks {
			escapes = stringEscapes
		}
		w.Byte('"')
		w.Escaping(v.Str(), escapes)
		w.Byte('"')
	case kind == value.KindFloat || kind == value.KindBool:
		w.JSON(v)
	case v.IsUnsigned() && e.Version == 2:
		w.JSON(v)
		w.Byte('u')
	case kind == value.KindInt:
		w.JSON(v)
		w.Byte('i')
	case kind == value.KindUint:
		w.Refuse(key, "is too large for InfluxDB 1, which has no unsigned fields (`version`)")
	default:
		w.Mismatch(key, "a string, a number or a bool to be a field", v)
	}
}

// checkSeries refuses the two kinds of well-formed line that the server stumbles over. The
// measurement and the tags are the first series bytes of the message.
func checkSeries(w *wire.Writer, series int, fields *value.Record) {
	line := w.Message()
	if bytes.IndexByte(line[:series], '\\') >= 0 && bytes.Contains(line[:series], []byte(`\\ `)) && bytes.IndexByte(line, '"') >= 0 {
		w.Fail(errors.New("a tag or the measurement has a backslash before a space, after which InfluxDB mispairs the point's quotes"))
	}
	if len(line) <= maxSeriesKey {
		return
	}
	for _, f := range fields.Fields() {
		escapes := strings.Count(f.Key, ",") + strings.Count(f.Key, "=") + strings.Count(f.Key, " ")
		if series+len(f.Key)+escapes > maxSeriesKey {
			w.Refuse(f.Key, "makes, with the measurement and the tags, a longer key than InfluxDB's 65535 bytes")
		}
	}
}

func (e *encoder) writeTimestamp(w *wire.Writer, timestamp value.Value) {
	if timestamp.IsNull() {
		return
	}
	w.Byte(' ')
	if digits := timestamp.Digits(); digits != "" && e.Precision == Nanosecond && digits[0] > '0' && digits[0] < '9' {
		w.String(digits)
		return
	}
	unit := e.Precision.nanoseconds()
	n := wire.FloorDiv(timestamp.Int(), unit)
	if n > (math.MaxInt64-1)/unit || n < (math.MinInt64+2)/unit {
		w.Refuse("timestamp", "is outside InfluxDB's range")
	}
	w.Int(n)
}
