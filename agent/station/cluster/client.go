// Package cluster runs flows on stations, which share nothing but JetStream.
//
// A flow has one stream. For each session, the station that holds a slot (one partition of a task)
// reads the slot's queue from its cursor, runs a step, and commits the outputs, the state's changes
// and the new cursor in one atomic batch, on the condition that the cursor is still its own. Taking
// over is rewriting the cursor. Leases only say who should try: nothing is lost or doubled if two
// stations disagree about them.
//
// Whoever writes rings a bell for those who should look. Bells may be lost, so stations also look
// at each renewal of their lease. Closing is a series of conditional writes that anyone may make.
package cluster

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

// DefaultBacklog is the default of Options.Backlog.
const DefaultBacklog = 64 << 20

// Options are the settings of a Client.
type Options struct {
	// Compile turns a deployed flow into a program, and opens nothing.
	Compile func(task.Bundle) (task.Program, error)
	// Backlog is how many bytes a session may have queued before its entrance waits.
	Backlog int64
	Log     *slog.Logger
}

// Client is the registry and the sessions of a cluster. It implements task.Sessions.
type Client struct {
	options          Options
	conn             *jet.Conn
	registry, leases jet.Stream
	// sender names this client's receipts.
	sender string
	turns  turns

	mu    sync.Mutex
	flows map[string]*flow // by name
}

// NewClient makes the buckets if they are not there. The connection stays the caller's to close.
func NewClient(ctx context.Context, conn *jet.Conn, options Options) (*Client, error) {
	for _, bucket := range []string{ledger.Registry, ledger.Leases} {
		if err := conn.CreateBucket(ctx, bucket, bucket == ledger.Leases); err != nil {
			return nil, err
		}
	}
	if options.Backlog == 0 {
		options.Backlog = DefaultBacklog
	}
	return &Client{
		options: options, conn: conn, registry: conn.Bucket(ledger.Registry), leases: conn.Bucket(ledger.Leases),
		sender: task.NewID(), flows: map[string]*flow{},
	}, nil
}

// Release closes the client's connections to the brokers of pipes.
func (c *Client) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.flows {
		f.release()
	}
}

// Programs returns the flows that the client has compiled, by name.
func (c *Client) Programs() (programs []task.Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.flows)) {
		programs = append(programs, c.flows[name].program)
	}
	return programs
}
