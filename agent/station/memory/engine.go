// Package memory runs sessions in RAM, with no broker.
//
// A session has a lane for each partition of each task that it uses: a queue, a runner and a
// goroutine. One lock guards a session's queues and its count of work in flight. A step adds the
// packets that it made before it subtracts itself, so the count is zero only when the work is done.
//
// Bounded queues in a cycle would deadlock. So only the entrance is throttled, a lane waits only for
// later tasks and for the receiver of results, and a session whose queues outgrow the budget all the
// same has failed.
package memory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"temblor/agent"
	"temblor/agent/station/program"
	"temblor/agent/station/task"
	"temblor/agent/worker"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

// Engine is a task.Sessions, and an agent's Host.
type Engine struct {
	agent *agent.Agent
	// held is the bytes in the queues and results of all sessions.
	held atomic.Int64

	mu       sync.Mutex
	flows    []*deployed
	ended    []*deployed // by Drain, for their last figures
	sessions map[string]*session
	// spent are the closed sessions that have no results left, oldest first.
	spent []*session
}

// deployed is a running flow.
type deployed struct {
	*program.Program
	// reading is its default session, if it has ordinary sources.
	reading *session
}

// Attach makes an engine the host of an agent that has deployed nothing yet.
func Attach(a *agent.Agent) *Engine {
	e := &Engine{agent: a, sessions: map[string]*session{}}
	a.Host = e
	return e
}

// Check implements agent.Host.
func (e *Engine) Check(flows []*flow.Flow) error {
	var faults []error
	for _, f := range flows {
		_, err := program.New(e.agent, f)
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// Deploy implements agent.Host.
func (e *Engine) Deploy(flows []*flow.Flow) error {
	grace, cancel := context.WithTimeout(context.Background(), e.agent.Grace)
	defer cancel()
	e.retire(grace, "its flow was replaced or removed", func(d *deployed) bool {
		return !slices.ContainsFunc(flows, d.Flow().Same) || d.reading != nil && d.reading.failed()
	})
	for _, f := range flows {
		if e.find(f.Name) != nil {
			continue
		}
		p, err := program.New(e.agent, f)
		if err != nil {
			return err
		}
		d := &deployed{Program: p}
		if slices.ContainsFunc(p.Plan().Tasks, func(t task.Task) bool { return t.Reads }) {
			d.reading = e.newSession(p, task.DefaultPrefix+f.Name, task.DefaultSession)
			if earlier, err := e.session(d.reading.id); err == nil {
				earlier.keepResults(grace) // its id is about to mean another
			}
			if err := d.reading.startReading(); err != nil {
				return err
			}
		}
		e.mu.Lock()
		if e.flows = append(e.flows, d); d.reading != nil {
			e.sessions[d.reading.id] = d.reading
		}
		e.mu.Unlock()
	}
	return nil
}

// retire closes the sessions of some flows softly, and when grace ends makes dead letters of their work.
func (e *Engine) retire(grace context.Context, why string, leaves func(*deployed) bool) int {
	staying := slices.DeleteFunc(slices.Clone(e.deployed()), leaves)
	e.mu.Lock()
	e.flows = staying
	e.mu.Unlock()
	leaving := slices.DeleteFunc(e.all(), func(s *session) bool {
		return slices.ContainsFunc(staying, func(d *deployed) bool { return d.Program == s.program })
	})
	return each(leaving, func(s *session) int { return s.retire(grace, why) })
}

// each sums the results of calls that run side by side.
func each(sessions []*session, do func(*session) int) int {
	var all sync.WaitGroup
	var sum atomic.Int64
	for _, s := range sessions {
		all.Go(func() { sum.Add(int64(do(s))) })
	}
	all.Wait()
	return int(sum.Load())
}

// Drain implements agent.Host.
func (e *Engine) Drain(ctx context.Context) (kept int) {
	was := e.deployed()
	kept = e.retire(ctx, "the agent was stopped", func(*deployed) bool { return true })
	kept += each(e.all(), func(s *session) int { return s.keepResults(ctx) })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended = was
	return kept
}

func (e *Engine) deployed() []*deployed {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.flows
}

func (e *Engine) find(name string) *deployed {
	flows := e.deployed()
	if i := slices.IndexFunc(flows, func(d *deployed) bool { return d.Flow().Name == name }); i >= 0 {
		return flows[i]
	}
	return nil
}

// AwaitInput implements agent.Host.
func (e *Engine) AwaitInput(ctx context.Context) bool {
	return !slices.ContainsFunc(e.deployed(), func(d *deployed) bool { return d.reading != nil && !d.reading.awaitInput(ctx) })
}

// Memory implements agent.Host.
func (e *Engine) Memory() int64 {
	bytes := e.held.Load()
	for _, s := range e.all() {
		for _, r := range s.runners() {
			bytes += r.Memory()
		}
	}
	return bytes
}

// Flows implements agent.Host.
func (e *Engine) Flows() (flows []*flow.Flow) {
	for _, d := range e.deployed() {
		flows = append(flows, d.Flow())
	}
	return flows
}

// Report implements agent.Host. A node's figures are those of all sessions together.
func (e *Engine) Report() (reports []connector.NodeReport) {
	e.mu.Lock()
	flows := slices.Concat(e.flows, e.ended)
	e.mu.Unlock()
	sessions := e.all()
	for _, d := range flows {
		totals := d.Report()
		for _, s := range sessions {
			if s.program == d.Program {
				s.report(totals)
			}
		}
		reports = append(reports, totals...)
	}
	return reports
}

// Pause implements agent.Host. It holds back ordinary sources.
func (e *Engine) Pause(flowName, name string, paused bool) (found bool) {
	d := e.find(flowName)
	if d == nil || d.reading == nil {
		return false
	}
	for _, r := range d.reading.runners() {
		found = r.Pause(name, paused) || found
	}
	return found
}

// Node implements agent.Host.
func (e *Engine) Node(flowName, name string, isConnector bool) *worker.Node {
	if d := e.find(flowName); d != nil {
		return d.Node(name, isConnector)
	}
	return nil
}
