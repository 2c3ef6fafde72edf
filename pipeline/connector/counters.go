package connector

import "sync/atomic"

// Stage is where an event was rejected.
type Stage uint8

// The stages, in the order that an event passes them.
const (
	Decoding Stage = iota
	Evaluating
	Encoding
	Delivering
	Stages // how many there are
)

// String returns the stage as logs, metrics and dead letters name it.
func (s Stage) String() string { return [...]string{"decode", "evaluate", "encode", "deliver"}[s] }

// Counters are one node's running totals, added to a batch at a time. A connector itself adds only
// to Retries and Dropped, and sets Lag; the agent keeps the rest.
type Counters struct {
	// EventsIn entered the node: decoded by a source, or given to a pipeline. EventsOut left it:
	// emitted by a pipeline, or delivered by a sink.
	EventsIn, EventsOut atomic.Int64
	BytesIn, BytesOut   atomic.Int64
	// Filtered entered a pipeline and led to no output at once.
	Filtered atomic.Int64
	Rejected [Stages]atomic.Int64
	// Repaired had invalid UTF-8 replaced.
	Repaired atomic.Int64
	Retries  atomic.Int64
	// Dropped were lost before the agent could read them, as datagrams are.
	Dropped atomic.Int64
	// Lag is how far a source is behind its input: bytes of files, or records of a queue.
	Lag atomic.Int64
}

// NodeReport is a node's figures at one moment.
type NodeReport struct {
	Flow string `json:"flow"`
	Name string `json:"name"`
	// Type is the connector's type, or "pipeline".
	Type      string           `json:"type"`
	EventsIn  int64            `json:"events_in"`
	EventsOut int64            `json:"events_out"`
	BytesIn   int64            `json:"bytes_in"`
	BytesOut  int64            `json:"bytes_out"`
	Filtered  int64            `json:"filtered"`
	Rejected  map[string]int64 `json:"rejected"`
	Repaired  int64            `json:"repaired"`
	Retries   int64            `json:"retries"`
	Dropped   int64            `json:"dropped"`
	Lag       int64            `json:"lag"`
	// Queued events wait for the sink, the oldest for QueueAgeNS.
	Queued     int64 `json:"queued"`
	QueueAgeNS int64 `json:"queue_age_ns"`
	// Blocked means that backpressure holds the source.
	Blocked bool `json:"blocked"`
	Paused  bool `json:"paused"`
	// Problem is why the connector cannot do its work just now, or "".
	Problem string `json:"problem,omitempty"`
}

// Report returns the counters' part of a report.
func (c *Counters) Report() NodeReport {
	r := NodeReport{
		EventsIn: c.EventsIn.Load(), EventsOut: c.EventsOut.Load(), BytesIn: c.BytesIn.Load(), BytesOut: c.BytesOut.Load(),
		Filtered: c.Filtered.Load(), Repaired: c.Repaired.Load(), Retries: c.Retries.Load(), Dropped: c.Dropped.Load(),
		Lag: c.Lag.Load(), Rejected: map[string]int64{},
	}
	for stage := range Stages {
		r.Rejected[stage.String()] = c.Rejected[stage].Load()
	}
	return r
}
