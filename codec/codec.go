// Package codec is the contract between wire formats and the rest of the agent. Each format lives
// in a package below it, and package catalog names them.
package codec

import (
	"errors"

	"temblor/codec/value"
)

// Codec is a configured wire format. It is immutable: each worker makes its own decoder and encoder.
type Codec interface {
	NewDecoder(demand Demand) Decoder
	NewEncoder() Encoder
	Traits() Traits
}

// Decoder turns one frame into one value.
type Decoder interface {
	// Decode returns a value that borrows from frame and in.Arena. It never writes to frame, and
	// keeps no reference to it. An error names the cause and the place within the frame.
	Decode(frame []byte, in *Input) (value.Value, error)
}

// Encoder turns one value into one message.
type Encoder interface {
	// Encode appends v to dst. After an error the caller discards whatever was appended.
	Encode(dst []byte, v value.Value) ([]byte, error)
}

// ErrNoEvent is what Decode returns for a frame that rightly holds no event, such as a blank line,
// a comment or a header, and what Encode returns for a value that rightly makes no message.
var ErrNoEvent = errors.New("no event")

// Input is what a decoder knows beyond the frame.
type Input struct {
	Arena *value.Arena
	// Now is the ingest time, in nanoseconds since 1970.
	Now int64
	// Peer is the sender's host, or "".
	Peer string
	// JSON vouches that the frame is a valid, compact JSON record that holds no container.
	JSON bool
	// Repaired counts the events in which a decoder replaced invalid UTF-8.
	Repaired int
}

// Demand is what the compiler tells a decoder about the pipelines that it feeds. It changes only
// the speed of decoding, never the result.
type Demand struct {
	// Whole means that all of most events will be read: they are iterated over, or encoded in another format.
	Whole bool
	// Meta means that `$` metadata is read.
	Meta bool
}

// Union returns the demand of two readers together.
func (d Demand) Union(other Demand) Demand {
	return Demand{Whole: d.Whole || other.Whole, Meta: d.Meta || other.Meta}
}

// Traits are the facts about a codec that the plumbing around it needs.
type Traits struct {
	// Name is the wire format. An encoder of the same name can copy what a decoder left unparsed.
	Name string
	// Text means that the input is text: a byte-order mark picks its encoding, and CRLF ends a line.
	Text bool
	// NewSplitter finds the frames of a byte stream that no preprocessor has cut up. If it is nil,
	// each read or message is a frame.
	NewSplitter func() Splitter
	// OneFrame, if set, may take a whole datagram or message as one frame, sparing it the splitter.
	OneFrame func(message []byte) (frame []byte, one bool)
	// Records means that the splitter knows better than a line-splitting preprocessor where a frame
	// ends, as in CSV, whose quoted fields hold line breaks.
	Records bool
	// Terminator follows each encoded message on a byte stream that has no postprocessor, in formats
	// that could not be read back without one.
	Terminator string
	// StatefulDecoder means that a stream needs its own decoder, which sees its frames in order.
	StatefulDecoder bool
	// StatefulEncoder means that a sink needs one encoder, which sees its events in order.
	StatefulEncoder bool
	// Continue, if set, makes the encoder for output that has already begun, and so has its header.
	// It keeps head, which is the start of that output, or nil if that cannot be read.
	Continue func(head []byte) Encoder
}

// AsItIs is the OneFrame of a format that has no frames of its own within a message.
func AsItIs(message []byte) (frame []byte, one bool) { return message, true }

// Splitter finds where the frames of one stream end.
type Splitter interface {
	// Split looks for the first frame in data. It returns the bytes to consume and the frame among
	// them, which is nil if they hold none. If it needs more it returns 0, and is next called with
	// the same bytes and more, so it remembers how far it looked. At the end of the stream it
	// consumes at least one byte. An error rejects the frame.
	Split(data []byte, atEnd bool) (consumed int, frame []byte, err error)
	// Reset forgets the frame in progress.
	Reset()
}
