// Package agent is the process: it deploys flows, wires their connectors and pipelines together,
// replaces them on a reload and drains them at the end.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"temblor/agent/deadletter"
	"temblor/agent/statedir"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

// Options are the settings of the whole process.
type Options struct {
	Limits   codec.Limits
	Instance string
	// Grace is how long sinks get to drain.
	Grace time.Duration
	// DebugConnectors allows the connector types that are meant for tests.
	DebugConnectors bool
	// StepClock is worker.Options's.
	StepClock bool
	// KeepWindowsOpen leaves windows and batches unflushed at the end.
	KeepWindowsOpen bool
	// AbruptExit is KeepWindowsOpen for flows that an `exit` connector ends, unless something else does.
	AbruptExit bool
	State      *statedir.Dir
	Log        *slog.Logger
	// Routes is worker.Options's.
	Routes bool
	// Tap, if set, is put on every connector.
	Tap *worker.Tap
	// Keep takes the events that would otherwise be lost. It is called concurrently.
	Keep func(letters ...deadletter.Letter)

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exit is a connector's request to end the agent.
type Exit struct {
	Status   int
	Graceful bool
}

// Agent runs one set of flows at a time. Deploy and Drain are for one goroutine; the rest is safe
// for concurrent use.
type Agent struct {
	Options
	// Host runs the flows that need sessions. Set it before the first Deploy.
	Host Host

	part     *Part // set if this is the private agent of one
	budget   *connector.Budget
	exits    chan Exit
	finished chan struct{}
	current  atomic.Pointer[deployment]
	failed   atomic.Bool
	exiting  atomic.Bool
}

// New returns an agent with no flows.
func New(o Options) *Agent {
	a := &Agent{Options: o, Host: noHost{}, budget: connector.NewBudget(o.Limits.Memory), exits: make(chan Exit, 1), finished: make(chan struct{}, 1)}
	a.current.Store(new(deployment))
	return a
}

// Exits receives when a connector asks the agent to end.
func (a *Agent) Exits() <-chan Exit { return a.exits }

// InputEnded receives when every source has reached the end of its input.
func (a *Agent) InputEnded() <-chan struct{} { return a.finished }

// Failed reports whether a connector has stopped for good with an error.
func (a *Agent) Failed() bool { return a.failed.Load() }

// Check validates flows as Deploy would, and opens nothing.
func (a *Agent) Check(flows []*flow.Flow) error {
	direct, hosted := splitFlows(flows)
	_, err := a.prepare(direct)
	return errors.Join(err, a.Host.Check(hosted))
}

// ErrNoFlows means that a reload failed and the earlier flows could not be brought back either.
var ErrNoFlows = errors.New("no flows are running")

// Deploy replaces the running flows. Unchanged connectors keep their sockets and queues, and
// unchanged pipelines their state. After an error the earlier flows are running, unless it is ErrNoFlows.
func (a *Agent) Deploy(flows []*flow.Flow) error {
	direct, hosted := splitFlows(flows)
	next, err := a.prepare(direct)
	if err = errors.Join(err, a.Host.Check(hosted)); err != nil {
		return err
	}
	return a.replaceWithHosted(next, hosted)
}

func (a *Agent) replace(next *deployment) error {
	old := a.current.Load()
	next.inherit(old)
	grace, cancel := context.WithTimeout(context.Background(), a.Grace)
	defer cancel()
	a.retire(grace, old, next)

	err := next.open()
	if err != nil {
		var again error
		if next, again = a.prepare(old.flows); again == nil {
			next.inherit(old)
			again = next.open()
		}
		if again != nil {
			err = errors.Join(err, again, ErrNoFlows)
			next = old.survivors()
		}
	}
	next.adoptQueues(old)
	a.sweep(old)
	return errors.Join(err, a.start(next))
}

// Drain stops the sources, flushes the pipelines and waits for the sinks, until ctx ends. What is
// then undelivered is left for its source to offer again, or else goes to Options.Keep. It
// returns the number of the latter.
func (a *Agent) Drain(ctx context.Context) (kept int) {
	old, hosted := a.current.Load(), make(chan int)
	go func() { hosted <- a.Host.Drain(ctx) }()
	a.retire(ctx, old, nil)
	return a.sweep(old) + <-hosted
}

// Memory returns the bytes of data in flight.
func (a *Agent) Memory() int64 { return a.budget.Used() + a.Host.Memory() }

// Flows returns the running flows.
func (a *Agent) Flows() []*flow.Flow { return slices.Concat(a.current.Load().flows, a.Host.Flows()) }

// Report returns the figures of every connector and pipeline.
func (a *Agent) Report() []connector.NodeReport {
	d := a.current.Load()
	reports := make([]connector.NodeReport, 0, len(d.connectors)+len(d.pipelines))
	for _, c := range d.connectors {
		r := ReportOn(c.Node, c.typeName)
		c.inlet.Report(&r)
		if c.sink != nil {
			c.sink.Outlet.Report(&r)
		}
		reports = append(reports, r)
	}
	for _, p := range d.pipelines {
		reports = append(reports, ReportOn(p.Node, "pipeline"))
	}
	return append(reports, a.Host.Report()...)
}

// ReportOn returns the counters of a node.
func ReportOn(n *worker.Node, typeName string) connector.NodeReport {
	r := n.Counters.Report()
	r.Flow, r.Name, r.Type = n.Flow, n.Name, typeName
	return r
}

// Pause holds back or resumes a connector's input, or with the name "" that of a whole flow. It
// reports whether there is such a thing.
func (a *Agent) Pause(flowName, name string, paused bool) (found bool) {
	for _, c := range a.current.Load().connectors {
		if c.Flow == flowName && (name == "" || c.Name == name) {
			c.inlet.Pause(paused)
			found = true
		}
	}
	return a.Host.Pause(flowName, name, paused) || found
}

// Node returns a running connector or pipeline, for tapping, or nil.
func (a *Agent) Node(flowName, name string, isConnector bool) *worker.Node {
	return cmp.Or(a.current.Load().node(flowName, name, isConnector), a.Host.Node(flowName, name, isConnector))
}
