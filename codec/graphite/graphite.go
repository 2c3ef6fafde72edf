// Package graphite is Graphite's plaintext line `path value seconds`, as the record
// {metric, timestamp, value} with the timestamp in nanoseconds. It has no settings.
package graphite

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return wire.Fixed(settings, lines.Traits("graphite-plaintext"), limits, decode, write)
}

// timeOfArrival is the timestamp that leaves the time to the receiver.
const timeOfArrival = "-1"

var (
	keyMetric    = value.NewKey("metric")
	keyTimestamp = value.NewKey("timestamp")
	keyValue     = value.NewKey("value")

	spaces = wire.NewByteSet(" \t\r\n")
)

func cutWord(s string) (word, rest string) {
	n := spaces.Span(s)
	for rest = s[n:]; rest != "" && (rest[0] == ' ' || rest[0] == '\t'); {
		rest = rest[1:]
	}
	return s[:n], rest
}

func decode(frame []byte, in *codec.Input) (value.Value, error) {
	line := wire.Line(frame, in)
	if line == "" {
		return value.Null(), codec.ErrNoEvent
	}
	path, rest := cutWord(line)
	digits, rest := cutWord(rest)
	seconds, rest := cutWord(rest)
	if digits == "" || rest != "" {
		return value.Null(), wire.Expected("`path value timestamp`", line)
	}
	v, ok := wire.Number(strings.TrimPrefix(digits, "+"))
	if !ok {
		return value.Null(), wire.Expected("a finite number", digits)
	}
	timestamp, ok := readTimestamp(seconds, in.Now)
	if !ok {
		return value.Null(), wire.Expected("a timestamp in seconds since 1970", seconds)
	}
	metric := in.Arena.NewRecord(3)
	metric.AddOwned(&keyMetric, value.String(path))
	metric.AddOwned(&keyTimestamp, value.Int(timestamp))
	metric.AddOwned(&keyValue, v)
	return metric.Value(), nil
}

func readTimestamp(seconds string, now int64) (nanoseconds int64, ok bool) {
	if seconds == "" || seconds == timeOfArrival {
		return now, true
	}
	v, ok := wire.Float(seconds)
	whole, fraction := math.Modf(v.Float())
	// A float holds today's times to the microsecond, and no finer.
	return int64(whole)*1e9 + int64(math.Round(fraction*1e6))*1e3, ok && v.Float() >= 0 && whole < math.MaxInt64/1_000_000_000
}

func write(w *wire.Writer, metric value.Value) {
	if !w.Event(metric) {
		return
	}
	for i, r := range w.Name(metric, "metric") {
		// Carbon splits a line at Unicode's spaces, too.
		if r <= ' ' || r > '~' && (unicode.IsSpace(r) || unicode.IsControl(r)) || r == '#' && i == 0 {
			r = '_'
		}
		w.Out = utf8.AppendRune(w.Out, r)
	}
	w.Byte(' ')
	w.Number("value", wire.Member(metric, "value"))
	w.Byte(' ')
	switch timestamp := w.Optional(metric, "timestamp", value.KindInt); {
	case timestamp.IsNull():
		w.String(timeOfArrival)
	case timestamp.Int() < 0:
		w.Refuse("timestamp", "is before 1970")
	default:
		w.Int(timestamp.Int() / 1e9)
	}
}
