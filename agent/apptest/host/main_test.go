// Package host tests the host sources and the small connectors through the binary.
package host

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

const (
	stdin = `stdio with codec = "json", preprocessors = ["separate"] end`
	// errorsToo has the source's `err` port print as well.
	errorsToo = `define pipeline faults pipeline select {"fault": event.error} from in into out; end; create pipeline faults;
		connect /connector/source/err to /pipeline/faults; connect /pipeline/faults to /connector/sink;`
)

func configured(kind, settings string, args ...any) string {
	return kind + " with config = {" + fmt.Sprintf(settings, args...) + "} end"
}

// ask returns a flow that sends each [METADATA, EVENT] of its input to a connector, and prints its
// answers as {"event": ..., "meta": ...} and the text of its refusals as {"fault": ...}.
func ask(connector string) string {
	return Relay(stdin, `define script unpack script
			match event[0] of case %{present kv} => let $kv = event[0].kv case _ => null end;
			match event[0] of case %{present dns} => let $dns = event[0].dns case _ => null end;
			match event[0] of case %{present correlation} => let $correlation = event[0].correlation case _ => null end;
			event[1]
		end; create script unpack;
		select event from in into unpack; select event from unpack into out;`, connector,
		`define connector print from `+Stdout+`; create connector print;`,
		`define pipeline answers pipeline select {"event": event, "meta": $} from in into out; end; create pipeline answers;`,
		`define pipeline faults pipeline select {"fault": match $ of case %{present error} => $error case _ => event.error end} from in into out; end;`,
		`create pipeline faults; connect /connector/sink/err to /pipeline/faults; connect /pipeline/faults to /connector/print;`,
		`connect /connector/sink to /pipeline/answers; connect /pipeline/answers to /connector/print;`)
}

type point struct {
	Measurement string
	Tags        map[string]string
	Fields      map[string]float64
	Timestamp   int64
}

func parse[T any](t testing.TB, lines []string) []T {
	t.Helper()
	all := make([]T, len(lines))
	for i, line := range lines {
		Must(t, json.Unmarshal([]byte(line), &all[i]))
	}
	return all
}

// awaitPoint returns the first point that is wanted.
func awaitPoint(t testing.TB, p *Process, what string, wanted func(point) bool) (found point) {
	t.Helper()
	seen := 0
	Eventually(t, what, func() bool {
		lines := p.Stdout.AwaitLines(t, 1)
		for _, found = range parse[point](t, lines[seen:]) {
			if wanted(found) {
				return true
			}
		}
		seen = len(lines)
		return false
	})
	return found
}

func tool(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed (Debian: %s)", name, debianPackage)
	}
	return path
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, settings, want string }{
		{"journald", `"matches": ["--rotate"]`, "FIELD=VALUE"},
		{"journald", `"matches": ["A=1", "+"]`, "between two matches"},
		{"journald", `"priority": "warn"`, "warning"},
		{"journald", `"start_at": "now"`, "start_at"},
		{"journald", `"directory": "a", "files": ["b"]`, "not both"},
		{"host_metrics", `"collectors": ["dsik"]`, "`disk`"},
		{"host_metrics", `"interval": 10`, "nanoseconds"},
		{"prometheus_scrape", `"urls": []`, "at least one"},
		{"prometheus_scrape", `"urls": ["ftp://localhost"]`, "scheme"},
		{"prometheus_scrape", `"urls": ["localhost:1/a", "localhost:1/b"]`, "would mix"},
		{"prometheus_scrape", `"urls": ["localhost:1"], "tls": true`, "https://"},
		{"crononome", `"entries": [{"name": "a", "expr": "* * * * *"}]`, "six or seven"},
		{"crononome", `"entries": [{"name": "a", "expr": "0 0 24 * * *"}]`, "the hour"},
		{"dns_client", `"concurrency": 0`, "concurrency"},
		{"bench", `"path": "a", "significant_figures": 9`, "from 1 to 5"},
	} {
		home := NewHome(t)
		home.Write("main.troy", Relay(configured(c.kind, "%s", c.settings), Passthrough, Stdout))
		if r := home.Run("", "check", "main.troy"); r.Status != 1 || !strings.Contains(r.Stderr, c.want) {
			t.Errorf("%s: status %d, want 1 and %q in:\n%s", c.settings, r.Status, c.want, r.Stderr)
		}
	}
}
