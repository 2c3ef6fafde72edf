// Package backends tests the storage sinks and their shipped flows through the binary.
package backends

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "temblor/agent/apptest"
	"temblor/agent/deadletter"
	"temblor/agent/statedir"
)

func TestMain(m *testing.M) { Main(m) }

// mock is an HTTP server that answers one request at a time, and keeps what it accepts.
type mock struct {
	URL string
	mu  sync.Mutex
	// seen has every request, without its body.
	seen   []*http.Request
	stored []string
}

// answer returns a status and a body, and may store.
type answer func(m *mock, r *http.Request, body []byte) (int, string)

func newMock(t testing.TB, a answer) *mock {
	m := new(mock)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in io.Reader = r.Body
		var err error
		if r.Header.Get("Content-Encoding") == "gzip" {
			if in, err = gzip.NewReader(in); err != nil {
				t.Error(err)
				return
			}
		}
		body, err := io.ReadAll(in)
		if err != nil {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.seen = append(m.seen, r)
		status, text := a(m, r, body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

func (m *mock) requests() []*http.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

// contents returns what is stored, a line each.
func (m *mock) contents() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lines(m.stored...)
}

func lines(each ...string) string {
	if len(each) == 0 {
		return ""
	}
	return strings.Join(each, "\n") + "\n"
}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// sink returns a connector for Relay that retries quickly.
func sink(kind, settings string) string {
	return kind + ` with config = {` + settings + `}, reconnect = {"retry": {"interval_ms": 5, "growth_rate": 1.0}} end`
}

// withMeta is a query for events of the form {"meta": ..., "event": ...}.
const withMeta = `define script s script for event.meta of case (key, v) => let $[key] = v end; event["event"] end;
	create script s; select event from in into s; select event from s into out;`

const inputFile = `file with codec = "json", preprocessors = ["separate"], config = {"path": "input", "mode": "read"} end`

// printed returns statements for Relay that print what a query makes of one of the sink's ports.
func printed(port, target string) string {
	return `define connector screen from ` + Stdout + `; define pipeline show pipeline select ` + target + ` from in into out; end;
		create connector screen; create pipeline show;
		connect /connector/sink/` + port + ` to /pipeline/show; connect /pipeline/show to /connector/screen;`
}

// rejection is what the `err` port carries.
type rejection struct{ Error, Event string }

// ship sends JSON lines through a query to a sink, and returns what the sink rejected.
func ship(t *testing.T, input, query, sink string) (rejected []rejection) {
	t.Helper()
	for line := range strings.Lines(run(t, NewHome(t), input, Relay(inputFile, query, sink, printed("err", "event"))).Stdout) {
		rejected = append(rejected, decode[rejection](t, line))
	}
	return rejected
}

func run(t *testing.T, home *Home, input, flow string) Result {
	t.Helper()
	home.Write("input", input)
	home.Write("main.troy", flow)
	result := home.Run("", "run", "main.troy")
	// Status 1 is also for a run in which the sink rejected something.
	if result.Status != 0 && (result.Status != 1 || result.Stdout == "") {
		t.Fatalf("status %d", result.Status)
	}
	return result
}

// expectRejected checks that there is one rejection for each reason, in any order.
func expectRejected(t *testing.T, got []rejection, reasons ...string) {
	t.Helper()
	rest := slices.Clone(got)
	for _, reason := range reasons {
		i := slices.IndexFunc(rest, func(r rejection) bool { return strings.Contains(r.Error+" "+r.Event, reason) })
		if i < 0 {
			t.Fatalf("no rejection says %q: %.300q", reason, got)
		}
		rest = slices.Delete(rest, i, i+1)
	}
	if len(rest) > 0 {
		t.Fatalf("also rejected: %.300q", rest)
	}
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %.1000s", err, text)
	}
	return v
}

// serveShipped runs a file of configs/ as it is.
func serveShipped(t *testing.T, home *Home, name string, env ...string) *Process {
	t.Helper()
	path, err := filepath.Abs("../../../configs/" + name + ".troy")
	Must(t, err)
	home.Env = env
	agent := home.Start("server", "run", "--no-api", "--grace", "2s", path)
	agent.AwaitLog("msg=ready")
	return agent
}

// stopClean stops the agent, which must have rejected nothing.
func stopClean(t *testing.T, home *Home, agent *Process) {
	t.Helper()
	if result := agent.Stop(); result.Status != 0 {
		t.Fatalf("status %d", result.Status)
	}
	for letter, err := range deadletter.Read(statedir.Find(home.Path("state")).DeadLetters()) {
		t.Fatalf("a dead letter: %s: %.500s (%v)", letter.Reason, letter.Data, err)
	}
}
