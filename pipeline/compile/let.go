package compile

import (
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/journal"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// place is the target of a `let`.
type place struct {
	path  *tree.Path
	root  syntax.Root
	local *slot // if not nil, the root instead
	keys  []name
	texts []string // of the keys, in this run
	// inState means that the place is on the heap, where the live variables may be looking.
	inState bool
	live    []*slot
	// edits is for what open last returned. It is nil unless that is state, and has a journal.
	edits *journal.Edits
}

func (c *compiler) place(e *tree.Let) *place {
	p := &place{path: e.Target, texts: make([]string, len(e.Target.Segments))}
	for _, s := range e.Target.Segments {
		p.keys = append(p.keys, c.name(s.Index))
	}
	switch base := e.Target.Base.(type) {
	case *tree.Local:
		p.local = c.slot(base.Variable)
	case *tree.Root:
		if p.root, p.inState = base.Root, base.Root == syntax.RootState; p.inState {
			p.live = c.liveFrom(e.Resumes)
		}
	}
	return p
}

func (p *place) holder(f *Frame) *value.Value {
	switch {
	case p.local != nil:
		return &p.local.value
	case p.inState:
		return &f.State
	case p.root == syntax.RootMeta:
		return f.meta()
	default:
		return &f.Event
	}
}

// open makes changeable each container from the root down through the first n keys, with a new
// record for a missing key, and returns the last.
func (p *place) open(f *Frame, n int) (v value.Value, ok bool) {
	for i := range p.keys {
		if p.texts[i], ok = p.keys[i].text(f); !ok {
			return v, false
		}
	}
	arena := f.Context.Arena
	if p.inState {
		arena, p.edits = nil, f.Edits
		for _, s := range p.live {
			s.value.Share()
		}
	} else if p.local != nil && !p.local.set {
		return v, f.unset(p.path.Base.(*tree.Local))
	}
	holder := p.holder(f)
	v = holder.Own(arena)
	*holder = v
	for i := range n {
		record := v.Record()
		if record == nil {
			return v, p.notRecord(f, i, v)
		}
		if v, ok = record.OwnField(p.texts[i]); !ok {
			p.keys[i].add(record, p.texts[i], arena.NewRecord(0).Value())
			v, _ = record.OwnField(p.texts[i])
			if p.edits.Set(p.texts[i]); p.inState {
				f.spent.grown += 2 * heapKeyBytes // the key, and its record
			}
		}
		if p.edits != nil {
			p.edits = p.edits.Field(p.texts[i])
		}
	}
	return v, true
}

// gathers reports whether the place's growth is counted. Counting the keys of an event is too slow.
func (p *place) gathers() bool { return p.inState || p.local != nil }

func (p *place) notRecord(f *Frame, i int, v value.Value) bool {
	err := syntax.Errorf(p.path.Segments[i], "cannot set the key %s of %s, which is not a record", quoted(p.texts[i]), kindOf(v))
	if i == 0 && p.inState && v.IsNull() {
		err.Hint = "give it a first value: `state {}` in the definition, or `let state = {}`"
	}
	return f.fail(err)
}

// admit checks a value that is about to lie levels below the place, if that outlasts the run.
func (p *place) admit(f *Frame, at syntax.Node, v value.Value, levels int) bool {
	if !p.inState && (p.local != nil || v.Kind() < value.KindArray) {
		return true
	}
	size, ok := f.measure(at, v, len(p.keys)+levels)
	if p.inState {
		f.spent.kept += size
	}
	return ok
}

// store assigns v, which has been marked if it has another holder.
func (p *place) store(f *Frame, v value.Value) bool {
	if !p.admit(f, p.path, v, 0) {
		return false
	}
	if p.inState {
		v = value.Keep(v)
	}
	last := len(p.keys) - 1
	if last < 0 {
		if *p.holder(f) = v; p.local != nil {
			p.local.set = true
		} else if p.inState {
			f.Edits.Replace()
		} else if !f.inArena(v) {
			v.Share() // writes to state do not look at the event
		}
		return true
	}
	parent, ok := p.open(f, last)
	if !ok || parent.Kind() != value.KindRecord {
		return ok && p.notRecord(f, last, parent)
	}
	if key := &p.keys[last]; key.compute != nil && p.gathers() {
		from := length(parent)
		key.set(parent.Record(), p.texts[last], v)
		f.grew(parent, from, p.inState)
	} else {
		key.set(parent.Record(), p.texts[last], v)
	}
	p.edits.Set(p.texts[last])
	return true
}

func (c *compiler) let(e *tree.Let) eval {
	if c.specialise && c.updates(e.Target, e.Value) {
		return c.update(e)
	}
	p, compile := c.place(e), c.shared
	switch whole := len(p.keys) == 0; {
	case p.local != nil && whole:
		assigned := e.Target.Base.(*tree.Local).Variable
		c.move(e.Value, func(v *tree.Variable) bool { return v == assigned })
		compile = c.owned
	case p.local != nil:
		p.local.changed = true
	case c.fresh(e.Value):
		compile = c.expr
	}
	compute := compile(e.Value)
	return func(f *Frame) (value.Value, bool) {
		v, ok := compute(f)
		return v, ok && p.store(f, v)
	}
}

// updates reports whether e is, or can end in, a change to the very thing that target names.
func (c *compiler) updates(target *tree.Path, e tree.Expr) bool {
	switch e := e.(type) {
	case *tree.Block:
		return c.updates(target, e.Exprs[len(e.Exprs)-1])
	case *tree.Match:
		return slices.ContainsFunc(e.Arms, func(arm tree.Arm) bool { return c.updates(target, arm.Body) })
	default:
		return samePlace(target, c.targetOf(e))
	}
}

// samePlace reports whether e reads what target names.
func samePlace(target *tree.Path, e tree.Expr) bool {
	if len(target.Segments) == 0 {
		return sameValue(target.Base, e)
	}
	return sameValue(target, e)
}

// sameValue reports whether two expressions of the kinds that paths are usually made of must be equal.
func sameValue(a, b tree.Expr) bool {
	alike := false
	switch a := a.(type) {
	case *tree.Constant:
		b, ok := b.(*tree.Constant)
		return ok && a.Value.Kind() < value.KindArray && value.Equal(a.Value, b.Value)
	case *tree.Root:
		return tree.IsRoot(b, a.Root)
	case *tree.Local:
		b, ok := b.(*tree.Local)
		return ok && a.Variable == b.Variable
	case *tree.Path:
		b, ok := b.(*tree.Path)
		alike = ok && slices.EqualFunc(a.Segments, b.Segments, func(s, t tree.Segment) bool { return s.Until == nil && t.Until == nil })
	case *tree.Text:
		_, alike = b.(*tree.Text)
	case *tree.Native:
		b, ok := b.(*tree.Native)
		alike = ok && a.Function == b.Function && !a.Function.Impure && !a.Function.Stateful
	}
	return alike && slices.EqualFunc(tree.Children(a), tree.Children(b), func(a, b syntax.Node) bool { return sameValue(a, b) })
}

// update compiles a `let` that alters its target in place. One around a `match` goes into each arm.
func (c *compiler) update(e *tree.Let) eval {
	inArm := func(v tree.Expr) eval {
		if samePlace(e.Target, v) {
			return c.expr(v)
		}
		return c.let(&tree.Let{Span: e.Span, Target: e.Target, Value: v, Resumes: e.Resumes})
	}
	switch v := e.Value.(type) {
	case *tree.Block:
		return c.block(v, inArm)
	case *tree.Match:
		return c.match(v, inArm)
	}
	p := c.place(e)
	if p.local != nil {
		p.local.changed = true
	}
	ch := c.change(e.Value, p)
	target := c.expr(ch.target)
	return func(f *Frame) (value.Value, bool) {
		v, ok := target(f)
		if !ok {
			return v, false
		}
		if result, done, ok := ch.prepare(f, v); done || !ok {
			return result, ok && p.store(f, result)
		}
		if v, ok = p.open(f, len(p.keys)); !ok || !p.gathers() {
			return v, ok && ch.apply(f, v, p.edits)
		}
		from := length(v)
		ok = ch.apply(f, v, p.edits)
		f.grew(v, from, p.inState)
		return v, ok
	}
}
