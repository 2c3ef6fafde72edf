package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// flow is a deployed flow, compiled.
type flow struct {
	client  *Client
	id      ledger.Deployment
	name    string
	program task.Program
	plan    task.Plan
	stream  jet.Stream

	mu         sync.Mutex
	transports map[int]transport.Transport // by pipe, opened on first use; nil once released
}

// compiled returns the flow of a record, compiling it only once.
func (c *Client) compiled(record ledger.Flow) (*flow, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := record.Bundle.Flow
	earlier := c.flows[name]
	if earlier != nil && earlier.id == record.Deployment {
		return earlier, nil
	}
	program, err := c.options.Compile(record.Bundle)
	if err != nil {
		return nil, fmt.Errorf("compiling the flow `%s`: %w", name, err)
	}
	if ledger.Shape(program.Plan()) != record.Shape {
		return nil, fmt.Errorf("this temblor cuts the flow `%s` into other tasks than the one that deployed it", name)
	}
	if earlier != nil {
		go earlier.release()
	}
	c.flows[name] = &flow{
		client: c, id: record.Deployment, name: name, program: program, plan: program.Plan(),
		stream: c.conn.Stream(record.Deployment.Stream()), transports: map[int]transport.Transport{},
	}
	return c.flows[name], nil
}

// forget releases a flow that is no longer deployed.
func (c *Client) forget(f *flow) {
	c.mu.Lock()
	if c.flows[f.name] == f {
		delete(c.flows, f.name)
	}
	c.mu.Unlock()
	f.release()
}

// deployed returns the flow of that name, or nil. If it is known to be id, the registry is not asked.
func (c *Client) deployed(ctx context.Context, name string, id ledger.Deployment) (*flow, error) {
	c.mu.Lock()
	f := c.flows[name]
	c.mu.Unlock()
	if f != nil && f.id == id {
		return f, nil
	}
	found, err := load[ledger.Flow](ctx, c.registry, ledger.FlowKey(name))
	if err != nil || found.record.Deployment == "" || id != "" && id != found.record.Deployment {
		return nil, err
	}
	return c.compiled(found.record)
}

func (f *flow) transport(index int) (transport.Transport, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.transports == nil:
		return nil, errors.New("the flow is no longer deployed")
	case index >= len(f.plan.Pipes):
		return nil, fmt.Errorf("the flow has no pipe %d", index)
	case f.transports[index] != nil:
		return f.transports[index], nil
	}
	pipe, partitions := f.plan.Pipes[index], 1
	if pipe.To != task.Door {
		partitions = f.plan.Tasks[pipe.To].Partitions
	}
	t, err := transport.Open(pipe.Transport, pipe.Config, transport.Pipe{Name: fmt.Sprintf("temblor.v%d.%s.%d", ledger.Version, f.id, index), Partitions: partitions})
	if err != nil {
		return nil, fmt.Errorf("the pipe %s: %w", pipe.Name, err)
	}
	f.transports[index] = t
	return t, nil
}

// eachTransport calls do for the pipes that wanted picks, and goes on after a failure.
func (f *flow) eachTransport(ctx context.Context, wanted func(task.Pipe) bool, do func(context.Context, transport.Transport) error) (all error) {
	ctx, cancel := context.WithTimeout(ctx, jet.Patience)
	defer cancel()
	for i, pipe := range f.plan.Pipes {
		if wanted(pipe) {
			t, err := f.transport(i)
			if err == nil {
				err = do(ctx, t)
			}
			all = errors.Join(all, err)
		}
	}
	return all
}

func (f *flow) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.transports {
		t.Close()
	}
	f.transports = nil
}

// session is one session of a flow. It holds no state.
type session struct {
	*flow
	ledger.Subjects
	id string
}

func (f *flow) session(id string) session { return session{f, f.id.Session(id), id} }

func (s session) isDefault() bool { return s.id == s.flow.id.DefaultSession() }

func (s session) shownID() string {
	if s.isDefault() {
		return task.DefaultPrefix + s.name
	}
	return s.id
}

func (s session) loadGate(ctx context.Context) (stored[ledger.Gate], error) {
	return load[ledger.Gate](ctx, s.stream, s.Gate())
}

// cursors returns all the session's cursors as they were at one moment.
func (s session) cursors(ctx context.Context) ([]stored[ledger.Cursor], error) {
	messages, err := s.stream.LastOfEach(ctx, s.Cursors())
	cursors := make([]stored[ledger.Cursor], len(messages))
	for i := 0; i < len(messages) && err == nil; i++ {
		cursors[i], err = decode[ledger.Cursor](messages[i])
	}
	return cursors, err
}

func (s session) backlog(ctx context.Context) (ledger.Tally, error) {
	cursors, err := s.cursors(ctx)
	records := make([]ledger.Cursor, len(cursors))
	for i, c := range cursors {
		records[i] = c.record
	}
	return ledger.Backlog(records), err
}

// behind reports whether the entrance has to wait. Results that nobody receives hold back sources,
// which never end, but not a sender, who may well receive only afterwards.
func (s session) behind(ctx context.Context) (bool, error) {
	backlog, err := s.backlog(ctx)
	work, results := backlog.Split(s.plan)
	if s.isDefault() {
		work.Bytes += results.Bytes
	}
	return work.Bytes >= s.client.options.Backlog, err
}
