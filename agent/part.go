package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"temblor/agent/deadletter"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// PartOptions say which part of a flow to run. Links go by their index in the flow.
type PartOptions struct {
	Flow *flow.Flow
	// Nodes are the part's, by flow.End.Node. Parts may share them, and so their counters.
	Nodes map[flow.End]*worker.Node
	// Inputs are the links that lead in, and Queues take the events of those that lead out.
	Inputs []int
	Queues map[int]flow.Sender
	// Replayable means that what comes by Inputs comes again if it is not delivered.
	Replayable bool
	// Lossless means that what a cancellation or Close cuts short goes to Options.Keep all the same.
	Lossless bool
	// Copy tells the state folders of this part's connectors from those of its twins. It may be "".
	Copy string
	// Due is called, on any goroutine, when a connector has something for the part. It must not block.
	Due func()
}

// Part is some of a flow's nodes, in a private agent with a budget of its own. Its sinks and sources
// run freely, but its pipelines only within the calls of one goroutine at a time.
type Part struct {
	*worker.Driver
	// Cancelled, which any goroutine may set, makes scripts give up, and their rejections go unheard.
	Cancelled atomic.Bool

	PartOptions
	parent, agent *Agent
	deployment    *deployment
	inputs        map[int]*worker.Source
	reading       atomic.Int32 // sources that have not ended
	fault         atomic.Pointer[error]

	mu            sync.Mutex
	read, answers []arrival
	closed        bool
	folders       []string
}

type arrival struct {
	*connector.Batch
	from *instance
}

// StartPart opens the connectors of a part of a valid flow.
func (a *Agent) StartPart(o PartOptions) (*Part, error) {
	d := &deployment{flows: []*flow.Flow{o.Flow}, queues: o.Queues}
	p := &Part{PartOptions: o, parent: a, deployment: d, inputs: map[int]*worker.Source{}}
	p.agent = &Agent{Options: a.Options, Host: noHost{}, part: p, budget: connector.NewCoarseBudget(a.Limits.Memory)}
	p.agent.Routes = false // its letters cannot be replayed
	p.agent.current.Store(d)
	p.agent.Keep = func(letters ...deadletter.Letter) {
		if o.Lossless || !p.Cancelled.Load() {
			for i := range letters {
				letters[i].Route = "" // what a sink rejects has one regardless of Routes
			}
			a.Keep(letters...)
		}
	}
	for _, c := range o.Flow.Connectors {
		if node := o.Nodes[flow.End{Connector: true, Name: c.Name}]; node != nil {
			made, err := p.agent.newInstance(node, c, usageOf(o.Flow, c.Name, true))
			if err != nil {
				return nil, err
			}
			d.connectors = append(d.connectors, made)
		}
	}
	for _, each := range o.Flow.Pipelines {
		if node := o.Nodes[flow.End{Name: each.Name}]; node != nil {
			d.pipelines = append(d.pipelines, &worker.Pipeline{Node: node, Plan: each.Plan})
		}
	}
	if err := p.drive(); err != nil {
		return nil, err
	}
	if err := d.open(); err != nil {
		return nil, err
	}
	for _, c := range d.connectors {
		p.launch(c)
	}
	return p, nil
}

func (p *Part) drive() (err error) {
	a, sources := p.agent, p.deployment.wire()
	for _, i := range p.Inputs {
		p.inputs[i] = &worker.Source{
			Codec: json.Styled(json.Style{}, a.Limits), Acknowledges: p.Replayable,
			Out: []worker.Target{p.deployment.target(p.Flow, p.Flow.Links[i])},
		}
		sources = append(sources, p.inputs[i])
	}
	p.Driver, err = worker.Drive(sources, a.workerOptions(), &p.Cancelled)
	return err
}

func (p *Part) launch(c *instance) {
	c.inlet.Attach(func(b *connector.Batch) { p.arrive(arrival{b, c}) })
	if c.sink != nil {
		c.sink.Outlet.Hasten() // Settle waits for it
	}
	if p.agent.launch(c); !c.role().Reads || !c.usage.reads {
		return
	}
	p.reading.Add(1)
	go func() {
		if c.reading.await(context.Background()); c.Source == nil {
			c.writing.await(context.Background())
		}
		p.reading.Add(-1)
		p.Due()
	}()
}

func (p *Part) arrive(b arrival) {
	p.mu.Lock()
	closed := p.closed
	switch {
	case closed:
	case b.Returned || !b.from.role().Reads:
		p.answers = append(p.answers, b)
	default:
		p.read = append(p.read, b)
	}
	if p.mu.Unlock(); closed {
		p.turnAway(b)
		return
	}
	p.agent.budget.Notify()
	p.Due()
}

func (p *Part) turnAway(b arrival) {
	if b.from.Acknowledges && b.Ack != nil && !b.Returned {
		b.Ack.Release(false)
		b.Release()
		return
	}
	p.agent.keepBatch(b.from, b.Batch)
}

// noteFailure makes Settle fail if it would otherwise wait for ever. p may be nil.
func (p *Part) noteFailure(c *instance, err error) {
	if p != nil && c.sink != nil {
		p.fault.Store(new(fmt.Errorf("the connector `%s` has stopped: %w", c.Name, err)))
		p.agent.budget.Notify()
	}
}

// root returns the agent of the whole process.
func (a *Agent) root() *Agent {
	if a.part != nil {
		return a.part.parent
	}
	return a
}

func (a *Agent) stateDir(c *instance) (string, error) {
	p := a.part
	if p == nil || p.Copy == "" {
		return a.State.Connector(c.Flow, c.Name)
	}
	folder, err := a.State.Connector(c.Flow, c.Name+"@"+p.Copy)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.folders = append(p.folders, folder)
	}
	return folder, err
}

// Input returns the way in by one of the Inputs, for use within Job, and what is read of its events.
func (p *Part) Input(link int) (event.Receiver, codec.Demand) { return p.Driver.Input(p.inputs[link]) }

// States yields the pipelines that keep state, by name.
func (p *Part) States(yield func(string, *graph.Instance) bool) {
	for _, each := range p.deployment.pipelines {
		if each.State != nil && !yield(each.Name, each.State.Graph()) {
			return
		}
	}
}

// Unread reports whether Read has something to do, and whether the sources may bring more.
func (p *Part) Unread() (waiting, more bool) {
	more = p.reading.Load() > 0
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.read) > 0, more
}

// Read runs some of what the sources have read, and reports whether any came from one that cannot offer it again.
func (p *Part) Read() (unrepeatable bool) {
	for size := 0; size < 2*connector.ReadSize; {
		b, found := p.next(&p.read)
		if !found {
			return unrepeatable
		}
		size, unrepeatable = size+b.Size(), unrepeatable || !b.from.Acknowledges
		p.Handle(b.Batch)
	}
	p.Due()
	return unrepeatable
}

func (p *Part) next(queue *[]arrival) (b arrival, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(*queue) == 0 || p.Cancelled.Load() {
		return b, false
	}
	b, *queue = (*queue)[0], (*queue)[1:]
	return b, true
}

func (p *Part) answered() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.answers) > 0
}

// Relieve is Settle if the sinks are far behind.
func (p *Part) Relieve(ctx context.Context) error {
	if p.Memory() < int64(p.agent.Limits.Memory/4) {
		return nil
	}
	return p.Settle(ctx)
}

// Settle runs what sinks answer, until they have taken all that they were sent.
func (p *Part) Settle(ctx context.Context) error {
	connectors := p.deployment.connectors
	busy := func(c *instance) bool { return c.sink != nil && (!c.sink.Outlet.Empty() || c.inlet.Returning()) }
	for {
		for b, found := p.next(&p.answers); found; b, found = p.next(&p.answers) {
			p.Handle(b.Batch)
		}
		for _, c := range connectors {
			if c.sink != nil {
				c.sink.Flush()
			}
		}
		// A sink answers before it settles, so once none is busy every answer is here.
		_ = p.agent.budget.Await(ctx, func() bool { return p.answered() || p.fault.Load() != nil || !slices.ContainsFunc(connectors, busy) })
		if fault := p.fault.Load(); fault != nil {
			return *fault
		}
		if ctx.Err() != nil || !slices.ContainsFunc(connectors, busy) && !p.answered() {
			return ctx.Err()
		}
	}
}

// StopReading tells the sources to end. Any goroutine may call it, as it may Pause, Memory and Report.
func (p *Part) StopReading() {
	for _, c := range p.deployment.connectors {
		if c.reading.stop(); c.Source == nil && c.role().Reads {
			c.writing.stop()
		}
	}
}

// Pause is Agent.Pause.
func (p *Part) Pause(name string, paused bool) bool { return p.agent.Pause(p.Flow.Name, name, paused) }

// Memory is Agent.Memory.
func (p *Part) Memory() int64 { return p.agent.Memory() }

// Report is Agent.Report.
func (p *Part) Report() []connector.NodeReport { return p.agent.Report() }

// Close ends the part at once, and returns how many events its sinks had not delivered. Those, and
// the input that has not been run, go to Options.Keep if keep is set and no source can replay them.
func (p *Part) Close(keep bool) (undelivered int) {
	p.Cancelled.Store(!keep)
	p.TakeAck().Release(false)
	p.mu.Lock()
	left := slices.Concat(p.answers, p.read)
	p.answers, p.read, p.closed = nil, nil, true
	p.mu.Unlock()
	for _, b := range left {
		p.turnAway(b)
	}
	over, end := context.WithCancel(context.Background())
	end()
	return p.agent.Drain(over)
}

// RemoveState deletes the state folders that a closed part had for itself.
func (p *Part) RemoveState() (err error) {
	for _, folder := range p.folders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	return err
}
