package csv

import (
	"bytes"

	"temblor/codec/lines"
	"temblor/codec/value"
)

// splitter finds the ends of rows.
type splitter struct {
	dialect
	reach int // the most bytes in a row of several lines
	// hopeless is how many of the next bytes a search for a closing quote has crossed in vain.
	// Not searching them again keeps the work linear.
	hopeless int
	progress
}

// progress is how far the current row has been scanned, which is always to the end of a line.
type progress struct {
	lines     lines.Splitter
	scanned   int
	firstLine int // its size, with the line break
	quoted    bool
}

func (s *splitter) Split(data []byte, atEnd bool) (consumed int, frame []byte, err error) {
	for {
		n, line, _ := s.lines.Split(data[s.scanned:], atEnd)
		if s.scanned > 0 && (n == 0 && (atEnd || len(data) > s.reach) || s.scanned+n > s.reach) {
			return s.giveUp(data)
		}
		if n == 0 {
			return 0, nil, nil
		}
		if s.scanned == 0 {
			if s.firstLine = n; s.declares(value.Borrow(line)) {
				return s.cut(data, n)
			}
		}
		if !s.scan(line) {
			return s.giveUp(data)
		}
		if s.scanned += n; !s.quoted || s.hopeless > 0 {
			return s.cut(data, s.scanned)
		}
	}
}

// scan follows the quotes of a line. It reports false for one that closes in the middle of a field.
func (s *splitter) scan(line []byte) bool {
	for i := 0; ; i++ {
		next := bytes.IndexByte(line[i:], '"')
		if next < 0 {
			return true
		}
		switch i += next; {
		case !s.quoted:
			s.quoted = i == 0 || line[i-1] == s.delimiter
		case i+1 == len(line) || line[i+1] == s.delimiter:
			s.quoted = false
		case line[i+1] == '"':
			i++
		default:
			return false
		}
	}
}

// giveUp ends a row with a stray quote at its first line break.
func (s *splitter) giveUp(data []byte) (consumed int, frame []byte, err error) {
	s.hopeless = max(s.hopeless, s.scanned)
	return s.cut(data, s.firstLine)
}

func (s *splitter) cut(data []byte, n int) (consumed int, frame []byte, err error) {
	s.progress, s.hopeless = progress{}, max(s.hopeless-n, 0)
	return n, lines.Chomp(data[:n]), nil
}

func (s *splitter) Reset() { s.progress, s.hopeless = progress{}, 0 }
