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
