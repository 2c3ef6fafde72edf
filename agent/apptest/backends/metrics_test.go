package backends

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func storeLines(m *mock, _ *http.Request, body []byte) (int, string) {
	m.stored = append(m.stored, strings.Split(strings.TrimSuffix(string(body), "\n"), "\n")...)
	return 204, ""
}

const lineProtocolFile = `file with codec = "influx", preprocessors = ["separate"], config = {"path": "input", "mode": "read"} end`

func TestInfluxVersions(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		`"database": "a&b", "retention_policy": "week", "precision": "us"`: "/write?db=a%26b&precision=u&rp=week  m v=7i 1700000000000000\n",
		`"bucket": "b", "org": "o", "token": "tok", "precision": "s"`:      "/api/v2/write?bucket=b&org=o&precision=s Token tok m v=7u 1700000000\n",
	} {
		m := newMock(t, storeLines)
		run(t, NewHome(t), "m v=7u 1700000000000000000\n", Relay(lineProtocolFile, Passthrough, sink("influxdb", `"url": "`+m.URL+`", `+settings)))
		r := m.requests()[0]
		Same(t, r.RequestURI+" "+r.Header.Get("Authorization")+" "+m.contents(), want)
	}
}

// parseFloats makes NaN, which JSON cannot carry.
const parseFloats = `use std::float; select {"measurement": "m", "fields": {"v": float::parse(event.v)}, "timestamp": event.t} from in into out;`

func TestInfluxRejectsOnlyTheBadPoints(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(m *mock, r *http.Request, body []byte) (int, string) {
		if strings.Contains(string(body), "v=4") {
			return 422, `{"message":"partial write: points beyond retention policy dropped=1"}`
		}
		return storeLines(m, r, body)
	})
	input := lines(`{"v":"1","t":1}`, `{"v":"nan","t":2}`, `{"v":"4","t":3}`, `{"v":"2","t":null}`)
	expectRejected(t, ship(t, input, parseFloats, sink("influxdb", `"url": "`+m.URL+`", "bucket": "b"`)), "NaN", "beyond retention policy")
	if got := sorted(m.contents()); !regexp.MustCompile(`^m v=1.0 1\nm v=2.0 \d{19}\n$`).MatchString(got) {
		t.Errorf("stored:\n%s", got)
	}
}

func TestRemoteWriteSeries(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(m *mock, r *http.Request, body []byte) (int, string) {
		samples := samplesIn(t, r, body)
		if strings.Contains(lines(samples...), "stale") {
			return 400, "out of order sample"
		}
		m.stored = append(m.stored, samples...)
		return 204, ""
	})
	rejected := ship(t, lines(
		`{"measurement":"5xx.rate:é","tags":{"z":1,"Zone":true,"a:b":"é","empty":"","none":null},"fields":{"value":1.5,"up":true,"s":"x","p 99":2},"timestamp":1999999}`,
		`{"measurement":"stale","tags":{"k":"v"},"fields":{"value":1}}`,
		`{"measurement":"m","fields":{"value":false},"timestamp":-1}`,
		`{"measurement":"m","fields":{"s":"x"}}`,
		`{"measurement":"m","fields":{"a.b":1,"a_b":2}}`,
		`{"measurement":"m","tags":{"a.b":"1","a-b":"2"},"fields":{"v":1}}`,
		`{"measurement":"m","tags":{"__name__":"n"},"fields":{"v":1}}`,
		`{"measurement":"m","tags":{"a":[]},"fields":{"v":1}}`,
		`{"measurement":"m","fields":{"v":1},"timestamp":"now"}`,
		`7`,
	), Passthrough, sink("prometheus_remote_write", `"url": "`+m.URL+`"`))
	expectRejected(t, rejected, `{__name__="stale", k="v"}: the server answered 400 Bad Request: out of order sample`, "no number", "the metric m_a_b",
		"the label a_b", "`__name__`", "not array", "`timestamp`", "`measurement`")
	Same(t, m.contents(), lines(
		"Zone=true,__name__=_5xx_rate:_,a_b=é,z=1 1.5 1",
		"Zone=true,__name__=_5xx_rate:__p_99,a_b=é,z=1 2 1",
		"Zone=true,__name__=_5xx_rate:__up,a_b=é,z=1 1 1",
		"__name__=m 0 -1"))
	r := m.requests()[0]
	Same(t, r.RequestURI+" "+r.Header.Get("Content-Encoding")+" "+r.Header.Get("X-Prometheus-Remote-Write-Version"), "/api/v1/write snappy 0.1.0")
}
