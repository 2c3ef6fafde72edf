package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// statement compiles an expression whose value is not used. One that can only compute is not
// evaluated at all, so it cannot fail either.
func (c *compiler) statement(e tree.Expr) eval {
	switch e := e.(type) {
	case *tree.Block:
		return c.block(e, c.statement)
	case *tree.Match:
		return c.match(e, c.statement)
	case *tree.For:
		loop := c.loop(e, c.statement)
		return func(f *Frame) (value.Value, bool) {
			target, ok := loop.target(f)
			return value.Null(), ok && loop.each(f, target, nil)
		}
	case *tree.Let, *tree.Emit, *tree.Drop:
		return c.expr(e)
	default:
		return func(*Frame) (value.Value, bool) { return value.Null(), true }
	}
}

// block compiles a block, and its last expression with the given function.
func (c *compiler) block(e *tree.Block, last func(tree.Expr) eval) eval {
	n := len(e.Exprs) - 1
	statements, result := each(e.Exprs[:n], c.statement), last(e.Exprs[n])
	return func(f *Frame) (value.Value, bool) {
		for _, statement := range statements {
			if v, ok := statement(f); !ok {
				return v, false
			}
		}
		return result(f)
	}
}

func (c *compiler) emit(e *tree.Emit) eval {
	port, result := c.name(e.Port), c.result(e.Value)
	return func(f *Frame) (value.Value, bool) {
		name, ok := port.text(f)
		if !ok {
			return value.Null(), false
		}
		if v, ok := result(f); ok {
			f.signal, f.emitted.Value, f.emitted.Port, f.emitted.Dropped = ended, v, name, false
		}
		return value.Null(), false
	}
}

type loop struct {
	at         *tree.For
	target     eval
	key, value *slot
	arms       []arm
}

func (c *compiler) loop(e *tree.For, body func(tree.Expr) eval) *loop {
	assigns := tree.Contains(e, func(n syntax.Node) bool {
		_, ok := n.(*tree.Let)
		return ok
	})
	target := c.expr
	if assigns {
		target = c.shared // the loop goes over the target as it was at the start
	}
	return &loop{e, target(e.Target), c.slot(e.Key), c.slot(e.Value), c.arms(e.Arms, body)}
}

// each runs the loop, and adds each result to into unless that is nil. Anything but a container is empty.
func (l *loop) each(f *Frame, target value.Value, into *accumulator) bool {
	var items []value.Value
	var fields []value.Field
	if array := target.Array(); array != nil {
		items = array.Items()
	} else if record := target.Record(); record != nil {
		fields = record.Fields()
	}
	for i := 0; i < len(items)+len(fields) && (into == nil || !into.decided); i++ {
		if fields != nil {
			l.key.value, l.value.value = value.String(fields[i].Key), f.lend(fields[i].Value)
		} else {
			l.key.value, l.value.value = value.Int(int64(i)), f.lend(items[i])
		}
		if !f.step(l.at) {
			return false
		}
		body, ok := choose(f, l.arms, value.Null())
		if ok && body != nil {
			var v value.Value
			v, ok = body(f)
			ok = ok && (into == nil || into.add(f, v))
		}
		if !ok {
			return false
		}
	}
	return true
}

// accumulator folds the results of a loop. A container in it is changeable.
type accumulator struct {
	*operation
	total   value.Value
	decided bool
}

func (c *compiler) fold(e *tree.For) eval {
	loop, initial, fresh := c.loop(e, c.expr), c.expr(e.Initial), c.fresh(e.Initial)
	into := &accumulator{operation: newOperation(e.Fold, e)}
	unguarded := e.Arms[len(e.Arms)-1].Guard == nil
	return func(f *Frame) (value.Value, bool) {
		target, ok := loop.target(f)
		if !ok {
			return target, false
		}
		if into.total, ok = initial(f); !ok {
			return target, false
		}
		if into.decided = false; into.total.Kind() >= value.KindArray {
			room := 0
			if unguarded && into.total.Kind() == value.KindArray && target.Kind() >= value.KindArray {
				room = length(target)
			}
			into.total = f.changeable(into.total, fresh && room == 0, room)
		}
		ok = loop.each(f, target, into)
		return into.total, ok
	}
}

func (a *accumulator) add(f *Frame, v value.Value) (ok bool) {
	switch kind := a.total.Kind(); {
	case kind >= value.KindArray && a.op != syntax.Add:
		return f.failf(a.at, "only `+` can fold into %s, not `%s`", kindOf(a.total), a.op)
	case kind == value.KindArray:
		a.total.Array().Append(v)
	case kind == value.KindRecord && v.Kind() != value.KindRecord:
		return f.wrongKind(a.at, "each result of a loop into a record", "a record", v)
	case kind == value.KindRecord:
		extend(a.total, v)
	case !a.op.IsLogical():
		a.total, ok = a.apply(f, a.total, v, false)
		return ok
	case kind != value.KindBool || v.Kind() != value.KindBool:
		return f.undefined(a.at, a.op, a.total, v)
	case a.op == syntax.Xor:
		a.total = value.Bool(a.total.Bool() != v.Bool())
	default:
		decisive := a.op == syntax.Or
		a.decided = a.total.Bool() == decisive || v.Bool() == decisive
		a.total = value.Bool(a.decided == decisive)
	}
	return true
}
