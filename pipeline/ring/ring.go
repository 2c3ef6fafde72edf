// Package ring is the bounded, lock-free queue at which stages meet.
//
// Any number of goroutines push and pop. Each slot has a turn counter that says whether it awaits
// the producer or the consumer of the current lap, and a side claims a position with one
// compare-and-swap. A side that cannot go on parks on a channel; nothing spins.
package ring

import (
	"context"
	"math/bits"
	"sync/atomic"
)

type slot[T any] struct {
	turn atomic.Uint64 // 2×lap while empty, one more while full
	item *T
}

// Ring is a queue of pointers.
type Ring[T any] struct {
	slots   []slot[T]
	shift   int
	filled  chan struct{}
	emptied chan struct{}
	_       [64]byte
	tail    atomic.Uint64
	_       [64]byte
	head    atomic.Uint64
}

// New returns a ring with room for at least size items.
func New[T any](size int) *Ring[T] {
	shift := bits.Len(uint(max(size, 2) - 1))
	return &Ring[T]{
		slots: make([]slot[T], 1<<shift), shift: shift,
		filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1),
	}
}

// claim takes the next position of a side, whose slots are ready when their turn has the given parity.
func (r *Ring[T]) claim(side *atomic.Uint64, parity uint64) (*slot[T], uint64) {
	for position := side.Load(); ; {
		s := &r.slots[position&uint64(len(r.slots)-1)]
		if s.turn.Load() == position>>r.shift*2+parity && side.CompareAndSwap(position, position+1) {
			return s, position
		}
		now := side.Load()
		if now == position {
			return nil, 0
		}
		position = now
	}
}

// TryPush adds an item unless the ring is full.
func (r *Ring[T]) TryPush(item *T) bool {
	pushed := r.TryPushQuietly(item)
	if pushed {
		r.Wake()
	}
	return pushed
}

// TryPushQuietly is TryPush for a producer that sees to it by itself that the item is popped.
func (r *Ring[T]) TryPushQuietly(item *T) bool {
	s, _ := r.claim(&r.tail, 0)
	if s == nil {
		return false
	}
	s.item = item
	s.turn.Add(1)
	return true
}

// Push adds an item, waiting for room until ctx ends.
func (r *Ring[T]) Push(ctx context.Context, item *T) error {
	for waited := false; ; waited = true {
		if r.TryPush(item) {
			if waited && r.Len() < len(r.slots) {
				signal(r.emptied) // one signal may have stood for several free slots
			}
			return nil
		}
		select {
		case <-r.emptied:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// TryPop removes the oldest item, if any, and returns it with its position: 0 for the first ever.
func (r *Ring[T]) TryPop() (item *T, position uint64) {
	s, position := r.claim(&r.head, 1)
	if s == nil {
		return nil, 0
	}
	item, s.item = s.item, nil
	s.turn.Add(1)
	signal(r.emptied)
	return item, position
}

// Filled receives after a push. The consumer that it wakes pops until the ring is empty.
func (r *Ring[T]) Filled() <-chan struct{} { return r.filled }

// Wake makes Filled receive without a push.
func (r *Ring[T]) Wake() { signal(r.filled) }

// Popped returns how many items were ever removed.
func (r *Ring[T]) Popped() uint64 { return r.head.Load() }

// Len returns about how many items wait.
func (r *Ring[T]) Len() int {
	head := r.head.Load()
	return int(r.tail.Load() - head)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
