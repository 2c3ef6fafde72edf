// Package frame holds the preprocessors, which turn what a source reads into frames for a codec,
// and the postprocessors, which turn what a codec encodes into messages for a sink.
//
// A [Decoding] is a validated chain of stages, and a [Reader] runs it over one stream. Each stage
// pushes pieces to the next: either part of a byte stream, or one whole message. A framer makes
// whole pieces out of either kind; any other stage keeps the kind that it was given. A piece
// borrows from its input wherever it can, and only what straddles two reads is copied, into a part.
// Every part remembers the raw offset at which it began, so the least of those is where the stream
// could be resumed.
//
// An [Encoding] and its [Writer] are the same for output, where every piece is whole.
package frame

import (
	"errors"
	"fmt"

	"temblor/codec"
)

// Frame is the input for one event. It is valid only during the call that passes it.
type Frame struct {
	Data []byte
	// Line is the line of the stream or message on which it starts, from 1, or 0 if that is unknown.
	Line int64
	// IngestNS is the time that `ingest-ns` found, or 0.
	IngestNS int64
}

// Run is frames that lie close together, as the lines of one read do. It is valid only during the
// call that passes it.
type Run struct {
	Data  []byte
	Spans []Span
	// Line and IngestNS are the first frame's. Each further frame adds Step to the line.
	Line, Step, IngestNS int64
	// JSON vouches that each frame is a valid, compact JSON record that holds no container.
	JSON bool
}

// Span is the place of a frame in the Data of a Run.
type Span struct{ From, To uint16 }

// Frame returns frame i.
func (r *Run) Frame(i int) Frame {
	return Frame{r.Data[r.Spans[i].From:r.Spans[i].To], r.Line + int64(i)*r.Step, r.IngestNS}
}

// Receiver takes what a Reader finds, in order. It does not call the Reader back, except to read
// Held, Settled and Deadline, which stand as they did before the call in progress.
type Receiver interface {
	Frame(f Frame)
	// Frames is Frame for each of a run.
	Frames(r *Run)
	// Reject reports input that makes no frame. If that was oversized or shed, Data is only its start.
	Reject(f Frame, cause error)
}

// ErrRestSkipped is within the cause of a rejection after which no frame can be found again in a
// byte stream. A source does well to close such a connection, so that its peer starts afresh.
var ErrRestSkipped = errors.New("the rest of the stream is skipped")

func restSkipped(cause error) error { return fmt.Errorf("%w; %w", cause, ErrRestSkipped) }

// sampleSize is the most that is shown of a frame that cannot be kept.
const sampleSize = 1024

// sizeLimit is the most bytes in a frame, with the error for one that has more.
type sizeLimit struct {
	bytes    int
	exceeded error
}

func eventLimit(limits codec.Limits) sizeLimit {
	return sizeLimit{limits.Event, limits.EventTooLarge()}
}

// orSetting returns the limit that a processor's own setting gives, if that is not zero.
func (l sizeLimit) orSetting(bytes int, processor, key string) sizeLimit {
	if bytes == 0 {
		return l
	}
	setting := fmt.Sprintf("`%s` of `%s`", key, processor)
	return sizeLimit{bytes, &codec.LimitError{What: "the event is larger", Limit: bytes, Unit: "bytes", Setting: setting}}
}

func (l sizeLimit) sampleSize() int { return min(sampleSize, l.bytes) }
