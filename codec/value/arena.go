package value

import (
	"unicode/utf8"
	"unsafe"

	"temblor/codec/vector"
)

// Arena hands out the memory of one event's values. The zero Arena is ready for use, and every
// method but Reset accepts a nil one, which allocates on the heap.
type Arena struct {
	records slab[Record]
	arrays  slab[Array]
	fields  slab[Field]
	items   slab[Value]
	bytes   slab[byte]
	retired int // bytes in slabs that were outgrown since the last Reset
}

// A slab that one large event grew past this is not kept for the next.
const maxIdleSlab = 1 << 20

type slab[T Record | Array | Field | Value | byte] struct {
	cells []T
	used  int
}

// take returns n cells with whatever they last held.
func (s *slab[T]) take(a *Arena, n int) []T {
	if !s.has(n) {
		s.grow(a, n)
	}
	return s.cut(n)
}

func (s *slab[T]) has(n int) bool { return n <= len(s.cells)-s.used }

// cut is take for cells that the slab has.
func (s *slab[T]) cut(n int) []T {
	s.used += n
	return s.cells[s.used-n : s.used : s.used]
}

func (s *slab[T]) grow(a *Arena, n int) {
	a.retired += s.size(s.used)
	s.cells, s.used = make([]T, max(n, min(2*len(s.cells), maxIdleSlab/s.size(1)), 4096/s.size(1))), 0
}

func (s *slab[T]) size(cells int) int {
	var cell T
	return cells * int(unsafe.Sizeof(cell))
}

func (s *slab[T]) trim() {
	if s.size(len(s.cells)) > maxIdleSlab {
		s.cells = nil
	}
}

// Reset expires every value made from the arena.
func (a *Arena) Reset() {
	if Poisoning {
		a.poison()
	}
	if a.retired > 0 || len(a.bytes.cells)|len(a.items.cells)|len(a.fields.cells) >= maxIdleSlab/64 {
		a.fields.trim()
		a.items.trim()
		a.bytes.trim()
	}
	a.records.used, a.arrays.used, a.fields.used, a.items.used, a.bytes.used, a.retired = 0, 0, 0, 0, 0, 0
}

// Used returns the bytes handed out since the last Reset.
func (a *Arena) Used() int {
	if a == nil {
		return 0
	}
	return a.retired + a.bytes.used + a.records.size(a.records.used) + a.arrays.size(a.arrays.used) +
		a.fields.size(a.fields.used) + a.items.size(a.items.used)
}

// Alloc returns n bytes of arbitrary content, valid until Reset.
func (a *Arena) Alloc(n int) []byte {
	if a == nil {
		return make([]byte, n)
	}
	return a.bytes.take(a, n)
}

// Spare returns an empty buffer to append text of unknown length to. Pass the result to Commit
// before the arena hands out any other text; expanding a container may do that, too.
func (a *Arena) Spare() []byte {
	if a == nil {
		return nil
	}
	return a.bytes.cells[a.bytes.used:a.bytes.used]
}

// Commit turns what was appended to Spare into a string that is valid until Reset.
func (a *Arena) Commit(b []byte) string {
	switch {
	case a == nil || len(b) == 0:
	case a.bytes.used < len(a.bytes.cells) && &b[0] == &a.bytes.cells[a.bytes.used]:
		a.bytes.used += len(b)
	default:
		// append moved the text to the heap: make room, so that the next one fits.
		a.retired += len(b)
		a.bytes.grow(a, min(2*len(b), maxIdleSlab))
	}
	return Borrow(b)
}

// Copy returns a copy of s that is valid until Reset.
func (a *Arena) Copy(s string) string {
	b := a.Alloc(len(s))
	copy(b, s)
	return Borrow(b)
}

var beyondASCII = vector.NewSet(func(c byte) bool { return c >= utf8.RuneSelf })

// ValidUTF8 returns s, or a copy with U+FFFD for each byte that is not UTF-8, and which it was.
func (a *Arena) ValidUTF8(s string) (valid string, repaired bool) {
	if n := beyondASCII.Index(s); utf8.ValidString(s[n:]) {
		return s, false
	}
	b := a.Spare()
	for _, r := range s {
		b = utf8.AppendRune(b, r)
	}
	return a.Commit(b), true
}

func (a *Arena) takeFields(n int) []Field {
	if a == nil {
		return make([]Field, 0, n)
	}
	return a.fields.take(a, n)[:0]
}

func (a *Arena) takeItems(n int) []Value {
	if a == nil {
		return make([]Value, 0, n)
	}
	return a.items.take(a, n)[:0]
}

func (a *Arena) poison() {
	stale := String("<stale value>")
	Poison(a.bytes.cells[:a.bytes.used])
	for i := range a.fields.cells[:a.fields.used] {
		a.fields.cells[i] = Field{Key: "<stale key>", Value: stale}
	}
	for i := range a.items.cells[:a.items.used] {
		a.items.cells[i] = stale
	}
}

// Poison overwrites released memory in builds tagged `poison`, so that a stale borrow shows.
func Poison(b []byte) {
	if Poisoning {
		for i := range b {
			b[i] = '~'
		}
	}
}
