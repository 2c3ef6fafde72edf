package deliver

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"temblor/pipeline/connector"
)

// Run delivers out's parcels through t, until out is closed and empty or ctx ends. No call of t is
// under way when it returns.
func Run(ctx context.Context, env *connector.Env, out *connector.Outlet, t Transport, o Options) {
	d := &driver{
		machine: newMachine(o, env.Reconnect, rand.Float64, &reporter{env, out, o.Endpoints}),
		out:     out, transport: t, began: time.Now(), timer: time.NewTimer(never), armed: never, closing: out.Closed(),
	}
	defer d.timer.Stop()
	if d.confirmer, _ = t.(Confirmer); d.Concurrency > 1 {
		d.answers = make(chan answer, d.Concurrency)
	}
	for ctx.Err() == nil {
		now := d.now()
		d.take(now)
		if r, due := d.next(now); r != nil {
			d.start(ctx, r)
		} else if d.done() {
			return
		} else {
			d.wait(ctx, now, due)
		}
	}
	for d.underWay() > 0 {
		d.conclude(ctx, <-d.answers)
	}
	if d.confirmer != nil {
		bytes, _ := d.confirmer.Confirm(true)
		d.confirm(bytes, nil, d.now())
	}
}

// driver connects a machine to the world.
type driver struct {
	*machine
	out       *connector.Outlet
	closing   <-chan struct{} // nil once it has been seen closed
	transport Transport
	confirmer Confirmer
	answers   chan answer
	began     time.Time
	timer     *time.Timer
	armed     instant
}

type answer struct {
	request *Request
	result  Result
}

func (d *driver) now() instant { return time.Since(d.began) }

func (d *driver) take(now instant) {
	for !d.closed && d.wants() {
		if p := d.out.TryNext(); p != nil {
			d.add(p, now)
			continue
		}
		if d.closing == nil {
			d.close(now)
		}
		return
	}
}

func (d *driver) start(ctx context.Context, r *Request) {
	switch {
	case r.Len() == 0:
		d.dial(ctx, r)
	case d.answers == nil:
		d.conclude(ctx, answer{r, d.transport.Send(ctx, r)})
		d.check()
	default:
		go func() { d.answers <- answer{r, d.transport.Send(ctx, r)} }()
	}
}

// dial sends an empty request, which must not hold up a sink that has nothing left to deliver.
func (d *driver) dial(ctx context.Context, r *Request) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-d.out.Closed():
			if d.out.Empty() {
				cancel()
			}
		case <-ctx.Done():
		}
	}()
	if d.conclude(ctx, answer{r, d.transport.Send(ctx, r)}); ctx.Err() != nil {
		d.closing = nil
	}
}

func (d *driver) conclude(ctx context.Context, a answer) {
	if a.result.Verdict == Retry && (ctx.Err() != nil || errors.Is(a.result.Cause, ErrHungUp)) {
		d.abandon(a.request)
	} else {
		d.finish(a.request, a.result, d.now())
	}
}

func (d *driver) check() {
	if d.confirmer != nil {
		bytes, lost := d.confirmer.Confirm(d.urgent())
		d.confirm(bytes, lost, d.now())
	}
}

func (d *driver) wait(ctx context.Context, now, due instant) {
	checkAt := d.checkAt()
	if due = min(due, checkAt); due != d.armed {
		if d.armed = due; due == never {
			d.timer.Stop()
		} else {
			d.timer.Reset(due - now)
		}
	}
	ready := d.out.Ready()
	if !d.wants() {
		ready = nil
	}
	select {
	case <-ready:
	case <-d.closing:
		d.closing = nil
	case a := <-d.answers:
		d.conclude(ctx, a)
	case <-d.Hangups:
		d.check()
	case <-d.timer.C:
		if d.armed = never; due == checkAt {
			d.check()
		}
	case <-ctx.Done():
	}
}

// reporter tells the operator what the machine observes.
type reporter struct {
	env       *connector.Env
	out       *connector.Outlet
	endpoints []string
}

func (r *reporter) failing(endpoint int, cause error) {
	fate := "events are held and retried"
	if r.env.Reconnect.MaxRetries >= 0 {
		fate = "events are rejected once their retries are used up"
	}
	if len(r.endpoints) > 1 {
		fate = "the other endpoints are tried, and if none works " + fate
	}
	r.env.Log.Warn("cannot deliver; "+fate, "endpoint", r.endpoints[endpoint], "error", cause)
}

func (r *reporter) recovered(endpoint int) {
	r.env.Log.Info("delivering again", "endpoint", r.endpoints[endpoint])
}

func (r *reporter) stuck(cause error) { r.out.SetProblem(cause) }
func (r *reporter) retrying()         { r.env.Counters.Retries.Add(1) }
