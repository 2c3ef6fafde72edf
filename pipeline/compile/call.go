package compile

import (
	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

func (c *compiler) native(e *tree.Native) eval {
	if c.appends(e) {
		return c.changed(c.change(e, nil))
	}
	args, values := each(e.Args, c.expr), make([]value.Value, len(e.Args))
	invoke := c.invocation(e, values)
	return func(f *Frame) (value.Value, bool) {
		if !evaluate(f, args, values) {
			return value.Null(), false
		}
		return invoke(f)
	}
}

// invocation calls a native function on whatever args then holds.
func (c *compiler) invocation(e *tree.Native, args []value.Value) eval {
	call, unprepared := e.Prepare()
	plain := func(f *Frame) (v value.Value, ok bool) {
		err := unprepared
		if err == nil {
			v, err = call(f.Context, args)
		}
		return v, err == nil || f.failf(e, "`%s`: %w", e.Name, err)
	}
	var walked []int // the arguments that it reads all of, but for constants, which were measured when made
	for i, arg := range e.Args {
		if _, constant := arg.(*tree.Constant); e.Function.Whole && !constant {
			walked = append(walked, i)
		}
	}
	if !c.amplifies && walked == nil {
		return plain
	}
	return func(f *Frame) (value.Value, bool) {
		for _, i := range walked {
			if args[i].Kind() >= value.KindArray && !f.bounded(e.Args[i], args[i]) {
				return value.Null(), false
			}
		}
		v, ok := plain(f)
		return v, ok && f.affords(e, 0)
	}
}

// function is a compiled function. All its call sites in one program share it.
type function struct {
	params []*slot
	rest   *slot
	locals []*slot
	body   eval
	// recurredAt is the `recur` that is unwinding.
	recurredAt *tree.Recur
}

func (c *compiler) callee(source *tree.Function) *function {
	if fn := c.functions[source]; fn != nil {
		return fn
	}
	fn, caller := &function{locals: c.unbound(source.Variables)}, c.function
	for _, param := range source.Params {
		fn.params = append(fn.params, c.slot(param))
	}
	if source.Rest != nil {
		fn.rest = c.slot(source.Rest)
	}
	c.functions[source], c.function = fn, fn
	c.move(source.Body, always)
	fn.body = c.owned(source.Body)
	c.function = caller
	return fn
}

func (c *compiler) call(e *tree.Call) eval {
	fn := c.callee(e.Function)
	args := make([]eval, len(fn.params))
	for i, param := range fn.params {
		if param.changed || !c.specialise {
			args[i] = c.owned(e.Args[i])
		} else {
			args[i] = c.expr(e.Args[i])
		}
	}
	slots := fn.params
	if fn.rest != nil {
		args, slots = append(args, c.array(e.Args[len(args):])), append(slots[:len(slots):len(slots)], fn.rest)
	}
	pass := passing(args, slots)
	return func(f *Frame) (value.Value, bool) {
		if !pass(f) {
			return value.Null(), false
		}
		v, ok := fn.run(f, e)
		if !ok && f.err.Span.Source != e.Source {
			f.err = f.err.From(e)
		}
		return v, ok
	}
}

// passing evaluates every argument before it sets any slot, as an argument may read or set them.
func passing(args []eval, slots []*slot) effect {
	values := make([]value.Value, len(args))
	return func(f *Frame) bool {
		if !evaluate(f, args, values) {
			return false
		}
		for i, s := range slots {
			s.value = values[i]
		}
		return true
	}
}

func (fn *function) run(f *Frame, at syntax.Node) (value.Value, bool) {
	for turn := 1; f.step(at); turn++ {
		for _, local := range fn.locals {
			local.set = false
		}
		if v, ok := fn.body(f); ok || f.signal != recurring {
			return v, ok
		}
		if limit := f.Context.Limits.Depth; turn >= limit {
			err := &codec.LimitError{What: "the recursion is deeper", Limit: limit, Unit: "levels", Setting: codec.DepthSetting}
			return value.Null(), f.fail(syntax.At(fn.recurredAt, err).From(at))
		}
	}
	return value.Null(), false
}

func (c *compiler) recur(e *tree.Recur) eval {
	fn := c.function
	c.moveArguments(e.Args, make([]*slot, len(e.Args)), func(v *tree.Variable) bool { return c.slot(v) != fn.rest })
	pass := passing(each(e.Args, c.owned), fn.params)
	return func(f *Frame) (value.Value, bool) {
		if pass(f) {
			f.signal, fn.recurredAt = recurring, e
		}
		return value.Null(), false
	}
}
