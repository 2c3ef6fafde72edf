package deliver

import (
	"iter"
	"slices"

	"temblor/pipeline/connector"
)

// Request is the messages of one attempt. They are numbered from 0.
type Request struct {
	// Endpoint indexes Options.Endpoints.
	Endpoint int
	// Slot is below Options.Concurrency, and differs among the requests under way. It can index buffers.
	Slot int

	spans       []span
	count, size int
	marks       []mark
	attempt     attempt
}

// mark settles messages from..to of a request, whatever the verdict on the rest.
type mark struct {
	from, to int
	refusal  error
}

// Message is one message of a request.
type Message struct{ Payload, Envelope []byte }

// Len returns the number of messages.
func (r *Request) Len() int { return r.count }

// Size returns the bytes in the payloads.
func (r *Request) Size() int { return r.size }

// Envelope returns the first message's envelope, which is that of all under Options.OneEnvelope.
func (r *Request) Envelope() []byte { return r.spans[0].parcel.Envelope(r.spans[0].from) }

// Replayable reports whether a source will forget some of the messages once they are settled.
func (r *Request) Replayable() bool {
	return slices.ContainsFunc(r.spans, func(s span) bool { return s.parcel.Replayable() })
}

// Messages yields each message with its number.
func (r *Request) Messages() iter.Seq2[int, Message] {
	return func(yield func(int, Message) bool) {
		number := 0
		for _, s := range r.spans {
			for i := s.from; i < s.to; i++ {
				if !yield(number, Message{s.parcel.Payload(i), s.parcel.Envelope(i)}) {
					return
				}
				number++
			}
		}
	}
}

// AppendRuns appends the payloads to dst, as the fewest slices that hold them end to end.
func (r *Request) AppendRuns(dst [][]byte) [][]byte {
	for _, s := range r.spans {
		if s.size() > 0 {
			dst = append(dst, s.parcel.Payloads(s.from, s.to))
		}
	}
	return dst
}

// Run returns the payloads end to end, if there are any and they lie so.
func (r *Request) Run() (run []byte, single bool) {
	if len(r.spans) != 1 || r.size == 0 {
		return nil, false
	}
	s := r.spans[0]
	return s.parcel.Payloads(s.from, s.to), true
}

// Accept notes that messages from..to were delivered. Like Refuse, it may be called in any order, by
// one goroutine at a time. The first word on a message stands, and takes effect when Send returns.
func (r *Request) Accept(from, to int) {
	if n := len(r.marks); n > 0 && r.marks[n-1].to == from && r.marks[n-1].refusal == nil {
		r.marks[n-1].to = to
	} else if from < to {
		r.marks = append(r.marks, mark{from: from, to: to})
	}
}

// Refuse notes that message i can never be delivered.
func (r *Request) Refuse(i int, cause error) { r.marks = append(r.marks, mark{i, i + 1, cause}) }

// Whole returns the number and size of the messages that lie wholly within the first n bytes. After
// a write that failed midway, those are the ones to accept.
func (r *Request) Whole(n int) (messages, bytes int) {
	for _, s := range r.spans {
		head := s.head(s.len(), n-bytes)
		if messages, bytes = messages+head.len(), bytes+head.size(); head.to < s.to {
			break
		}
	}
	return messages, bytes
}

// settleMarked settles the marked messages and leaves the others. It reports whether there were any.
func (r *Request) settleMarked() bool {
	if len(r.marks) == 0 {
		return false
	}
	slices.SortStableFunc(r.marks, func(a, b mark) int { return a.from - b.from })
	marks, spans, number := r.marks, r.spans, 0
	r.spans = nil
	for _, s := range spans {
		for s.len() > 0 {
			for len(marks) > 0 && marks[0].to <= number {
				marks = marks[1:]
			}
			piece := s
			switch {
			case len(marks) == 0:
				r.spans = append(r.spans, piece)
			case number < marks[0].from:
				piece = s.first(marks[0].from - number)
				r.spans = append(r.spans, piece)
			default:
				piece = s.first(marks[0].to - number)
				r.count, r.size = r.count-piece.len(), r.size-piece.size()
				piece.settle(marks[0].refusal)
			}
			s.from, number = piece.to, number+piece.len()
		}
	}
	if r.spans == nil {
		r.spans = spans[:0]
	}
	return true
}

// span is messages from..to of a parcel. None is settled, so the parcel has not expired.
type span struct {
	parcel   *connector.Parcel
	from, to int
	arrived  instant
	failures int
	// last means that a request ends here, as one did before.
	last bool
}

func (s span) len() int  { return s.to - s.from }
func (s span) size() int { return s.parcel.Offset(s.to) - s.parcel.Offset(s.from) }

// first returns at most the first n messages.
func (s span) first(n int) span {
	if n < s.len() {
		s.to, s.last = s.from+n, false
	}
	return s
}

// head returns the longest start of s within the given bounds, which may be empty.
func (s span) head(messages, bytes int) span {
	if s = s.first(messages); s.size() <= bytes {
		return s
	}
	fit, excess := 0, s.len()
	for excess-fit > 1 {
		if middle := (fit + excess) / 2; s.first(middle).size() <= bytes {
			fit = middle
		} else {
			excess = middle
		}
	}
	return s.first(fit)
}

// settle delivers the messages, or rejects them if there is a refusal.
func (s span) settle(refusal error) {
	if refusal == nil {
		s.parcel.Delivered(s.from, s.to)
		return
	}
	for i := s.from; i < s.to; i++ {
		s.parcel.Reject(i, refusal)
	}
}
