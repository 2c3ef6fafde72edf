package journal

import (
	"encoding/binary"
	"math"
	"strings"

	"temblor/codec"
	"temblor/codec/exact"
	"temblor/codec/value"
)

// Writer writes the body of a message. The zero Writer collects it, for [Writer.Take].
type Writer struct {
	buffer []byte
	// spill, if set, takes each full piece, so that a snapshot is never in memory at once.
	spill func(piece []byte)
}

func (w *Writer) wrote(buffer []byte) {
	if w.buffer = buffer; len(buffer) >= pieceSize && w.spill != nil {
		w.spill(buffer)
		w.buffer = buffer[:0]
	}
}

func (w *Writer) raw(text string) {
	for text != "" {
		n := len(text)
		if w.spill != nil {
			n = min(n, pieceSize-len(w.buffer))
		}
		w.wrote(append(w.buffer, text[:n]...))
		text = text[n:]
	}
}

// Uint writes a tag or a count.
func (w *Writer) Uint(n uint64) { w.wrote(binary.AppendUvarint(w.buffer, n)) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.wrote(binary.AppendVarint(w.buffer, n)) }

// Index writes a position or a length in four bytes, so that its cost does not grow with the state.
func (w *Writer) Index(n int) { w.wrote(binary.LittleEndian.AppendUint32(w.buffer, uint32(n))) }

// Float writes a float, bit for bit.
func (w *Writer) Float(f float64) {
	w.wrote(binary.LittleEndian.AppendUint64(w.buffer, math.Float64bits(f)))
}

// Bool writes a boolean, and returns it.
func (w *Writer) Bool(b bool) bool {
	if b {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
	return b
}

// Count writes how many things follow.
func (w *Writer) Count(n int) { w.Uint(uint64(n)) }

// Text writes any bytes.
func (w *Writer) Text(s string) {
	w.Count(len(s))
	w.raw(s)
}

// Empty reports whether a Writer that collects has nothing.
func (w *Writer) Empty() bool { return len(w.buffer) == 0 }

// Take moves what log has collected to w.
func (w *Writer) Take(log *Writer) {
	w.raw(value.Borrow(log.buffer))
	if log.buffer = log.buffer[:0]; cap(log.buffer) > pieceSize {
		log.buffer = nil
	}
}

// Reader reads what a [Writer] wrote. After a fault it reads only zeros.
type Reader struct {
	in     exact.Reader
	limits codec.Limits
	depth  int
	arena  value.Arena
}

func newReader(body []byte, limits codec.Limits) *Reader {
	// State may hold a value that is as deep as allowed, at the end of a path that is too.
	limits.Depth, limits.Event = 4*max(limits.Depth, codec.DefaultLimits().Depth), math.MaxInt32
	return &Reader{in: exact.Reader{Rest: body}, limits: limits}
}

// OK reports whether there has been no fault.
func (r *Reader) OK() bool { return r.in.Err == nil }

// Require notes a fault unless sound is true, and returns OK.
func (r *Reader) Require(sound bool) bool {
	if !sound {
		r.in.Fail(ErrDamaged)
	}
	return r.OK()
}

// Nested calls read, unless that would recurse further than any state does.
func (r *Reader) Nested(read func()) {
	if r.depth++; r.Require(r.depth <= r.limits.Depth) {
		read()
	}
	r.depth--
}

// Left returns how many bytes are unread, which bounds how many things can follow.
func (r *Reader) Left() int { return len(r.in.Rest) }

// fixed reads a little-endian number of up to eight bytes.
func (r *Reader) fixed(size uint64) uint64 {
	var padded [8]byte
	copy(padded[:], r.in.Take(size))
	return binary.LittleEndian.Uint64(padded[:])
}

// Uint reads a tag.
func (r *Reader) Uint() uint64 { return r.in.Number() }

// Int reads an integer.
func (r *Reader) Int() int64 { return r.in.Signed() }

// Index reads a position, which must be less than limit.
func (r *Reader) Index(limit int) int {
	n := int(r.fixed(4))
	if !r.Require(n >= 0 && n < limit) {
		return 0
	}
	return n
}

// Float reads a float.
func (r *Reader) Float() float64 { return math.Float64frombits(r.fixed(8)) }

// Bool reads a boolean.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads how many things follow, each of at least one byte.
func (r *Reader) Count() int {
	n := r.Uint()
	if !r.Require(n <= uint64(r.Left())) {
		return 0
	}
	return int(n)
}

// Each reads a count, and calls read that often or until there is a fault.
func (r *Reader) Each(read func()) {
	for n := r.Count(); n > 0 && r.OK(); n-- {
		read()
	}
}

// Text reads bytes, and copies them.
func (r *Reader) Text() string { return strings.Clone(r.borrow()) }

func (r *Reader) borrow() string { return value.Borrow(r.in.Take(r.Uint())) }
