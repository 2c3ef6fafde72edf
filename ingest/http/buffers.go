package http

import (
	"slices"
	"sync"

	"temblor/codec/value"
)

var pooledSizes = [...]int{4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20}

// buffers has a pool of *[]byte for each of pooledSizes.
type buffers [len(pooledSizes)]sync.Pool

// nextSize returns what a full buffer grows to. Beyond the pooled sizes, that is no more than most.
func nextSize(size, most int) int {
	for _, pooled := range pooledSizes {
		if pooled > size {
			return pooled
		}
	}
	return min(4*size, most)
}

// move returns a buffer of the given size with the content of old, which expires.
func (b *buffers) move(old []byte, size int) []byte {
	defer b.put(old)
	if class := slices.Index(pooledSizes[:], size); class >= 0 {
		if pooled, found := b[class].Get().(*[]byte); found {
			return append((*pooled)[:0], old...)
		}
	}
	return append(make([]byte, 0, size), old...)
}

func (b *buffers) put(buffer []byte) {
	value.Poison(buffer)
	if class := slices.Index(pooledSizes[:], cap(buffer)); class >= 0 {
		b[class].Put(&buffer)
	}
}
