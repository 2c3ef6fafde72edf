// Package vector searches text many bytes at a time, with AVX2 where the CPU has it.
//
// A loop over bytes ends at a branch that the CPU cannot predict, which costs as much as a hundred
// instructions. So these searches have no branch that depends on where in a block the answer is.
// Each kernel has a portable twin, which is its oracle in tests.
package vector

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Set is a set of bytes that has either all of those beyond ASCII, or none.
type Set struct {
	// Bit h of rows[l] is set for the byte h<<4|l if it is unlike those beyond ASCII.
	rows [16]byte
	// flip is all ones unless those are members.
	flip    uint64
	members [256]bool
}

// NewSet returns the bytes that are members. It asks about just one of those beyond ASCII.
func NewSet(member func(c byte) bool) *Set {
	s, beyond := new(Set), member(utf8.RuneSelf)
	if !beyond {
		s.flip = ^uint64(0)
	}
	for c := range s.members {
		s.members[c] = beyond
		if c < utf8.RuneSelf && member(byte(c)) != beyond {
			s.members[c] = !beyond
			s.rows[c%16] |= 1 << (c / 16)
		}
	}
	return s
}

// SetOf returns the set of some ASCII characters.
func SetOf(members string) *Set {
	return NewSet(func(c byte) bool { return strings.IndexByte(members, c) >= 0 })
}

func (s *Set) indexPortably(text string) int {
	for i := range len(text) {
		if s.members[text[i]] {
			return i
		}
	}
	return len(text)
}

// Marks is a bit for each byte of a text, and a set one for the place after its end.
type Marks struct{ first *byte }

// MarksSize returns the room that the marks of a text take.
func MarksSize(textSize int) int { return textSize/8 + 16 }

// MarksIn returns the marks that have been written to room.
func MarksIn(room []byte) Marks { return Marks{&room[0]} }

// Next returns the first marked position from i on, which must not be past the end of the text.
func (m Marks) Next(i int) int {
	for {
		if window := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(m.first), i>>3))[:]) >> (i & 7); window != 0 {
			return i + bits.TrailingZeros64(window)
		}
		i += 56
	}
}

func (s *Set) markPortably(room []byte, text string) {
	bit := func(c byte) (b byte) {
		if s.members[c] {
			b = 1
		}
		return b
	}
	n := 0
	for ; len(text) >= 8; text, n = text[8:], n+1 {
		room[n] = bit(text[0]) | bit(text[1])<<1 | bit(text[2])<<2 | bit(text[3])<<3 | bit(text[4])<<4 | bit(text[5])<<5 | bit(text[6])<<6 | bit(text[7])<<7
	}
	room[n] = 1 << len(text)
	for i := range len(text) {
		room[n] |= bit(text[i]) << i
	}
}

// LeadingDigits returns how many of the bytes in a little-endian word are digits before any that is not.
func LeadingDigits(word uint64) int {
	const ones = 0x0101010101010101
	// A carry spoils only the bytes after one that is no digit.
	word ^= '0' * ones
	return bits.TrailingZeros64((word+0x76*ones|word)&(0x80*ones)) / 8
}

// ParseDigits returns the number that the first n bytes of a little-endian word spell. They are
// from one to eight digits.
func ParseDigits(word uint64, n int) uint64 {
	word = word << (64 - 8*uint(n)) & 0x0f0f0f0f0f0f0f0f
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10_000<<32 + 1) >> 32
}

// Positions is where one byte occurs in a stretch of data.
type Positions [Stretch + 8]uint16

// Stretch is the most that Find searches at once.
const Stretch = 4096

func (p *Positions) findPortably(n int, data []byte, from int, c byte) int {
	for ; ; n, from = n+1, from+1 {
		i := bytes.IndexByte(data[from:], c)
		if i < 0 {
			return n
		}
		from += i
		p[n] = uint16(from)
	}
}
