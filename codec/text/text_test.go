package text_test

import (
	"strings"
	"testing"

	"temblor/codec/internal/codectest"
	"temblor/codec/text"
	"temblor/codec/value"
)

const typical = "the cache is slow, again"

func TestDecode(t *testing.T) {
	c := codectest.New(t, text.New, "null")
	c.Decodes(t, codectest.Cases{{" # é ", `" # é "`}, {"", `""`}})
	c.Repairs(t, "caf\xe9 \xe9", `"caf� �"`)
}

func TestEncode(t *testing.T) {
	codectest.New(t, text.New, "null").Encodes(t, codectest.Cases{{`"a\n\"b\""`, "a\n\"b\""}, {`{"a": [1]}`, `{"a":[1]}`}})
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, text.New, "null").RoundTrips(t, func(r codectest.Random) value.Value { return value.String(r.Text("\r\n")) })
}

func TestFraming(t *testing.T) {
	codectest.New(t, text.New, "null").Splits(t, "é\r\n\na\rb\nlast\r", "é", "", "a\rb", "last")
}

func TestAllocations(t *testing.T) {
	codectest.New(t, text.New, "null").AllocatesNothing(t, typical, "caf\xe9")
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, text.New, "null").Fuzz(f, "a\r\n\xe9\n")
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, text.New, "null").Benchmark(b, typical, strings.Repeat(typical, 500))
}
