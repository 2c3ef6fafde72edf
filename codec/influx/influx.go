// Package influx is InfluxDB's line protocol, as the record {measurement, tags, fields, timestamp}.
//
// The line-protocol library cuts a line into tokens. A line without backslashes is then borrowed
// token by token, its numbers keep their digits, and its tag and field sets remember their text,
// which the encoder copies unless they were changed. Where the library and the server disagree,
// as on `\n` in a string, the server is followed.
package influx

import (
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// Config holds the codec's settings. The zero Config is the default.
type Config struct {
	Precision Precision `config:"precision" doc:"The unit of timestamps on the wire: ns (default), us, ms, s, m or h."`
	Version   int       `config:"version" doc:"The InfluxDB to write for: 1 (default) writes an unsigned field as 7i, 2 as 7u."`
	// KeepLineBreaks suits InfluxDB's HTTP API, but no consumer that cuts its input into lines first.
	KeepLineBreaks bool `config:"keep_line_breaks" doc:"Write line breaks in string fields as they are, not as a backslash and a letter."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if c.Version < 0 || c.Version > 2 {
		return config.Invalid("version", "expected 1 or 2")
	}
	return nil
}

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	var c Config
	if err := config.Bind(settings, &c); err != nil {
		return nil, err
	}
	return c.Codec(limits), nil
}

// Codec returns the codec with these settings.
func (c Config) Codec(limits codec.Limits) codec.Codec {
	return &wire.Codec{
		Format:  lines.Traits("influx"),
		Limits:  limits,
		Decoder: func(demand codec.Demand) codec.Decoder { return &Decoder{Precision: c.Precision, Eager: demand.Whole} },
		Encoder: func() wire.WriteFunc { return (&encoder{Config: c}).write },
	}
}

// Precision is the unit of timestamps on the wire.
type Precision uint8

// The precisions.
const (
	Nanosecond Precision = iota
	Microsecond
	Millisecond
	Second
	Minute
	Hour
)

var precisions = [...]struct {
	name, versionOneName string
	unit                 time.Duration
}{
	{"ns", "n", time.Nanosecond}, {"us", "u", time.Microsecond}, {"ms", "ms", time.Millisecond},
	{"s", "s", time.Second}, {"m", "m", time.Minute}, {"h", "h", time.Hour},
}

// ParsePrecision reads a precision as either version of InfluxDB's HTTP API spells it.
func ParsePrecision(name string) (Precision, error) {
	var names [len(precisions)]string
	for i, p := range precisions {
		if name == p.name || name == p.versionOneName {
			return Precision(i), nil
		}
		names[i] = p.name
	}
	return 0, config.OneOf("precision", name, names[:]...)
}

// Bind implements config.Binder.
func (p *Precision) Bind(v value.Value) (err error) {
	if v.Kind() != value.KindString {
		return config.Expected("a string", v)
	}
	*p, err = ParsePrecision(v.Str())
	return err
}

// Name spells the precision for the HTTP API of the given version of InfluxDB.
func (p Precision) Name(version int) string {
	if version < 2 {
		return precisions[p].versionOneName
	}
	return precisions[p].name
}

func (p Precision) nanoseconds() int64 { return int64(precisions[p].unit) }

var (
	keyMeasurement = value.NewKey("measurement")
	keyTags        = value.NewKey("tags")
	keyFields      = value.NewKey("fields")
	keyTimestamp   = value.NewKey("timestamp")
)

// Point returns the record of a point, which becomes the only holder of tags and fields.
func Point(arena *value.Arena, measurement string, tags, fields *value.Record, timestamp value.Value) value.Value {
	point := arena.NewRecord(4)
	point.AddOwned(&keyMeasurement, value.String(measurement))
	point.AddOwned(&keyTags, tags.Value())
	point.AddOwned(&keyFields, fields.Value())
	point.AddOwned(&keyTimestamp, timestamp)
	return point.Value()
}

// The sources that the encoder may copy. Only an ordinary field set is ever left unexpanded.
var (
	tagSet   value.Format
	fieldSet = value.Format{ExpandRecord: func(r *value.Record, text string) { mark(text, r.Arena()).scanFields(0, r) }}
)

// isReservedTag reports whether InfluxDB refuses a point for having this tag key.
func isReservedTag(key string) bool {
	return isReservedField(key) || key == "_field" || key == "_measurement"
}

// isReservedField reports whether InfluxDB discards a field with this key.
func isReservedField(key string) bool { return key == "time" }
