package json

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"temblor/codec/value"
)

func appendPlain(dst []byte, s string) []byte {
	return append(append(append(dst, '"'), s...), '"')
}

// appendPlainMember makes room once for a whole member, the commonest thing to encode.
func appendPlainMember(dst []byte, before byte, key, s string) []byte {
	size := len(`,"":""`) + len(key) + len(s)
	if cap(dst)-len(dst) < size {
		dst = slices.Grow(dst, size)
	}
	b := dst[len(dst) : len(dst)+size]
	b[0], b[1], b[size-1] = before, '"', '"'
	b = b[2+copy(b[2:], key):]
	b[0], b[1], b[2] = '"', ':', '"'
	copy(b[3:], s)
	return dst[:len(dst)+size]
}

var escapeLetters = [' ']byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends s as a JSON string, with U+FFFD for each byte that is not UTF-8.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	// After one special byte the next is likely near, and not worth the vector search's start.
	for i := nextSpecial(s, 0); i < len(s); i = nextSpecialPortably(s, i) {
		c := s[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, s[copied:i]...)
		switch {
		case c >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case c >= ' ':
			dst = append(dst, '\\', c)
		case escapeLetters[c] != 0:
			dst = append(dst, '\\', escapeLetters[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		i++
		copied = i
	}
	return append(append(dst, s[copied:]...), '"')
}

// IsPlainASCII reports whether s is all ASCII that JSON carries without escapes.
func IsPlainASCII(s string) bool { return nextSpecial(s, 0) == len(s) }

func nextSpecialPortably(s string, i int) int {
	b := value.View(s)
	if len(b) < 8 {
		for i < len(b) && b[i]-' ' < utf8.RuneSelf-' ' && b[i] != '"' && b[i] != '\\' {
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
