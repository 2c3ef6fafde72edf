//go:build !noasm

package json

import "golang.org/x/sys/cpu"

// mark fills marks, which has marksSize bytes.
func mark(marks []byte, text string) {
	if len(text) < 32 || !cpu.X86.HasAVX2 {
		markPortably(marks, text)
		return
	}
	markAVX2(&marks[0], text)
}

//go:noescape
func markAVX2(marks *byte, text string)

// nextSpecial returns the first position from i on that would be marked, or len(s).
func nextSpecial(s string, i int) int {
	if len(s)-i < 32 || !cpu.X86.HasAVX2 {
		return nextSpecialPortably(s, i)
	}
	return i + firstSpecialAVX2(s[i:])
}

//go:noescape
func firstSpecialAVX2(text string) int
