// Package deadletter keeps the events that were rejected and had nowhere else to go.
//
// The store is a segment log with one letter a record, whose number is the letter's id. The agent and
// the command line take turns by a lock on one file, which also holds a count of changes, so that
// each sees when the other has been there. A removed letter is overwritten with zeros where it lies.
package deadletter

import (
	"encoding/binary"
	"time"

	"temblor/egress/wal/segment"
)

func format() segment.Format { return segment.Format{Magic: "TMBLRDLQ", Version: 1} }

// These open the record of a letter that has not been removed.
const (
	present = 1 + iota
	presentWithRoute
)

// Letter is a rejected event.
type Letter struct {
	Time                      time.Time
	Flow, Node, Stage, Reason string
	// Source and Line say where the event entered, if that is known.
	Source string
	Line   int64
	Data   []byte
	// Route is how the agent can offer the event again, or "" if it cannot.
	Route string
}

// Stored is a letter in the store.
type Stored struct {
	// ID starts from 1, grows, and is never used again.
	ID uint64
	Letter
}

func (l *Letter) texts(mark byte) []*string {
	texts := []*string{&l.Flow, &l.Node, &l.Stage, &l.Reason, &l.Source, &l.Route}
	if mark == present {
		return texts[:len(texts)-1]
	}
	return texts
}

func (l *Letter) appendRecord(dst []byte) []byte {
	start, mark := len(dst), byte(present)
	if l.Route != "" {
		mark = presentWithRoute
	}
	dst = append(segment.Begin(dst), mark)
	dst = binary.AppendVarint(dst, l.Time.Unix())
	dst = binary.AppendVarint(dst, int64(l.Time.Nanosecond()))
	dst = binary.AppendVarint(dst, l.Line)
	for _, text := range l.texts(mark) {
		dst = append(binary.AppendUvarint(dst, uint64(len(*text))), *text...)
	}
	dst = append(dst, l.Data...)
	segment.End(dst[start:], 1)
	return dst
}

func isPresent(body []byte) bool {
	return len(body) > 0 && (body[0] == present || body[0] == presentWithRoute)
}

// parseLetter copies a letter out of a record for which isPresent holds.
func parseLetter(body []byte) (l Letter, ok bool) {
	mark, body := body[0], body[1:]
	var numbers [3]int64
	for i := range numbers {
		var n int
		if numbers[i], n = binary.Varint(body); n <= 0 {
			return l, false
		}
		body = body[n:]
	}
	l.Time, l.Line = time.Unix(numbers[0], numbers[1]).UTC(), numbers[2]
	for _, text := range l.texts(mark) {
		length, n := binary.Uvarint(body)
		if n <= 0 || length > uint64(len(body)-n) {
			return l, false
		}
		*text, body = string(body[n:n+int(length)]), body[n+int(length):]
	}
	l.Data = append([]byte(nil), body...)
	return l, true
}
