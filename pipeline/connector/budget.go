package connector

import (
	"context"
	"sync"
	"sync/atomic"
)

const (
	// streamWindow is what the streams of one source may have in flight, unless a sole one asks for more.
	streamWindow = 4 << 20
	// An outlet's slots can hold a whole budget of the smallest parcels, so it is never what is full.
	outletSlots, coarseSlots = 1 << 15, 1 << 9
)

// Budget is the memory for all data in flight, and the pools that it comes from.
//
// A source is admitted while it uses less than what is still free, so one that is stalled takes at
// most half and leaves room for the others. Unfinished frames may take up to half as well.
type Budget struct {
	limit      int64
	slots      int64 // of each outlet
	inFlight   atomic.Int64
	unfinished atomic.Int64

	awaited atomic.Bool
	mu      sync.Mutex
	changed chan struct{}

	buffers buffers
	batches sync.Pool
	parcels sync.Pool
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit), slots: outletSlots} }

// NewCoarseBudget returns a budget that charges more for a small buffer, so that its outlets are small.
func NewCoarseBudget(limit int) *Budget { return &Budget{limit: int64(limit), slots: coarseSlots} }

// BatchSize returns the bytes at which a batch is handed over. A small budget has small batches, as
// each source may pass it by one.
func (b *Budget) BatchSize() int { return int(min(ReadSize, b.limit/32)) }

// Used returns the bytes in flight and in unfinished frames.
func (b *Budget) Used() int64 { return b.inFlight.Load() + b.unfinished.Load() }

// Idle reports whether no batch or parcel exists.
func (b *Budget) Idle() bool { return b.inFlight.Load() == 0 }

// Exhausted reports whether more is in use than the limit, as when one event has led to very many.
func (b *Budget) Exhausted() bool { return b.Used() >= b.limit }

// Await returns once ready does, asking it again whenever memory is freed or Notify is called.
func (b *Budget) Await(ctx context.Context, ready func() bool) error {
	for !ready() {
		b.mu.Lock()
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.awaited.Store(true)
		b.mu.Unlock()
		if ready() {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Notify wakes the callers of Await.
func (b *Budget) Notify() {
	if !b.awaited.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
	b.awaited.Store(false)
}

// account is one source's share of the budget.
type account struct {
	budget *Budget
	used   atomic.Int64
}

func (a *account) admitted() bool {
	used := a.used.Load()
	return used == 0 || used < a.budget.limit-a.budget.Used()
}

// Credit is one stream's share of its source's.
type Credit struct {
	account *account
	window  int64
	used    atomic.Int64
}

// NewCredit returns credit for output that no stream caused, such as a timer's.
func (b *Budget) NewCredit() *Credit {
	return &Credit{account: &account{budget: b}, window: streamWindow}
}

// Admitted reports whether more may be charged. The streams of a source share one window, but each
// may always have one batch in flight, so that a stalled one does not stop the others.
func (c *Credit) Admitted() bool {
	return (c.used.Load() == 0 || c.account.used.Load() < c.window) && c.account.admitted()
}

// charge takes the cost of a buffer, and returns it for refund.
func (c *Credit) charge(bytes int) int64 {
	cost := max(int64(bytes), c.account.budget.limit/c.account.budget.slots)
	c.add(cost)
	return cost
}

func (c *Credit) refund(cost int64) {
	c.add(-cost)
	c.account.budget.Notify()
}

func (c *Credit) add(cost int64) {
	c.used.Add(cost)
	c.account.used.Add(cost)
	c.account.budget.inFlight.Add(cost)
}
