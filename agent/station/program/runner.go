package program

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"time"

	"temblor/agent"
	"temblor/agent/station/task"
	"temblor/agent/worker"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
)

// Runner is a task.Runner.
type Runner struct {
	// Part is for StopReading, Unread, Pause, Memory, Report and RemoveState.
	*agent.Part
	program *Program
	out     *outbox
	inputs  map[int]input // by pipe
	due     chan struct{}
	timer   *time.Timer
	armed   int64
}

// Start implements task.Program.
func (p *Program) Start(number, partition int, session string, saved iter.Seq[[]byte]) (task.Runner, error) {
	r, err := p.start(number, partition, session, true)
	if err != nil {
		return nil, err
	}
	if err := r.restore(saved); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// StartVolatile is Start for an engine that saves nothing. It is for Advance, and keeps no journal.
func (p *Program) StartVolatile(number, partition int, session string) (*Runner, error) {
	return p.start(number, partition, session, false)
}

func (p *Program) start(number, partition int, session string, journaled bool) (_ *Runner, err error) {
	if number < 0 || number >= len(p.plan.Tasks) {
		return nil, fmt.Errorf("the flow has no task %d", number)
	}
	r := &Runner{program: p, out: p.newOutbox(), inputs: map[int]input{}, due: make(chan struct{}, 1)}
	o := agent.PartOptions{
		Flow: p.flow, Nodes: map[flow.End]*worker.Node{}, Queues: map[int]flow.Sender{},
		Replayable: journaled || p.Replayable(session), Lossless: session == task.DefaultSession, Due: r.signal,
	}
	r.out.lossless = o.Lossless
	reached := p.read
	if session != task.DefaultSession {
		reached = p.sent
	}
	if session != task.DefaultSession || partition > 0 {
		o.Copy = fmt.Sprint(session, "-", partition)
	}
	for node := range reached {
		if p.taskOf[node] == number {
			o.Nodes[node] = p.nodes[node]
		}
	}
	for pipe, link := range p.links {
		if o.Nodes[p.link(pipe).From.Node()] != nil {
			o.Queues[link] = r.out.sender(pipe)
		}
		if o.Nodes[p.link(pipe).To.Node()] != nil {
			o.Inputs = append(o.Inputs, link)
		}
	}
	if r.Part, err = p.agent.StartPart(o); err != nil {
		return nil, err
	}
	for pipe, link := range p.links {
		if o.Nodes[p.link(pipe).To.Node()] != nil {
			receive, demand := r.Input(link)
			r.inputs[pipe] = input{p.codec.NewDecoder(demand), demand.Meta, receive}
		}
	}
	return r, nil
}

func (r *Runner) signal() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// Due implements task.Runner.
func (r *Runner) Due() <-chan struct{} { return r.due }

// Work is what one step is to do, besides the ticks that are due.
type Work struct {
	Packets []task.Packet
	// Ack, which may be nil and is borrowed, waits for all that the packets lead to.
	Ack *event.Ack
	// Read takes in what the ordinary sources have read. Flush then emits the windows and batches.
	Read, Flush bool
}

// Outcome is what a step did, or had done when it failed.
type Outcome struct {
	Packets []task.Packet
	// Ack, which may be nil, is for the caller to release once all that the packets lead to is done.
	Ack     *event.Ack
	Holding bool
	// unrepeatable means that the packets may stem from input that no source offers again.
	unrepeatable bool
	// Finished is how many of the work's packets were run to their end, and Events how many events.
	Finished, Events int
}

// Advance is Step and Flush for an engine that follows acknowledgements through pipes.
func (r *Runner) Advance(ctx context.Context, w Work) (o Outcome, err error) {
	defer r.cancelWith(ctx)()
	for err = ctx.Err(); err == nil && o.Finished < len(w.Packets); {
		packet, events := w.Packets[o.Finished], 0
		in, known := r.inputs[packet.Pipe]
		if !known {
			return o, fmt.Errorf("the pipe %d does not lead to this task", packet.Pipe)
		}
		r.Job(w.Ack, func(c *event.Context) { events, err = r.program.unpack(c, packet, in) })
		if o.Events += events; err == nil && r.Cancelled.Load() {
			err = ctx.Err()
		}
		if err == nil {
			o.Finished, err = o.Finished+1, r.Relieve(ctx)
		}
	}
	if err == nil {
		o.unrepeatable = w.Read && r.Read()
		err = r.finish(ctx, w.Flush)
	}
	o.Packets, o.Ack = r.out.take(), r.TakeAck()
	for _, state := range r.States {
		o.Holding = o.Holding || state.Holding()
	}
	r.arm()
	return o, err
}

func (r *Runner) finish(ctx context.Context, flush bool) error {
	if due := r.NextTick(); due != 0 {
		if now := time.Now().UnixNano(); due <= now {
			r.Tick(now)
			r.armed = 0
		}
	}
	if flush {
		r.Driver.Flush()
	}
	return r.Settle(ctx)
}

// arm makes Due receive at the next tick.
func (r *Runner) arm() {
	due := r.NextTick()
	switch wait := time.Until(time.Unix(0, due)); {
	case due == r.armed && (due == 0 || wait > 0):
	case due == 0:
		r.timer.Stop()
	case r.timer == nil:
		r.timer = time.AfterFunc(wait, r.signal)
	default:
		r.timer.Reset(wait)
	}
	r.armed = due
}

// Step implements task.Runner.
func (r *Runner) Step(ctx context.Context, in []task.Packet) (task.Result, error) {
	return r.result(r.Advance(ctx, Work{Packets: in, Read: true}))
}

// Flush implements task.Runner.
func (r *Runner) Flush(ctx context.Context) (task.Result, error) {
	return r.result(r.Advance(ctx, Work{Flush: true}))
}

func (r *Runner) result(o Outcome, err error) (task.Result, error) {
	settle := func(committed bool) {
		if !committed && o.unrepeatable {
			for _, packet := range o.Packets {
				r.program.Keep(packet, "the step that read the event was not committed, and its source cannot offer it again")
			}
		}
		o.Ack.Release(committed)
	}
	if err != nil {
		settle(false)
		return task.Result{}, err
	}
	return task.Result{Packets: o.Packets, Changes: r.changes(), Holding: o.Holding, Settle: settle}, nil
}

// Close implements task.Runner.
func (r *Runner) Close() { r.End(false) }

// End is agent.Part.Close.
func (r *Runner) End(keep bool) (undelivered int) {
	if r.timer != nil {
		r.timer.Stop()
	}
	return r.Part.Close(keep)
}

// Salvage flushes a runner whose last step may have been cancelled, and waits for no sink.
func (r *Runner) Salvage() Outcome {
	r.Cancelled.Store(false)
	r.Driver.Flush()
	return Outcome{Packets: r.out.take(), Ack: r.TakeAck()}
}

// cancelWith makes the end of ctx cancel the scripts. Once stop has returned it will not any more.
func (r *Runner) cancelWith(ctx context.Context) (stop func()) {
	forget := context.AfterFunc(ctx, func() { r.Cancelled.Store(true) })
	return func() {
		if !forget() {
			for !r.Cancelled.Load() {
				runtime.Gosched()
			}
		}
	}
}
