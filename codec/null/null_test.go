package null_test

import (
	"strings"
	"testing"

	"temblor/codec/internal/codectest"
	"temblor/codec/null"
	"temblor/codec/value"
)

func TestEverythingIsDiscarded(t *testing.T) {
	c, r := codectest.New(t, null.New, "null"), codectest.NewRandom()
	for range 100 {
		c.Decodes(t, codectest.Cases{{r.Text(""), "null"}})
		c.EncodesValue(t, r.Value(2), "")
	}
	c.RoundTrips(t, func(codectest.Random) value.Value { return value.Null() })
}

func FuzzCodec(f *testing.F) { codectest.New(f, null.New, "null").Fuzz(f, "\xff") }

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, null.New, "null").Benchmark(b, "x", strings.Repeat("x", 16<<10))
}
