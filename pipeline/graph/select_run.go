package graph

import (
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// selector is one worker's running select.
type selector struct {
	*selection
	frame   compile.Frame
	compile compile.Options
	next    event.Receiver
	fail    failure
	result  compile.Expression
	accepts compile.Predicate // nil without `having`
	label   []byte
}

func (s *selection) start(w *wiring) (r running) {
	run := &selector{selection: s, compile: w.compiling(), next: w.port(OutPort).receive, fail: w.failure()}
	run.result = compile.NewExpression(s.target, run.compile)
	if s.having != nil {
		run.accepts = compile.NewPredicate(s.having, run.compile)
	}
	run.frame.Aggregates = make([]value.Value, firstCallSlot+len(s.calls))
	run.frame.Aggregates[cardinalitySlot] = value.Int(0)
	run.frame.Group = value.Freeze((*value.Arena)(nil).ArrayOf(value.Null(), value.String("[null]")))
	switch {
	case s.windows != nil:
		windowed := run.startWindows(w)
		r.receive, r.timed = run.grouper(windowed.add), windowed.chain
	case s.groups != nil:
		r.receive = run.grouper(run.emitForGroup)
	case s.target.IsEvent() && s.having == nil:
		r.receive = run.next
	default:
		r.receive = run.receive
	}
	if s.where != nil {
		r.receive = run.filter(s.where, r.receive)
	}
	return r
}

func (s *selector) filter(where *resolve.Program, next event.Receiver) event.Receiver {
	holds, frame := compile.NewPredicate(where, s.compile), &s.frame
	if s.groups != nil {
		frame = &compile.Frame{Aggregates: frame.Aggregates} // it must not see the last event's group
	}
	general := func(ctx *event.Context, v, meta value.Value) {
		frame.Context, frame.Event, frame.Meta = ctx, v, meta
		if ok, err := holds(frame); ok {
			next(ctx, frame.Event, frame.Meta)
		} else if err != nil {
			s.fail(ctx, event.Event{Value: v, Meta: meta}, err)
		}
	}
	test := compile.NewTextTest(where, s.compile)
	if test == nil {
		return general
	}
	return func(ctx *event.Context, v, meta value.Value) {
		if holds, decided := test.Decide(v); holds {
			next(ctx, v, meta)
		} else if !decided {
			general(ctx, v, meta)
		}
	}
}

func (s *selector) receive(ctx *event.Context, v, meta value.Value) {
	if err := s.emit(ctx, v, meta); err != nil {
		s.fail(ctx, event.Event{Value: v, Meta: meta}, err)
	}
}

// emit evaluates the target, and passes it on if `having` accepts it.
func (s *selector) emit(ctx *event.Context, v, meta value.Value) error {
	f := &s.frame
	f.Context, f.Event, f.Meta = ctx, v, meta
	v, err := s.result(f)
	if err != nil {
		return err
	}
	if s.accepts != nil {
		f.Event = v
		if ok, err := s.accepts(f); !ok {
			return err
		}
	}
	s.next(ctx, v, meta)
	return nil
}

func (s *selector) emitForGroup(ctx *event.Context, e *event.Event, group []value.Value) error {
	if err := s.setGroup(ctx, group); err != nil {
		return err
	}
	return s.emit(ctx, e.Value, e.Meta)
}

// placed gives a fault in the grouping of an event a position.
func (s *selector) placed(err error) error {
	if err == nil {
		return nil
	}
	return syntax.At(s.at, err)
}
