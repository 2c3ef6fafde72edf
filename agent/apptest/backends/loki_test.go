package backends

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// newLoki behaves as Loki is documented to: it stores the good entries of a request that it
// refuses, and only one of those with the same labels, time and line.
func newLoki(t *testing.T) *mock {
	known := map[string]bool{}
	return newMock(t, func(m *mock, r *http.Request, body []byte) (status int, text string) {
		status = 204
		for _, entry := range entriesIn(t, r, body) {
			if strings.Contains(entry, " 1970-") {
				status, text = 400, "entry has timestamp too old"
			} else if !known[entry] {
				known[entry], m.stored = true, append(m.stored, entry)
			}
		}
		return status, text
	})
}

func TestLokiEntries(t *testing.T) {
	t.Parallel()
	m := newLoki(t)
	rejected := ship(t, lines(
		`{"meta":{"loki":{"timestamp":1700000000000000001}},"event":"a \"line\"\tas it is"}`,
		`{"meta":{},"event":{"at":"2027-01-02T03:04:05.5+01:00","app.name":"shop"}}`,
		`{"meta":{"loki":{"timestamp":5}},"event":"ancient"}`,
		`{"meta":{"loki":{"labels":{"job":"q\"\\\n\ufffd","app_name":"wins","1":2}}},"event":{"at":1700000000000000000,"app.name":"loses"}}`,
		`{"meta":{"loki":{"timestamp":1700000000000000002}},"event":""}`,
		`{"meta":{},"event":{"at":"yesterday"}}`,
		`{"meta":{},"event":{"at":"9999-01-01T00:00:00Z"}}`,
		`{"meta":{"loki":{"labels":[]}},"event":1}`,
	), withMeta, sink("loki", `"url": "`+m.URL+`", "tenant": "acme", "labels": {"job": "j"}, "label_fields": ["app.name"], "timestamp_field": "at"`))
	expectRejected(t, rejected, "timestamp too old ancient", "yesterday", "9999", "`$loki.labels` must be a record")
	Same(t, m.contents(), lines(
		`{job="j"} 2023-11-14T22:13:20.000000001Z a "line"`+"\tas it is",
		`{job="j"} 2023-11-14T22:13:20.000000002Z `,
		`{app_name="shop", job="j"} 2027-01-02T02:04:05.500Z {"at":"2027-01-02T03:04:05.5+01:00","app.name":"shop"}`,
		`{_1="2", app_name="wins", job="q\"\\\n\ufffd"} 2023-11-14T22:13:20Z {"at":1700000000000000000,"app.name":"loses"}`))
	r := m.requests()[0]
	Same(t, r.RequestURI+" "+r.Header.Get("X-Scope-OrgID"), "/loki/api/v1/push acme")
}

func TestLokiKeepsEqualLines(t *testing.T) {
	t.Parallel()
	const count = 50000
	m := newLoki(t)
	expectRejected(t, ship(t, strings.Repeat("\"again and again\"\n", count), Passthrough, sink("loki", `"url": "`+m.URL+`"`)))
	if n := strings.Count(m.contents(), `{job="temblor"}`); n != count {
		t.Errorf("%d of %d lines are stored", n, count)
	}
}

func TestLokiStatusesThatMislead(t *testing.T) {
	t.Parallel()
	for status, text := range map[int]string{260: "blocked", 500: "grpc: received message larger than max"} {
		m := newMock(t, func(*mock, *http.Request, []byte) (int, string) { return status, text })
		expectRejected(t, ship(t, "1\n", Passthrough, sink("loki", `"url": "`+m.URL+`"`)), text)
	}
}

func TestShippedContainersFlow(t *testing.T) {
	t.Parallel()
	m, home := newLoki(t), NewHome(t)
	home.Write("pods/shop_cart-7d9_0b1c/api/0.log", lines(
		"2027-01-02T03:04:05.000000001Z stdout P ab", "2027-01-02T03:04:06Z stderr F x", "2027-01-02T03:04:07Z stdout F cd"))
	agent := serveShipped(t, home, "containers-loki", "POD_LOGS_DIR="+home.Path("pods"), "LOKI_URL="+m.URL, "NODE_NAME=n1", "LOKI_USER=ann", "LOKI_PASSWORD=pw")
	home.Write("pods/odd/one/0.log", lines(`{"log":"from docker\n","stream":"stdout","time":"2027-01-02T03:04:08Z"}`))
	Eventually(t, "three entries", func() bool { return strings.Count(m.contents(), "\n") == 3 })
	stopClean(t, home, agent)
	Same(t, sorted(m.contents()), lines(
		`{container="api", job="containers", namespace="shop", node="n1", pod="cart-7d9", stream="stderr"} 2027-01-02T03:04:06Z x`,
		`{container="api", job="containers", namespace="shop", node="n1", pod="cart-7d9", stream="stdout"} 2027-01-02T03:04:05.000000001Z abcd`,
		`{job="containers", node="n1", stream="stdout"} 2027-01-02T03:04:08Z from docker`))
	if slices.ContainsFunc(m.requests(), func(r *http.Request) bool { return r.Header.Get("Authorization") != "Basic YW5uOnB3" }) {
		t.Error("a request lacks the credentials")
	}
}
