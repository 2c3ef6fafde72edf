package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"temblor/agent/station/task"
)

// mostSpent is how many sessions are remembered after their last result has been received.
const mostSpent = 1000

var errDefault = errors.New("the default session belongs to the flow's ordinary sources: it takes no events from outside, and is not closed")

// Open implements task.Sessions.
func (e *Engine) Open(_ context.Context, flow string) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.flows, func(d *deployed) bool { return d.Flow().Name == flow && d.Flow().Door() != nil })
	if i < 0 {
		return "", fmt.Errorf("`%s`: %w", flow, task.ErrNoFlow)
	}
	id := task.NewID()
	e.sessions[id] = e.newSession(e.flows[i].Program, id, id)
	return id, nil
}

func (e *Engine) session(id string) (*session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.sessions[id]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("`%s`: %w", id, task.ErrNoSession)
}

func (e *Engine) all() []*session {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.sessions))
}

// forget notes that nothing more can come of a session.
func (e *Engine) forget(s *session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spent = append(e.spent, s); len(e.spent) > mostSpent {
		if oldest := e.spent[0]; e.sessions[oldest.id] == oldest {
			delete(e.sessions, oldest.id)
		}
		e.spent[0], e.spent = nil, e.spent[1:]
	}
}

// Send implements task.Sessions.
func (e *Engine) Send(ctx context.Context, id string, lines []byte) error {
	s, err := e.session(id)
	if err != nil {
		return err
	}
	if s.isDefault() {
		return errDefault
	}
	return s.send(ctx, lines)
}

// Receive implements task.Sessions.
func (e *Engine) Receive(ctx context.Context, id string, deliver func(lines []byte) error) error {
	s, err := e.session(id)
	if err != nil {
		return err
	}
	return s.receive(ctx, deliver)
}

// Close implements task.Sessions.
func (e *Engine) Close(ctx context.Context, id string, mode task.CloseMode) (task.Session, error) {
	s, err := e.session(id)
	switch err = cmp.Or(err, mode.Validate()); {
	case err != nil:
		return task.Session{}, err
	case s.isDefault():
		return task.Session{}, errDefault
	}
	s.mu.Lock()
	s.close(mode)
	err = s.await(ctx, func() bool { return s.state == task.Closed })
	s.mu.Unlock()
	return s.describe(true), err
}

// Show implements task.Sessions.
func (e *Engine) Show(_ context.Context, id string) (task.Session, error) {
	s, err := e.session(id)
	if err != nil {
		return task.Session{}, err
	}
	return s.describe(true), nil
}

// List implements task.Sessions.
func (e *Engine) List(context.Context) ([]task.Session, error) {
	list := []task.Session{}
	for _, s := range e.all() {
		list = append(list, s.describe(false))
	}
	slices.SortFunc(list, task.OldestFirst)
	return list, nil
}
