package dogstatsd_test

import (
	"testing"

	"temblor/codec/dogstatsd"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

const (
	typical = "api.latency:7:2.5|d|@0.1|#env:dev,canary|c:abc|T1798761600"
	event   = `_e{3,7}:a|b|c\nd|e |d:5|h:host|k:key|p:low|s:src|t:error|#x|c:abc`
	check   = `_sc|db up|2|d:5|h:host|#x|m:a\nb|c:abc`
)

func TestDecode(t *testing.T) {
	c := codectest.New(t, dogstatsd.New, "null")
	c.Decodes(t, codectest.Cases{
		{typical, `{"metric":{"metric":"api.latency","values":[7.0,2.5],"type":"d","sample_rate":0.1,"tags":["env:dev","canary"],"container_id":"abc","timestamp":1798761600}}`},
		{"users:a:b|s|future:x", `{"metric":{"metric":"users","values":["a:b"],"type":"s"}}`},
		{"users:9007199254740993|s", `{"metric":{"metric":"users","values":["9007199254740993"],"type":"s"}}`},
		{event, `{"event":{"title":"a|b","text":"c\nd|e ","timestamp":5,"hostname":"host","aggregation_key":"key","priority":"low","source":"src","type":"error","tags":["x"],"container_id":"abc"}}`},
		{check, `{"service_check":{"name":"db up","status":2,"timestamp":5,"hostname":"host","tags":["x"],"message":"a\nb","container_id":"abc"}}`},
		{"", codectest.NoEvent},
		{"a:1:|c", codectest.Fails("a number")}, {"_sc|a|4", codectest.Fails("0 to 3")},
		{"_e{1,9}:a|b", codectest.Fails("lengths 1,9")}, {"_e{99999999999,1}:a|b", codectest.Fails("title length")},
	})
	c.Repairs(t, "_e{1,1}:\xe9|\xe9|h:\xe9", `{"event":{"title":"�","text":"�","hostname":"�"}}`)
}

func TestContainerField(t *testing.T) {
	const jobs = `{"metric":{"metric":"jobs","values":[2.0],"type":"c","sample_rate":0.5,`
	codectest.New(t, dogstatsd.New, "null").Decodes(t, codectest.Cases{
		{"jobs:2|c|@0.5|c:abc123", jobs + `"container_id":"abc123"}}`},
		{"jobs:2|c|@0.5|c:abc123|#url:a:80", jobs + `"container_id":"abc123","tags":["url:a:80"]}}`},
		{"jobs:2|c|@0.5|#url:a:80|c:abc123", jobs + `"tags":["url:a:80"],"container_id":"abc123"}}`},
	})
}

func TestEncode(t *testing.T) {
	c := codectest.New(t, dogstatsd.New, "null")
	c.Relays(t, codectest.Cases{{typical, typical}, {event, event}, {check, check}})
	c.Encodes(t, codectest.Cases{
		{`{"metric":{"metric":"a","type":"c","values":[1],"tags":["x,y|z\n"]}}`, "a:1|c|#x_y_z_"},
		{`{"metric":{"metric":"a","type":"c","values":[]}}`, codectest.Fails("must hold a value")},
		{`{"event":{"title":"a","text":"b","timestamp":1798761600000000000}}`, codectest.Fails("in seconds")},
		{`{"metric":"a"}`, codectest.Fails("must hold a record")},
	})
}

func randomLine(r codectest.Random, word, text func() string) value.Value {
	tags := r.Array(1+r.IntN(3), func() value.Value { return value.String(word()) })
	return [...]codectest.Members{
		{"metric": codectest.Members{"metric": value.String(word()), "type": value.String(r.Pick("c", "g", "d")), "values": r.Array(1+r.IntN(3), r.Float), "tags": tags}.Value()},
		{"event": codectest.Members{"title": value.String("x" + text()), "text": value.String(text()), "hostname": value.String(word()), "tags": tags}.Value()},
		{"service_check": codectest.Members{"name": value.String(word()), "status": value.Int(r.Int64N(4)), "message": value.String(word() + "\n" + word())}.Value()},
	}[r.IntN(3)].Value()
}

func TestRoundTrip(t *testing.T) {
	c := codectest.New(t, dogstatsd.New, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value {
		return randomLine(r, r.Word, func() string { return r.Text("\\\r") })
	})
	c.KeepsFraming(t, func(r codectest.Random) value.Value {
		anything := func() string { return r.Text("") }
		return randomLine(r, anything, anything)
	})
}

func TestFraming(t *testing.T) {
	codectest.New(t, dogstatsd.New, "null").Splits(t, typical+"\n"+event+"\r\n"+check, typical, event, check)
}

func TestAllocations(t *testing.T) {
	codectest.New(t, dogstatsd.New, "null").AllocatesNothing(t, typical, event, check)
}

func FuzzCodec(f *testing.F) { codectest.New(f, dogstatsd.New, "null").Fuzz(f, typical, event, check) }

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, dogstatsd.New, "null").Benchmark(b, typical, "a"+codectest.Numbered(":$.5", 200)+"|d|#"+codectest.Numbered("key$:value,", 30))
}
