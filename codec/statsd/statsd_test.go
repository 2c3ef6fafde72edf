package statsd_test

import (
	"testing"

	"temblor/codec/internal/codectest"
	"temblor/codec/statsd"
	"temblor/codec/value"
)

const typical = "api.requests:7|c|@0.1"

func TestDecode(t *testing.T) {
	c := codectest.New(t, statsd.New, "null")
	c.Decodes(t, codectest.Cases{
		{typical, `{"metric":"api.requests","type":"c","sample_rate":0.1,"value":7}`},
		{"a:-2|c\r\n", `{"metric":"a","type":"c","value":-2}`},
		{"a:1e3|ms", `{"metric":"a","type":"ms","value":1e3}`},
		{"a:+4|g", `{"metric":"a","type":"g","action":"add","value":4}`},
		{"a:-4.5|g", `{"metric":"a","type":"g","action":"sub","value":4.5}`},
		{"a:18446744073709551615|g", `{"metric":"a","type":"g","value":18446744073709551615}`},
		{"a:7|s", `{"metric":"a","type":"s","value":7}`},
		{"a:007|s", `{"metric":"a","type":"s","value":"007"}`},
		{"jobs:2|c|@0.5|c:abc123|#url:a:80", `{"metric":"jobs","type":"c","sample_rate":0.5,"container_id":"abc123","tags":["url:a:80"],"value":2}`},
		{" ", codectest.NoEvent}, {"# note", codectest.NoEvent},
		{"a:1", codectest.Fails("name:value|type")}, {"a:NaN|g", codectest.Fails(`"NaN"`)}, {"a:1|x", codectest.Fails("the type")},
		{"a:1|c|@x", codectest.Fails("sample_rate")}, {"a:1|c|#x\nb:1|c", codectest.Fails("more than one line")},
	})
	c.Repairs(t, "\xe9:1|c", `{"metric":"�","type":"c","value":1}`)
}

func TestEncode(t *testing.T) {
	codectest.New(t, statsd.New, "null").Encodes(t, codectest.Cases{
		{`{"metric":"a:1|c\nb","type":"c","value":1,"sample_rate":1}`, "a_1_c_b:1|c|@1"},
		{`{"metric":"a","type":"g","value":-5}`, "a:0|g\na:-5|g"},
		{`{"metric":"a","type":"g","value":-5,"action":"add"}`, "a:-5|g"},
		{`{"metric":"a","type":"g","value":-5.5,"action":"sub"}`, "a:+5.5|g"},
		{`{"metric":"a","type":"c","value":"1"}`, codectest.Fails("must be a number")},
		{`{"metric":"a","type":"c\nb:1|c","value":1}`, codectest.Fails("the type")},
		{`{"type":"c","value":1}`, codectest.Fails(`"metric" is missing`)},
	})
}

func TestRoundTrip(t *testing.T) {
	c := codectest.New(t, statsd.New, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value {
		m := codectest.Members{"metric": value.String(r.Word()), "type": value.String(r.Pick("c", "ms", "h")), "value": r.Number(), "sample_rate": r.Float()}
		if r.IntN(3) == 0 {
			m["type"], m["action"], m["value"] = value.String("g"), value.String(r.Pick("add", "sub")), value.Uint(r.Uint64())
		}
		return m.Value()
	})
	c.KeepsFraming(t, func(r codectest.Random) value.Value {
		return codectest.Members{"metric": value.String(r.Text("")), "type": value.String("s"), "value": r.Scalar("")}.Value()
	})
}

func TestFraming(t *testing.T) {
	codectest.New(t, statsd.New, "null").Splits(t, "a:1|c\nb:2|g\r\nc:3|ms", "a:1|c", "b:2|g", "c:3|ms")
}

func TestAllocations(t *testing.T) {
	codectest.New(t, statsd.New, "null").AllocatesNothing(t, typical, "a:-1.5|g|#x,y")
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, statsd.New, "null").Fuzz(f, typical, "a:-1.5|g|#x,y|T5\nb:u|s")
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, statsd.New, "null").Benchmark(b, typical, typical+"|#"+codectest.Numbered("key$:value,", 100))
}
