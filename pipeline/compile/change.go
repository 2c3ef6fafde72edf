package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/journal"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// change is an expression whose value is that of its target, altered: `patch`, `merge`, `+` and
// appending to an array. It has two phases, so that `let` can alter the target where it lies.
type change struct {
	target tree.Expr
	// prepare evaluates the operands and alters nothing. If done, result is the value and apply is not called.
	prepare func(f *Frame, target value.Value) (result value.Value, done, ok bool)
	// apply alters a changeable copy of the target, or the target itself, and notes how.
	apply func(f *Frame, container value.Value, noted *journal.Edits) bool
	// growth is how many members it is likely to add.
	growth int
}

// The functions that build an array up. Called as they are, they would copy it each time.
const (
	push        = "std::array::push"
	concatenate = "std::array::concatenate"
)

func (c *compiler) appends(e *tree.Native) bool {
	return c.specialise && (e.Name == push || e.Name == concatenate)
}

// targetOf returns what e alters, or nil if it is not a change.
func (c *compiler) targetOf(e tree.Expr) tree.Expr {
	switch e := e.(type) {
	case *tree.Patch:
		return e.Target
	case *tree.Merge:
		return e.Target
	case *tree.Chain:
		if len(e.Links) == 1 && e.Links[0].Op == syntax.Add {
			return e.First
		}
	case *tree.Native:
		if c.appends(e) {
			return e.Args[0]
		}
	}
	return nil
}

// change compiles a change to what lies in a place, or to a copy if that is nil. With a place,
// prepare finds every fault of the program, so that a failure leaves the target as it was.
func (c *compiler) change(e tree.Expr, in *place) change {
	var ch change
	switch e := e.(type) {
	case *tree.Patch:
		ch = c.patch(e, in)
	case *tree.Merge:
		ch = c.merge(e, in)
	case *tree.Chain:
		ch = c.addition(&e.Links[0], in)
	case *tree.Native:
		ch = c.appending(e, in)
	}
	ch.target = c.targetOf(e)
	return ch
}

// operand compiles a value that will lie levels below the target of a change.
func (c *compiler) operand(e tree.Expr, in *place, levels int) eval {
	inner := c.shared(e)
	if in == nil {
		return inner
	}
	return func(f *Frame) (value.Value, bool) {
		v, ok := inner(f)
		return v, ok && in.admit(f, e, v, levels)
	}
}

// changed compiles a change for its value.
func (c *compiler) changed(ch change) eval {
	target, fresh, amplifies := c.expr(ch.target), c.fresh(ch.target), c.amplifies
	return func(f *Frame) (value.Value, bool) {
		v, ok := target(f)
		if !ok {
			return v, false
		}
		if result, done, ok := ch.prepare(f, v); done || !ok {
			return result, ok
		}
		v = f.changeable(v, fresh, ch.growth)
		return v, ch.apply(f, v, nil) && (!amplifies || f.affords(ch.target, 0))
	}
}

func (c *compiler) addition(link *tree.Link, in *place) change {
	compute, add := c.operand(link.Operand, in, 0), newOperation(link.Op, link)
	var right value.Value
	return change{
		prepare: func(f *Frame, left value.Value) (result value.Value, done, ok bool) {
			if right, ok = compute(f); !ok || add.joins(left, right) {
				return result, false, ok && f.affords(link, length(right)*itemBytes)
			}
			result, ok = add.apply(f, left, right, false)
			return result, true, ok
		},
		apply: func(_ *Frame, container value.Value, noted *journal.Edits) bool {
			if noted != nil {
				noteExtension(noted, container, right)
			}
			extend(container, right)
			return true
		},
	}
}

func noteExtension(noted *journal.Edits, container, more value.Value) {
	if array := container.Array(); array != nil {
		noted.Extend(array)
		return
	}
	for _, field := range more.Record().Fields() {
		noted.Set(field.Key)
	}
}

func (c *compiler) appending(e *tree.Native, in *place) change {
	levels, many := 1, e.Name == concatenate
	if many {
		levels = 0
	}
	compute, args := c.operand(e.Args[1], in, levels), make([]value.Value, 2)
	invoke := c.invocation(e, args)
	return change{
		growth: 1,
		prepare: func(f *Frame, array value.Value) (result value.Value, done, ok bool) {
			args[0] = array
			switch args[1], ok = compute(f); {
			case !ok || array.Kind() == value.KindArray && !many:
				return result, false, ok
			case array.Kind() == value.KindArray && args[1].Kind() == value.KindArray:
				return result, false, f.affords(e, length(args[1])*itemBytes)
			default:
				result, ok = invoke(f) // to word the error
				return result, true, ok
			}
		},
		apply: func(_ *Frame, array value.Value, noted *journal.Edits) bool {
			noted.Extend(array.Array())
			if many {
				extend(array, args[1])
			} else {
				array.Array().Append(args[1])
			}
			return true
		},
	}
}

func (c *compiler) merge(e *tree.Merge, in *place) change {
	compute := c.operand(e.With, in, 0)
	var with value.Value
	return change{
		growth: 2,
		prepare: func(f *Frame, target value.Value) (result value.Value, done, ok bool) {
			if target.Kind() != value.KindRecord {
				return result, false, f.wrongKind(e.Target, "the target of `merge`", "a record", target)
			}
			with, ok = compute(f)
			return result, false, ok && f.isRecordToMerge(e.With, with)
		},
		apply: func(f *Frame, record value.Value, noted *journal.Edits) bool {
			return f.merge(e, record.Record(), with.Record(), true, 0, noted)
		},
	}
}

func (f *Frame) isRecordToMerge(at syntax.Node, v value.Value) bool {
	return v.Kind() == value.KindRecord || f.wrongKind(at, "what is merged in", "a record", v)
}

// merge gives into the keys of from that it lacks, and goes on down where both hold a record.
// Any other key that both have takes its value from from only if replace is true.
func (f *Frame) merge(at syntax.Node, into, from *value.Record, replace bool, depth int, noted *journal.Edits) bool {
	fields := from.Fields()
	if !f.descend(at, depth, len(fields)) || depth > 0 && !f.affords(at, 0) {
		return false
	}
	for i := range fields {
		key, v := fields[i].Key, fields[i].Value
		switch old, found := into.Get(key); {
		case old.Kind() == value.KindRecord && v.Kind() == value.KindRecord:
			old, _ = into.OwnField(key)
			if !f.merge(at, old.Record(), v.Record(), replace, depth+1, noted.Field(key)) {
				return false
			}
		case replace || !found:
			into.Set(key, v)
			noted.Set(key)
		}
	}
	return true
}
