package syslog

import (
	"bytes"
	"fmt"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// splitter frames a stream as RFC 6587 says, deciding anew for each message: `LENGTH <` begins a
// counted one, and anything else a line.
type splitter struct {
	limits   codec.Limits
	lines    lines.Splitter
	discard  int64 // what is left of a message that was too long
	skipping bool
}

// oneMessage takes a datagram for one message, line breaks and all, unless another priority shows otherwise.
func oneMessage(m []byte) (frame []byte, one bool) {
	return lines.Chomp(m), len(m) > 0 && m[0] == '<' && !bytes.Contains(m, []byte("\n<"))
}

const mostCountDigits = 18

// readCount reads `LENGTH ` before a `<`. header is its size: 0 if data does not begin with one,
// and -1 if that cannot be told yet.
func readCount(data []byte, atEnd bool) (count int64, header int) {
	text := value.Borrow(data[:min(len(data), mostCountDigits+len(" <"))])
	digits := wire.SkipDigits(text, 0)
	switch rest := text[digits:]; {
	case digits > mostCountDigits || text != "" && (digits == 0 || text[0] == '0'):
		return 0, 0
	case len(rest) >= 2 && rest[:2] == " <":
		return value.IntDigits(text[:digits]).Int(), digits + 1
	case !atEnd && (rest == "" || rest == " "):
		return 0, -1
	default:
		return 0, 0
	}
}

func (s *splitter) Split(data []byte, atEnd bool) (consumed int, frame []byte, err error) {
	if s.discard > 0 {
		return s.skip(data, atEnd), nil, nil
	}
	count, header := readCount(data, atEnd)
	switch {
	case header == 0:
		return s.lines.Split(data, atEnd)
	case header < 0:
		return 0, nil, nil
	case count > int64(s.limits.Event):
		s.discard = count
		return header, nil, s.limits.EventTooLarge()
	case int64(len(data)-header) >= count:
		return header + int(count), data[header : header+int(count)], nil
	case !atEnd:
		return 0, nil, nil
	}
	// The count lied or the sender broke off. Any further lines are messages of their own.
	consumed, frame, _ = s.lines.Split(data, true)
	return consumed, frame, fmt.Errorf("the stream ends %d bytes into a message of %d", len(data)-header, count)
}

// skip discards an oversized message. In case its count lied, it stops at a line that begins another.
func (s *splitter) skip(data []byte, atEnd bool) int {
	n := int(min(int64(len(data)), s.discard))
	switch at := bytes.IndexByte(data[:n], '\n'); {
	case at > 0:
		n = at
	case at == 0 && s.discard > 1:
		_, header := readCount(data[1:], atEnd)
		if header < 0 {
			return 0
		}
		if n = 1; header > 0 || bytes.HasPrefix(data[1:], []byte("<")) {
			s.discard = 1
		}
	}
	s.discard -= int64(n)
	return n
}

func (s *splitter) Reset() { *s = splitter{limits: s.limits} }

// Skip implements frame.Skipper: a counted message ends by its count, whatever lines it has.
func (s *splitter) Skip(data []byte) (consumed int, ended bool) {
	if !s.skipping {
		count, header := readCount(data, true)
		s.skipping, s.discard = true, count+int64(header)
	}
	if s.discard == 0 {
		if at := bytes.IndexByte(data, '\n'); at >= 0 {
			return at + 1, true
		}
		return len(data), false
	}
	n := min(int64(len(data)), s.discard)
	s.discard -= n
	return int(n), s.discard == 0
}
