//go:build !amd64 || noasm

package json

// mark fills marks, which has marksSize bytes.
func mark(marks []byte, text string) { markPortably(marks, text) }

// nextSpecial returns the first position from i on that would be marked, or len(s).
func nextSpecial(s string, i int) int { return nextSpecialPortably(s, i) }
