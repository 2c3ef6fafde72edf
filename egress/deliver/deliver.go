// Package deliver is the batching, retrying and acknowledging core on which every sink runs.
//
// A sink supplies a [Transport], which sends one [Request] and says what became of it, and calls
// [Run] or returns a [Sink]. A request is a list of ranges of parcels; nothing is copied.
//
// All messages wait in one queue. A request is cut from its front when it is full or has lingered
// long enough, and whatever must be sent again goes back to the front, so order holds at a
// concurrency of 1. An endpoint that fails rests for a growing time and is then tried by one request
// at a time; meanwhile the next endpoint takes over. What a [Confirmer] has sent waits in a second
// queue until it is confirmed, or lost and so returned to the first.
//
// Those rules are a state machine that has no sockets and is told the time. The driver around it
// reads the outlet and the clock, and calls the transport.
package deliver

import (
	"context"
	"errors"
	"time"

	"temblor/pipeline/connector"
)

// Transport carries requests to a destination.
type Transport interface {
	// Send makes one attempt, and returns promptly once ctx ends. It borrows r, and every slice of
	// it, for the call. Up to Options.Concurrency calls run at once.
	Send(ctx context.Context, r *Request) Result
}

// Confirmer is a Transport that learns only later whether what it sent has arrived, and in order.
// It runs at a concurrency of 1, and is given another endpoint only when all is confirmed or lost.
type Confirmer interface {
	Transport
	// Confirm returns how many more bytes have arrived of the payloads for which Send answered Sent.
	// An error means that the rest never will, and that the connection is gone. It is called after each
	// Send, and on a timer while anything is unconfirmed. urgent means that a source is kept waiting.
	Confirm(urgent bool) (bytes int, lost error)
}

// Prompt is a Confirmer that can mostly send without waiting. The worker that made a parcel then
// sends it too, which saves waking another thread and moving the bytes to its core.
type Prompt interface {
	Confirmer
	// TrySend never waits. If done, the request is Sent, and so many more bytes are confirmed.
	// Otherwise the next call is Send with the same request, which carries on where this stopped.
	TrySend(r *Request) (confirmed int, done bool)
}

// ErrHungUp is a Confirmer's cause for a Retry that it did not attempt, because it has a loss to report
// first. It does not count as a failure.
var ErrHungUp = errors.New("the connection has ended")

// Verdict is what became of the messages of a request that were not accepted or refused one by one.
type Verdict uint8

const (
	// Delivered messages were taken over by the destination.
	Delivered Verdict = iota
	// Retry sends them again after a pause, or to the next endpoint.
	Retry
	// Split sends them again in two halves, to find the one at fault. A single message is rejected.
	Split
	// TooLarge is Split, and also makes later requests smaller.
	TooLarge
	// Reject sends them to the `err` port.
	Reject
	// Sent leaves them to Confirmer.Confirm.
	Sent
)

// Result is the outcome of one attempt. The zero Result is success.
type Result struct {
	Verdict Verdict
	// Cause explains any verdict but Delivered and Sent. It is logged, so it holds no secret.
	Cause error
	// After is the least pause before a Retry at the same endpoint.
	After time.Duration
}

// Failed returns Retry for an error, and Delivered for nil.
func Failed(err error) Result {
	if err == nil {
		return Result{}
	}
	return Result{Verdict: Retry, Cause: err}
}

// Options shape a sink's requests.
type Options struct {
	// Endpoints name the destinations in logs, in order of preference. There is at least one.
	Endpoints []string
	// MaxMessages and MaxBytes bound a request, which holds at least one message whatever its size.
	// 0 means any number, and 1 MiB.
	MaxMessages, MaxBytes int
	// Linger is how long a request that is not full waits for more.
	Linger time.Duration
	// Concurrency is how many requests may be under way. 0 means 1.
	Concurrency int
	// OneEnvelope ends a request where the envelope changes.
	OneEnvelope bool
	// Hangups, if set, means that a Confirmer keeps a connection up even when there is nothing to send:
	// it is asked to connect by an empty request, and sends here when Confirm has a loss to report.
	Hangups <-chan struct{}
}

// Sink is a connector.Sink for a transport that needs no setting up and gives no responses.
type Sink struct {
	Env       *connector.Env
	Transport Transport
	Options   Options
}

// Write implements connector.Sink.
func (s Sink) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	Run(ctx, s.Env, out, s.Transport, s.Options)
	return nil
}
