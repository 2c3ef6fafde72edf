package backends

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "temblor/agent/apptest"
)

// backend is what the tests that every sink passes need to know of one.
type backend struct {
	kind string
	// settings has a %s for the URL.
	settings string
	// count returns the number of events in a request.
	count func(t testing.TB, r *http.Request, body []byte) int
}

func (b backend) at(url string, more ...string) string {
	return sink(b.kind, strings.Join(append(more, fmt.Sprintf(b.settings, url)), ", "))
}

var backends = []backend{
	{"elastic", `"nodes": ["%s"], "index": "i"`, func(_ testing.TB, _ *http.Request, body []byte) int { return strings.Count(string(body), "\n") / 2 }},
	{"influxdb", `"url": "%s", "database": "d"`, func(_ testing.TB, _ *http.Request, body []byte) int { return strings.Count(string(body), "\n") }},
	{"loki", `"url": "%s"`, func(t testing.TB, r *http.Request, body []byte) int { return len(entriesIn(t, r, body)) }},
	{"prometheus_remote_write", `"url": "%s"`, func(t testing.TB, r *http.Request, body []byte) int { return len(samplesIn(t, r, body)) }},
}

// success suits every sink.
const success = `{"errors":false}`

// point returns an event that every sink takes, with a tag that hardly compresses.
func point(n, tagSize int) string {
	tag, random := make([]byte, tagSize), rand.New(rand.NewPCG(uint64(n), 1))
	for i := range tag {
		tag[i] = byte('a' + random.IntN(26))
	}
	return fmt.Sprintf(`{"measurement":"m","tags":{"t":"%s"},"fields":{"value":%d},"timestamp":%d}`+"\n", tag, n, n*1e9)
}

func eachBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Parallel()
	for _, b := range backends {
		t.Run(b.kind, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

func TestTooLargeIsSplit(t *testing.T) {
	eachBackend(t, func(t *testing.T, b backend) {
		var delivered atomic.Int64
		m := newMock(t, func(_ *mock, r *http.Request, body []byte) (int, string) {
			if len(body) > 1024 {
				return 413, ""
			}
			delivered.Add(int64(b.count(t, r, body)))
			return 200, success
		})
		var input string
		for n := range 10 {
			if input += point(n, 230); n == 4 {
				input += point(99, 2048)
			}
		}
		expectRejected(t, ship(t, input, Passthrough, b.at(m.URL)), "413")
		if delivered.Load() != 10 {
			t.Errorf("%d were delivered", delivered.Load())
		}
	})
}

func TestUnauthorisedHoldsAndShowsNoSecret(t *testing.T) {
	const secret = "correct-horse-battery"
	eachBackend(t, func(t *testing.T, b backend) {
		var delivered atomic.Int64
		m := newMock(t, func(m *mock, r *http.Request, body []byte) (int, string) {
			given := r.Header.Get("Authorization")
			switch count := b.count(t, r, body); {
			case len(m.seen) <= 3 || !strings.HasSuffix(given, " "+secret):
				return 401, "we do not know " + given
			case count > 1 || delivered.Load() == 2:
				return 400, "nor do we like " + given
			}
			delivered.Add(1)
			return 200, success
		})
		credentials := `"auth": {"bearer": std::env::get("THE_SECRET", "")}`
		if b.kind == "influxdb" {
			credentials = `"token": std::env::get("THE_SECRET", "")`
		}
		home := NewHome(t)
		home.Env = []string{"THE_SECRET=" + secret}
		flow := Relay(inputFile, Passthrough, b.at(m.URL, credentials, `"concurrency": 1`), printed("err", "event.error"))
		result := run(t, home, point(1, 1)+point(2, 1)+point(3, 1), flow)
		Contains(t, result.Stderr, "401 Unauthorized: we do not know")
		Contains(t, result.Stdout, "nor do we like")
		if delivered.Load() != 2 || strings.Count(result.Stdout, "\n") != 1 || strings.Contains(result.Stdout+result.Stderr, secret) {
			t.Errorf("%d were delivered: %v", delivered.Load(), result)
		}
	})
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	const url = `"url": "127.0.0.1:1", `
	home := NewHome(t)
	home.Env = []string{"THE_SECRET=correct-horse"}
	for connector, want := range map[string]string{
		sink("elastic", `"nodes": []`):                                                          "empty",
		sink("elastic", `"nodes": ["ftp://127.0.0.1"]`):                                         "nodes",
		sink("elastic", `"nodes": ["127.0.0.1:1"], "action": "upsert"`):                         "upsert",
		sink("elastic", `"nodes": ["127.0.0.1:1"], "compression": "zstd"`):                      "zstd",
		sink("influxdb", url+`"database": "d", "bucket": "b"`):                                  "either `database`",
		sink("influxdb", url+`"bucket": "b", "precision": "h"`):                                 "coarser",
		sink("influxdb", url+`"bucket": "b", "token": [std::env::get("THE_SECRET", "")]`):       "token",
		sink("influxdb", url+`"bucket": "b", "token": "t", "auth": {"bearer": "t"}`):            "either `token`",
		sink("loki", url+`"auth": std::env::get("THE_SECRET", "")`):                             "auth",
		sink("loki", `"url": "http://ann:#{std::env::get("THE_SECRET", "")}@127.0.0.1:99999/"`): "port",
		sink("loki", url+`"labels": {"a.b": "1", "a-b": "2"}`):                                  "the label a_b",
		sink("loki", url+`"compression": "gzip"`):                                               "snappy",
		sink("loki", url+`"tenant": "a\n"`):                                                     "control",
		sink("prometheus_remote_write", url+`"concurrency": 2`):                                 "out of order",
	} {
		home.Write("main.troy", Relay(inputFile, Passthrough, connector))
		result := home.Run("", "check", "main.troy")
		if message, _, _ := strings.Cut(result.Stderr, "\n"); result.Status == 0 || !strings.Contains(message, want) || strings.Contains(result.Stderr, "correct-horse") {
			t.Errorf("%s: %v", connector, result)
		}
	}
}

func TestShippedFlowsLogIn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flow, env, want string }{
		{"host-metrics-influxdb", "INFLUX_BUCKET=b INFLUX_ORG=o INFLUX_TOKEN=tok", "/api/v2/write?bucket=b&org=o&precision=ns Token tok"},
		{"host-metrics-influxdb", "INFLUX_USER=ann INFLUX_PASSWORD=pw", "/write?db=temblor&precision=n Basic YW5uOnB3"},
		{"nginx-elasticsearch", "ELASTIC_USER=ann ELASTIC_PASSWORD=pw", " Basic YW5uOnB3"},
	} {
		m, home := newMock(t, func(*mock, *http.Request, []byte) (int, string) { return 200, success }), NewHome(t)
		home.Write("access.log", "a line\n")
		env := append(strings.Fields(c.env), "INFLUX_URL="+m.URL, "ELASTIC_URL="+m.URL, "METRICS_INTERVAL=100ms", "NGINX_LOGS=access.log")
		agent := serveShipped(t, home, c.flow, env...)
		Eventually(t, "a request", func() bool { return len(m.requests()) > 0 })
		stopClean(t, home, agent)
		r := m.requests()[0]
		Contains(t, r.RequestURI+" "+r.Header.Get("Authorization"), c.want)
	}
}
