package graph

import (
	"slices"

	"temblor/pipeline/event"
	"temblor/pipeline/journal"
	"temblor/pipeline/operator"
	"temblor/pipeline/window"
)

// Output is what lies beyond one of a pipeline's ports.
type Output struct {
	// Receive is nil if the port is unconnected.
	Receive event.Receiver
	// Healthy is false while a sink behind the port is down or full. It must be cheap, and may be nil.
	Healthy func() bool
}

// Instance is one worker's running pipeline.
type Instance struct {
	plan    *Plan
	name    string
	output  func(port string) Output
	outputs map[string]route
	started map[*node]running
	inputs  map[string]event.Receiver
	timed   []operator.Timed // upstream first
	batches operator.Batches
	book    journal.Book
}

// running is a started node.
type running struct {
	route
	// ports, if set, has the receivers of a node that has more than one input.
	ports map[string]event.Receiver
	timed operator.Timed
}

// Start compiles one worker's closures. name goes before a node's name in rejections.
func (p *Plan) Start(name string, output func(port string) Output) (*Instance, error) {
	i := &Instance{
		plan: p, name: name, output: output,
		outputs: map[string]route{}, started: map[*node]running{}, inputs: map[string]event.Receiver{},
	}
	for _, n := range slices.Backward(p.nodes) {
		r := (&wiring{i, n}).start()
		i.started[n] = r
		if r.timed != nil {
			i.timed = append(i.timed, r.timed)
		}
		if n.Kind == KindInput {
			i.inputs[n.port] = r.receive
		}
	}
	slices.Reverse(i.timed)
	return i, nil
}

// Input returns the receiver of a port, or nil if the pipeline has no such input.
func (i *Instance) Input(port string) event.Receiver { return i.inputs[port] }

// NextTick returns when Tick is next needed, in nanoseconds since 1970, or 0 for never. Any event
// may change the answer.
func (i *Instance) NextTick() (next int64) {
	for _, t := range i.timed {
		next = window.Earliest(next, t.NextTick())
	}
	return next
}

// Tick closes the windows and batches that are due at ctx.IngestNS, and frees idle groups.
func (i *Instance) Tick(ctx *event.Context) {
	for _, t := range i.timed {
		t.Tick(ctx)
		ctx.Arena.Reset()
	}
}

// Flush emits every open window and partial batch, upstream first.
func (i *Instance) Flush(ctx *event.Context) {
	for _, t := range i.timed {
		t.Flush(ctx)
		ctx.Arena.Reset()
	}
}
