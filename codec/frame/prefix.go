package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
)

var (
	errTextualPrefix = errors.New("expected a length in decimal and a space; skipping to the end of the line")
	errShortPrefix   = errors.New("the input ends within a length prefix")
	errShortIngestNS = errors.New("the input ends within the 8 bytes of its ingest time")
)

const (
	binaryPrefixSize = 8
	mostPrefixDigits = 18
	// longestCredible is a length past which a frame will not end while the stream lasts.
	longestCredible = 1 << 36
)

// lengthFramer is the `length-prefixed` and `textual-length-prefixed` preprocessors. Memory follows
// the bytes that come, never the length that is claimed.
type lengthFramer struct {
	link
	textual bool
	limit   sizeLimit
	state   lengthState
	// digits is how many bytes of the prefix have come.
	digits int
	// left is the prefix so far, and then the bytes of the frame yet to come.
	left uint64
}

type lengthState uint8

const (
	inPrefix lengthState = iota
	inBody
	inJunk // after a bad prefix, until a line ends
)

func (l *lengthFramer) put(p piece) {
	held := &l.own[0]
	for from := 0; from < len(p.Data) || l.state == inBody && l.left == 0; {
		switch l.state {
		case inPrefix:
			from = l.readPrefix(&p, from)
		case inBody:
			from = l.readBody(&p, from)
		case inJunk:
			junk, _, ended := bytes.Cut(p.Data[from:], []byte{'\n'})
			l.sample(junk, ended, errTextualPrefix)
			if from += len(junk); ended {
				l.restart()
			}
		}
	}
	if p.extent == partial || !held.open {
		return
	}
	switch {
	case held.skipping:
	case l.state == inPrefix:
		l.reject(held.frame(), errShortPrefix)
	case l.state == inJunk:
		l.reject(held.frame(), errTextualPrefix)
	default:
		l.reject(held.frame(), fmt.Errorf("the input ends %d bytes short of its length prefix", l.left))
	}
	l.restart()
}

func (l *lengthFramer) restart() {
	l.own[0].end()
	l.state, l.digits, l.left = inPrefix, 0, 0
}

func (l *lengthFramer) readPrefix(p *piece, from int) int {
	held := &l.own[0]
	for ; from < len(p.Data) && l.state == inPrefix; from++ {
		c := p.Data[from]
		blank := c == ' ' || c == '\n' || c == '\r' || c == '\t'
		if !held.open {
			if l.textual && blank {
				continue
			}
			held.begin(p.Frame, p.origin(from))
		}
		l.digits++
		switch {
		case !l.textual:
			if l.left = l.left<<8 | uint64(c); l.digits == binaryPrefixSize {
				l.state = inBody
			}
		case blank:
			l.state = inBody
		case '0' <= c && c <= '9' && l.digits <= mostPrefixDigits:
			l.left = l.left*10 + uint64(c-'0')
		default:
			if l.digits > 1 {
				held.add(l.pool(), strconv.AppendUint(nil, l.left, 10))
			}
			l.state = inJunk
			return from
		}
	}
	if l.state == inBody && l.left > uint64(l.limit.bytes) {
		cause := l.limit.exceeded
		if l.left > longestCredible && p.extent != whole {
			cause = restSkipped(cause)
		}
		l.refuse(held, l.bodyIn(p.Data[from:]), l.limit.sampleSize(), cause)
	}
	return from
}

func (l *lengthFramer) bodyIn(data []byte) []byte { return data[:min(l.left, uint64(len(data)))] }

func (l *lengthFramer) readBody(p *piece, from int) int {
	held := &l.own[0]
	body := l.bodyIn(p.Data[from:])
	from += len(body)
	l.left -= uint64(len(body))
	if l.left > 0 || len(held.data) > 0 {
		l.hold(held, body, l.limit, 0)
		body = held.data
	}
	if l.left == 0 {
		if !held.skipping {
			l.emit(p.derive(body, whole, held.origin))
		}
		l.restart()
	}
	return from
}

// sample collects the start of a bad line, and rejects it once there is enough or no more.
func (l *lengthFramer) sample(junk []byte, ended bool, cause error) {
	switch held := &l.own[0]; {
	case held.skipping:
	case ended || len(held.data)+len(junk) >= sampleSize:
		l.refuse(held, junk, sampleSize, cause)
	default:
		held.add(l.pool(), junk)
	}
}

func appendLengthPrefixed(dst, data []byte, _ int64) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(len(data))), data...)
}

func appendTextualLengthPrefixed(dst, data []byte, _ int64) []byte {
	return append(append(strconv.AppendInt(dst, int64(len(data)), 10), ' '), data...)
}

// ingestReader is the `ingest-ns` preprocessor. A byte stream has one time, at its start.
type ingestReader struct {
	link
	time [8]byte
	size int
}

func (g *ingestReader) put(p piece) {
	n := copy(g.time[g.size:], p.Data)
	g.size += n
	switch {
	case g.size == len(g.time):
		p.skip(n)
		p.IngestNS = int64(binary.BigEndian.Uint64(g.time[:]))
		g.emit(p)
	case p.extent == whole || p.extent == final && g.size > 0:
		p.Data = g.time[:g.size]
		g.reject(p.Frame, errShortIngestNS)
	}
	if p.extent != partial {
		g.size = 0
	}
	g.own[0].open = 0 < g.size && g.size < len(g.time)
}

func (g *ingestReader) resume(head []byte) []byte {
	g.size = len(g.time)
	return head[copy(g.time[:], head):]
}

func appendIngestNS(dst, data []byte, ingestNS int64) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(ingestNS)), data...)
}
