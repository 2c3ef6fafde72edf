package kafkaclient

import (
	"encoding/binary"
)

// Packed is all of a record but its value, as a source's note or a sink's envelope. It is written as
// the topic, the key, the partition, the offset, the time in milliseconds, and then each header's
// name and value; it is read in that order.
type Packed []byte

// AppendBytes appends b, which may be nil.
func (p Packed) AppendBytes(b []byte) Packed {
	if b == nil {
		return p.AppendNumber(-1)
	}
	return append(p.AppendNumber(int64(len(b))), b...)
}

// AppendText appends s, which Bytes reads back as not nil.
func (p Packed) AppendText(s string) Packed { return append(p.AppendNumber(int64(len(s))), s...) }

// AppendNumber appends n.
func (p Packed) AppendNumber(n int64) Packed { return binary.AppendVarint(p, n) }

// Number takes the next number.
func (p *Packed) Number() int64 {
	n, size := binary.Varint(*p)
	*p = (*p)[size:]
	return n
}

// Bytes takes the next bytes, which borrow from p.
func (p *Packed) Bytes() (b []byte) {
	if size := p.Number(); size >= 0 {
		b, *p = (*p)[:size:size], (*p)[size:]
	}
	return b
}
