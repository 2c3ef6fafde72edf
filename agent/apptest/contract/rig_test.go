package contract

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"temblor/agent"
	. "temblor/agent/apptest"
	"temblor/agent/deadletter"
	"temblor/agent/statedir"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

const (
	budget = 2 << 20
	// The last read to be admitted, and what it leads to, may go beyond the budget.
	lastRead = 2 * connector.ReadSize
	// few events pass at once, and a flood is twice the budget.
	few, flood = 20, 256
	// lull is how long nothing must happen. A slow machine can only make that easier.
	lull = 250 * time.Millisecond

	quickRetry = `reconnect = {"retry": {"interval_ms": 10, "growth_rate": 1.0}}`
)

// rig is an agent that can be started again on the same state.
type rig struct {
	*Home
	t       *testing.T
	state   *statedir.Dir
	stdin   io.Reader
	stdout  io.Writer
	letters Text

	agent   *agent.Agent
	running bool
	log     Text
}

func newRig(t *testing.T) *rig {
	r := &rig{Home: NewHome(t), t: t, stdout: io.Discard}
	r.state = statedir.Find(r.Path("state"))
	t.Cleanup(func() {
		if r.running {
			r.abort()
		}
		if t.Failed() {
			t.Logf("the log:\n%.3000s\ndead letters:\n%.500s", &r.log, &r.letters)
			if r.agent != nil {
				t.Logf("%+v", r.agent.Report())
			}
		}
	})
	return r
}

// start deploys a flow, and returns the roles of its connectors.
func (r *rig) start(text string) map[string]agent.Role {
	r.t.Helper()
	limits := codec.DefaultLimits()
	limits.Memory, limits.Event = budget, budget/4
	r.Write("main.troy", text)
	flows, err := flow.Load([]string{r.Path("main.troy")}, graph.Options{Limits: limits})
	Must(r.t, err)
	r.agent = agent.New(agent.Options{
		Limits: limits, Grace: Patience, DebugConnectors: true, State: r.state, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
		Stdin: r.stdin, Stdout: r.stdout, Stderr: io.Discard,
		Keep: func(letters ...deadletter.Letter) {
			for _, l := range letters {
				fmt.Fprintf(&r.letters, "%s: %q\n", l.Reason, l.Data)
			}
		},
	})
	roles, err := r.agent.Roles(flows[0])
	Must(r.t, err)
	r.labelled(func() { err = r.agent.Deploy(flows) })
	Must(r.t, err)
	r.running = true
	return roles
}

// labelled runs do so that the goroutines which descend from it can be told from the peer's.
func (r *rig) labelled(do func()) {
	pprof.Do(context.Background(), pprof.Labels("agent", r.Dir), func(context.Context) { do() })
}

func (r *rig) goroutines() []string {
	var profile strings.Builder
	Must(r.t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	return slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(stack string) bool {
		// Nothing can interrupt a read of standard input, so that goroutine ends with the input.
		return !strings.Contains(stack, strconv.Quote(r.Dir)) || r.stdin != nil && strings.Contains(stack, "os.(*File).Read+")
	})
}

// stop drains the agent, which must deliver everything.
func (r *rig) stop() {
	r.t.Helper()
	if r.end(Patience); r.letters.Count() > 0 || r.agent.Failed() {
		r.t.Fatalf("%d dead letters; failed: %v", r.letters.Count(), r.agent.Failed())
	}
}

// abort ends the agent without waiting for its sinks.
func (r *rig) abort() { r.end(0) }

func (r *rig) end(grace time.Duration) {
	r.t.Helper()
	r.running = false
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	ended := make(chan struct{})
	go r.labelled(func() {
		r.agent.Drain(ctx)
		close(ended)
	})
	select {
	case <-ended:
	case <-time.After(Patience):
		r.t.Fatalf("the agent does not drain:\n%s", strings.Join(r.goroutines(), "\n"))
	}
	awaitNone(r.t, "goroutines", r.goroutines)
	if held := r.agent.Memory(); held != 0 {
		r.t.Errorf("%d bytes of the budget are still in use", held)
	}
}

func (r *rig) report(name string) connector.NodeReport {
	all := r.agent.Report()
	return all[slices.IndexFunc(all, func(n connector.NodeReport) bool { return n.Name == name })]
}

// taken returns how many events the source has yielded.
func (r *rig) taken() int { return int(r.report("source").EventsIn) }

func (r *rig) awaitTaken(n int) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprint("the source to yield ", n), func() bool { return r.taken() >= n })
}

// awaitQuiet waits until the source has yielded nothing for a while.
func (r *rig) awaitQuiet(while time.Duration) {
	r.t.Helper()
	Eventually(r.t, "the source to be held", func() bool {
		before := r.taken()
		time.Sleep(while)
		return r.taken() == before
	})
}

// awaitHeld waits until backpressure holds the source, which must be within the budget.
func (r *rig) awaitHeld(quiet time.Duration) {
	r.t.Helper()
	r.awaitTaken(1)
	Eventually(r.t, "the source to be held", func() bool {
		before := r.progress()
		time.Sleep(quiet)
		if used := r.agent.Memory(); used > budget+lastRead {
			r.t.Fatalf("%d bytes are in use, of a budget of %d", used, budget)
		}
		return r.progress() == before
	})
}

func (r *rig) progress() (events int64) {
	for _, node := range r.agent.Report() {
		events += node.EventsIn + node.EventsOut
	}
	return events
}

// countersAddUp checks that each node of a drained agent counted n events and rejected none.
func (r *rig) countersAddUp(n int) {
	r.t.Helper()
	source, job, sink := r.report("source"), r.report("job"), r.report("sink")
	counts := []int64{source.EventsIn, job.EventsIn, job.EventsOut, sink.EventsOut}
	if slices.Min(counts) != int64(n) || slices.Max(counts) != int64(n) || n > 0 && source.BytesIn == 0 {
		r.t.Errorf("the counts are %v and %d bytes, for %d events", counts, source.BytesIn, n)
	}
	for _, node := range r.agent.Report() {
		rest := node.Filtered + node.Dropped + node.Queued
		for _, rejected := range node.Rejected {
			rest += rejected
		}
		if rest != 0 {
			r.t.Errorf("events are counted as not delivered: %+v", node)
		}
	}
}

var listening = regexp.MustCompile(`msg=listening .*address=(\S+)`)

// address returns where the latest listener is bound.
func (r *rig) address() string {
	found := listening.FindAllStringSubmatch(r.log.String(), -1)
	if found == nil {
		return "127.0.0.1:0" // refuses, so the sender tries again
	}
	return found[len(found)-1][1]
}

// pipe returns a pipe that lasts as long as the test.
func (r *rig) pipe() (read, write *os.File) {
	read, write, err := os.Pipe()
	Must(r.t, err)
	r.t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}

// appender returns a function that adds events to a file, a line each.
func (r *rig) appender(name string) func([]string) error {
	file, err := os.OpenFile(r.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(r.t, err)
	r.t.Cleanup(func() { _ = file.Close() })
	return linesTo(file)
}

func linesTo(w io.Writer) func([]string) error {
	var mu sync.Mutex
	return func(events []string) error {
		mu.Lock()
		defer mu.Unlock()
		_, err := io.WriteString(w, each("%s\n", events))
		return err
	}
}

// each formats every event, and joins the results.
func each(format string, events []string) string {
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, format, e)
	}
	return text.String()
}

// define returns the text after `from` for a connector. codec may be "".
func define(kind, codec, settings string, args ...any) string {
	if codec != "" {
		codec = fmt.Sprintf("codec = %q, ", codec)
	}
	return kind + " with " + codec + quickRetry + ", config = {" + fmt.Sprintf(settings, args...) + "} end"
}

const mark = "MARK"

// marked returns the events from..to, which are long words.
func marked(from, to int) (events []string) {
	size := 1 << 10
	if to == flood {
		size = 2 * budget / flood
	}
	for n := from; n < to; n++ {
		events = append(events, fmt.Sprintf("%s%05d%s", mark, n, strings.Repeat("x", size)))
	}
	return events
}

// tally returns how many different marks there are in text, and how many in all.
func tally(text string) (distinct, all int) {
	seen := map[string]bool{}
	for _, after := range strings.Split(text, mark)[1:] {
		if len(after) > 5 {
			seen[after[:5]] = true
			all++
		}
	}
	return len(seen), all
}

// awaitMarks waits until the events up to n have all arrived.
func (r *rig) awaitMarks(arrived fmt.Stringer, n int) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprint(n, " events"), func() bool {
		time.Sleep(time.Duration(n) * 100 * time.Microsecond) // a flood takes long to count
		distinct, _ := tally(arrived.String())
		return distinct >= n
	})
}

// finish waits for the events up to n, stops the agent, and checks that each came once.
func (r *rig) finish(arrived fmt.Stringer, n int) {
	r.t.Helper()
	r.awaitMarks(arrived, n)
	if r.running {
		r.stop()
	}
	if distinct, all := tally(arrived.String()); distinct != n || all != n {
		r.t.Errorf("%d events arrived, of which %d differ; want %d", all, distinct, n)
	}
}
