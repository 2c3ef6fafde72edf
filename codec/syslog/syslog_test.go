package syslog_test

import (
	"strings"
	"testing"
	"time"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/syslog"
	"temblor/codec/value"
)

const (
	typical    = `<165>1 2027-01-01T00:00:01.326Z edge-07 sshd 29485 ID49 - accepted a key for deploy from the bastion after one slow retry, session 4711`
	structured = `<165>1 2027-01-01T01:00:01+01:00 h app - - [a@1 k="1" k="C:\temp \"x\" \] \\"][b][a@1 z=""] ` + "\ufeffhé"
	bsd        = `<30>Jan  1 00:00:01 edge-07 pumpd[7]: ready`
)

func newCodec(tb testing.TB, settings string) codectest.Subject {
	c := codectest.New(tb, syslog.New, settings)
	c.Peer = "peer"
	return c
}

func notice(host, rest string) string {
	return `{"hostname":"` + host + `","severity":"notice","facility":"user",` + rest + `}`
}

// old is a notice in RFC 3164, from the given nanosecond.
func old(host, timestamp, rest string) string {
	return notice(host, `"timestamp":`+timestamp+`,"protocol":"RFC3164",`+rest)
}

const (
	march4       = "1804148102000000000" // 2027-03-04T08:15:02Z
	march4Millis = "1804148102120000000"
	march4In2026 = "1772612102000000000"
	ietf         = `"protocol":"RFC5424","protocol_version":1`
)

func TestDecodeRFC5424(t *testing.T) {
	c := newCodec(t, "null")
	c.Decodes(t, codectest.Cases{
		{"<13>1 2027-03-04T08:15:02.12Z h app 7 ID - a \"b\" \r\n", notice("h", `"timestamp":`+march4Millis+`,`+ietf+`,"appname":"app","msgid":"ID","procid":"7","msg":"a \"b\" "`)},
		{structured, `{"hostname":"h","severity":"notice","facility":"local4","timestamp":1798761601000000000,` + ietf +
			`,"appname":"app","structured_data":{"a@1":[{"k":"1"},{"k":"C:\\temp \"x\" ] \\"},{"z":""}],"b":[]},"msg":"hé"}`},
		{"<13>1 - - - - - -", notice("peer", ietf)},
		{"<13>1 2027-03-04T02:45:02-0530 h", notice("h", `"timestamp":`+march4+`,`+ietf)},
		{"<13>1 - h - - - [broken x] text", notice("h", ietf+`,"msg":"[broken x] text"`)},
		{"<13>1 - h - - - no data", notice("h", ietf+`,"msg":"no data"`)},
		{"<13>1 2027-02-30T00:00:00Z h", notice("peer", `"protocol":"RFC3164","msg":"1 2027-02-30T00:00:00Z h"`)},
		{"\r\n", codectest.NoEvent},
	})
	c.Repairs(t, "<13>1 - h - - - - caf\xe9", notice("h", ietf+`,"msg":"caf�"`))
}

func TestDecodeDevices(t *testing.T) {
	const restart = `"appname":"%SYS-5-RESTART","sequence":52,"msg":"up"`
	newCodec(t, "null").Decodes(t, codectest.Cases{
		{"<13>Mar  4 08:15:02 h su: a: b\x00", old("h", march4, `"appname":"su","msg":"a: b"`)},
		{"<13>Mar  4 08:15:02 pumpd[7]: ready", old("peer", march4, `"appname":"pumpd","procid":"7","msg":"ready"`)},
		{"<13>Mar 4 08:15:02 kernel: [ 1.5] up", old("peer", march4, `"appname":"kernel","msg":"[ 1.5] up"`)},
		{"<13>Mar 04 08:15:02 fe80::1 last message repeated", old("fe80::1", march4, `"msg":"last message repeated"`)},
		{"<13>Mar  4 08:15:02 WEST CEF:0|Vendor|x", old("WEST", march4, `"msg":"CEF:0|Vendor|x"`)},
		{"<13>Mar  4 08:15:02 CRON: job", old("peer", march4, `"appname":"CRON","msg":"job"`)},
		{`<13>Mar  4 08:15:02 h a: [origin v="8"] start`, old("h", march4, `"appname":"a","structured_data":{"origin":[{"v":"8"}]},"msg":"start"`)},
		{"<13>Mar  4 08:15:02 h a: [error] x", old("h", march4, `"appname":"a","msg":"[error] x"`)},
		{"<13>2027-03-04T09:15:02.120+01:00 h a[x]: y", old("h", march4Millis, `"appname":"a","procid":"x","msg":"y"`)},
		{"<13>52: *Mar  4 08:15:02.120: %SYS-5-RESTART: up", old("peer", march4Millis, restart)},
		{"<13>52: r1: .Mar  4 09:15:02.120 CET: %SYS-5-RESTART: up", old("r1", march4Millis, restart)},
		{"<13>52: 000049: Mar  4 2026 08:15:02 XYZ: %SYS-5-RESTART: up", old("peer", march4In2026, restart)},
		{"<13>52: *Mar  4 08:15:02: link is down", old("peer", march4, `"sequence":52,"msg":"link is down"`)},
		{"<13>52: 1d02h: %SYS-5-RESTART: up", notice("peer", `"protocol":"RFC3164","sequence":52,"msg":"1d02h: %SYS-5-RESTART: up"`)},
		{"<13>: 2026 Mar  4 08:15:02 UTC: %PORT-5-UP: x", old("peer", march4In2026, `"appname":"%PORT-5-UP","msg":"x"`)},
		{"<13>Mar 04 2026 08:15:02 fw : %ASA-6-1: x", old("fw", march4In2026, `"appname":"%ASA-6-1","msg":"x"`)},
		{"<13>Mar  4 08:15:02 2026 h a: x", old("h", march4In2026, `"appname":"a","msg":"x"`)},
		{"<13>Mar  4 08:15:02 CST 2026 h a: x", old("h", march4In2026, `"appname":"a","msg":"x"`)},
		{"<13>a[7]: x", notice("peer", `"protocol":"RFC3164","appname":"a","procid":"7","msg":"x"`)},
		{"<13>date=2027-03-04 time=08:15:02", notice("peer", `"protocol":"RFC3164","msg":"date=2027-03-04 time=08:15:02"`)},
		{"Mar  4 08:15:02 h a: x", `{"hostname":"h","timestamp":` + march4 + `,"protocol":"RFC3164","appname":"a","msg":"x"}`},
		{"<192>note: text", `{"hostname":"peer","protocol":"RFC3164","msg":"<192>note: text"}`},
	})
}

func TestTheNearestYear(t *testing.T) {
	c := newCodec(t, "null")
	c.Decodes(t, codectest.Cases{
		{"<13>Dec 31 23:59:58 h a: x", old("h", "1798761598000000000", `"appname":"a","msg":"x"`)},
		{"<13>Feb 29 00:00:00 h a: x", old("h", "1835395200000000000", `"appname":"a","msg":"x"`)},
	})
	in := c.Input()
	in.Now -= 10e9 // still in the old year
	v, _ := c.NewDecoder(codec.Demand{}).Decode([]byte(bsd), in)
	if timestamp, _ := v.Get("timestamp"); timestamp.Int() != 1798761601e9 {
		t.Errorf("got %s", codectest.Show(v))
	}
}

func TestEveryDayIsWhereTheCalendarHasIt(t *testing.T) {
	c := newCodec(t, "null")
	decoder, in := c.NewDecoder(codec.Demand{}), c.Input()
	for at := time.Date(1678, 1, 1, 0, 0, 0, 0, time.FixedZone("", -9000)); at.Year() <= 2261; at = at.Add(23*time.Hour + 1234567891) {
		in.Arena.Reset()
		v, _ := decoder.Decode([]byte("<13>1 "+at.Format(time.RFC3339Nano)+" h a - - - x"), in)
		if timestamp, _ := v.Get("timestamp"); timestamp.Int() != at.UnixNano() {
			t.Fatalf("%v: got %s", at, codectest.Show(v))
		}
	}
}

func TestTimezone(t *testing.T) {
	c := newCodec(t, `{"timezone":"Europe/Berlin"}`)
	const line = "<13>Mar  4 09:15:02 h a: x"
	c.Decodes(t, codectest.Cases{{line, old("h", march4, `"appname":"a","msg":"x"`)}})
	c.Relays(t, codectest.Cases{{line, line}, {"<13>Mar  4 08:15:02 UTC h a: x", line}})
	if _, err := syslog.New(codectest.Parse(t, `{"timezone":"Nowhere"}`), codec.DefaultLimits()); err == nil {
		t.Error("an unknown zone was accepted")
	}
}

func TestEncode(t *testing.T) {
	newCodec(t, "null").Encodes(t, codectest.Cases{
		{notice("h", `"timestamp":0,"procid":7,"msg":"x"`), "<13>1 1970-01-01T00:00:00+00:00 h - 7 - - x"},
		{notice("h", `"timestamp":12000000,"msg":{"a":1}`), `<13>1 1970-01-01T00:00:00.012+00:00 h - - - - {"a":1}`},
		{notice("h", `"timestamp":1234567,"structured_data":{}`), "<13>1 1970-01-01T00:00:00.001234+00:00 h - - - -"},
		{notice("a bé", `"msgid":"`+strings.Repeat("m", 40)+`","msg":"x\r\n<0>forged"`), "<13>1 - a_b_ - - " + strings.Repeat("m", 32) + " - x#015#012<0>forged"},
		{notice("h", `"structured_data":{"a b":{"k=":"]\"\\\n","n":1}}`), `<13>1 - h - - - [a_b k_="\]\"\\#012" n="1"]`},
		{old("h", march4, `"appname":"a","procid":"7","msg":"x"`), "<13>Mar  4 08:15:02 h a[7]: x"},
		{`{"protocol":"RFC3164","timestamp":0,"msg":"x"}`, "<13>Jan  1 00:00:00 - : x"},
		{`{"protocol":"RFC3164","timestamp":0,"appname":"a b"}`, "<13>Jan  1 00:00:00 a_b:"},
		{old("fe80::1:", "0", `"appname":"a"`), "<13>Jan  1 00:00:00 fe80--1 a:"},
		{`{"facility":23,"severity":7}`, "<191>1 - - - - - -"},
		{`{"severity":"info"}`, codectest.Fails(`"facility" must be one of`)},
		{`{"facility":"user","severity":"loud"}`, codectest.Fails(`"severity" must be one of`)},
		{`{"protocol":"RFC1"}`, codectest.Fails("no protocol")},
		{notice("h", `"structured_data":{"a":["x"]}`), codectest.Fails("parameters")},
	})
	newCodec(t, `{"keep_line_breaks":true}`).Encodes(t, codectest.Cases{{notice("h", `"msg":"a\nb"`), "<13>1 - h - - - - a\nb"}})
}

func randomMessage(r codectest.Random, name, text func() string) value.Value {
	parameter := func() value.Value { return r.Record(1, name, func() value.Value { return value.String(text()) }) }
	m := codectest.Members{
		"hostname": value.String(name() + "1"), "appname": value.String(name()), "procid": value.String(name()), "msg": value.String(text()),
		"facility": value.String(r.Pick("kern", "clockd", "local7")), "severity": value.String(r.Pick("emerg", "alert", "debug")),
		"protocol": value.String("RFC3164"), "timestamp": value.Int(codectest.Now + (r.Int64N(2e7)-1e7)*1e9),
	}
	if r.IntN(2) == 0 {
		m["protocol"], m["protocol_version"], m["msgid"] = value.String("RFC5424"), value.Int(1), value.String(name())
		m["timestamp"] = value.Int(r.Int64N(8e15) * 1e3)
		m["structured_data"] = r.Record(1+r.IntN(2), name, func() value.Value { return r.Array(r.IntN(3), parameter) })
	}
	return m.Value()
}

func TestRoundTrip(t *testing.T) {
	c := newCodec(t, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value {
		return randomMessage(r, r.Word, func() string { return "x" + r.Text("\r\n\x00") })
	})
	c.KeepsFraming(t, func(r codectest.Random) value.Value {
		anything := func() string { return r.Text("") }
		return randomMessage(r, anything, anything)
	})
}

func TestFraming(t *testing.T) {
	limits := codec.DefaultLimits()
	limits.Event = 20
	c, tooLarge := codectest.Limited(t, syslog.New, "null", limits), codectest.Fails(codec.EventSetting)
	c.Splits(t, "6 <1>a\nb4 <2>c<3>d\r\n404 not counted\n7: x\n<4>e", "<1>a\nb", "<2>c", "<3>d", "404 not counted", "7: x", "<4>e")
	c.Splits(t, "25 <1>too long\n4 the limit!!4 <2>b", tooLarge, "<2>b")
	c.Splits(t, "99999999999 <1>a lie\n<2>b\n4 <3>c", tooLarge, "<2>b", "<3>c")
	c.Splits(t, "19 <1>cut\n<2>b", codectest.Fails("the stream ends"), "<2>b")
}

func TestAllocations(t *testing.T) { newCodec(t, "null").AllocatesNothing(t, typical, structured, bsd) }

func FuzzCodec(f *testing.F) {
	newCodec(f, "null").Fuzz(f, typical, structured, bsd, "4 <1>a<189>52: r1: *Mar  4 2026 08:15:02.120 UTC: %A-5-B: up")
}

func BenchmarkCodec(b *testing.B) {
	newCodec(b, "null").Benchmark(b, typical, "<13>1 - h a - - [x"+codectest.Numbered(` k$="value $"`, 30)+"] "+strings.Repeat("some text ", 400))
}

func BenchmarkRFC3164(b *testing.B) {
	newCodec(b, "null").Benchmark(b, bsd, bsd+strings.Repeat(" some text", 100))
}
