package kv

import (
	"context"
	"slices"

	"temblor/pipeline/connector"
)

// backlog decides which commands run next, and when.
type backlog struct {
	out    *connector.Outlet
	stream *connector.Stream // of the answers

	ordinary, urgent queue
	room             chan struct{} // closed when the stream has room; nil unless that is awaited
}

// next waits for commands and for room for their answers. It returns nil at the end.
func (b *backlog) next(ctx context.Context) *queue {
	for q := &b.ordinary; ctx.Err() == nil; {
		if len(b.urgent.parcels) > 0 {
			return &b.urgent
		}
		if len(q.parcels) == 0 {
			p := b.out.Next(ctx)
			if p == nil {
				break
			}
			q.parcels = append(q.parcels, p)
		}
		for p := b.out.TryNext(); p != nil; p = b.out.TryNext() {
			q.parcels = append(q.parcels, p)
		}
		if b.stream.Admitted() || !b.promote() && b.awaitRoom(ctx) {
			return q
		}
	}
	return nil
}

// promote makes urgent the commands that answers led to, and reports whether there were any.
func (b *backlog) promote() bool {
	q := &b.ordinary
	if q.parcels[0].Follows(b.stream) {
		b.urgent.next, b.urgent.resume, q.next, q.resume = q.next, q.resume, 0, nil
	}
	q.parcels = slices.DeleteFunc(q.parcels, func(p *connector.Parcel) bool {
		follows := p.Follows(b.stream)
		if follows {
			b.urgent.parcels = append(b.urgent.parcels, p)
		}
		return follows
	})
	return len(b.urgent.parcels) > 0
}

// awaitRoom returns false if more commands come first.
func (b *backlog) awaitRoom(ctx context.Context) bool {
	if b.room == nil {
		b.room = make(chan struct{})
		go func(room chan struct{}) {
			_ = b.stream.WaitForRoom() // it fails only when the agent is in a hurry to finish
			close(room)
		}(b.room)
	}
	select {
	case <-b.room:
		b.room = nil
		return true
	case <-b.out.Ready():
	case <-ctx.Done():
	}
	return false
}

// queue is commands in the order that they run.
type queue struct {
	parcels []*connector.Parcel
	next    int    // in the first parcel
	resume  []byte // where that command goes on, if it is a scan that has begun
}

func (q *queue) messages(yield func(*connector.Parcel, int) bool) {
	from := q.next
	for _, p := range q.parcels {
		for i := from; i < p.Len(); i++ {
			if !yield(p, i) {
				return
			}
		}
		from = 0
	}
}

func (q *queue) settle(commands int, resume []byte) {
	for q.resume = resume; commands > 0; {
		p, from := q.parcels[0], q.next
		to := min(from+commands, p.Len())
		if q.next, commands = to, commands-(to-from); to == p.Len() {
			q.parcels, q.next = q.parcels[1:], 0
		}
		p.Delivered(from, to)
	}
}
