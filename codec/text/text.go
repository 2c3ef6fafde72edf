// Package text is the `string` codec: a frame is a string, and a string is written as it is.
// It has no settings.
package text

import (
	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	traits := lines.Traits("string")
	traits.OneFrame = codec.AsItIs
	return wire.Fixed(settings, traits, limits, decode, write)
}

// decode makes an event of an empty frame, too: the framing passes one on only when told to.
func decode(frame []byte, in *codec.Input) (value.Value, error) {
	return value.String(wire.Text(frame, in)), nil
}

func write(w *wire.Writer, v value.Value) {
	if v.Kind() == value.KindString {
		w.String(v.Str())
	} else {
		w.JSON(v)
	}
}
