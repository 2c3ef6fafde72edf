package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

func root(r syntax.Root) eval {
	switch r {
	case syntax.RootEvent:
		return func(f *Frame) (value.Value, bool) { return f.Event, true }
	case syntax.RootMeta:
		return func(f *Frame) (value.Value, bool) { return *f.meta(), true }
	case syntax.RootState:
		return func(f *Frame) (value.Value, bool) { return f.State, true }
	case syntax.RootGroup:
		return func(f *Frame) (value.Value, bool) { return f.Group, true }
	case syntax.RootWindow:
		return func(f *Frame) (value.Value, bool) { return f.Window, true }
	default: // `args` in a program that is only checked
		return func(*Frame) (value.Value, bool) { return value.Null(), true }
	}
}

func (f *Frame) meta() *value.Value {
	if f.Meta.IsNull() {
		f.Meta = f.Context.Arena.NewRecord(0).Value()
	}
	return &f.Meta
}

func (f *Frame) unset(e *tree.Local) bool {
	return f.fail(syntax.Errorf(e, "`%s` has not been set", e.Variable.Name).WithHint("no `let` for it has run; a field of the event is `event." + e.Variable.Name + "`"))
}

func (c *compiler) local(e *tree.Local) eval {
	s := c.slot(e.Variable)
	return func(f *Frame) (value.Value, bool) { return s.value, s.set || f.unset(e) }
}

// name is a key, which is constant, or else computed for each use.
type name struct {
	constant value.Key
	compute  eval
}

// constantText returns the text of a constant string.
func (c *compiler) constantText(e tree.Expr) (string, bool) {
	if k, ok := e.(*tree.Constant); ok && c.specialise && k.Value.Kind() == value.KindString {
		return k.Value.Str(), true
	}
	return "", false
}

func (c *compiler) name(e tree.Expr) name {
	if text, ok := c.constantText(e); ok {
		return name{constant: value.NewKey(text)}
	}
	inner := c.expr(e)
	return name{compute: func(f *Frame) (value.Value, bool) {
		v, ok := inner(f)
		return v, ok && (v.Kind() == value.KindString || f.wrongKind(e, "the key of a record", "a string", v))
	}}
}

func (n *name) text(f *Frame) (string, bool) {
	if n.compute == nil {
		return n.constant.Name(), true
	}
	v, ok := n.compute(f)
	return v.Str(), ok
}

// set gives the key, whose text the caller has, a value.
func (n *name) set(r *value.Record, text string, v value.Value) {
	if n.compute == nil {
		r.Put(&n.constant, v)
	} else {
		r.Set(text, v)
	}
}

// segment is one step along a path: a constant key if index is nil, and a range if until is not.
type segment struct {
	key          value.Key
	index, until eval
	at           *tree.Segment
}

func (c *compiler) segments(e *tree.Path) (segments []segment, allKeys bool) {
	segments, allKeys = make([]segment, len(e.Segments)), true
	for i := range segments {
		s, at := &segments[i], &e.Segments[i]
		s.at = at
		if text, ok := c.constantText(at.Index); ok && at.Until == nil {
			s.key = value.NewKey(text)
			continue
		}
		if s.index, allKeys = c.expr(at.Index), false; at.Until != nil {
			s.until = c.expr(at.Until)
		}
	}
	return segments, allKeys
}

// eventKey returns the key of an expression that reads one constant key of the event, or else nil.
// That is the commonest operand, so its users look it up themselves before they call its closure.
func (c *compiler) eventKey(e tree.Expr) *value.Key {
	if path, ok := e.(*tree.Path); ok && len(path.Segments) == 1 && path.Segments[0].Until == nil && tree.IsRoot(path.Base, syntax.RootEvent) {
		if text, constant := c.constantText(path.Segments[0].Index); constant {
			return new(value.NewKey(text))
		}
	}
	return nil
}

// field returns the event's value for a key that may be nil, or else null.
func (f *Frame) field(key *value.Key) (v value.Value) {
	if r := f.Event.Record(); r != nil && key != nil {
		v, _ = r.Find(key)
	}
	return v
}

func (c *compiler) path(e *tree.Path) eval {
	base := c.expr(e.Base)
	segments, allKeys := c.segments(e)
	general := func(f *Frame) (value.Value, bool) {
		v, ok := base(f)
		for i := 0; ok && i < len(segments); i++ {
			v, _, ok = segments[i].follow(f, v, true)
		}
		return v, ok
	}
	if !allKeys || !tree.IsRoot(e.Base, syntax.RootEvent) {
		return general
	}
	return func(f *Frame) (value.Value, bool) {
		v := f.Event
		for i := range segments {
			r, found := v.Record(), false
			if r != nil {
				v, found = r.Find(&segments[i].key)
			}
			if !found {
				return general(f) // to word the error
			}
		}
		return v, true
	}
}

func (c *compiler) present(e *tree.Present) test {
	base, isSet := c.expr(e.Base), new(true)
	if local, ok := e.Base.(*tree.Local); ok {
		isSet = &c.slot(local.Variable).set
	}
	segments, _ := c.segments(&e.Path)
	return func(f *Frame) (bool, bool) {
		if !*isSet {
			return false, true
		}
		v, ok := base(f)
		found := ok
		for i := 0; found && i < len(segments); i++ {
			v, found, ok = segments[i].follow(f, v, false)
		}
		return found, ok
	}
}

// follow takes one step into v. Finding nothing there is an error only if it must be found.
func (s *segment) follow(f *Frame, v value.Value, must bool) (next value.Value, found, ok bool) {
	r := v.Record()
	if s.index == nil {
		if r != nil {
			next, found = r.Find(&s.key)
		}
		return next, found, found || !must || s.noKey(f, v, s.key.Name())
	}
	index, ok := s.index(f)
	switch {
	case !ok:
		return next, false, false
	case v.Kind() == value.KindArray && (s.until != nil || index.Kind() != value.KindString):
		return s.within(f, v.Array().Items(), index, must)
	case s.until == nil && index.Kind() == value.KindString:
		if r != nil {
			next, found = r.Get(index.Str())
		}
		return next, found, found || !must || s.noKey(f, v, index.Str())
	case !must:
		return next, false, true
	case r != nil && s.until == nil:
		return next, false, f.wrongKind(s.at, "the key of a record", "a string", index)
	default:
		return next, false, f.failf(s.at, "only an array has indexes and ranges, and this is %s", kindOf(v))
	}
}

func (s *segment) noKey(f *Frame, v value.Value, key string) bool {
	if r := v.Record(); r != nil {
		return f.missingKey(s.at, r, key)
	}
	return f.failf(s.at, "cannot read the key %s of %s, which is not a record", quoted(key), kindOf(v))
}

// within takes an item or a range of an array.
func (s *segment) within(f *Frame, items []value.Value, index value.Value, must bool) (next value.Value, found, ok bool) {
	if !f.isIndex(s.at.Index, index) {
		return next, false, false
	}
	from, length := index.Uint(), uint64(len(items))
	if s.until == nil {
		if from < length {
			return items[from], true, true
		}
		return next, false, !must || f.failf(s.at, "the index %d is outside an array of length %d", from, length)
	}
	until, ok := s.until(f)
	if !ok || !f.isIndex(s.at.Until, until) {
		return next, false, false
	}
	switch to := until.Uint(); {
	case to < from:
		return next, false, f.failf(s.at, "the range %d:%d ends before it starts", from, to)
	case to > length:
		return next, false, !must || f.failf(s.at, "the range %d:%d is outside an array of length %d", from, to, length)
	case !f.affords(s.at, int(to-from)*itemBytes):
		return next, false, false
	default:
		return f.Context.Arena.ArrayOf(items[from:to]...), true, true
	}
}

func (f *Frame) isIndex(at syntax.Node, v value.Value) bool {
	if !v.IsInteger() {
		return f.wrongKind(at, "the index of an array", "an integer", v)
	}
	return !isNegative(v) || f.failf(at, "the index of an array cannot be negative, and this is %d", v.Int())
}
