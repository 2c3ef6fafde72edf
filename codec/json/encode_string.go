package json

import (
	"unicode/utf8"
)

func appendPlain(dst []byte, s string) []byte {
	return append(append(append(dst, '"'), s...), '"')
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
