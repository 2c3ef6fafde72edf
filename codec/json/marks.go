package json

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// specials are the bytes that cannot be passed over inside a string: a quote, a backslash, a control
// character or anything beyond ASCII. With those marked, finding the end of a string is a count of
// trailing zeros.
var specials = vector.NewSet(isSpecial)

func isSpecial(c byte) bool { return c-' ' >= utf8.RuneSelf-' ' || c == '"' || c == '\\' }

// mark marks the specials of text in room, which has vector.MarksSize bytes.
func mark(room []byte, text string) {
	if vector.Suits(text) {
		specials.Mark(room, text)
	} else {
		markPortably(room, text)
	}
}

// nextSpecial returns the position of the first special from i on, or len(s).
func nextSpecial(s string, i int) int {
	if vector.Suits(s[i:]) {
		return i + specials.Index(s[i:])
	}
	return nextSpecialPortably(s, i)
}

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

func nextSpecialPortably(s string, i int) int {
	b := value.View(s)
	if len(b) < 8 {
		for i < len(b) && !isSpecial(b[i]) {
			i++
		}
		return i
	}
	for ; i <= len(b)-8; i += 8 {
		if found := special(binary.LittleEndian.Uint64(b[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	// The last word overlaps the one before.
	if found := special(binary.LittleEndian.Uint64(b[len(b)-8:])) >> (8 * (i + 8 - len(b))); found != 0 {
		return i + bits.TrailingZeros64(found)/8
	}
	return len(b)
}
