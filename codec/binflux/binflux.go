// Package binflux is Tremor's binary form of an InfluxDB point. It has no settings.
//
// All numbers are big-endian, and a string is its length in 16 bits and then its bytes. A point is
// a 16-bit version (0), the measurement, a 64-bit timestamp, a 16-bit count of tags, each a key and
// a value, and a 16-bit count of fields, each a key, a type byte and what that type carries.
package binflux

import (
	"encoding/binary"
	"math"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// The types of field.
const (
	typeInt = iota
	typeFloat
	typeString
	typeTrue
	typeFalse
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	traits := codec.Traits{Name: "binflux", Records: true, NewSplitter: wire.Walking[walker](limits)}
	return wire.Fixed(settings, traits, limits, decode, write)
}

func write(w *wire.Writer, point value.Value) {
	if !w.Event(point) {
		return
	}
	w.Out = append(w.Out, 0, 0)
	writeString(w, "measurement", w.Required(point, "measurement", value.KindString).Str())
	w.Out = binary.BigEndian.AppendUint64(w.Out, w.Required(point, "timestamp", value.KindInt).Uint())
	writeSet(w, point, "tags", func(w *wire.Writer, key string, v value.Value) {
		if v.Kind() >= value.KindBytes || v.IsNull() {
			w.Mismatch(key, "a string, a number or a bool to be a tag", v)
		}
		writeString(w, key, w.AsText(v))
	})
	writeSet(w, point, "fields", writeFieldValue)
}

func writeSet(w *wire.Writer, point value.Value, name string, writeValue func(w *wire.Writer, key string, v value.Value)) {
	set := wire.Fields(w.Optional(point, name, value.KindRecord))
	writeLength(w, name, len(set))
	for i := 0; i < len(set) && w.OK(); i++ {
		writeString(w, set[i].Key, set[i].Key)
		writeValue(w, set[i].Key, set[i].Value)
	}
}

func writeFieldValue(w *wire.Writer, key string, v value.Value) {
	switch {
	case v.Kind() == value.KindInt:
		w.Out = binary.BigEndian.AppendUint64(append(w.Out, typeInt), v.Uint())
	case v.Kind() == value.KindFloat:
		w.Out = binary.BigEndian.AppendUint64(append(w.Out, typeFloat), math.Float64bits(v.Float()))
	case v.Kind() == value.KindString:
		w.Byte(typeString)
		writeString(w, key, v.Str())
	case v.Bool():
		w.Byte(typeTrue)
	case v.Kind() == value.KindBool:
		w.Byte(typeFalse)
	default:
		w.Mismatch(key, "a string, a float, a signed integer or a bool to be a field", v)
	}
}

func writeString(w *wire.Writer, key, s string) {
	writeLength(w, key, len(s))
	w.String(s)
}

func writeLength(w *wire.Writer, key string, n int) {
	if n > math.MaxUint16 {
		w.Refuse(key, "is longer than the 65535 that binflux can count")
	}
	w.Out = binary.BigEndian.AppendUint16(w.Out, uint16(n))
}
