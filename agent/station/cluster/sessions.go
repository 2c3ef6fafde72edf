package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

// Open implements task.Sessions.
func (c *Client) Open(ctx context.Context, name string) (string, error) {
	f, err := c.deployed(ctx, name, "")
	if err != nil {
		return "", err
	}
	if f == nil || !slices.ContainsFunc(f.plan.Pipes, func(p task.Pipe) bool { return p.From == task.Door || p.To == task.Door }) {
		return "", fmt.Errorf("`%s`: %w", name, task.ErrNoFlow)
	}
	s := f.session(task.NewID())
	return s.id, s.open(ctx)
}

// open makes the session, unless it exists.
func (s session) open(ctx context.Context) error {
	entry := ledger.Entry{Flow: s.name, Deployment: s.flow.id}
	if _, err := s.client.registry.Put(ctx, jet.Write{Subject: ledger.EntryKey(s.id), Data: ledger.Encode(entry)}); err != nil {
		return err
	}
	err := s.write(ctx, stored[ledger.Gate]{subject: s.Gate()}.replacedBy(ledger.Gate{State: task.Open, Opened: time.Now().UTC()}))
	if errors.Is(err, jet.ErrRefused) {
		return nil
	}
	return err
}

// found is a session as it is now: final if its storage is freed, and else with its gate.
type found struct {
	session
	gate  stored[ledger.Gate]
	final *task.Session
}

func (c *Client) find(ctx context.Context, id string) (found, error) {
	key := id
	if name, ok := strings.CutPrefix(id, task.DefaultPrefix); ok {
		if f, err := c.deployed(ctx, name, ""); err != nil {
			return found{}, err
		} else if f != nil {
			key = f.id.DefaultSession()
		}
	}
	// The second look is for a session that was freed between the reads.
	for looks := 0; looks < 2 && ledger.IsID(key); looks++ {
		entry, err := load[ledger.Entry](ctx, c.registry, ledger.EntryKey(key))
		if err != nil || entry.record.Final != nil {
			return found{final: entry.record.Final}, err
		}
		if entry.record.Deployment == "" {
			break
		}
		f, err := c.deployed(ctx, entry.record.Flow, entry.record.Deployment)
		if err != nil {
			return found{}, err
		}
		if f == nil {
			break
		}
		s := f.session(key)
		if gate, err := s.loadGate(ctx); gate.seq != 0 || err != nil && !errors.Is(err, jet.ErrNoStream) {
			return found{session: s, gate: gate}, err
		}
	}
	return found{}, fmt.Errorf("`%s`: %w", id, task.ErrNoSession)
}

// Close implements task.Sessions.
func (c *Client) Close(ctx context.Context, id string, mode task.CloseMode) (task.Session, error) {
	if err := mode.Validate(); err != nil {
		return task.Session{}, err
	}
	// However soon ctx ends, the closing begins and the state of things is told.
	lasting := context.WithoutCancel(ctx)
	s, err := c.find(lasting, id)
	if err == nil && s.final == nil {
		if s.isDefault() {
			return task.Session{}, errors.New("a flow's default session closes only when the flow is undeployed")
		}
		if err = s.beginClose(lasting, mode, ""); err == nil {
			err = s.awaitClosed(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		return task.Session{}, err
	}
	shown, err := c.Show(lasting, id)
	if err == nil && shown.State != task.Closed {
		err = ctx.Err()
	}
	return shown, err
}

// awaitClosed makes the moves itself, so that a hard or instant close needs no station.
func (s session) awaitClosed(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	news := newNudge()
	err := s.client.listen(ctx, func(string) { news.give() }, ledger.Bell(s.Gate()))
	for err == nil {
		var gate stored[ledger.Gate]
		if gate, err = s.loadGate(ctx); err != nil || gate.record.State != task.Draining {
			break
		}
		if err = s.advance(ctx, gate); err == nil {
			err = wait(ctx, news, lookAgain)
		}
	}
	return err
}

// Show implements task.Sessions.
func (c *Client) Show(ctx context.Context, id string) (task.Session, error) {
	live, err := c.liveLeases(ctx)
	if err != nil {
		return task.Session{}, err
	}
	return c.show(ctx, id, live)
}

func (c *Client) show(ctx context.Context, id string, live []ledger.Lease) (task.Session, error) {
	s, err := c.find(ctx, id)
	switch {
	case err != nil:
		return task.Session{}, err
	case s.final != nil:
		return *s.final, nil
	}
	backlog, err := s.backlog(ctx)
	return s.describe(s.gate.record, backlog, live), err
}

func (s session) describe(gate ledger.Gate, backlog ledger.Tally, live []ledger.Lease) task.Session {
	_, results := backlog.Split(s.plan)
	d := task.Session{
		ID: s.shownID(), Flow: s.name, State: gate.State, Opened: gate.Opened, Mode: gate.Mode,
		Discarded: gate.Discarded, Results: results.Events, Failure: gate.Failure,
	}
	for i, pipe := range s.plan.Pipes {
		stream := task.Stream{Pipe: pipe.Name, Transport: pipe.Transport, State: gate.State}
		if pipe.Transport == "local" {
			stream.Transport = "nats"
		}
		if pipe.To == task.Door || gate.State != task.Closed {
			stream.Depth = backlog[i].Events
		}
		if pipe.To != task.Door && gate.State != task.Closed {
			for partition := range s.plan.Tasks[pipe.To].Partitions {
				holder := s.flow.id.Holder(live, ledger.Slot{Task: pipe.To, Partition: partition})
				if holder != "" && !slices.Contains(stream.Stations, holder) {
					stream.Stations = append(stream.Stations, holder)
				}
			}
		}
		d.Streams = append(d.Streams, stream)
	}
	return d
}

// List implements task.Sessions.
func (c *Client) List(ctx context.Context) ([]task.Session, error) {
	entries, err := loadAll[ledger.Entry](ctx, c.registry, ledger.EntryKey(ledger.Any))
	if err != nil {
		return nil, err
	}
	var all []task.Session
	for subject, entry := range entries {
		one := entry.record.Final
		if one == nil {
			shown, err := c.show(ctx, strings.TrimPrefix(subject, ledger.EntryKey("")), nil)
			if errors.Is(err, task.ErrNoSession) {
				continue
			} else if err != nil {
				return nil, err
			}
			one = &shown
		}
		one.Streams = nil
		all = append(all, *one)
	}
	slices.SortFunc(all, task.OldestFirst)
	return all, nil
}
