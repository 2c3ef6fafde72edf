package frame

import (
	"math/bits"
	"sync"

	"temblor/codec/value"
)

// extent says how much of its input a piece is.
type extent uint8

const (
	partial extent = iota // some of a byte stream
	final                 // the rest of a byte stream, which may be nothing
	whole                 // one message or frame
)

// piece is what one stage passes to the next. It is valid only during that call.
type piece struct {
	Frame
	extent extent
	// stream and time are what `container` found.
	stream containerStream
	// verbatim means that Data is the raw input from offset at. Otherwise at is a raw offset from
	// which Data could be had again, and recoding may know a better one.
	verbatim bool
	at       int64
	recoding *recoding
	time     []byte
}

// origin returns the raw offset to resume from to read Data[i:] again. Within one piece, i never falls.
func (p *piece) origin(i int) int64 {
	switch {
	case p.verbatim:
		return p.at + int64(i)
	case p.recoding != nil:
		return p.recoding.origin(i)
	default:
		return p.at
	}
}

// derive returns a piece that was made from p, starting at the raw offset given.
func (p *piece) derive(data []byte, extent extent, at int64) piece {
	return piece{Frame: Frame{data, p.Line, p.IngestNS}, extent: extent, stream: p.stream, at: at, time: p.time}
}

// skip drops the first n bytes.
func (p *piece) skip(n int) {
	p.Data = p.Data[n:]
	if p.verbatim {
		p.at += int64(n)
	}
}

// stage is one step of a Reader.
type stage interface {
	put(p piece)
	// parts returns everything that the stage may hold between calls.
	parts() []part
	// expire lets go of what has waited until now.
	expire(now int64)
	// finish lets go of what outlasts a message, after the last piece.
	finish()
	// shed rejects unfinished frames, and reports whether there were any.
	shed(cause error) bool
	// stop ends whatever runs beside the stage.
	stop()
	base() *link
}

// link is what all stages have in common.
type link struct {
	reader *Reader
	next   stage // nil for the last
	// scratch is for output. It goes back to the pool when the Reader's call ends.
	scratch buffer
	own     [1]part
}

func (l *link) base() *link   { return l }
func (l *link) parts() []part { return l.own[:] }
func (l *link) expire(int64)  {}
func (l *link) finish()       {}
func (l *link) stop()         {}

func (l *link) shed(cause error) bool { return l.shedParts(l.own[:], cause) }

func (l *link) shedParts(parts []part, cause error) (found bool) {
	for i := range parts {
		if held := &parts[i]; held.open && len(held.data) > 0 {
			l.refuse(held, nil, sampleSize, cause)
			found = true
		}
	}
	return found
}

func (l *link) pool() *bufferPool { return &l.reader.decoding.buffers }

// spare returns empty scratch space for at least n bytes.
func (l *link) spare(n int) []byte {
	l.scratch.data = l.scratch.data[:0]
	l.scratch.reserve(l.pool(), n)
	return l.scratch.data
}

// emit passes p on.
func (l *link) emit(p piece) {
	switch limit := &l.reader.decoding.limit; {
	case l.next != nil:
		l.next.put(p)
	case len(p.Data) > limit.bytes:
		l.rejectSample(p.Frame, limit.sampleSize(), limit.exceeded)
	default:
		l.reader.out.Frame(p.Frame)
	}
}

func (l *link) reject(f Frame, cause error) { l.reader.out.Reject(f, cause) }

func (l *link) rejectSample(f Frame, size int, cause error) {
	f.Data = f.Data[:min(len(f.Data), size)]
	l.reject(f, cause)
}

// refuse rejects the frame that starts with held and goes on with more, and has the rest of it skipped.
func (l *link) refuse(held *part, more []byte, sample int, cause error) {
	held.add(l.pool(), more[:min(len(more), max(0, sample-len(held.data)))])
	l.rejectSample(held.frame(), sample, cause)
	held.data, held.skipping = held.data[:0], true
}

// hold adds data to held, unless that is being skipped or would pass the limit by more than slack.
func (l *link) hold(held *part, data []byte, limit sizeLimit, slack int) {
	switch {
	case held.skipping:
	case len(held.data)+len(data)-slack > limit.bytes:
		l.refuse(held, data, limit.sampleSize(), limit.exceeded)
	default:
		held.add(l.pool(), data)
	}
}

// interrupt reports a gap in a byte stream. The frame that the gap cuts short, if there is one,
// is what gets rejected.
func (l *link) interrupt(near Frame, cause error) {
	for s := l.next; s != nil; s = s.base().next {
		switch s.(type) {
		case *separator, *splitter, *lengthFramer:
			if !s.shed(cause) {
				l.rejectSample(near, sampleSize, cause)
			}
			return
		}
	}
	l.rejectSample(near, sampleSize, cause)
}

// part is an unfinished frame.
type part struct {
	buffer
	line, ingestNS int64
	// origin is the raw offset to resume from to read the frame again.
	origin int64
	// deadline is when the stage wants expire called, or 0.
	deadline int64
	// extra is the memory held outside the buffer.
	extra int
	open  bool
	// skipping means that the frame was rejected, and its end has yet to come.
	skipping bool
}

func (h *part) begin(f Frame, origin int64) {
	*h = part{buffer: h.buffer, line: f.Line, ingestNS: f.IngestNS, origin: origin, open: true}
	h.data = h.data[:0]
}

// end closes the part. Its data stays until the next begin, or until the Reader's call ends.
func (h *part) end() { h.open, h.skipping = false, false }

func (h *part) frame() Frame { return Frame{h.data, h.line, h.ingestNS} }

// buffer is memory on loan from a bufferPool.
type buffer struct {
	data []byte
	// box carries data through the pool without allocating.
	box *[]byte
}

func (b *buffer) add(pool *bufferPool, more []byte) {
	b.reserve(pool, len(more))
	b.data = append(b.data, more...)
}

func (b *buffer) reserve(pool *bufferPool, n int) {
	if n > cap(b.data)-len(b.data) {
		b.grow(pool, len(b.data)+n)
	}
}

func (b *buffer) grow(pool *bufferPool, size int) {
	box := pool.get(size)
	data := append((*box)[:0], b.data...)
	b.release(pool)
	b.data, b.box = data, box
}

func (b *buffer) release(pool *bufferPool) {
	if b.box != nil {
		pool.put(b.box)
	}
	*b = buffer{}
}

const (
	smallestClass = 8
	largestClass  = 23
)

// bufferPool keeps buffers by powers of two, so that a short part never pins a large one.
type bufferPool [largestClass - smallestClass + 1]sync.Pool

func classOf(size int) int { return max(smallestClass, bits.Len(uint(size-1))) }

func (p *bufferPool) get(size int) *[]byte {
	class := classOf(size)
	if class <= largestClass {
		if box, ok := p[class-smallestClass].Get().(*[]byte); ok {
			return box
		}
	}
	return new(make([]byte, 1<<class))
}

func (p *bufferPool) put(box *[]byte) {
	if class := classOf(len(*box)); class <= largestClass {
		value.Poison(*box)
		p[class-smallestClass].Put(box)
	}
}
