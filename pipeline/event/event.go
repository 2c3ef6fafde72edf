// Package event is what flows between the nodes of a pipeline, and the context that it flows in.
//
// A worker decodes one event, pushes it through every node by direct calls, and encodes what comes
// out, before it resets the arena for the next. A node that wants anything for longer copies it
// with value.Keep, and holds the event's acknowledgement in a [Hold].
package event

import (
	"sync/atomic"

	"temblor/codec"
	"temblor/codec/value"
)

// Event is a payload and its `$` metadata, which is a record, or null for an empty one.
type Event struct {
	Value value.Value
	Meta  value.Value
}

// Share notes that the event has a second holder, as it must before a fan-out.
func (e *Event) Share() {
	e.Value.Share()
	e.Meta.Share()
}

// Keep returns a copy that outlives the call it arrived in.
func (e Event) Keep() Event { return Event{value.Keep(e.Value), value.Keep(e.Meta)} }

// Receiver takes an event, which it may change unless it is shared, until it returns. The two parts
// come separately as Go copies a struct of their size through memory, which stalls the CPU at each call.
type Receiver func(ctx *Context, v, meta value.Value)

// Origin says where an event entered.
type Origin struct {
	Scheme string
	Host   string
	Port   int // 0 for none
	Path   []string
}

// Context is one worker's state while it handles one event, tick or flush.
type Context struct {
	Arena  *value.Arena
	Limits codec.Limits
	// IngestNS is when the event arrived, or the time of the tick, in nanoseconds since 1970.
	IngestNS int64
	// Origin is nil for an event that no source made.
	Origin *Origin
	// Batch is not 0 while the members of a `generic::batch` leave their pipeline. It is the same for
	// all members of one, and comes from NewBatch.
	Batch uint64
	// Instance is the agent's name.
	Instance string
	// Rejected takes the events that failed where no `err` port is connected.
	Rejected func(node string, e Event, cause error)
	// Cancelled, if not nil, is set when long-running scripts are to give up.
	Cancelled *atomic.Bool

	acks     []*Ack // what the event in hand stands for
	finished []*Ack // what waits only for this batch's output
	batches  uint64
	derived  bool
}

// NewBatch returns a value for Batch that it has not had.
func (c *Context) NewBatch() uint64 {
	c.batches++
	return c.batches
}

// Failure returns what an `err` port carries for a payload: {"error": cause, "event": payload}.
func Failure(ctx *Context, payload value.Value, cause error) value.Value {
	r := ctx.Arena.NewRecord(2)
	message, _ := ctx.Arena.ValidUTF8(cause.Error())
	r.Set("error", value.String(message))
	r.Set("event", payload)
	return r.Value()
}
