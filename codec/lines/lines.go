// Package lines frames the formats that put one event on each line.
package lines

import (
	"bytes"

	"temblor/codec"
)

// Splitter ends a frame at each LF or CRLF, and at the end of the stream. The zero Splitter is ready for use.
type Splitter struct {
	searched int
}

// Traits returns the traits of a line format.
func Traits(name string) codec.Traits {
	return codec.Traits{Name: name, Text: true, Terminator: "\n", NewSplitter: func() codec.Splitter { return new(Splitter) }}
}

// Split implements codec.Splitter. An empty line is an empty frame.
func (s *Splitter) Split(data []byte, atEnd bool) (consumed int, frame []byte, err error) {
	if i := bytes.IndexByte(data[s.searched:], '\n'); i >= 0 {
		consumed = s.searched + i + 1
	} else if atEnd && len(data) > 0 {
		consumed = len(data)
	} else {
		s.searched = len(data)
		return 0, nil, nil
	}
	s.searched = 0
	return consumed, Chomp(data[:consumed]), nil
}

// Reset implements codec.Splitter.
func (s *Splitter) Reset() { s.searched = 0 }

// Chomp removes the LF, CRLF or CR that ends line.
func Chomp(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\n' {
		line = line[:n-1]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line
}
