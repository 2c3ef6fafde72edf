// Package connector is the contract between the agent and its sources and sinks.
//
// Only bytes cross it. A source writes what it reads to a [Stream], which cuts it into frames and
// hands them over a [Batch] at a time. Workers decode, evaluate and encode, and put the results in
// the sink's [Outlet] a [Parcel] at a time.
//
// Backpressure is by memory: a batch, and every parcel that it leads to, is charged to the stream
// that it came from until it is done with, and a source reads only while its stream is admitted.
// Workers therefore do not wait for sinks, and a stalled sink stops just the streams that feed it.
package connector

import (
	"context"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

// Connector is one configured instance. Making it opens nothing. The agent calls Resource.Open,
// runs Source and Sink side by side, stops the source, drains the sink, then calls Resource.Close.
type Connector struct {
	// Source, if set, feeds the `out` port.
	Source Source
	// Sink, if set, takes the `in` port. It runs even if only `out` is connected, when Responds is set.
	Sink     Sink
	Resource Resource

	// Responds means that the sink feeds the `out` port, with what its peer answers.
	Responds bool
	// Acknowledges means that the source offers again what was not delivered.
	Acknowledges bool
	// CaughtUp is set by a queue, whose source repeats what its sink took and so never ends by itself.
	// It returns once all that the sink has settled so far has been flushed to the flow, or ctx ends,
	// and reports whether that was so at once.
	CaughtUp func(ctx context.Context) (already bool)
	// Exclusive means that a second instance would harm the first, as by truncating its file.
	Exclusive bool
	// Lends means that the flow may run on the source's goroutine, inside a call on a stream, which
	// saves waking a worker. Acks then settle there too, so the source holds no lock that they need.
	Lends bool
	// Live means that a source that lends reads what a peer or a logger is still producing, so that
	// light work is better done on one core than sooner on two.
	Live bool
	// Inputs are the sink's ports besides `in`.
	Inputs []string
	// ByteStream means that the sink runs messages together, so that they need a terminator.
	ByteStream bool
	// JoinsBatches means that the members of a `generic::batch` are one message, with the first's envelope.
	JoinsBatches bool
	// Lines means that the source splits lines without being told to.
	Lines bool
	// Encoding is the source's text encoding, or "" for UTF-8.
	Encoding string

	// Codec is how a Structured type turns events into bytes and back. If nil, it is JSON.
	Codec codec.Codec
	// NewAddresser, if set, makes each worker's Addresser.
	NewAddresser func() Addresser
	// Begun, if set, reports whether the sink adds to earlier output, and returns the start of that if
	// it can be read. A worker calls it while the Resource is open.
	Begun func() (head []byte, begun bool)
	// Describe, if set, builds an event's `$` metadata from its note; see [Stream.Annotate]. It runs
	// on any worker, and only if the metadata is read. The result may borrow from note.
	Describe func(arena *value.Arena, note []byte) value.Value
}

// Source is where events enter.
type Source interface {
	// Read runs until the input ends or ctx does, and returns once all that it has read is flushed
	// and its streams are closed. Acks go on arriving until Resource.Close. An error is final: it
	// is for faults that waiting cannot cure.
	Read(ctx context.Context, in *Inlet) error
}

// Sink is where events leave.
type Sink interface {
	// Write delivers parcels until out is closed and empty, or ctx ends. What it has taken and not
	// settled by the time it returns goes back to the agent, and it must not touch it again.
	// A sink that Responds flushes a response to in before it settles the request.
	Write(ctx context.Context, out *Outlet, in *Inlet) error
}

// Resource is what a connector holds while it is deployed, such as a listening socket.
type Resource interface {
	// Open fails the deployment if it fails, so it does not wait for remote peers.
	Open() error
	Close() error
}

// Addresser takes from an event what its sink needs besides the encoded payload, usually from `$`
// metadata: the peer to reply to, the topic, the request's headers.
type Addresser interface {
	// Address appends the event's envelope, in a form of the sink's choosing, to dst. An error
	// rejects the event, except that codec.ErrNoEvent drops it. It borrows e for the call.
	Address(dst []byte, port string, ctx *event.Context, e *event.Event) ([]byte, error)
}

// EncoderPicker is an Addresser that also chooses the codec, as HTTP does by content type.
type EncoderPicker interface {
	Addresser
	// Encoder returns the encoder for the event last addressed, or nil for the connector's own.
	Encoder() codec.Encoder
}
