// Package wire holds what the codecs have in common: assembling a codec from two functions,
// reading text and numbers, and writing a message within the limits.
package wire

import (
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
)

// Codec is a codec.Codec made of its parts.
type Codec struct {
	Format codec.Traits
	Limits codec.Limits
	// Decoder and Encoder are called once for each worker or stream.
	Decoder func(codec.Demand) codec.Decoder
	Encoder func() WriteFunc
}

// DecodeFunc is a decoder without state.
type DecodeFunc func(frame []byte, in *codec.Input) (value.Value, error)

// WriteFunc writes the message for v.
type WriteFunc func(w *Writer, v value.Value)

// Decode implements codec.Decoder.
func (f DecodeFunc) Decode(frame []byte, in *codec.Input) (value.Value, error) { return f(frame, in) }

// Stateless returns a codec whose workers all share two functions.
func Stateless(format codec.Traits, limits codec.Limits, decode DecodeFunc, write WriteFunc) codec.Codec {
	return &Codec{format, limits, func(codec.Demand) codec.Decoder { return decode }, func() WriteFunc { return write }}
}

// Fixed is Stateless for a codec that has no settings, and refuses any.
func Fixed(settings value.Value, format codec.Traits, limits codec.Limits, decode DecodeFunc, write WriteFunc) (codec.Codec, error) {
	if err := config.Bind(settings, &struct{}{}); err != nil {
		return nil, err
	}
	return Stateless(format, limits, decode, write), nil
}

// NewDecoder implements codec.Codec.
func (c *Codec) NewDecoder(demand codec.Demand) codec.Decoder { return c.Decoder(demand) }

// NewEncoder implements codec.Codec.
func (c *Codec) NewEncoder() codec.Encoder { return NewWriter(c.Limits, c.Encoder()) }

// Traits implements codec.Codec.
func (c *Codec) Traits() codec.Traits { return c.Format }

// TooManyValues refuses a frame whose values would take more room than all data in flight may.
func TooManyValues(limits codec.Limits) error {
	return &codec.LimitError{What: "the decoded event is larger", Limit: limits.Memory, Unit: "bytes", Setting: codec.MemorySetting}
}
