// Package transport carries the payloads of a pipe between stations.
//
// A sender puts a payload first, and then commits the ticket that it got for it as the record of
// the work. A reader asks only for the payloads of committed tickets, so one that a failed commit
// left behind is never seen, and no transport needs to know of order, duplicates or closing.
package transport

import (
	"context"
	"errors"

	"temblor/codec/config"
	"temblor/codec/value"
)

// MaxPayload is the most that Put takes in one payload. Brokers accept it by default.
const MaxPayload = 512 << 10

// ErrLost means that a ticket's payload is gone for good. Any other error may pass.
var ErrLost = errors.New("the payload is no longer there")

var errTicket = errors.New("the ticket is malformed")

// Lane is one partition of a pipe within one session.
type Lane struct {
	Session   string
	Partition int
}

// Transport carries one pipe. It is safe for concurrent use.
type Transport interface {
	// Put returns a ticket for each payload once all are stored.
	Put(ctx context.Context, lane Lane, payloads [][]byte) (tickets [][]byte, err error)
	// Read returns a reader. A lane may have to wait for its earlier reader to be closed, or to die.
	Read(lane Lane) Reader
	// Drop frees what is left of a session that has ended.
	Drop(ctx context.Context, session string) error
	// Destroy frees what the pipe has apart from its sessions.
	Destroy(ctx context.Context) error
	Close()
}

// Reader redeems the tickets of one lane, in any order. One goroutine at a time uses it.
type Reader interface {
	// Get returns a ticket's payload, which is the caller's.
	Get(ctx context.Context, ticket []byte) ([]byte, error)
	// Done says that the payloads got so far will not be asked for again.
	Done()
	// Close leaves the others for the next reader.
	Close()
}

// Pipe is what a transport carries.
type Pipe struct {
	// Name is unique among all pipes, and has only letters, digits, dots, hyphens and underscores.
	Name       string
	Partitions int
}

// settings are a transport's checked configuration.
type settings interface {
	open(Pipe) (Transport, error)
}

// Validate checks a pipe's transport and its settings, which may be null, and touches nothing
// outside. A fault in the settings is a *config.Error whose path starts within them.
func Validate(name string, settings value.Value) error {
	_, err := bind(name, settings)
	return err
}

// Open reads a transport's certificates and secrets. It connects when it is first used.
func Open(name string, settings value.Value, pipe Pipe) (Transport, error) {
	bound, err := bind(name, settings)
	if err != nil {
		return nil, err
	}
	return bound.open(pipe)
}

func bind(name string, v value.Value) (settings, error) {
	switch name {
	case "local", "nats": // stations have no other way to carry a local pipe
		return bindTo(v, &natsSettings{})
	case "kafka":
		return bindTo(v, defaultKafkaSettings())
	case "amqp":
		return bindTo(v, &amqpSettings{QueueType: "quorum"})
	default:
		return nil, config.OneOf("transport", name, "local", "nats", "kafka", "amqp")
	}
}

func bindTo[T any, P interface {
	*T
	settings
}](v value.Value, target P) (settings, error) {
	return target, config.Bind(v, (*T)(target))
}
