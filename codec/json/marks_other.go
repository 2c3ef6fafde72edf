//go:build !amd64 || noasm

package json

// mark fills marks, which has marksSize bytes.
func mark(marks []byte, text string) { markPortably(marks, text) }
