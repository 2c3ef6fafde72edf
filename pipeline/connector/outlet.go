package connector

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"temblor/pipeline/ring"
)

// Outlet is the queue of parcels before a sink. It can outlive the sink, as on a reload.
type Outlet struct {
	budget   *Budget
	counters *Counters
	reject   func(data []byte, stage Stage, cause error, from Shipment)
	ring     *ring.Ring[Parcel]
	closed   chan struct{}
	queued   atomic.Int64 // events
	memory   atomic.Int64
	problem  atomic.Pointer[string]
	hastened atomic.Bool
	courier  atomic.Pointer[func(size int) bool]

	mu             sync.Mutex
	reclaimed      []*Parcel // older than those in the ring
	oldest, newest *Parcel   // in the sink's hands
}

// NewOutlet returns an empty outlet. reject takes the events that cannot be encoded or delivered;
// it borrows data and from.Ack for the call.
func NewOutlet(budget *Budget, counters *Counters, reject func(data []byte, stage Stage, cause error, from Shipment)) *Outlet {
	return &Outlet{budget: budget, counters: counters, reject: reject, ring: ring.New[Parcel](int(budget.slots)), closed: make(chan struct{})}
}

// TryNext returns the next parcel, or nil if none waits.
func (o *Outlet) TryNext() *Parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	var p *Parcel
	if len(o.reclaimed) > 0 {
		p, o.reclaimed = o.reclaimed[0], o.reclaimed[1:]
	} else if p, _ = o.ring.TryPop(); p == nil {
		return nil
	}
	if p.older, p.newer = o.newest, nil; o.newest == nil {
		o.oldest = p
	} else {
		o.newest.newer = p
	}
	o.newest = p
	return p
}

// Next waits for a parcel. It returns nil when the outlet is closed and empty, or ctx has ended.
func (o *Outlet) Next(ctx context.Context) *Parcel {
	for ctx.Err() == nil {
		if p := o.TryNext(); p != nil {
			return p
		}
		select {
		case <-o.Ready():
		case <-o.Closed():
			return o.TryNext()
		case <-ctx.Done():
		}
	}
	return nil
}

// Waiting returns about how many parcels TryNext has yet to return.
func (o *Outlet) Waiting() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.reclaimed) + o.ring.Len()
}

// Ready receives after a parcel is queued. The sink then calls TryNext until it returns nil.
func (o *Outlet) Ready() <-chan struct{} { return o.ring.Filled() }

// Closed is closed once no more parcels will be queued.
func (o *Outlet) Closed() <-chan struct{} { return o.closed }

// SetProblem tells the operator, and the qos operators, why the sink cannot deliver just now, or
// with nil that it can again.
func (o *Outlet) SetProblem(err error) { o.problem.Store(describe(err)) }

// SetCourier has whoever queues a parcel call courier with its size, and signal Ready only if that returns false.
// It may deliver parcels, but must neither wait nor reject any. nil removes it.
func (o *Outlet) SetCourier(courier *func(size int) bool) { o.courier.Store(courier) }

// The rest is the agent's side.

// Send queues a parcel that stands for the given number of events, and takes its own hold on s.Ack.
func (o *Outlet) Send(p *Parcel, events int, s Shipment) {
	// A parcel is charged for its whole buffer. Moving a large one is not worth a mere halving.
	if size, room := len(p.buffer.B), cap(p.buffer.B); room > 1<<smallestBuffer && (size < room/4 || size < room/2 && room < ReadSize) {
		p.buffer = o.budget.buffers.move(p.buffer, len(p.buffer.B))
	}
	if cap(p.messages) > 4*len(p.messages)+64 {
		p.messages = append([]message(nil), p.messages...)
	}
	if cap(p.envelopes) > 4*len(p.envelopes)+1024 {
		p.envelopes = append([]byte(nil), p.envelopes...)
	}
	const messageSize = 16
	s.Ack.Retain()
	p.events, p.shipment, p.sentNS = events, s, time.Now().UnixNano()
	p.cost = s.Credit.charge(cap(p.buffer.B) + cap(p.envelopes) + messageSize*cap(p.messages))
	p.unsettled.Store(int64(len(p.messages)))
	o.queued.Add(int64(events))
	o.memory.Add(p.cost)
	if courier, size := o.courier.Load(), p.Size(); courier == nil || !o.ring.TryPushQuietly(p) {
		_ = o.ring.Push(context.Background(), p)
	} else if !(*courier)(size) {
		o.ring.Wake()
	}
}

// Reject sends an event to the connector's `err` port.
func (o *Outlet) Reject(data []byte, stage Stage, cause error, from Shipment) {
	o.reject(data, stage, cause, from)
}

func (o *Outlet) finish(p *Parcel, delivered bool) {
	o.mu.Lock()
	if p.older == nil {
		o.oldest = p.newer
	} else {
		p.older.newer = p.newer
	}
	if p.newer == nil {
		o.newest = p.older
	} else {
		p.newer.older = p.older
	}
	o.mu.Unlock()
	s, cost := p.shipment, p.cost
	o.queued.Add(int64(-p.events))
	o.memory.Add(-cost)
	p.Discard()
	s.Ack.Release(delivered)
	s.Credit.refund(cost)
}

// Close tells the sink that nothing more will come.
func (o *Outlet) Close() { close(o.closed) }

// Reclaim queues again, first, what a sink that has returned left unsettled.
func (o *Outlet) Reclaim() {
	o.mu.Lock()
	defer o.mu.Unlock()
	var unsettled []*Parcel
	for p := o.oldest; p != nil; p = p.newer {
		p.dropSettled()
		unsettled = append(unsettled, p)
	}
	o.reclaimed, o.oldest, o.newest = append(unsettled, o.reclaimed...), nil, nil
}

// Adopt moves what waits in old, whose sink has returned, to the front of o.
func (o *Outlet) Adopt(old *Outlet) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p := old.TryNext(); p != nil; p = old.TryNext() {
		old.oldest, old.newest, p.outlet = nil, nil, o
		o.queued.Add(int64(p.events))
		o.memory.Add(p.cost)
		o.reclaimed = append(o.reclaimed, p)
	}
}

// Empty reports whether every parcel is settled.
func (o *Outlet) Empty() bool { return o.memory.Load() == 0 }

// Failing reports whether the sink has a problem.
func (o *Outlet) Failing() bool { return o.problem.Load() != nil }

// Replayable reports whether the source offers the events again if the parcel is abandoned.
func (p *Parcel) Replayable() bool { return p.shipment.Replayable }

// Abandon gives up on a parcel, whose events the caller has saved unless they are replayable.
func (p *Parcel) Abandon() { p.outlet.finish(p, !p.Replayable()) }

// Hasten makes every parcel Pressing, as the agent is draining, and wakes the sink to see that.
func (o *Outlet) Hasten() {
	o.hastened.Store(true)
	o.ring.Wake()
}

// Healthy reports whether the sink is up and keeping pace.
func (o *Outlet) Healthy() bool {
	return !o.Failing() && o.memory.Load() < min(streamWindow/2, o.budget.limit/4)
}

// Report adds the outlet's part to r.
func (o *Outlet) Report(r *NodeReport) {
	r.Queued = o.queued.Load()
	if problem := o.problem.Load(); problem != nil {
		r.Problem = *problem
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.oldest != nil {
		r.QueueAgeNS = time.Now().UnixNano() - o.oldest.sentNS
	}
}
