package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// remembered is how long the registry describes a session whose storage is freed.
const remembered = 24 * time.Hour

// beginClose moves the gate, unless the session is already closing as harshly.
func (s session) beginClose(ctx context.Context, mode task.CloseMode, failure string) error {
	for {
		gate, err := s.loadGate(ctx)
		next, changed := gate.record.Closing(mode)
		if err != nil || !changed {
			return err
		}
		next.Failure = failure
		if err := s.write(ctx, gate.replacedBy(next)); !errors.Is(err, jet.ErrRefused) {
			return err
		}
	}
}

// write stores a conditional batch, and rings for it even if it was refused: an attempt that got no
// answer may be the cause.
func (s session) write(ctx context.Context, writes ...jet.Write) error {
	_, err := s.stream.Put(ctx, writes...)
	s.ring(writes...)
	return err
}

// advance makes the next move of a session that is draining, if one is due. Any number may try at
// once; those who lose are refused, and hear a bell.
func (s session) advance(ctx context.Context, gate stored[ledger.Gate]) (err error) {
	switch {
	case gate.record.State != task.Draining:
	case gate.record.Mode == task.Soft:
		err = s.advanceSoftly(ctx, gate)
	default:
		err = s.advanceHarshly(ctx, gate)
	}
	if errors.Is(err, jet.ErrRefused) {
		return nil
	}
	return err
}

func (s session) work(ctx context.Context) (queued, holding []ledger.Slot, err error) {
	subjects, err := s.stream.Subjects(ctx, s.Work())
	for subject := range subjects {
		if _, slot, _ := ledger.Parse(subject); subject == s.Hold(slot) {
			holding = append(holding, slot)
		} else {
			queued = append(queued, slot)
		}
	}
	return queued, holding, err
}

func (s session) advanceSoftly(ctx context.Context, gate stored[ledger.Gate]) error {
	queued, holding, err := s.work(ctx)
	if err != nil {
		return err
	}
	flush, closeNow := ledger.SoftMove(s.plan, queued, holding)
	// The gate is checked first: while a guarded commit is under way that is refused, and once it
	// is over the filter sees what it wrote.
	switch {
	case closeNow:
		closed := gate.record
		closed.State = task.Closed
		return s.write(ctx, gate.replacedBy(closed), s.guard(s.Work(), 0))
	case flush != nil:
		writes := []jet.Write{s.guard(s.Gate(), gate.seq)}
		for _, slot := range flush {
			writes = append(writes, jet.Write{Subject: s.Queue(slot), Data: ledger.FlushOrder(), If: s.Queues()})
		}
		return s.write(ctx, writes...)
	}
	return nil
}

// advanceHarshly stops every cursor, after which nothing can be committed and the rest can be counted.
func (s session) advanceHarshly(ctx context.Context, gate stored[ledger.Gate]) error {
	cursors, err := s.cursors(ctx)
	if err != nil {
		return err
	}
	if gate.record.Finishing() {
		if wait, err := s.anyInHand(ctx, cursors); wait || err != nil {
			return err
		}
	}
	for _, c := range cursors {
		if _, _, ofTask := ledger.Parse(c.subject); ofTask {
			if err := s.stop(ctx, c); err != nil {
				return err
			}
		}
	}
	backlog, err := s.backlog(ctx)
	if err != nil {
		return err
	}
	left, _ := backlog.Split(s.plan)
	closed := gate.record
	closed.State, closed.Discarded = task.Closed, left.Events
	return s.write(ctx, gate.replacedBy(closed))
}

func (s session) anyInHand(ctx context.Context, cursors []stored[ledger.Cursor]) (bool, error) {
	queued, _, err := s.work(ctx)
	if err != nil {
		return false, err
	}
	live, err := s.client.liveLeases(ctx)
	return slices.ContainsFunc(cursors, func(c stored[ledger.Cursor]) bool {
		_, slot, ofTask := ledger.Parse(c.subject)
		return ofTask && ledger.InHand(c.record, slices.Contains(queued, slot), s.flow.id.Holder(live, slot) != "")
	}), err
}

// stop ends a cursor for good, if it exists.
func (s session) stop(ctx context.Context, at stored[ledger.Cursor]) (err error) {
	for err == nil && at.seq != 0 && !at.record.Stopped {
		stopped := at.record
		stopped.Stopped = true
		if err = s.commit(ctx, &at, change{cursor: stopped}); errors.Is(err, errFenced) {
			at, err = load[ledger.Cursor](ctx, s.stream, at.subject)
		}
	}
	return err
}

// clear frees the storage of a closed session: all of it if no results are left, and else the rest.
func (s session) clear(ctx context.Context, gate stored[ledger.Gate]) error {
	results, err := s.stream.Subjects(ctx, s.Results())
	received := len(results) == 0
	if err != nil || !received && gate.record.Tidied {
		return err
	}
	if err := s.eachTransport(ctx, func(p task.Pipe) bool { return received || p.To != task.Door },
		func(ctx context.Context, t transport.Transport) error { return t.Drop(ctx, s.id) }); err != nil {
		return err
	}
	if received {
		entry := ledger.Entry{Flow: s.name, Deployment: s.flow.id, Final: new(s.describe(gate.record, nil, nil))}
		if _, err := s.client.registry.Put(ctx, jet.Write{Subject: ledger.EntryKey(s.id), Data: ledger.Encode(entry), TTL: remembered}); err != nil {
			return err
		}
		return s.stream.PurgeAll(ctx, s.All())
	}
	if err := errors.Join(s.stream.PurgeAll(ctx, s.Work()), s.stream.PurgeAll(ctx, s.States())); err != nil {
		return err
	}
	tidied := gate.record
	tidied.Tidied = true
	if _, err = s.stream.Put(ctx, gate.replacedBy(tidied)); errors.Is(err, jet.ErrRefused) {
		return nil
	}
	return err
}
