package graphite_test

import (
	"testing"

	"temblor/codec/graphite"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

const typical = "edge07.cpu.idle 41.25 1798761600"

func TestDecode(t *testing.T) {
	c := codectest.New(t, graphite.New, "null")
	c.Decodes(t, codectest.Cases{
		{typical, `{"metric":"edge07.cpu.idle","timestamp":1798761600000000000,"value":41.25}`},
		{" a;k=v \t -7  1798761600.123\r\n", `{"metric":"a;k=v","timestamp":1798761600123000000,"value":-7}`},
		{"a 1 -1", `{"metric":"a","timestamp":1798761605000000000,"value":1}`},
		{"a 1", `{"metric":"a","timestamp":1798761605000000000,"value":1}`},
		{"", codectest.NoEvent},
		{"a", codectest.Fails("path value")}, {"a 1 2\nb 1 2", codectest.Fails("path value")},
		{"a nan 1", codectest.Fails("finite")}, {"a 1 1798761600000", codectest.Fails("in seconds")},
	})
	c.Repairs(t, "\xe9 1 0", `{"metric":"�","timestamp":0,"value":1}`)
}

func TestEncode(t *testing.T) {
	codectest.New(t, graphite.New, "null").Encodes(t, codectest.Cases{
		{`{"metric":"a 1 1\nb\u2028é","value":2.5,"timestamp":1999999999}`, "a_1_1_b_é 2.5 1"},
		{`{"metric":"a","value":1}`, "a 1 -1"},
		{`{"metric":"a","value":1,"timestamp":-1000000000}`, codectest.Fails("before 1970")},
		{`{"metric":"a","value":true}`, codectest.Fails("must be a number")},
	})
}

func metric(r codectest.Random, path string) value.Value {
	return codectest.Members{"metric": value.String(path), "value": r.Number(), "timestamp": value.Int(r.Int64N(9e9) * 1e9)}.Value()
}

func TestRoundTrip(t *testing.T) {
	c := codectest.New(t, graphite.New, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value { return metric(r, "a"+r.Text(codectest.Controls+" \u0085\u2028")) })
	c.KeepsFraming(t, func(r codectest.Random) value.Value { return metric(r, r.Text("")) })
}

func TestFraming(t *testing.T) {
	codectest.New(t, graphite.New, "null").Splits(t, "a 1 2\r\nb 3 4\n", "a 1 2", "b 3 4")
}

func TestAllocations(t *testing.T) {
	codectest.New(t, graphite.New, "null").AllocatesNothing(t, typical)
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, graphite.New, "null").Fuzz(f, typical, "a -1e3 -1\nb 2 1.5")
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, graphite.New, "null").Benchmark(b, typical, "a"+codectest.Numbered(";key$=value", 100)+" 1 1")
}
