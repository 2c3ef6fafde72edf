package event

import "sync/atomic"

// Ack joins the fates of everything that one batch of input led to. It settles once, when the last
// of its holders has released it. A nil *Ack belongs to a source that cannot acknowledge.
type Ack struct {
	holders atomic.Int64
	failed  atomic.Bool
	settled func(delivered bool)
}

// NewAck returns an Ack with one holder. settled runs on the goroutine of the last, and must not block.
func NewAck(settled func(delivered bool)) *Ack {
	a := &Ack{settled: settled}
	a.holders.Store(1)
	return a
}

// Join returns an Ack that takes over the slice and one hold on each of acks, and passes its fate on.
func Join(acks []*Ack) *Ack {
	return NewAck(func(delivered bool) {
		for _, a := range acks {
			a.Release(delivered)
		}
	})
}

// Retain adds a holder. Only a holder may call it.
func (a *Ack) Retain() {
	if a != nil {
		a.holders.Add(1)
	}
}

// Release removes a holder. delivered is false if its events were neither delivered nor
// deliberately dropped, so that the source must offer them again.
func (a *Ack) Release(delivered bool) {
	if a == nil {
		return
	}
	if !delivered {
		a.failed.Store(true)
	}
	if a.holders.Add(-1) == 0 {
		a.settled(!a.failed.Load())
	}
}

// Hold keeps the sources from acknowledging events that a node has taken in and not yet passed on.
// The zero Hold is empty.
type Hold struct{ acks []*Ack }

// Add holds the event in hand. It costs nothing after the first event of a batch.
func (h *Hold) Add(ctx *Context) {
	for _, a := range ctx.acks {
		if n := len(h.acks); n == 0 || h.acks[n-1] != a {
			a.Retain()
			h.acks = append(h.acks, a)
		}
	}
}

// Take moves all that other holds into h.
func (h *Hold) Take(other *Hold) {
	for _, a := range other.acks {
		if n := len(h.acks); n > 0 && h.acks[n-1] == a {
			a.Release(true)
		} else {
			h.acks = append(h.acks, a)
		}
	}
	other.forget()
}

// Emit passes on an event that stands for the held ones: nodes downstream hold them in turn.
func (h *Hold) Emit(ctx *Context, next Receiver, e Event) {
	outer, derived := ctx.acks, ctx.derived
	ctx.acks, ctx.derived = h.acks, true
	next(ctx, e.Value, e.Meta)
	ctx.acks, ctx.derived = outer, derived
}

// Derived reports whether the event in hand stands for held ones, rather than for the last that came in.
func (c *Context) Derived() bool { return c.derived }

// Release empties the hold. Its events are acknowledged once all that the worker has emitted so far
// is delivered.
func (h *Hold) Release(ctx *Context) {
	for _, a := range h.acks {
		if n := len(ctx.finished); n > 0 && ctx.finished[n-1] == a {
			a.Release(true)
		} else {
			ctx.finished = append(ctx.finished, a)
		}
	}
	h.forget()
}

func (h *Hold) forget() {
	clear(h.acks)
	h.acks = h.acks[:0]
}

// Begin starts a batch, whose ack the context takes over. It is nil for a tick or a flush.
func (c *Context) Begin(ack *Ack) {
	c.acks = c.acks[:0]
	if ack != nil {
		c.acks = append(c.acks, ack)
		c.finished = append(c.finished, ack)
	}
}

// End finishes a batch. It returns one Ack, or nil, for the caller to release when the batch's
// output is delivered. It stands for the batch itself and for every hold released meanwhile.
func (c *Context) End() *Ack {
	c.acks = c.acks[:0]
	finished := c.finished
	switch len(finished) {
	case 0:
		return nil
	case 1:
		c.finished = finished[:0]
		return finished[0]
	default:
		c.finished = nil
		return Join(finished)
	}
}
