package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"temblor/agent/station/program"
	"temblor/agent/station/task"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
)

// The shares of the memory budget that a session's entrance, a task's queues and the results may fill.
const entranceShare, taskShare, resultShare = 16, 8, 2

// session is one run through a flow. Its methods that do not take mu themselves need it held.
type session struct {
	engine  *Engine
	program *program.Program
	plan    task.Plan
	// id is how users know it, and name how the program does.
	id, name string
	opened   time.Time
	budget   int
	// cancel ends the steps in hand, and the lanes.
	life    context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{} // nil unless someone waits
	state   task.State
	mode    task.CloseMode
	failure string
	// ending means that no more steps start, and salvage that what is left becomes dead letters.
	ending, salvage bool
	discarded, kept int

	lanes                 []*lane
	queued                []int // bytes, for each task
	depths                []int // events, for each pipe
	inFlight              int   // packets in queues, and steps in hand
	stepping              int
	sending               int
	receiving             int
	results               []parcel
	delivering, forgotten bool
	// resultBytes and queuedBytes are totals.
	resultBytes, queuedBytes int
	counted                  int64 // its part of Engine.held
}

// parcel is a packet with one hold on the acknowledgement of what led to it.
type parcel struct {
	task.Packet
	ack *event.Ack
}

func (p parcel) size() int {
	const overhead = 64
	return cap(p.Data) + overhead
}

func (e *Engine) newSession(p *program.Program, id, name string) *session {
	plan := p.Plan()
	s := &session{
		engine: e, program: p, plan: plan, id: id, name: name, opened: time.Now(), budget: e.agent.Limits.Memory, state: task.Open,
		queued: make([]int, len(plan.Tasks)), depths: make([]int, len(plan.Pipes)),
	}
	s.life, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *session) isDefault() bool { return s.name == task.DefaultSession }

// await returns once ready does, asking again after each change. It lets go of mu meanwhile.
func (s *session) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return nil
}

// admits gives the entrance a share of what the other sessions leave free. Empty queues always
// admit, so that no session waits for another.
func (s *session) admits() bool {
	free := s.budget - int(s.engine.held.Load()-s.counted)
	return (s.queuedBytes == 0 || s.queuedBytes < free/entranceShare) && !s.clogged()
}

func (s *session) clogged() bool { return s.resultBytes >= s.budget/resultShare }

func (s *session) send(ctx context.Context, lines []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.await(ctx, func() bool { return s.state != task.Open || s.admits() }); err != nil {
		return err
	}
	if s.state != task.Open {
		return s.refusal()
	}
	s.sending++
	s.mu.Unlock()
	packets, err := s.program.Admit(lines)
	s.mu.Lock()
	defer s.review()
	if s.sending--; s.ending || s.mode == task.Hard {
		return s.refusal()
	}
	s.enqueue(packets, nil)
	return err
}

func (s *session) refusal() error {
	if s.failure != "" {
		return fmt.Errorf("%w: %s", task.ErrNotOpen, s.failure)
	}
	return task.ErrNotOpen
}

// enqueue takes its own holds on ack.
func (s *session) enqueue(packets []task.Packet, ack *event.Ack) {
	for _, packet := range packets {
		p, to := parcel{packet, ack}, s.plan.Pipes[packet.Pipe].To
		ack.Retain()
		if s.depths[p.Pipe] += p.Events; to == task.Door {
			s.results, s.resultBytes = append(s.results, p), s.resultBytes+p.size()
			continue
		}
		l := s.lane(to, p.Partition)
		l.queue = append(l.queue, p)
		s.queued[to], s.queuedBytes, s.inFlight = s.queued[to]+p.size(), s.queuedBytes+p.size(), s.inFlight+1
		l.wake()
	}
	if s.queuedBytes > s.budget {
		s.fail(fmt.Sprintf("the pipe %s grew faster than it was emptied: %v", s.deepest(), &codec.LimitError{
			What: "the session's queues are larger", Limit: s.budget, Unit: "bytes", Setting: codec.MemorySetting,
		}))
	}
}

func (s *session) deepest() (name string) {
	depth := -1
	for i, pipe := range s.plan.Pipes {
		if pipe.To != task.Door && s.depths[i] > depth {
			name, depth = pipe.Name, s.depths[i]
		}
	}
	return name
}

func (s *session) receive(ctx context.Context, deliver func(lines []byte) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.receiving++
	defer func() {
		s.receiving--
		s.review()
	}()
	var lines []byte
	for {
		err := s.await(ctx, func() bool { return !s.delivering && (len(s.results) > 0 || s.state == task.Closed) })
		if err != nil || len(s.results) == 0 {
			return err
		}
		taken := 0
		for lines = lines[:0]; err == nil && taken < len(s.results) && len(lines) < connector.ReadSize; taken++ {
			lines, err = s.program.Render(lines, s.results[taken].Packet)
		}
		if err == nil {
			s.delivering = true
			s.mu.Unlock()
			err = deliver(lines)
			s.mu.Lock()
			s.delivering = false
		}
		if err != nil {
			return err
		}
		s.received(min(taken, len(s.results)))
	}
}

func (s *session) received(results int) {
	door := s.program.Node(s.program.Flow().Door().Name, true)
	for i, p := range s.results[:results] {
		s.depths[p.Pipe], s.resultBytes, s.results[i] = s.depths[p.Pipe]-p.Events, s.resultBytes-p.size(), parcel{}
		door.Counters.EventsOut.Add(int64(p.Events))
		door.Counters.BytesOut.Add(int64(len(p.Data)))
		p.ack.Release(true)
	}
	s.results = s.results[results:]
	s.review()
}

func (s *session) waitingResults() (events int64) {
	for i, pipe := range s.plan.Pipes {
		if pipe.To == task.Door {
			events += int64(s.depths[i])
		}
	}
	return events
}

func (s *session) describe(withStreams bool) task.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := task.Session{
		ID: s.id, Flow: s.plan.Flow, State: s.state, Opened: s.opened, Mode: s.mode,
		Discarded: int64(s.discarded), Results: s.waitingResults(), Failure: s.failure,
	}
	for i, pipe := range s.plan.Pipes {
		if withStreams {
			stream := task.Stream{Pipe: pipe.Name, Transport: flow.Local, State: s.state, Depth: int64(s.depths[i])}
			if s.state == task.Draining && pipe.From == task.Door && stream.Depth == 0 {
				stream.State = task.Closed // nothing can fill it again
			}
			d.Streams = append(d.Streams, stream)
		}
	}
	return d
}

func (s *session) runners() (runners []*program.Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		if l.runner != nil {
			runners = append(runners, l.runner)
		}
	}
	return runners
}

// report adds to its flow's figures what only this session's own connectors know.
func (s *session) report(totals []connector.NodeReport) {
	d := s.describe(false)
	own := []connector.NodeReport{{Type: flow.DoorType, Queued: d.Results}}
	if door := s.program.Flow().Door(); door != nil {
		own[0].Name = door.Name
	}
	for _, r := range s.runners() {
		own = append(own, r.Report()...)
	}
	for _, r := range own {
		if i := slices.IndexFunc(totals, func(t connector.NodeReport) bool { return t.Name == r.Name && t.Type == r.Type }); i >= 0 {
			t := &totals[i]
			t.Queued, t.QueueAgeNS = t.Queued+r.Queued, max(t.QueueAgeNS, r.QueueAgeNS)
			t.Blocked, t.Paused, t.Problem = t.Blocked || r.Blocked, t.Paused || r.Paused, cmp.Or(t.Problem, r.Problem)
		}
	}
	for i := range totals {
		if s.isDefault() && totals[i].Type != "pipeline" {
			totals[i].Problem = cmp.Or(d.Failure, totals[i].Problem)
		}
	}
}
