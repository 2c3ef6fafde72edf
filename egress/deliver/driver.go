package deliver

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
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
	d.mu.Lock() // and never unlocked, so that a late courier finds it taken
	if d.prompt, _ = t.(Prompt); d.prompt != nil {
		out.SetCourier(new(d.courier))
		defer out.SetCourier(nil)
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

	// mu is held by Run except while it waits, when a courier may take its place.
	mu     sync.Mutex
	prompt Prompt
	begun  *Request // what a courier left for Run to finish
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

// Parcels under smallParcel that come closer together than closeTogether are left to Run, where they
// gather into one write.
const (
	smallParcel   = 16 << 10
	closeTogether = 250 * time.Microsecond
)

// courier is one turn of Run's loop on a worker's goroutine. It reports whether Run can sleep on.
func (d *driver) courier(size int) bool {
	if !d.mu.TryLock() {
		return false
	}
	defer d.mu.Unlock()
	now := d.now()
	if d.begun != nil || d.waiting.count > 0 || size < smallParcel && now-d.link.checked < closeTogether {
		return false
	}
	d.take(now)
	r, _ := d.next(now)
	if r == nil {
		return false
	}
	confirmed, done := d.prompt.TrySend(r)
	if !done {
		d.begun = r
		return false
	}
	d.finish(r, Result{Verdict: Sent}, now)
	d.confirm(confirmed, nil, now)
	d.arm(now, d.checkAt())
	return d.waiting.count == 0 && d.out.Waiting() == 0 && !d.closed
}

// arm has the timer fire by due. An early firing is cheaper than moving the timer at each write.
func (d *driver) arm(now, due instant) {
	if due < d.armed {
		d.armed = due
		d.timer.Reset(due - now)
	}
}

func (d *driver) wait(ctx context.Context, now, due instant) {
	d.arm(now, min(due, d.checkAt()))
	ready, closing := d.out.Ready(), d.closing
	if !d.wants() {
		ready = nil
	}
	var answered answer
	var closed, hungUp, fired bool
	d.mu.Unlock()
	select {
	case <-ready:
	case <-closing:
		closed = true
	case answered = <-d.answers:
	case <-d.Hangups:
		hungUp = true
	case <-d.timer.C:
		fired = true
	case <-ctx.Done():
	}
	d.mu.Lock()
	if r := d.begun; r != nil {
		d.begun = nil
		d.start(ctx, r)
	}
	switch {
	case closed:
		d.closing = nil
	case answered.request != nil:
		d.conclude(ctx, answered)
	case hungUp:
		d.check()
	case fired:
		if d.armed = never; d.checkAt() <= d.now() {
			d.check()
		}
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
