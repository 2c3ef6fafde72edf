package loki

import (
	"encoding/binary"
	"slices"
	"time"

	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/prometheus/snappypb"
)

// The field numbers of PushRequest, StreamAdapter, EntryAdapter and Timestamp.
const (
	requestStream             = 1
	streamLabels, streamEntry = 1, 2
	entryTime, entryLine      = 1, 2
	timeSeconds, timeNanos    = 1, 2
)

// builder lays out a PushRequest in two passes: one measures each stream, and one fills them.
type builder struct {
	// numbers indexes streams by their labels, which borrow from the request.
	numbers map[string]int
	streams []stream
	// streamOf has the stream of each message.
	streamOf []int
}

type stream struct {
	labels string
	// size is that of its entries, and at is where the next of them goes.
	size, at int
}

func (b *builder) build(dst []byte, r *deliver.Request) []byte {
	b.measure(r)
	for i := range b.streams {
		s := &b.streams[i]
		dst = snappypb.String(snappypb.Begin(dst, requestStream, snappypb.Size(len(s.labels))+s.size), streamLabels, s.labels)
		s.at = len(dst)
		dst = slices.Grow(dst, s.size)[:s.at+s.size]
	}
	for i, m := range r.Messages() {
		s := &b.streams[b.streamOf[i]]
		s.at = len(entryOf(m).appendTo(dst[:s.at]))
	}
	clear(b.numbers)
	clear(b.streams)
	b.streams, b.streamOf = b.streams[:0], b.streamOf[:0]
	return dst
}

func (b *builder) measure(r *deliver.Request) {
	if b.numbers == nil {
		b.numbers = map[string]int{}
	}
	number := -1
	for _, m := range r.Messages() {
		if labels := value.Borrow(m.Envelope[timeSize:]); number < 0 || labels != b.streams[number].labels {
			var known bool
			if number, known = b.numbers[labels]; !known {
				number = len(b.streams)
				b.numbers[labels], b.streams = number, append(b.streams, stream{labels: labels})
			}
		}
		b.streams[number].size += snappypb.Size(entryOf(m).size())
		b.streamOf = append(b.streamOf, number)
	}
}

type entry struct {
	seconds, nanos int64
	line           string
}

func entryOf(m deliver.Message) entry {
	t := time.Unix(0, int64(binary.LittleEndian.Uint64(m.Envelope)))
	return entry{t.Unix(), int64(t.Nanosecond()), value.Borrow(m.Payload)}
}

func (e entry) timeSize() int { return snappypb.IntegerSize(e.seconds) + snappypb.IntegerSize(e.nanos) }
func (e entry) size() int     { return snappypb.Size(e.timeSize()) + snappypb.Size(len(e.line)) }

func (e entry) appendTo(dst []byte) []byte {
	dst = snappypb.Begin(snappypb.Begin(dst, streamEntry, e.size()), entryTime, e.timeSize())
	dst = snappypb.Integer(snappypb.Integer(dst, timeSeconds, e.seconds), timeNanos, e.nanos)
	return snappypb.String(dst, entryLine, e.line)
}
