// Package text is the `string` codec: a frame is a string, and a string is written as it is.
package text

import (
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// Config holds the codec's settings.
type Config struct {
	KeepEmpty bool `config:"keep_empty" doc:"Make an event of an empty line, too."`
}

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	var c Config
	if err := config.Bind(settings, &c); err != nil {
		return nil, err
	}
	return wire.Stateless(lines.Traits("string"), limits, c.decode, write), nil
}

func (c Config) decode(frame []byte, in *codec.Input) (value.Value, error) {
	if len(frame) == 0 && !c.KeepEmpty {
		return value.Null(), codec.ErrNoEvent
	}
	return value.String(wire.Text(frame, in)), nil
}

func write(w *wire.Writer, v value.Value) {
	if v.Kind() == value.KindString {
		w.String(v.Str())
	} else {
		w.JSON(v)
	}
}
