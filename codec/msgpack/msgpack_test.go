package msgpack_test

import (
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/msgpack"
	"temblor/codec/value"
)

func TestDecode(t *testing.T) {
	c := codectest.New(t, msgpack.New, "null")
	c.Decodes(t, codectest.Cases{
		{"\x82\xa1a\x93\x01\xff\xc0\xa1b\xc3", `{"a":[1,-1,null],"b":true}`},
		{"\x94\xcf\xff\xff\xff\xff\xff\xff\xff\xff\xd1\xff\x00\xca\x3f\xc0\x00\x00\xd9\x01x", `[18446744073709551615,-256,1.5,"x"]`},
		{"\xde\x00\x02\x07\xdc\x00\x00\xc4\x01k\x80", `{"7":[],"k":{}}`},
		{"\x92\xd6\xff\x00\x00\x00\x02\xd7\xff\x00\x00\x00\x04\x00\x00\x00\x02", `[2000000000,2000000001]`},
		{"\xc7\x0c\xff\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff", `-999999999`},
		{"\xc7\x03\x05abc", `{"type":5,"data":"YWJj"}`},
		{"", codectest.NoEvent},
		{"\x91\xc1", codectest.Fails("byte 2: 0xc1")}, {"\x01\x02", codectest.Fails("goes on")}, {"\x81\x90\x01", codectest.Fails("a key")},
		{"\xdd\xff\xff\xff\xff\x01", codectest.Fails("shorter")}, {"\xdb\xff\xff\xff\xffa", codectest.Fails("shorter")}, {"\xdc\x00", codectest.Fails("shorter")},
		{strings.Repeat("\xdc\xff\xff", 1000) + strings.Repeat("\x00", 65535), codectest.Fails("byte 4")},
		{strings.Repeat("\x91", 1<<20) + "\x01", codectest.Fails(codec.DepthSetting)},
		{"\xdd\x00\x40\x00\x00" + strings.Repeat("\x00", 4<<20), codectest.Fails(codec.MemorySetting)},
		{"\xdd\x00\x08\x00\x00" + strings.Repeat("\xd4\x05x", 1<<19), codectest.Fails(codec.MemorySetting)},
	})
	c.Repairs(t, "\x81\xa1\xe9\xa1\xe9", `{"�":"�"}`)
}

func TestEncode(t *testing.T) {
	c := codectest.New(t, msgpack.New, "null")
	c.Encodes(t, codectest.Cases{{`{"a":[200,-33,1.5,null]}`, "\x81\xa1a\x94\xcc\xc8\xd0\xdf\xcb\x3f\xf8\x00\x00\x00\x00\x00\x00\xc0"}})
	c.BoundsItsOutput(t)
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, msgpack.New, "null").RoundTrips(t, func(r codectest.Random) value.Value { return r.Value(4) })
}

func limited(tb testing.TB) codectest.Subject {
	limits := codec.DefaultLimits()
	limits.Event = 64
	return codectest.Limited(tb, msgpack.New, "null", limits)
}

func TestFraming(t *testing.T) {
	const document = "\x82\xa1a\xdc\x00\x02\xcd\x01\x00\xd4\x01x\xd9\x01b\x80"
	c, tooLarge := limited(t), codectest.Fails(codec.EventSetting)
	c.Splits(t, document+"\x0a"+document+"\x92\x01", document, "\x0a", document, codectest.Fails("the stream ends"))
	c.Splits(t, "\x92\xd9\x50"+strings.Repeat("x", 0x50)+"\xcd\x01\x00"+document, tooLarge, document)
	c.Splits(t, "\x01\xdd\xff\xff\xff\xff\x01\xdb\x00", "\x01", tooLarge)
}

func TestALyingLengthIsRefusedAtOnce(t *testing.T) {
	if n, _, err := limited(t).Traits().NewSplitter().Split([]byte("\xc6\xff\xff\xff\xff"), false); n == 0 || err == nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestAllocations(t *testing.T) {
	c := codectest.New(t, msgpack.New, "null")
	small, large := c.Documents(t)
	c.AllocatesNothing(t, small, large)
}

func FuzzCodec(f *testing.F) {
	limited(f).Fuzz(f, "\x82\xa1a\x93\x01\xff\xc0\x05\xc3", "\xd6\xff\x00\x00\x00\x02\xdc\xff\xff")
}

func BenchmarkCodec(b *testing.B) {
	c := codectest.New(b, msgpack.New, "null")
	small, large := c.Documents(b)
	c.Benchmark(b, small, large)
}
