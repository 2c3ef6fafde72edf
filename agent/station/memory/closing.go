package memory

import (
	"context"
	"slices"
	"time"

	"temblor/agent/station/task"
)

// lastStep is how long the steps in hand get after the grace period. What a cancelled one was
// running is kept whole, though some of it may have been delivered.
const lastStep = 100 * time.Millisecond

// close begins a closing, or makes the one under way harsher.
func (s *session) close(mode task.CloseMode) {
	if s.ending || mode.Harshness() <= s.mode.Harshness() {
		return
	}
	s.state, s.mode = task.Draining, mode
	for _, l := range s.lanes {
		if l.reading {
			l.runner.StopReading()
		}
	}
	s.review()
}

// fail closes the session at once, for a reason of the engine's. What ordinary sources read is not discarded.
func (s *session) fail(reason string) {
	if s.ending {
		return
	}
	s.failure, s.salvage = reason, s.isDefault()
	if s.engine.agent.Log.Error("a session has failed, and is closed", "flow", s.plan.Flow, "session", s.id, "error", reason); s.isDefault() {
		s.engine.agent.SetFailed()
	}
	s.close(task.Instant)
}

func (s *session) failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure != ""
}

func (s *session) reading() bool {
	return slices.ContainsFunc(s.lanes, func(l *lane) bool { return l.reading })
}

// review follows every change: it moves a closing on, and wakes whoever may be waiting for it.
func (s *session) review() {
	held := int64(s.queuedBytes + s.resultBytes)
	s.engine.held.Add(held - s.counted)
	s.counted = held
	inputEnded := (s.mode == task.Soft || s.isDefault()) && s.sending == 0 && s.inFlight == 0 && !s.reading()
	switch {
	case s.ending:
	case s.mode == task.Instant, s.mode == task.Hard && s.stepping == 0, inputEnded && !s.flushNext() && s.mode == task.Soft:
		s.ending = true
		s.cancel()
		go s.end()
	}
	for _, l := range s.lanes {
		if l.held {
			l.wake()
		}
	}
	if s.state == task.Closed && len(s.results) == 0 && !s.forgotten {
		s.forgotten = true
		s.engine.forget(s)
	}
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// flushNext has the first task that holds events emit them, as later ones may gather those in
// turn. It reports whether there is such a task.
func (s *session) flushNext() bool {
	first := len(s.plan.Tasks)
	for _, l := range s.lanes {
		if l.holding && !s.engine.agent.KeepWindowsOpen {
			first = min(first, l.task)
		}
	}
	for _, l := range s.lanes {
		if l.holding && l.task == first && !l.flush {
			l.flush = true
			l.wake()
		}
	}
	return first < len(s.plan.Tasks)
}

// end stops the runners once the lanes have returned, and disposes of the work that is left.
func (s *session) end() {
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		runner := l.runner
		if runner == nil {
			continue
		}
		if s.salvage && !s.engine.agent.KeepWindowsOpen {
			outcome := runner.Salvage()
			s.enqueue(outcome.Packets, outcome.Ack)
			outcome.Ack.Release(true)
		}
	}
	for _, l := range s.lanes {
		for _, p := range l.queue {
			s.remove(l, p)
			s.dispose(p, s.salvage, s.failure)
		}
		l.queue = nil
	}
	lanes, undelivered, keep := s.lanes, 0, s.salvage || s.isDefault()
	s.lanes = nil
	s.mu.Unlock()
	for _, l := range lanes {
		if l.runner == nil {
			continue
		}
		undelivered += l.runner.End(keep)
		if s.isDefault() {
			continue
		}
		if err := l.runner.RemoveState(); err != nil {
			s.engine.agent.Log.Warn("a closed session's files are left in the state folder", "session", s.id, "error", err)
		}
	}
	if s.mu.Lock(); keep {
		s.kept += undelivered
	}
	s.state = task.Closed
	s.review()
}

// dispose gives up on a parcel: it is left for its source to replay, or else kept or discarded.
func (s *session) dispose(p parcel, keep bool, why string) {
	replayed := s.program.Replayable(s.name)
	if s.discarded += p.Events; keep && !replayed {
		s.program.Keep(p.Packet, why)
		s.kept += p.Events
	}
	p.ack.Release(!replayed)
}

// retire closes the session softly or, once grace ends, at once. It returns the dead letters that that made.
func (s *session) retire(grace context.Context, why string) (kept int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	closed := func() bool { return s.state == task.Closed }
	if s.close(task.Soft); s.await(grace, closed) != nil && !s.ending {
		s.failure, s.salvage = why+" before the session's work was done", true
		s.engine.agent.Log.Warn("a session is closed with work undone, which its sources replay or is kept as dead letters",
			"flow", s.plan.Flow, "session", s.id)
		moment, cancel := context.WithTimeout(context.Background(), lastStep)
		defer cancel()
		if s.close(task.Hard); s.await(moment, closed) != nil {
			s.close(task.Instant)
		}
	}
	_ = s.await(context.Background(), closed)
	kept, s.kept = s.kept, 0
	return kept
}

// keepResults makes dead letters of a closed session's results, unless someone is there to receive them in time.
func (s *session) keepResults(grace context.Context) (kept int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.await(grace, func() bool { return s.receiving == 0 })
	for _, p := range s.results {
		s.depths[p.Pipe] -= p.Events
		s.dispose(p, true, "the result was not received before its flow was stopped")
	}
	s.results, s.resultBytes = nil, 0
	s.review()
	kept, s.kept = s.kept, 0
	return kept
}

// awaitInput reports whether the sources came to their end before ctx did.
func (s *session) awaitInput(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.await(ctx, func() bool { return !s.reading() }) == nil
}
