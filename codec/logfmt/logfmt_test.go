package logfmt_test

import (
	"testing"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/logfmt"
	"temblor/codec/value"
)

const typical = `ts=2027-01-01T00:00:01Z level=warn msg="the \"cache\" is slow" took=218ms path=/api/v3?q=1 cached`

func TestDecode(t *testing.T) {
	c := codectest.New(t, logfmt.New, "null")
	c.Decodes(t, codectest.Cases{
		{typical, `{"ts":"2027-01-01T00:00:01Z","level":"warn","msg":"the \"cache\" is slow","took":"218ms","path":"/api/v3?q=1","cached":true}`},
		{" a=  b=\"\"\tc=C:\\temp d=5\" \r\n", `{"a":"","b":"","c":"C:\\temp","d":"5\""}`},
		{`a="\n\u00e9\xc3\xa9\ud83d\ude00 C:\Users"`, `{"a":"\néé😀 C:\\Users"}`},
		{"", codectest.NoEvent}, {"# note", codectest.NoEvent},
		{`a=1 b="open`, codectest.Fails("column 6: the value's quote")}, {"a=1 =2", codectest.Fails("column 5: expected a key")},
		{"a=1\nb=2", codectest.Fails("expected a key")}, {"a=1\ra=2", codectest.Fails("CR alone")},
	})
	c.Repairs(t, "a=\xe9 b=\"\\xe9\"", `{"a":"�","b":"�"}`)
}

func TestEncode(t *testing.T) {
	c := codectest.New(t, logfmt.New, "null")
	c.Encodes(t, codectest.Cases{
		{`{"a":1,"b":null,"c":"","d e":"x\nlevel=fatal","f":{"g":[true]}}`, `a=1 b=null c="" d_e="x\nlevel=fatal" f="{\"g\":[true]}"`},
		{`{}`, codectest.NoEvent}, {`"text"`, codectest.Fails("must be a record")},
	})
	c.EncodesValue(t, codectest.Members{"a": codectest.Bomb()}.Value(), codectest.Fails(codec.EventSetting))
}

func TestRoundTrip(t *testing.T) {
	c := codectest.New(t, logfmt.New, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value {
		return r.Record(1+r.IntN(5), r.Word, func() value.Value { return value.String(r.Text("")) })
	})
	c.KeepsFraming(t, func(r codectest.Random) value.Value { return r.Value(2) })
}

func TestFraming(t *testing.T) {
	codectest.New(t, logfmt.New, "null").Splits(t, "a=\"open\r\nb=2", `a="open`, "b=2")
}

func TestAllocations(t *testing.T) { codectest.New(t, logfmt.New, "null").AllocatesNothing(t, typical) }

func FuzzCodec(f *testing.F) {
	codectest.New(f, logfmt.New, "null").Fuzz(f, typical, `a="\ud83d\ude00\xff"`)
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, logfmt.New, "null").Benchmark(b, typical, codectest.Numbered(`key$="some text $" `, 200))
}
