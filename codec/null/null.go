// Package null is the codec that discards data: every frame is null, and every message is empty.
// It has no settings.
package null

import (
	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	decode := func([]byte, *codec.Input) (value.Value, error) { return value.Null(), nil }
	return wire.Fixed(settings, codec.Traits{Name: "null"}, limits, decode, func(*wire.Writer, value.Value) {})
}
