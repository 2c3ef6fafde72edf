//go:build !noasm

package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Block is the bytes that a kernel reads at once.
const Block = 32

// Usable reports whether the CPU runs the kernels.
var Usable = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// Suits reports whether a kernel may read text, which it does in whole blocks. The last one can reach
// past the end. That is harmless within a page, as long as what lies there is ignored.
func Suits(text string) bool {
	const page = 4096
	return Usable && text != "" && (uintptr(unsafe.Pointer(unsafe.StringData(text)))+uintptr(len(text))-1)%page < page-Block
}

// Index returns the position of the first member in text, or its length.
func (s *Set) Index(text string) int {
	if !Suits(text) {
		return s.indexPortably(text)
	}
	return indexAVX2(s, text)
}

// Mark marks the members in text. room has MarksSize bytes.
func (s *Set) Mark(room []byte, text string) Marks {
	if room = room[:MarksSize(len(text))]; !Suits(text) {
		s.markPortably(room, text)
	} else {
		markAVX2(s, &room[0], text)
	}
	return MarksIn(room)
}

// Find returns the positions of c in data, which has at most Stretch bytes.
func (p *Positions) Find(data []byte, c byte) []uint16 {
	n, whole := 0, 0
	if Usable && len(data) >= 2*Block {
		whole = min(len(data), Stretch) &^ (2*Block - 1)
		n = findAVX2(p, &data[0], whole, c)
	}
	return p[:p.findPortably(n, data, whole, c)]
}

//go:noescape
func indexAVX2(s *Set, text string) int

//go:noescape
func markAVX2(s *Set, marks *byte, text string)

//go:noescape
func findAVX2(p *Positions, data *byte, size int, c byte) int
