// Package operator is the built-in operators of queries.
//
// [Define] checks an operator's settings once; each worker then starts its own [Node], whose ports
// are direct calls into the nodes downstream.
package operator

import (
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

// The ports that operators share. Each also has `err`.
const (
	outPort      = "out"
	overflowPort = "overflow"
)

// Port is one output of a node.
type Port struct {
	// Receive is never nil: an unconnected port drops what it is given.
	Receive   event.Receiver
	Connected bool
	// Healthy is false while a sink behind the port is down or full.
	Healthy func() bool
}

// Wiring is a node's place in a running pipeline.
type Wiring struct {
	Port func(name string) Port
	// Fail takes an event that the node could not handle.
	Fail func(ctx *event.Context, e event.Event, cause error)
	// Reject takes an event that has nowhere to go.
	Reject  func(ctx *event.Context, e event.Event, cause error)
	Batches *Batches
}

// Timed is a node that holds events back.
type Timed interface {
	// NextTick returns when Tick is next needed, or 0 for never.
	NextTick() int64
	Tick(ctx *event.Context)
	Flush(ctx *event.Context)
	// Holding reports whether Flush would emit any.
	Holding() bool
}

// Node is a running operator.
type Node struct {
	Receive event.Receiver
	Timed   Timed        // may be nil
	State   journal.Part // nil if it has none
	// Healthy, if set, replaces the rule that a node is healthy while all behind it are.
	Healthy func() bool
}

// Definition is a configured operator. It is immutable.
type Definition struct {
	Outputs   []string
	Stateless bool
	ReadsMeta bool
	// Batching means that the pipeline's outputs must go through [Batches.Unpack].
	Batching bool
	Start    func(w Wiring) Node
}

// settings is a pointer to an operator's configuration.
type settings[T any] interface {
	*T
	define() Definition
}

func binder[T any, P settings[T]](defaults T) func(value.Value) (Definition, error) {
	return func(with value.Value) (Definition, error) {
		if err := config.Bind(with, &defaults); err != nil {
			return Definition{}, err
		}
		return P(&defaults).define(), nil
	}
}

type kind struct {
	name string
	bind func(with value.Value) (Definition, error)
}

func kinds() []kind {
	return []kind{
		{"passthrough", binder(passthrough{})},
		{"debug::history", binder(history{})},
		{"generic::backpressure", binder(defaultBackpressure())},
		{"generic::batch", binder(batchSettings{})},
		{"generic::counter", binder(counter{})},
		{"grouper::bucket", binder(bucketSettings{})},
		{"qos::backpressure", binder(defaultBackpressure())},
		{"qos::percentile", binder(percentile{StepDown: 0.05, StepUp: 0.001})},
		{"qos::roundrobin", binder(roundRobin{Outputs: []string{outPort}})},
	}
}

// CheckKind refuses a name that is no operator's, with a *config.Error.
func CheckKind(name string) error {
	var names []string
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	return config.OneOf("operator", name, names...)
}

// Define configures an operator of the named kind. The error is a *config.Error.
func Define(name string, with value.Value) (Definition, error) {
	for _, k := range kinds() {
		if k.name == name {
			return k.bind(with)
		}
	}
	return Definition{}, CheckKind(name)
}
