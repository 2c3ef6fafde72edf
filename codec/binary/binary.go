// Package binary is the codec that leaves bytes as they are. It has no framing and no settings.
package binary

import (
	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return wire.Fixed(settings, codec.Traits{Name: "binary", OneFrame: codec.AsItIs}, limits, decode, write)
}

func decode(frame []byte, _ *codec.Input) (value.Value, error) { return value.Bytes(frame), nil }

func write(w *wire.Writer, v value.Value) {
	if v.Kind() == value.KindBytes || v.Kind() == value.KindString {
		w.String(v.Str())
	} else {
		w.JSON(v)
	}
}
