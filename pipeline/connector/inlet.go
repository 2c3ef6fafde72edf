package connector

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"temblor/codec"
)

// Inlet is a connector's way into its flow. It is safe for concurrent use.
type Inlet struct {
	account  account
	format   *Format
	limits   codec.Limits
	counters *Counters
	abort    context.Context // ends when the agent stops waiting for sinks
	paused   atomic.Bool
	waiting  atomic.Int32
	problem  atomic.Pointer[string]

	gate   sync.RWMutex
	target func(*Batch)

	returnsMu sync.Mutex
	returns   []*Batch
	returning bool
	returned  *Stream
}

// NewInlet returns an inlet that holds its batches back until the first Attach.
func NewInlet(abort context.Context, budget *Budget, format *Format, env *Env) *Inlet {
	in := &Inlet{format: format, limits: env.Limits, counters: env.Counters, abort: abort}
	in.account.budget = budget
	in.returned = in.Open(StreamOptions{})
	in.gate.Lock()
	return in
}

// Attach lets batches flow to target, which may block for a moment.
func (in *Inlet) Attach(target func(*Batch)) {
	in.target = target
	in.gate.Unlock()
}

// Detach returns once no batch is on its way, and holds back later ones until Attach.
func (in *Inlet) Detach() { in.gate.Lock() }

func (in *Inlet) publish(b *Batch) {
	in.gate.RLock()
	defer in.gate.RUnlock()
	in.target(b)
}

// Idle reports whether all that the source has read, and all that it led to, has left the agent.
func (in *Inlet) Idle() bool { return in.account.used.Load() == 0 }

// Pause stops or resumes admitting.
func (in *Inlet) Pause(paused bool) {
	in.paused.Store(paused)
	in.account.budget.Notify()
}

// Paused reports whether the operator holds the source.
func (in *Inlet) Paused() bool { return in.paused.Load() }

// AwaitResume returns once the source is not paused, or ctx ends. A read that was under way when
// the pause began calls it before handing on what it got.
func (in *Inlet) AwaitResume(ctx context.Context) {
	_ = in.account.budget.Await(ctx, func() bool { return !in.paused.Load() })
}

// Admitted reports whether the source as a whole may read. One of its streams may still have to wait.
func (in *Inlet) Admitted() bool { return !in.paused.Load() && in.account.admitted() }

// Wait returns once Admitted is true, or ctx ends.
func (in *Inlet) Wait(ctx context.Context) error { return in.await(ctx, in.Admitted) }

func (in *Inlet) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return ctx.Err()
	}
	in.waiting.Add(1)
	defer in.waiting.Add(-1)
	return in.account.budget.Await(ctx, ready)
}

// SetProblem tells the operator why the source cannot read just now, or with nil that it can again.
func (in *Inlet) SetProblem(err error) { in.problem.Store(describe(err)) }

func describe(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}

// Report adds the inlet's part to r.
func (in *Inlet) Report(r *NodeReport) {
	r.Paused = in.paused.Load()
	r.Blocked = in.waiting.Load() > 0 && !r.Paused
	if problem := in.problem.Load(); problem != nil {
		r.Problem = *problem
	}
}

// Return sends an event that the connector's sink rejected to its `err` port. It never blocks, as
// workers call it. It takes its own hold on from.Ack.
func (in *Inlet) Return(data []byte, stage Stage, cause error, from Shipment) {
	payer, ack := from.Credit, from.Ack
	in.returnsMu.Lock()
	defer in.returnsMu.Unlock()
	var b *Batch
	if n := len(in.returns); n > 0 && in.returns[n-1].Ack == ack && in.returns[n-1].Credit == payer && in.returns[n-1].Size() < in.returned.full {
		b = in.returns[n-1]
		defer payer.refund(b.cost)
	} else {
		b = in.returned.newBatch(len(data))
		ack.Retain()
		b.Ack, b.Credit, b.Returned = ack, payer, true
		in.returns = append(in.returns, b)
	}
	b.remark(Remark{Fault: cause, Stage: stage}, from.Note)
	b.add(data, 0, time.Now().UnixNano())
	b.seal()
	if !in.returning {
		in.returning = true
		go in.publishReturns()
	}
}

// AwaitReturns returns once all that was given to Return has been handed on.
func (in *Inlet) AwaitReturns() {
	_ = in.account.budget.Await(context.Background(), func() bool { return !in.Returning() })
}

// Returning reports whether something that was given to Return is still to be handed on.
func (in *Inlet) Returning() bool {
	in.returnsMu.Lock()
	defer in.returnsMu.Unlock()
	return in.returning
}

func (in *Inlet) publishReturns() {
	for {
		in.returnsMu.Lock()
		batches := in.returns
		in.returns, in.returning = nil, len(batches) > 0
		in.returnsMu.Unlock()
		if len(batches) == 0 {
			in.account.budget.Notify()
			return
		}
		for _, b := range batches {
			in.publish(b)
		}
	}
}
