package graph

import (
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/syntax"
)

// The arrays of several `each` multiply, so that a small event could take for ever.
const maxGroupsPerEvent = 1_000_000

// taker takes an event for one of its groups. The event is lent, as copying it down a chain of calls is slow.
type taker func(ctx *event.Context, e *event.Event, group []value.Value) error

// grouper finds the groups of each event.
type grouper struct {
	*selector
	parts []compile.Expression
	take  taker

	event   event.Event     // in hand
	values  []value.Value   // the group in hand
	choices [][]value.Value // for each part that is an `each`
	arena   value.Arena     // for one of an event's many groups
}

func (s *selector) grouper(take taker) event.Receiver {
	// Without `group by` there is one group, of null.
	g := &grouper{selector: s, take: take, values: make([]value.Value, max(1, len(s.groups)))}
	g.choices = make([][]value.Value, len(s.groups))
	for _, part := range s.groups {
		g.parts = append(g.parts, compile.NewExpression(part.program, s.compile))
	}
	return g.receive
}

func (g *grouper) receive(ctx *event.Context, v, meta value.Value) {
	e := &g.event
	e.Value, e.Meta, g.frame.Context, g.frame.Event, g.frame.Meta = v, meta, ctx, v, meta
	count, err := g.evaluate()
	switch {
	case err != nil:
	case count == 1:
		err = g.take(ctx, e, g.values)
	default:
		e.Share()
		err = g.takeEach(ctx, *e, count)
	}
	if err != nil {
		g.fail(ctx, *e, err)
	}
}

// evaluate sets the values to the event's first group, and returns how many groups it has.
func (g *grouper) evaluate() (count int, err error) {
	count = 1
	for i, part := range g.parts {
		if g.values[i], err = part(&g.frame); err != nil {
			return 0, err
		}
		if !g.groups[i].each {
			continue
		}
		at, array := g.groups[i].program, g.values[i].Array()
		if array == nil {
			return 0, syntax.Errorf(at, "`each` needs an array, found %s", g.values[i].Kind())
		}
		g.choices[i] = array.Items()
		if count *= len(g.choices[i]); count > maxGroupsPerEvent {
			return 0, syntax.Errorf(at, "the event would be in more than %d groups", maxGroupsPerEvent)
		}
		if count > 0 {
			g.values[i] = g.choices[i][0]
		}
	}
	return count, nil
}

// takeEach goes through every combination, the first `each` fastest. A group that fails harms no other.
func (g *grouper) takeEach(ctx *event.Context, e event.Event, count int) (first error) {
	outer := ctx.Arena
	g.event = e
	ctx.Arena = &g.arena
	for combination := range count {
		for i, choices := range g.choices {
			if n := len(choices); n > 0 {
				g.values[i], combination = choices[combination%n], combination/n
			}
		}
		if err := g.take(ctx, &g.event, g.values); first == nil {
			first = err
		}
		g.arena.Reset()
	}
	ctx.Arena = outer
	return first
}

// setGroup sets what `group` reads: the values, and then all of them as JSON.
func (s *selector) setGroup(ctx *event.Context, values []value.Value) error {
	group := ctx.Arena.NewArray(len(values) + 1)
	for _, v := range values {
		group.Append(v)
	}
	if s.readsLabel {
		var err error
		if s.label, err = json.Append(s.label[:0], group.Value(), json.Style{Sorted: true}, ctx.Limits); err != nil {
			return s.placed(err)
		}
		group.Append(value.String(ctx.Arena.Copy(value.Borrow(s.label))))
	}
	s.frame.Group = group.Value().Share()
	return nil
}
