package wire

import (
	"fmt"
	"strconv"

	"temblor/codec"
	"temblor/codec/value"
)

// Text returns b as valid UTF-8, and counts the repair if it needed one. Call it once an event.
func Text(b []byte, in *codec.Input) string {
	text, repaired := in.Arena.ValidUTF8(value.Borrow(b))
	if repaired {
		in.Repaired++
	}
	return text
}

// Line is Text without the white space around it. It returns "" for a blank line or a `#` comment.
func Line(frame []byte, in *codec.Input) string {
	for len(frame) > 0 && IsSpace(frame[0]) {
		frame = frame[1:]
	}
	for len(frame) > 0 && IsSpace(frame[len(frame)-1]) {
		frame = frame[:len(frame)-1]
	}
	if len(frame) == 0 || frame[0] == '#' {
		return ""
	}
	return Text(frame, in)
}

// IsSpace reports whether c is a space, a tab or part of a line break.
func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }

// Excerpt quotes the start of s for an error message.
func Excerpt(s string) string {
	const most = 40
	if len(s) > most {
		return strconv.Quote(s[:most]) + "..."
	}
	return strconv.Quote(s)
}

// Expected returns the error for finding text where something else belongs.
func Expected(what, found string) error {
	return fmt.Errorf("expected %s, found %s", what, Excerpt(found))
}

// ByteSet is a set of bytes.
type ByteSet [256]bool

// ControlsAnd returns the ASCII control characters and the given ones.
func ControlsAnd(members string) *ByteSet {
	set := NewByteSet(members + "\x7f")
	for c := range byte(' ') {
		set[c] = true
	}
	return set
}

// NewByteSet returns the set of the given bytes.
func NewByteSet(members string) *ByteSet {
	var set ByteSet
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// Span returns how many bytes of s come before the first that is in the set.
func (set *ByteSet) Span(s string) int {
	for i := range len(s) {
		if set[s[i]] {
			return i
		}
	}
	return len(s)
}

// CutQuoted cuts the quoted string that s begins with, in which a backslash hides the next byte.
// It returns the text between the quotes as it stands.
func CutQuoted(s string) (text, rest string, ok bool) {
	if s == "" || s[0] != '"' {
		return "", s, false
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '"':
			return s[1:i], s[i+1:], true
		case '\\':
			i++
		}
	}
	return "", s, false
}
