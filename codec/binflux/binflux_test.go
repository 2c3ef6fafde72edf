package binflux_test

import (
	"strings"
	"testing"

	"temblor/codec/binflux"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

const (
	head    = "\x00\x00" + "\x00\x01m" + "\x00\x00\x00\x00\x00\x00\x01\x00"
	empty   = head + "\x00\x00\x00\x00"
	typical = head + "\x00\x01" + "\x00\x01k\x00\x01v" + "\x00\x05" +
		"\x00\x01i\x00\xff\xff\xff\xff\xff\xff\xff\xfe" + "\x00\x01f\x01\x3f\xf8\x00\x00\x00\x00\x00\x00" +
		"\x00\x01s\x02\x00\x02hi" + "\x00\x01y\x03" + "\x00\x01n\x04"
	typicalPoint = `{"measurement":"m","tags":{"k":"v"},"fields":{"i":-2,"f":1.5,"s":"hi","y":true,"n":false},"timestamp":256}`
)

func TestDecode(t *testing.T) {
	c := codectest.New(t, binflux.New, "null")
	cases := codectest.Cases{
		{typical, typicalPoint}, {"", codectest.NoEvent}, {typical + "x", codectest.Fails("goes on")},
		{"\x01" + typical[1:], codectest.Fails("version")}, {head + "\x00\x00\x00\x01\x00\x00\x09", codectest.Fails("unknown type")},
	}
	for cut := 1; cut < len(typical); cut++ {
		cases = append(cases, [2]string{typical[:cut], codectest.Fails("shorter")})
	}
	c.Decodes(t, cases)
	c.Repairs(t, strings.Replace(empty, "m", "\xe9", 1), `{"measurement":"�","tags":{},"fields":{},"timestamp":256}`)
}

func TestEncode(t *testing.T) {
	codectest.New(t, binflux.New, "null").Encodes(t, codectest.Cases{
		{typicalPoint, typical}, {`{"measurement":"m","timestamp":256}`, empty},
		{`{"measurement":"m"}`, codectest.Fails(`"timestamp" is missing`)},
		{`{"measurement":"m","timestamp":1,"fields":{"a":[]}}`, codectest.Fails("found array")},
		{`{"measurement":"` + strings.Repeat("m", 65536) + `","timestamp":1}`, codectest.Fails("65535")},
	})
}

func randomPoint(r codectest.Random, fields int) value.Value {
	text := func() value.Value { return value.String(r.Text("")) }
	return codectest.Members{
		"measurement": text(), "timestamp": r.Integer(), "tags": r.Record(r.IntN(3), r.Word, text),
		"fields": r.Record(fields, r.Word, func() value.Value { return r.Scalar("") }),
	}.Value()
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, binflux.New, "null").RoundTrips(t, func(r codectest.Random) value.Value { return randomPoint(r, r.IntN(5)) })
}

func TestFraming(t *testing.T) {
	codectest.New(t, binflux.New, "null").Splits(t, typical+empty+typical+head, typical, empty, typical, codectest.Fails("the stream ends"))
}

func TestAllocations(t *testing.T) {
	codectest.New(t, binflux.New, "null").AllocatesNothing(t, typical)
}

func FuzzCodec(f *testing.F) { codectest.New(f, binflux.New, "null").Fuzz(f, typical+empty) }

func BenchmarkCodec(b *testing.B) {
	c := codectest.New(b, binflux.New, "null")
	c.Benchmark(b, typical, c.Encode(randomPoint(codectest.NewRandom(), 500)))
}
