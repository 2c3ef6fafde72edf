package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

// Send implements task.Sessions.
func (c *Client) Send(ctx context.Context, id string, lines []byte) error {
	s, err := c.awaitRoom(ctx, id)
	if err != nil {
		return err
	}
	packets, err := s.program.Admit(lines)
	if err != nil || len(packets) == 0 {
		return err
	}
	writes, err := s.ship(ctx, packets)
	if err != nil {
		return err
	}
	release, err := c.turns.take(ctx, s.Entrance())
	if err != nil {
		return err
	}
	defer release()
	for {
		at, err := load[ledger.Cursor](ctx, s.stream, s.Entrance())
		if err == nil {
			err = s.commit(ctx, &at, change{writes: writes, cursor: at.record.After(nil, packets), gate: s.gate.seq, receipt: s.Receipt(c.sender)})
		}
		switch {
		case err == nil:
			s.ring(writes...)
			return nil
		case errors.Is(err, errGateMoved):
			return fmt.Errorf("`%s`: %w", id, task.ErrNotOpen)
		case !errors.Is(err, errFenced):
			return err
		}
	}
}

func (c *Client) awaitRoom(ctx context.Context, id string) (found, error) {
	for {
		s, err := c.find(ctx, id)
		if err != nil {
			return s, err
		}
		if s.gate.record.State != task.Open {
			return s, fmt.Errorf("`%s`: %w", id, task.ErrNotOpen)
		}
		if s.isDefault() {
			return s, errors.New("a flow's default session takes only what its sources read")
		}
		if behind, err := s.behind(ctx); !behind || err != nil {
			return s, err
		}
		if err := wait(ctx, nil, lookForRoom); err != nil {
			return s, err
		}
	}
}

// Receive implements task.Sessions. Receivers on one client take turns; those on several may each
// be given the same result.
func (c *Client) Receive(ctx context.Context, id string, deliver func(lines []byte) error) error {
	s, err := c.find(ctx, id)
	if err != nil || s.final != nil {
		return err
	}
	release, err := c.turns.take(ctx, s.Exit())
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	news := newNudge()
	if err := c.listen(ctx, func(string) { news.give() }, ledger.Bell(s.Results()), ledger.Bell(s.Gate())); err != nil {
		return err
	}
	var purged uint64
	for {
		// The gate is read first, so that nothing can come after the last results.
		gate, err := s.loadGate(ctx)
		if errors.Is(err, jet.ErrNoStream) {
			return fmt.Errorf("`%s`: %w; its flow was undeployed", id, task.ErrNoSession)
		}
		if err != nil || gate.seq == 0 {
			return err
		}
		switch err := s.receiveQueued(ctx, gate.seq, &purged, deliver); {
		case errors.Is(err, errFenced):
			continue
		case err != nil:
			return err
		case gate.record.State == task.Closed:
			c.conn.Ring(ledger.Bell(s.Gate())) // it can be freed
			return nil
		}
		if err := wait(ctx, news, lookAgain); err != nil {
			return err
		}
	}
}

func (s session) receiveQueued(ctx context.Context, gate uint64, purged *uint64, deliver func(lines []byte) error) error {
	at, err := load[ledger.Cursor](ctx, s.stream, s.Exit())
	if err != nil {
		return err
	}
	if at.seq == 0 {
		// Made on its own, so that no later commit depends on the gate, and none can outlive the session.
		if err := s.commit(ctx, &at, change{gate: gate}); errors.Is(err, errGateMoved) {
			return errFenced
		} else if err != nil {
			return err
		}
	}
	in := s.inbox(s.Results(), 0)
	defer in.close()
	var lines []byte
	for {
		d, err := in.next(ctx, at.record.Through, mostStep)
		if err != nil {
			return err
		}
		// Before the first delivery, this is what a receiver that died may have left undone.
		if *purged < at.record.Through {
			if err := s.stream.Purge(ctx, s.Results(), at.record.Through); err != nil {
				return err
			}
			*purged = at.record.Through
		}
		if d.through == 0 {
			return nil
		}
		lines = lines[:0]
		for _, p := range d.packets {
			if lines, err = s.program.Render(lines, p); err != nil {
				return err
			}
		}
		if err := deliver(lines); err != nil {
			return err
		}
		next := at.record.After(d.packets, nil)
		next.Through = d.through
		// What was delivered is recorded even if the caller has had enough.
		if err := s.commit(context.WithoutCancel(ctx), &at, change{cursor: next}); err != nil {
			return err
		}
		in.done()
	}
}

// turns is a lock for each key.
type turns struct{ taken sync.Map }

func (t *turns) take(ctx context.Context, key string) (release func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, busy := t.taken.LoadOrStore(key, mine)
		if !busy {
			return func() { t.taken.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
