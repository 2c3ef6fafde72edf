package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

// post is a station's part in one flow: it starts a worker wherever a slot that it holds has work,
// and helps sessions to close.
type post struct {
	*flow
	station *Station
	ctx     context.Context
	cancel  context.CancelFunc
	look    nudge // asks for a sweep

	mu    sync.Mutex
	slots map[ledger.Slot]*holding
	// tending has the sessions that are being tended, and whether each needs another turn.
	tending map[string]bool
	// unsure means that the next sweep is needed even if the stream has not changed.
	unsure bool
	// gained means that a slot is new, and may have sessions with nothing queued but ticks to run.
	gained bool
}

// holding is a slot that the station holds.
type holding struct {
	ctx     context.Context
	cancel  context.CancelFunc
	claim   uint64
	workers map[string]*worker // by session
	// yielding means that it takes no new steps.
	yielding bool
}

func (s *Station) newPost(f *flow) (*post, error) {
	p := &post{flow: f, station: s, look: newNudge(), slots: map[ledger.Slot]*holding{}, tending: map[string]bool{}}
	p.ctx, p.cancel = context.WithCancel(s.ctx)
	all := f.id.Session(ledger.Any)
	if err := s.client.listen(p.ctx, p.heard, ledger.Bell(all.Queues()), ledger.Bell(all.Gate())); err != nil {
		p.cancel()
		return nil, err
	}
	s.running.Go(p.sweepWhenAsked)
	return p, nil
}

// heard takes a bell, or a subject that has messages.
func (p *post) heard(subject string) {
	if id, slot, hasSlot := ledger.Parse(subject); hasSlot {
		p.rouse(id, slot)
	} else {
		p.tend(id)
	}
}

// assign carries out a round's duties. New claims are made after the lease with that sequence.
func (p *post) assign(duties map[ledger.Slot]ledger.Duty, seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for slot, h := range p.slots {
		if duties[slot] == ledger.Yield && !h.yielding {
			h.yielding = true
			for _, w := range h.workers {
				w.yielding.Store(true)
				w.wake.give()
			}
			if !p.station.isLeaving() {
				// One endless step must not keep the slot from the other sessions.
				time.AfterFunc(p.station.Lease, h.cancel)
			}
		}
		if duties[slot] == ledger.None || h.yielding && len(h.workers) == 0 {
			h.cancel()
			delete(p.slots, slot)
			p.station.log.Debug("gave up a task", "flow", p.name, "task", p.plan.Tasks[slot.Task].Name, "partition", slot.Partition)
		}
	}
	for slot, duty := range duties {
		if duty == ledger.Hold && p.slots[slot] == nil {
			h := &holding{claim: seq, workers: map[string]*worker{}}
			h.ctx, h.cancel = context.WithCancel(p.ctx)
			p.slots[slot], p.gained = h, true
			p.station.log.Debug("took a task", "flow", p.name, "task", p.plan.Tasks[slot.Task].Name, "partition", slot.Partition)
		}
	}
	p.look.give()
}

// undeploy ends the post, and with it every session.
func (p *post) undeploy() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.slots {
		for _, w := range h.workers {
			w.ended.Store(true)
		}
	}
	p.cancel()
}

func (p *post) addClaims(claims map[string]uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for slot, h := range p.slots {
		claims[p.id.Claim(slot)] = h.claim
	}
}

// rouse wakes or starts a session's worker for a slot, if the slot is held.
func (p *post) rouse(id string, slot ledger.Slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.slots[slot]
	if h == nil || h.yielding || h.ctx.Err() != nil {
		return
	}
	if w := h.workers[id]; w != nil {
		w.wake.give()
		return
	}
	ctx, cancel := context.WithCancel(h.ctx)
	w := &worker{session: p.session(id), post: p, slot: slot, cancel: cancel, wake: newNudge()}
	h.workers[id] = w
	p.station.running.Go(func() {
		defer cancel()
		w.run(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		if delete(h.workers, id); h.yielding && len(h.workers) == 0 {
			p.station.early.give()
		}
	})
}

// tend has a session's gate read and acted on, soon.
func (p *post) tend(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, busy := p.tending[id]
	if p.tending[id] = busy; busy || p.ctx.Err() != nil {
		return
	}
	p.station.running.Go(func() {
		for again := true; again; {
			err := p.actOnGate(p.session(id))
			p.failed("a session's closing is held up", err)
			p.mu.Lock()
			if again = p.tending[id]; again {
				p.tending[id] = false
			} else {
				delete(p.tending, id)
			}
			p.mu.Unlock()
		}
	})
}

func (p *post) actOnGate(s session) error {
	gate, err := s.loadGate(p.ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	for _, h := range p.slots {
		if w := h.workers[s.id]; w != nil {
			w.learn(gate)
		}
	}
	p.mu.Unlock()
	if gate.record.State == task.Closed {
		return s.clear(p.ctx, gate)
	}
	return s.advance(p.ctx, gate)
}

// failed logs an error, if there is one, and has the next sweep try again.
func (p *post) failed(what string, err error) {
	if err == nil || p.ctx.Err() != nil {
		return
	}
	// The stream is missing for a moment in each deploy and undeploy.
	if !errors.Is(err, jet.ErrNoStream) {
		p.station.log.Warn(what, "flow", p.name, "error", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsure = true
}

func (p *post) sweepWhenAsked() {
	var swept jet.Status
	for {
		select {
		case <-p.look:
		case <-p.ctx.Done():
			return
		}
		status, err := p.stream.Status(p.ctx)
		p.mu.Lock()
		gained, unsure := p.gained, p.unsure
		p.gained, p.unsure = false, false
		p.mu.Unlock()
		if err == nil && (gained || unsure || status.LastSeq != swept.LastSeq || status.Messages != swept.Messages) {
			swept, err = status, p.sweep(gained || unsure)
		}
		p.failed("the station cannot look for work", err)
	}
}

// sweep does what lost bells would have caused. With idle, it also starts workers that have nothing queued.
func (p *post) sweep(idle bool) error {
	all := p.id.Session(ledger.Any)
	// The workers are noted first: one whose gate is then missing belongs to a session that is gone.
	gone := p.workingFor()
	gates, err := loadAll[ledger.Gate](p.ctx, p.stream, all.Gate())
	if err != nil {
		return err
	}
	filters := []string{all.Work(), all.Results()}
	if idle {
		filters = append(filters, all.Cursors())
	}
	stored := map[string]bool{}
	for _, filter := range filters {
		subjects, err := p.stream.Subjects(p.ctx, filter)
		if err != nil {
			return err
		}
		for subject := range subjects {
			stored[subject] = true
			if id, slot, hasSlot := ledger.Parse(subject); hasSlot && !gates[p.id.Session(id).Gate()].record.Over() {
				p.rouse(id, slot)
			}
		}
	}
	for subject, gate := range gates {
		id, _, _ := ledger.Parse(subject)
		if gate.record.State == task.Open {
			delete(gone, id)
		} else if !gate.record.Tidied || !stored[p.id.Session(id).Results()] {
			p.tend(id)
		}
		if gate.record.Finishing() {
			p.mu.Lock()
			p.unsure = true // it may be waiting for a lease to run out
			p.mu.Unlock()
		}
	}
	for id := range gone {
		p.tend(id)
	}
	if reading := p.session(p.id.DefaultSession()); gates[reading.Gate()].record.State == task.Open {
		for _, slot := range ledger.Slots(p.plan) {
			if p.plan.Tasks[slot.Task].Reads {
				p.rouse(reading.id, slot)
			}
		}
	}
	return nil
}

func (p *post) workingFor() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	sessions := map[string]bool{}
	for _, h := range p.slots {
		for id := range h.workers {
			sessions[id] = true
		}
	}
	return sessions
}
