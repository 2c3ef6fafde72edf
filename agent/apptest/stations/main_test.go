package stations_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "temblor/agent/apptest"
	"temblor/agent/station/cluster"
)

func TestMain(m *testing.M) { Main(m) }

// operator runs client commands, against the station in its home unless it has flags.
type operator struct {
	*Home
	t     *testing.T
	flags []string
}

func newOperator(t *testing.T, flags ...string) operator { return operator{NewHome(t), t, flags} }

func (o operator) try(stdin string, args ...string) Result {
	o.t.Helper()
	return o.Run(stdin, append(args, o.flags...)...)
}

func (o operator) must(stdin string, args ...string) string {
	o.t.Helper()
	r := o.try(stdin, args...)
	if r.Status != 0 {
		o.t.Fatalf("%v: status %d: %s%s", args, r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func (o operator) fails(stdin string, why string, args ...string) {
	o.t.Helper()
	if r := o.try(stdin, args...); r.Status == 0 || !strings.Contains(r.Stderr, why) {
		o.t.Fatalf("%v should fail with %q: %+v", args, why, r)
	}
}

func (o operator) deploy(flow string) {
	o.t.Helper()
	o.Write("main.troy", flow)
	o.must("", "deploy", "main.troy")
}

func (o operator) deployCrawler(transport, settings string) {
	o.t.Helper()
	flow, err := os.ReadFile("../../../configs/crawler.troy")
	Must(o.t, err)
	o.Env = append(o.Env, "CRAWLER_TRANSPORT="+transport, "CRAWLER_TRANSPORT_CONFIG="+settings)
	o.deploy(string(flow))
}

// open opens a session and sends it lines.
func (o operator) open(flow, lines string) string {
	o.t.Helper()
	id := strings.TrimSpace(o.must("", "session", "open", flow))
	o.must(lines, "session", "send", id)
	return id
}

// finish closes a session softly, and returns its results.
func (o operator) finish(id string) string {
	o.t.Helper()
	o.must("", "session", "close", id)
	return o.must("", "session", "recv", id)
}

// tasks returns how many tasks each live station runs.
func (o operator) tasks() map[string]int {
	o.t.Helper()
	var stations []cluster.StationInfo
	Must(o.t, json.Unmarshal([]byte(o.must("", "station", "list", "--json")), &stations))
	counts := map[string]int{}
	for _, s := range stations {
		counts[s.Name] = len(s.Tasks)
	}
	return counts
}

// start starts a station in a home, and shows its log if the test fails.
func start(t *testing.T, home *Home, flags ...string) *Process {
	t.Helper()
	p := home.Start(append([]string{"station"}, flags...)...)
	t.Cleanup(func() {
		if t.Failed() {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
			t.Logf("the station %v is %.40q (%v), and said:\n%.6000s", flags, stat, err, p.Stderr.String())
		}
	})
	p.AwaitLog(`msg=ready`)
	return p
}

// pair is the stations a and b, each with a home of its own, sharing the crawler.
type pair struct {
	operator
	stations map[string]*Process
	// all is how many tasks the crawler has.
	all int
}

func startPair(t *testing.T, url, settings, transport, transportSettings string) pair {
	t.Helper()
	p := pair{operator: newOperator(t, "--nats", url), stations: map[string]*Process{}}
	for _, name := range []string{"a", "b"} {
		home := NewHome(t)
		home.Write("station.yaml", fmt.Sprintf("name: %s\n%s", name, settings))
		p.stations[name] = start(t, home, "--nats", url, "--config", "station.yaml")
	}
	p.deployCrawler(transport, transportSettings)
	Eventually(t, "the stations share the work", func() bool {
		tasks := p.tasks()
		p.all = tasks["a"] + tasks["b"]
		return min(tasks["a"], tasks["b"]) > 0 && max(tasks["a"]-tasks["b"], tasks["b"]-tasks["a"]) <= 1
	})
	return p
}

func kafkaSettings(brokers string) string { return fmt.Sprintf(`{"brokers": %q}`, brokers) }
func amqpSettings(url string) string      { return fmt.Sprintf(`{"url": %q}`, url) }
