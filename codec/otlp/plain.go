package otlp

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/value"
)

// EncodeResource returns the Resource with the given attributes, which may be null, for AppendScopeHeader.
func EncodeResource(attributes value.Value, limits codec.Limits) ([]byte, error) {
	w := writer{limits: limits}
	if attributes.IsNull() {
		return nil, nil
	}
	err := w.single(&resource[0], attributes)
	return w.b, err
}

// AppendScopeHeader starts an Export request of one resource and one scope, whose items take size bytes.
func AppendScopeHeader(dst, resource []byte, size int) []byte {
	const scope = "\x0a\x09\x0a\x07temblor" // scope { name: "temblor" }
	scoped := len(scope) + size
	dst = protowire.AppendTag(dst, 1, protowire.BytesType)
	dst = protowire.AppendVarint(dst, uint64(1+protowire.SizeBytes(len(resource))+1+protowire.SizeBytes(scoped)))
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 1, protowire.BytesType), resource)
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 2, protowire.BytesType), uint64(scoped))
	return append(dst, scope...)
}

// gauges writes a point as one gauge for each field that is a number or a boolean.
func (w *writer) gauges(point *value.Record, ingestNS int64) error {
	name, tags, timestamp := member(point.Value(), "measurement").Str(), member(point.Value(), "tags"), member(point.Value(), "timestamp")
	switch {
	case tags.Record() == nil && !tags.IsNull():
		return under(expected("a record", tags), "tags", -1)
	case timestamp.IsNull():
		timestamp = value.Int(ingestNS)
	case timestamp.Kind() != value.KindInt || timestamp.Int() < 0:
		return under(errors.New("expected nanoseconds since 1970"), "timestamp", -1)
	}
	before := len(w.b)
	for _, f := range member(point.Value(), "fields").Record().Fields() {
		if !f.Value.IsNumber() && f.Value.Kind() != value.KindBool {
			continue
		}
		metric := w.begin(2)
		named := w.begin(1)
		if w.b = append(w.b, name...); f.Key != "value" {
			w.b = append(append(w.b, '_'), f.Key...)
		}
		w.end(named)
		gauge := w.begin(5)
		sample := w.begin(1)
		w.number(3, protowire.Fixed64Type, uint64(timestamp.Int()))
		switch f.Value.Kind() {
		case value.KindBool:
			w.number(6, protowire.Fixed64Type, protowire.EncodeBool(f.Value.Bool()))
		case value.KindInt:
			w.number(6, protowire.Fixed64Type, uint64(f.Value.Int()))
		default:
			w.number(4, protowire.Fixed64Type, math.Float64bits(f.Value.Float()))
		}
		if tags.Record() != nil {
			if err := w.members(7, tags.Record(), 0); err != nil {
				return err
			}
		}
		w.end(sample)
		w.end(gauge)
		w.end(metric)
	}
	if len(w.b) == before {
		return errors.New("the point has no field that is a number or a boolean")
	}
	return nil
}

// part is what a key of an ordinary log event stands for.
type part uint8

const (
	attributePart part = 1 << iota
	bodyPart
	timePart
	severityPart
	tracePart
	spanPart
)

func partOf(key string) part {
	switch key {
	case "message", "msg", "MESSAGE", "log", "body":
		return bodyPart
	case "timestamp", "time", "@timestamp", "__REALTIME_TIMESTAMP":
		return timePart
	case "severity", "level", "priority", "PRIORITY":
		return severityPart
	case "trace_id":
		return tracePart
	case "span_id":
		return spanPart
	default:
		return attributePart
	}
}

// logRecord writes any event as a LogRecord. Each part is taken from the first key that can supply
// it, and all other keys become attributes. An event without a message is the body as a whole.
func (w *writer) logRecord(v value.Value, ingestNS int64) error {
	defer w.end(w.begin(2))
	w.number(11, protowire.Fixed64Type, uint64(ingestNS))
	var fields []value.Field
	if v.Record() != nil {
		fields = v.Record().Fields()
	}
	hasMessage := false
	for i := 0; i < len(fields) && !hasMessage; i++ {
		hasMessage = partOf(fields[i].Key) == bodyPart
	}
	taken := attributePart
	for i := range fields {
		f, err := &fields[i], error(nil)
		switch p := partOf(f.Key); {
		case p == bodyPart && taken&p == 0:
			taken, err = taken|p, w.anyValue(5, f.Value, 0)
		case taken&p == 0 && w.logPart(p, f):
			taken |= p
		case hasMessage && !f.Value.IsNull():
			err = w.member(6, f.Key, f.Value, 0)
		}
		if err != nil {
			return err
		}
	}
	if hasMessage {
		return nil
	}
	return w.anyValue(5, v, 0)
}

// logPart writes a field as the given part, and reports whether it is fit for that.
func (w *writer) logPart(p part, f *value.Field) bool {
	switch p {
	case timePart:
		ns := timeOf(f)
		if ns > 0 {
			w.number(1, protowire.Fixed64Type, uint64(ns))
		}
		return ns > 0
	case severityPart:
		number, name := severityOf(f)
		if number > 0 {
			w.number(2, protowire.VarintType, number)
			w.text(3, name)
		}
		return number > 0
	case tracePart:
		return f.Value.Kind() == value.KindString && w.id(9, traceID, f.Value) == nil
	default:
		return f.Value.Kind() == value.KindString && w.id(10, spanID, f.Value) == nil
	}
}

// timeOf returns nanoseconds since 1970, or 0 for a field whose unit would be a guess.
func timeOf(f *value.Field) int64 {
	const earliest = 1e17 // 1973 in nanoseconds, and millennia away in any larger unit
	switch {
	case f.Key == "__REALTIME_TIMESTAMP":
		if microseconds, ok := integerOf(f.Value); ok && microseconds > 0 && microseconds < math.MaxInt64/1000 {
			return microseconds * 1000
		}
	case f.Value.Kind() == value.KindInt && f.Value.Int() >= earliest:
		return f.Value.Int()
	case f.Value.Kind() == value.KindString:
		if t, err := time.Parse(time.RFC3339Nano, f.Value.Str()); err == nil && t.Year() >= 1970 && t.Year() < 2262 {
			return t.UnixNano()
		}
	}
	return 0
}

func integerOf(v value.Value) (int64, bool) {
	if v.Kind() == value.KindInt {
		return v.Int(), true
	}
	if digits := v.Str(); digits != "" && digits[0] <= '9' {
		n, err := strconv.ParseInt(digits, 10, 64)
		return n, err == nil
	}
	return 0, false
}

// severities begin with syslog's eight, in order, as OpenTelemetry's log data model maps them.
var severities = [...]struct {
	name   string
	number uint64
}{
	{"emerg", 21}, {"alert", 19}, {"crit", 18}, {"err", 17}, {"warning", 13}, {"notice", 10}, {"info", 9}, {"debug", 5},
	{"trace", 1}, {"warn", 13}, {"error", 17}, {"critical", 18}, {"fatal", 21}, {"panic", 21}, {"emergency", 21},
}

func severityOf(f *value.Field) (number uint64, name string) {
	// A numeric `level` has a different scale in every library.
	if n, ok := integerOf(f.Value); ok && n >= 0 && n < 8 && f.Key != "level" {
		return severities[n].number, severities[n].name
	}
	if name = f.Value.Str(); f.Value.Kind() == value.KindString {
		for _, s := range severities {
			if len(s.name) == len(name) && strings.EqualFold(s.name, name) {
				return s.number, name
			}
		}
	}
	return 0, ""
}
