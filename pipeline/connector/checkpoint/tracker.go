// Package checkpoint is what acknowledging sources share: a [Tracker] that turns acknowledgements,
// which come in any order, into one position that only advances, and a [File] to keep it in.
//
// The tracker lists the spans of input that are in flight. A span that is delivered hands its end
// to the span before it, or to the position if it is the first, and leaves the list. So the list
// is never longer than what is in flight, however long one span is held up.
package checkpoint

import (
	"sync"

	"temblor/pipeline/event"
)

// Tracker follows one ordered input, whose positions are of type P. It is safe for concurrent use.
type Tracker[P any] struct {
	changed func(failed bool)

	mu             sync.Mutex
	position       P
	oldest, newest *span[P]
	epoch          int // spans of an earlier one were given up by Rewind
}

type span[P any] struct {
	end          P
	older, newer *span[P]
	epoch        int
	failed       bool
}

// NewTracker returns a tracker at start. changed is called, on any goroutine and without a lock,
// when the position advances or the source has to Rewind. It must not block.
func NewTracker[P any](start P, changed func(failed bool)) *Tracker[P] {
	return &Tracker[P]{position: start, changed: changed}
}

// Track follows the next span of input. send passes ack to Stream.Track, writes, flushes, and
// returns the position after what it sent. One goroutine at a time may call Track and Rewind.
func (t *Tracker[P]) Track(send func(ack *event.Ack) P) {
	s := new(span[P])
	ack := event.NewAck(func(delivered bool) { t.settle(s, delivered) })
	s.end = send(ack)
	t.mu.Lock()
	if s.older, s.epoch = t.newest, t.epoch; s.older == nil {
		t.oldest = s
	} else {
		s.older.newer = s
	}
	t.newest = s
	t.mu.Unlock()
	ack.Release(true)
}

func (t *Tracker[P]) settle(s *span[P], delivered bool) {
	t.mu.Lock()
	first := s == t.oldest
	if s.failed = !delivered; delivered && s.epoch == t.epoch {
		t.unlink(s)
	}
	failed := t.pinned()
	t.mu.Unlock()
	if first {
		t.changed(failed)
	}
}

func (t *Tracker[P]) unlink(s *span[P]) {
	if s.older == nil {
		t.position, t.oldest = s.end, s.newer
	} else {
		s.older.end, s.older.newer = s.end, s.newer
	}
	if s.newer == nil {
		t.newest = s.older
	} else {
		s.newer.older = s.older
	}
}

func (t *Tracker[P]) pinned() bool { return t.oldest != nil && t.oldest.failed }

// Position returns the position before which everything was delivered.
func (t *Tracker[P]) Position() P {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.position
}

// Idle reports whether everything tracked was delivered.
func (t *Tracker[P]) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.oldest == nil
}

// Rewind reports whether a failure has pinned the position. If so it forgets all that is in flight,
// and the source must send everything after Position again.
func (t *Tracker[P]) Rewind() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.pinned() {
		return false
	}
	t.oldest, t.newest = nil, nil
	t.epoch++
	return true
}
