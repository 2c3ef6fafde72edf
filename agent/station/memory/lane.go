package memory

import (
	"context"
	"slices"

	"temblor/agent/station/program"
	"temblor/agent/station/task"
	"temblor/pipeline/connector"
)

// lane is one partition of a task within a session, whose lock guards it.
type lane struct {
	task, partition int
	woken           chan struct{}
	runner          *program.Runner // nil until it has started, and once it has ended
	queue           []parcel

	// due means that the runner wants a step, and held that the lane has work but must wait for others.
	due, held bool
	// holding is the last outcome's, and flush asks for that to be emitted.
	holding, flush bool
	// reading means that its sources have input, or may have more. readLast gives packets their turn.
	reading, readLast bool
}

func (l *lane) wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// lane returns a lane, which it starts if need be.
func (s *session) lane(number, partition int) *lane {
	if i := slices.IndexFunc(s.lanes, func(l *lane) bool { return l.task == number && l.partition == partition }); i >= 0 {
		return s.lanes[i]
	}
	return s.addLane(&lane{task: number, partition: partition})
}

func (s *session) addLane(l *lane) *lane {
	l.woken, s.lanes = make(chan struct{}, 1), append(s.lanes, l)
	if !s.ending {
		s.running.Go(func() { s.run(l) })
	}
	return l
}

// startReading opens the ordinary sources of a default session. After an error the session is closed.
func (s *session) startReading() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, t := range s.plan.Tasks {
		if !t.Reads {
			continue
		}
		runner, err := s.program.StartVolatile(number, 0, s.name)
		if err != nil {
			s.salvage = true
			s.close(task.Instant)
			_ = s.await(context.Background(), func() bool { return s.state == task.Closed })
			return err
		}
		s.addLane(&lane{task: number, runner: runner, reading: true, due: true})
	}
	return nil
}

// run is a lane's goroutine.
func (s *session) run(l *lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.runner == nil {
		s.mu.Unlock()
		runner, err := s.program.StartVolatile(l.task, l.partition, s.name)
		if s.mu.Lock(); err != nil {
			s.fail(err.Error())
			return
		}
		l.runner = runner
	}
	for !s.ending {
		if work, wanted := s.choose(l); wanted {
			s.step(l, work)
			continue
		}
		s.mu.Unlock()
		due := false
		select {
		case <-l.woken:
		case <-l.runner.Due():
			due = true
		case <-s.life.Done():
		}
		s.mu.Lock()
		l.due = l.due || due
	}
}

// choose picks a lane's next step. Its packets all stand for the same acknowledgement, and what is
// newly read has a step to itself: in a cycle that is never empty, mixed ones would wait for ever.
func (s *session) choose(l *lane) (work program.Work, wanted bool) {
	select {
	case <-l.runner.Due():
		l.due = true
	default:
	}
	behind := slices.ContainsFunc(s.queued[l.task+1:], func(bytes int) bool { return bytes >= s.budget/taskShare })
	if l.held = behind || s.clogged(); l.held || s.mode == task.Hard {
		return work, false
	}
	unread := false
	if l.reading {
		unread, _ = l.runner.Unread()
	}
	switch {
	case unread && s.admits() && (!l.readLast || len(l.queue) == 0):
		work.Read = true
	case len(l.queue) > 0:
		work.Ack = l.queue[0].ack
		for i, size := 0, 0; i < len(l.queue) && l.queue[i].ack == work.Ack && size < connector.ReadSize; i++ {
			work.Packets, size = append(work.Packets, l.queue[i].Packet), size+len(l.queue[i].Data)
		}
	case l.flush:
		work.Flush = true
	case !l.due:
		l.held = unread
		return work, false
	}
	l.due, l.readLast = false, work.Read
	return work, true
}

// step lets go of the lock while the runner works.
func (s *session) step(l *lane, work program.Work) {
	s.inFlight, s.stepping = s.inFlight+1, s.stepping+1
	s.mu.Unlock()
	outcome, err := l.runner.Advance(s.life, work)
	s.mu.Lock()
	if err != nil && s.life.Err() == nil {
		s.fail(err.Error())
	}
	if err != nil && !s.salvage {
		outcome.Finished = 0 // the sinks may not have taken what these led to
		outcome.Packets = slices.DeleteFunc(outcome.Packets, func(p task.Packet) bool { return s.plan.Pipes[p.Pipe].To != task.Door })
	}
	for i, p := range l.queue[:outcome.Finished] {
		s.remove(l, p)
		l.queue[i] = parcel{}
		p.ack.Release(true)
	}
	l.queue, l.holding, l.flush = l.queue[outcome.Finished:], outcome.Holding, l.flush && !work.Flush
	s.enqueue(outcome.Packets, outcome.Ack)
	// What a broken step took from a source that can replay it may not all have been run.
	outcome.Ack.Release(err == nil)
	if l.reading {
		unread, more := l.runner.Unread()
		l.reading = unread || more
	}
	s.inFlight, s.stepping = s.inFlight-1, s.stepping-1
	s.review()
}

// remove takes a queued parcel off the books.
func (s *session) remove(l *lane, p parcel) {
	s.depths[p.Pipe] -= p.Events
	s.queued[l.task], s.queuedBytes, s.inFlight = s.queued[l.task]-p.size(), s.queuedBytes-p.size(), s.inFlight-1
}
