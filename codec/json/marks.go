package json

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"temblor/codec/value"
)

// The marks of a text are one bit for each of its bytes, set where the byte cannot be passed over
// inside a string: a quote, a backslash, a control character or anything beyond ASCII. The bit
// after the last is set too. Finding the end of a string is then a count of trailing zeros, with
// no branch that depends on its length.

func marksSize(textSize int) int { return textSize/8 + 16 }

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// special sets the high bit of each byte of w that is to be marked.
func special(w uint64) uint64 {
	// Without its high bit, no byte carries into the next.
	low := w &^ highBits
	ordinary := (low + (0x80-' ')*lowBits) & ((low ^ '"'*lowBits) + 0x7f*lowBits) & ((low ^ '\\'*lowBits) + 0x7f*lowBits)
	return (w | ^ordinary) & highBits
}

func markPortably(marks []byte, text string) {
	const gather = 0x0002040810204081 // moves the eight high bits into the top byte
	rest, n := value.View(text), 0
	for ; len(rest) >= 32; rest, n = rest[32:], n+4 {
		binary.LittleEndian.PutUint32(marks[n:], uint32(special(binary.LittleEndian.Uint64(rest))*gather>>56|
			special(binary.LittleEndian.Uint64(rest[8:]))*gather>>56<<8|
			special(binary.LittleEndian.Uint64(rest[16:]))*gather>>56<<16|
			special(binary.LittleEndian.Uint64(rest[24:]))*gather>>56<<24))
	}
	var tail [32]byte // its zeros are control characters, so they mark the end
	copy(tail[:], rest)
	for i := range len(rest)/8 + 1 {
		marks[n+i] = byte(special(binary.LittleEndian.Uint64(tail[8*i:])) * gather >> 56)
	}
}

// marksFrom returns the marks of at least 57 bytes from i on, which must not be past the end of the
// text. Those after the end's own are arbitrary.
func marksFrom(marks *byte, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(marks), i>>3))[:]) >> (i & 7)
}

// nextMark returns the first marked position from i on.
func nextMark(marks *byte, i int) int {
	for {
		if window := marksFrom(marks, i); window != 0 {
			return i + bits.TrailingZeros64(window)
		}
		i += 56
	}
}
