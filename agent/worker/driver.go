package worker

import (
	"context"
	"sync/atomic"

	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

// Driver is a group with one worker and no goroutine: it works only when it is called, and so its
// state stands still in between. One goroutine at a time uses it.
type Driver struct {
	worker *worker
	acks   []*event.Ack
}

// Drive makes a driver. A source without an inlet is one for Input. Scripts give up once cancelled is set.
func Drive(sources []*Source, o Options, cancelled *atomic.Bool) (*Driver, error) {
	g := &Group{Options: o, sources: sources, serial: true, replayable: true, credit: o.Budget.NewCredit()}
	g.survey()
	g.acks = true // any job may bring one
	// Only this worker can take what sinks answer, so it must not wait for them. Its caller does.
	g.patient, g.hurry = context.WithCancel(context.Background())
	g.hurry()
	w, err := newWorker(g)
	if err != nil {
		return nil, err
	}
	d := &Driver{worker: w}
	w.ctx.Cancelled, w.finished = cancelled, d.hold
	return d, nil
}

func (d *Driver) hold(ack *event.Ack) {
	if n := len(d.acks); n == 0 || d.acks[n-1] != ack {
		ack.Retain()
		d.acks = append(d.acks, ack)
	}
}

// TakeAck returns one hold, or nil, on all that waits for what has been emitted since the last call.
func (d *Driver) TakeAck() *event.Ack {
	acks := d.acks
	switch d.acks = nil; len(acks) {
	case 0:
		return nil
	case 1:
		return acks[0]
	default:
		return event.Join(acks)
	}
}

// Input returns the way into a source's targets, for use within Job, and what they read.
func (d *Driver) Input(s *Source) (event.Receiver, codec.Demand) {
	return d.worker.fanOut(s.Out), s.demand()
}

// Job runs work, which feeds inputs with the events that ack stands for, and borrows ack.
func (d *Driver) Job(ack *event.Ack, work func(ctx *event.Context)) {
	w := d.worker
	ack.Retain()
	w.ctx.Origin = nil
	w.job(ack, connector.Shipment{Credit: w.group.credit, Replayable: w.group.replayable}, func() { work(&w.ctx) })
}

// Handle runs a batch, and releases it.
func (d *Driver) Handle(b *connector.Batch) {
	d.worker.handle(b)
	b.Release()
}

// NextTick returns when Tick is due, in nanoseconds since 1970, or 0.
func (d *Driver) NextTick() int64 { return d.worker.nextTick() }

// Tick closes the windows and batches that are due.
func (d *Driver) Tick(now int64) { d.worker.tick(now) }

// Flush emits the open windows and partial batches.
func (d *Driver) Flush() { d.worker.flush(func(*Pipeline) bool { return true }) }

// Graph returns the running form of a pipeline that keeps state.
func (i *Instance) Graph() *graph.Instance { return i.graph }
