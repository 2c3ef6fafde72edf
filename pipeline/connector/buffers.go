package connector

import (
	"math/bits"

	"github.com/valyala/bytebufferpool"

	"temblor/codec/value"
)

const (
	smallestBuffer = 10 // as powers of two
	largestBuffer  = 20
)

// buffers has a pool for each size. A bytebufferpool tunes itself to the lengths that it is given
// back but tests capacities, so each pool is only ever shown one of either.
type buffers [largestBuffer - smallestBuffer + 1]bytebufferpool.Pool

// get returns an empty buffer with room for size bytes.
func (p *buffers) get(size int) *bytebufferpool.ByteBuffer {
	class := max(bits.Len(uint(max(size, 1)-1)), smallestBuffer)
	if class > largestBuffer {
		return &bytebufferpool.ByteBuffer{B: make([]byte, 0, size)}
	}
	b := p[class-smallestBuffer].Get()
	if cap(b.B) < 1<<class {
		b.B = make([]byte, 0, 1<<class)
	}
	return b
}

// put expires everything that borrows from b.
func (p *buffers) put(b *bytebufferpool.ByteBuffer) {
	value.Poison(b.B)
	if class := bits.Len(uint(cap(b.B))) - 1; class >= smallestBuffer && class <= largestBuffer {
		b.B = b.B[: 1<<class : 1<<class]
		p[class-smallestBuffer].Put(b)
	}
}

// grow returns b, or a buffer with its content, that has room for extra more bytes.
func (p *buffers) grow(b *bytebufferpool.ByteBuffer, extra int) *bytebufferpool.ByteBuffer {
	if cap(b.B)-len(b.B) >= extra {
		return b
	}
	return p.move(b, max(len(b.B)+extra, min(2*cap(b.B), 1<<largestBuffer)))
}

func (p *buffers) move(b *bytebufferpool.ByteBuffer, size int) *bytebufferpool.ByteBuffer {
	moved := p.get(size)
	moved.B = append(moved.B, b.B...)
	p.put(b)
	return moved
}
