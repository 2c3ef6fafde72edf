// Package task is the contract between a flow and the engines that run it in sessions: the one in
// RAM, and the one on JetStream.
//
// A flow is cut into tasks at every pipe that is not local, and at every pipe that closes a cycle,
// so that a task has none and each of its steps ends. An engine moves opaque packets between tasks,
// and knows nothing of events or of the language.
package task

import (
	"context"
	"iter"

	"temblor/codec/value"
)

// DefaultSession is the session of what ordinary connectors read. It never closes.
const DefaultSession = "default"

// DefaultPrefix and a flow's name are how people name its default session.
const DefaultPrefix = DefaultSession + "@"

// Door stands in a pipe for the flow's `session` connector: what is sent comes from it, and results go to it.
const Door = -1

// Plan is how a flow is cut up. The same source always gives the same plan.
type Plan struct {
	Flow  string
	Tasks []Task
	Pipes []Pipe
}

// Task is some nodes that run together.
type Task struct {
	// Name lists the nodes, for people.
	Name       string
	Partitions int
	// Labels are what a station must have to run it.
	Labels map[string]string
	// Reads means that it has ordinary sources, so its default session runs even with nothing queued.
	Reads bool
}

// Pipe is a queue between tasks.
type Pipe struct {
	// Name shows both ends, for people.
	Name string
	// From and To index Plan.Tasks, or are Door.
	From, To int
	// Transport is "local", "nats", "kafka" or "amqp". Stations carry a local pipe as a nats one.
	Transport string
	// Config is the transport's frozen settings, or null.
	Config value.Value
}

// Packet is some events for one partition of a pipe's task, in order.
type Packet struct {
	Pipe, Partition int
	Events          int
	// Data belongs to whoever was given the packet. It is kept to a few hundred KiB, unless one event is larger.
	Data []byte
}

// Bundle is a flow's source with the modules that it uses: all that a station needs to compile it.
type Bundle struct {
	Flow string `json:"flow"`
	// Main is the key in Files of the file that deploys the flow.
	Main  string            `json:"main"`
	Files map[string]string `json:"files"`
	// Path is the TREMOR_PATH under which the files were found.
	Path []string `json:"path,omitempty"`
	// Pipes is the `with` clause of each `connect` statement, as JSON. It may depend on the
	// environment, and every station must cut the flow alike.
	Pipes []string `json:"pipes,omitempty"`
}

// Program is a compiled flow. It is safe for concurrent use.
type Program interface {
	Plan() Plan
	// Admit turns whole JSON lines into packets for the pipes from the door, or refuses them all.
	Admit(lines []byte) ([]Packet, error)
	// Render appends a packet that reached the door as JSON lines.
	Render(dst []byte, p Packet) ([]byte, error)
	// Start runs one partition of a task for one session. saved is the chunks of its last Snapshot,
	// if any, then every Result.Changes since.
	Start(task, partition int, session string, saved iter.Seq[[]byte]) (Runner, error)
}

// Runner is one partition of one task within one session. One goroutine at a time uses it. After
// an error, or a result that could not be committed, it must be closed and started afresh.
type Runner interface {
	// Step runs packets, which may be none, through the task, and returns when its outside sinks
	// have taken all that they led to. When ctx ends it returns at once, whatever is running.
	Step(ctx context.Context, in []Packet) (Result, error)
	// Flush emits the open windows and partial batches.
	Flush(ctx context.Context) (Result, error)
	// Due receives when a Step is wanted without packets: a tick is due, or a source has read something.
	Due() <-chan struct{}
	// Snapshot yields the whole state as of the last result, in chunks of a few hundred KiB.
	Snapshot() iter.Seq[[]byte]
	Close()
	// RemoveState deletes the files that a closed runner's connectors kept for its session.
	RemoveState() error
}

// Result is what a step did. An engine commits it, with the consumption of the step's packets, all or nothing.
type Result struct {
	Packets []Packet
	// Changes is how the state changed, or empty. Its size does not depend on that of the state.
	Changes []byte
	// Holding means that windows or batches have events, so a Flush is owed before a soft close.
	Holding bool
	// Settle, if not nil, is told whether the result was committed, so that sources can acknowledge.
	Settle func(committed bool)
}
