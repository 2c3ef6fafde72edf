package compile

import (
	"cmp"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Marking a container as shared is for ever, and costs its next writer a copy, so it is put off
// wherever that is safe:
//
//   - Only statements change anything, so an operand in flight is never marked.
//   - A fresh value, which nothing else holds, is not marked when a variable takes it. The last
//     read of a variable before it is replaced is fresh too: it moves.
//   - Only a write to state changes what is on the heap. A variable takes such a container
//     unmarked, and each write to state marks those that may be read afterwards.
//   - A function borrows an argument that it does not change.

// lend notes a second holder of v, if v could be changed other than through state.
func (f *Frame) lend(v value.Value) value.Value {
	if v.Kind() >= value.KindArray && f.inArena(v) {
		v.Share()
	}
	return v
}

// inArena reports whether v is a container of this event.
func (f *Frame) inArena(v value.Value) bool {
	if r := v.Record(); r != nil {
		return r.Arena() == f.Context.Arena
	}
	return v.Kind() == value.KindArray && v.Array().Arena() == f.Context.Arena
}

// fresh reports whether the value of e has no other holder, or is marked already.
func (c *compiler) fresh(e tree.Expr) bool {
	switch e := e.(type) {
	case *tree.Local:
		return c.moved[e]
	case *tree.Root, *tree.Path, *tree.Aggregate, *tree.Let:
		return false
	case *tree.Native:
		return c.appends(e)
	case *tree.Block:
		return c.fresh(e.Exprs[len(e.Exprs)-1])
	case *tree.Match:
		return !slices.ContainsFunc(e.Arms, func(arm tree.Arm) bool { return !c.fresh(arm.Body) })
	default:
		return c.specialise
	}
}

// owned compiles a value for a variable to hold.
func (c *compiler) owned(e tree.Expr) eval {
	if !c.specialise {
		return c.shared(e)
	}
	switch e := e.(type) {
	case *tree.Block:
		return c.block(e, c.owned)
	case *tree.Match:
		return c.match(e, c.owned)
	}
	inner := c.expr(e)
	if c.fresh(e) {
		return inner
	}
	return func(f *Frame) (value.Value, bool) {
		v, ok := inner(f)
		return f.lend(v), ok
	}
}

// shared compiles a value that must stay as it is while something else is changed.
func (c *compiler) shared(e tree.Expr) eval {
	inner := c.expr(e)
	if _, constant := e.(*tree.Constant); constant {
		return inner
	}
	return func(f *Frame) (value.Value, bool) {
		v, ok := inner(f)
		return v.Share(), ok
	}
}

// changeable returns a container like v that may be changed: v itself only if it is fresh.
func (f *Frame) changeable(v value.Value, fresh bool, extra int) value.Value {
	switch arena := f.Context.Arena; {
	case fresh:
		return v.Own(arena)
	case v.Kind() == value.KindArray:
		return v.Array().Clone(arena, extra).Value()
	default:
		return v.Record().Clone(arena, extra).Value()
	}
}

func (c *compiler) orderVariables(variables []*tree.Variable) {
	c.byLastRead = slices.SortedFunc(slices.Values(variables), func(a, b *tree.Variable) int { return cmp.Compare(a.LastRead, b.LastRead) })
	for _, v := range c.byLastRead {
		c.lastSlots = append(c.lastSlots, c.slot(v))
	}
}

// liveFrom returns the variables that are read at or after a source offset.
func (c *compiler) liveFrom(offset int) []*slot {
	i, _ := slices.BinarySearchFunc(c.byLastRead, offset, func(v *tree.Variable, offset int) int { return cmp.Compare(v.LastRead, offset) })
	return c.lastSlots[i:]
}

func mentions(n syntax.Node, v *tree.Variable) bool {
	return tree.Contains(n, func(n syntax.Node) bool {
		local, ok := n.(*tree.Local)
		return ok && local.Variable == v
	})
}

// move finds the reads that e builds its value on, and lets them hand their value over if the
// variable is dead once e has been evaluated.
func (c *compiler) move(e tree.Expr, dead func(*tree.Variable) bool) {
	if !c.specialise {
		return
	}
	// within goes on into an operand that is changed, given what is evaluated before and after that.
	within := func(operand tree.Expr, before, after []tree.Expr) {
		if _, direct := operand.(*tree.Local); !direct {
			after = slices.Concat(before, after)
		}
		c.move(operand, func(v *tree.Variable) bool {
			return dead(v) && !slices.ContainsFunc(after, func(e tree.Expr) bool { return mentions(e, v) })
		})
	}
	switch e := e.(type) {
	case *tree.Local:
		if dead(e.Variable) {
			c.moved[e], c.slot(e.Variable).changed = true, true
		}
	case *tree.Block:
		c.move(e.Exprs[len(e.Exprs)-1], dead)
	case *tree.Match:
		for _, arm := range e.Arms {
			c.move(arm.Body, dead)
		}
	case *tree.Merge:
		within(e.Target, []tree.Expr{e.With}, nil)
	case *tree.Patch:
		var before, after []tree.Expr
		for _, edit := range e.Edits {
			if before = append(before, edit.Key, edit.Value); edit.Verb == syntax.DefaultVerb {
				after = append(after, edit.Value)
			}
		}
		within(e.Target, before, after)
	case *tree.Chain:
		var operands []tree.Expr
		for _, link := range e.Links {
			operands = append(operands, link.Operand)
		}
		if e.Links[0].Op == syntax.Add {
			within(e.First, operands[:1], operands[1:])
		}
	case *tree.Native:
		if c.appends(e) {
			within(e.Args[0], e.Args[1:], nil)
		}
	case *tree.Call:
		c.moveArguments(e.Args, c.callee(e.Function).params, dead)
	}
}

// moveArguments is move for the arguments that their parameters may change.
func (c *compiler) moveArguments(args []tree.Expr, params []*slot, dead func(*tree.Variable) bool) {
	const fewEnough = 32 // the search is quadratic
	for i, param := range params {
		if len(args) > fewEnough || param != nil && !param.changed {
			continue
		}
		others := slices.Concat(args[:i], args[i+1:])
		c.move(args[i], func(v *tree.Variable) bool {
			return dead(v) && !slices.ContainsFunc(others, func(e tree.Expr) bool { return mentions(e, v) })
		})
	}
}

func always(*tree.Variable) bool { return true }
