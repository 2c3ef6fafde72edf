package deliver

import "slices"

// queue is spans in order, with their totals.
type queue struct {
	spans       []span
	start       int // those before it are gone
	count, size int
}

func (q *queue) all() []span { return q.spans[q.start:] }

// pressing reports whether the source of the latest span, which has just grown its debt, is held up.
func (q *queue) pressing() bool { return q.count > 0 && q.spans[len(q.spans)-1].parcel.Pressing() }

func (q *queue) total(spans []span) {
	for _, s := range spans {
		q.count, q.size = q.count+s.len(), q.size+s.size()
	}
}

func (q *queue) pushBack(spans ...span) {
	if q.start > len(q.spans)/2 {
		q.spans, q.start = slices.Delete(q.spans, 0, q.start), 0
	}
	q.spans = append(q.spans, spans...)
	q.total(spans)
}

func (q *queue) pushFront(spans []span) {
	if len(spans) <= q.start {
		q.start -= len(spans)
		copy(q.spans[q.start:], spans)
	} else {
		q.spans = slices.Insert(q.spans, q.start, spans...)
	}
	q.total(spans)
}

// remove drops head, which is the start of the first span.
func (q *queue) remove(head span) {
	q.count, q.size = q.count-head.len(), q.size-head.size()
	if front := &q.spans[q.start]; head.to < front.to {
		front.from = head.to
	} else {
		*front = span{}
		q.start++
	}
}
