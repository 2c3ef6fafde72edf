package operate

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"temblor/agent/api"
	. "temblor/agent/apptest"
	"temblor/pipeline/connector"
)

func TestMain(m *testing.M) { Main(m) }

const (
	evens = `select event from in where event.n % 2 == 0 into out;`
	token = "0123456789abcdef"
)

// served is an agent with its API on a port of its own choosing.
type served struct {
	*Process
	home *Home
	url  string
	t    *testing.T
}

func serve(t *testing.T, h *Home, flow string, flags ...string) served {
	t.Helper()
	h.Write("main.troy", flow)
	p := h.Start(append([]string{"server", "run", "main.troy", "--api-host", "127.0.0.1:0", "--grace", "100ms"}, flags...)...)
	p.AwaitLog("msg=ready")
	return served{p, h, "http://" + p.AwaitLog(`msg="serving the API" address=(\S+)`)[1], t}
}

// ask takes the names and values of headers in turn.
func (s served) ask(method, path, body string, headers ...string) (status int, answer string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	Must(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(s.t, err)
	return response.StatusCode, strings.TrimSpace(string(text))
}

func (s served) expect(status int, answer, method, path, body string, headers ...string) {
	s.t.Helper()
	if gotStatus, got := s.ask(method, path, body, headers...); gotStatus != status || !strings.Contains(got, answer) {
		s.t.Errorf("%s %s gave %d %s, want %d %s", method, path, gotStatus, got, status, answer)
	}
}

// node returns what `status --json` says of a node.
func node(t *testing.T, h *Home, name string) (found connector.NodeReport) {
	t.Helper()
	var o api.Overview
	Must(t, json.Unmarshal([]byte(h.Run("", "status", "--json").Stdout), &o))
	for _, n := range o.Nodes {
		if n.Name == name {
			found = n
		}
	}
	return found
}

// run checks a command's status and parts of what it prints, and returns its standard output.
func run(t *testing.T, h *Home, status int, args []string, parts ...string) string {
	t.Helper()
	r := h.Run("", args...)
	if r.Status != status {
		t.Errorf("%v ended with %d, want %d:\n%s%s", args, r.Status, status, r.Stdout, r.Stderr)
	}
	Contains(t, r.Stdout+r.Stderr, parts...)
	return r.Stdout
}

func words(text string) []string { return strings.Fields(text) }

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.2000q", part, text)
		}
	}
}

// oddName is an identifier that would upset a terminal or a syntax, were it not escaped.
const oddName = "`a\"b\\c\x1b[31m<&|]/é`"

func oddlyNamed(flow string) string {
	return strings.Replace(flow, "deploy flow main;", "deploy flow "+oddName+" from main;", 1)
}
