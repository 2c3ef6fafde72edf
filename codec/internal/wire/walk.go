package wire

import (
	"errors"

	"temblor/codec"
)

// Walker steps through the items of one document in a binary format. Its zero value stands before
// the first.
type Walker[T any] interface {
	*T
	// Step reads the head of the next item, and returns the item's whole size. If the head is not
	// all there it returns 0 and stays where it was.
	Step(data []byte) (size int64)
	// Owed returns at least how many bytes follow the items stepped over, and 0 only after the last.
	Owed() int64
}

// Walking returns a maker of splitters that find the ends of documents with a Walker. A document
// is refused as soon as its lengths pass the limit, and then passed over without being held.
func Walking[T any, W Walker[T]](limits codec.Limits) func() codec.Splitter {
	return func() codec.Splitter { return &walkingSplitter[T, W]{limits: limits} }
}

type walkingSplitter[T any, W Walker[T]] struct {
	limits  codec.Limits
	walker  T
	end     int64 // of the items stepped over, which may be beyond the data
	refused bool
}

var errTruncated = errors.New("the stream ends within a document")

func (s *walkingSplitter[T, W]) Split(data []byte, atEnd bool) (consumed int, frame []byte, err error) {
	walker, have := W(&s.walker), int64(len(data))
	for s.end < have && walker.Owed() > 0 {
		size := walker.Step(data[s.end:])
		if size == 0 {
			break
		}
		if s.end += size; !s.refused && s.end+walker.Owed() > int64(s.limits.Event) {
			s.refused, err = true, s.limits.EventTooLarge()
			break
		}
	}
	switch consumed = int(min(s.end, have)); {
	case s.end <= have && walker.Owed() == 0:
		if !s.refused {
			frame = data[:consumed]
		}
		s.Reset()
	case s.refused && (consumed > 0 || !atEnd):
		s.end -= int64(consumed)
	case atEnd:
		if consumed = len(data); !s.refused {
			err = errTruncated
		}
		s.Reset()
	default:
		consumed = 0
	}
	return consumed, frame, err
}

func (s *walkingSplitter[T, W]) Reset() { *s = walkingSplitter[T, W]{limits: s.limits} }
