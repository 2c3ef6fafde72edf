package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// arm is one case. Its pattern and guard are nil if they always hold.
type arm struct {
	pattern matcher
	guard   test
	body    eval
}

func (c *compiler) arms(list []tree.Arm, body func(tree.Expr) eval) []arm {
	arms := make([]arm, len(list))
	for i, a := range list {
		if _, anything := a.Pattern.(*tree.AnyPattern); a.Pattern != nil && !anything {
			arms[i].pattern = c.pattern(a.Pattern, nil)
		}
		if a.Guard != nil {
			arms[i].guard = c.condition(a.Guard, "a guard")
		}
		arms[i].body = body(a.Body)
	}
	return arms
}

// choose returns the body of the first arm that accepts v, or nil.
func choose(f *Frame, arms []arm, v value.Value) (body eval, ok bool) {
	for i := range arms {
		a, holds, ok := &arms[i], true, true
		if a.pattern != nil {
			holds, ok = a.pattern(f, v)
		}
		if holds && ok && a.guard != nil {
			holds, ok = a.guard(f)
		}
		if holds || !ok {
			return a.body, ok
		}
	}
	return nil, true
}

// run is a stretch of arms. If it has a table, they all want one string, which is the target or
// one key of it, to equal a constant, and only the arms filed under that string are tried.
type run struct {
	arms  []arm
	table map[string][]arm
	key   *value.Key
}

func (r *run) candidates(v value.Value) []arm {
	if r.table == nil {
		return r.arms
	}
	if r.key != nil {
		record := v.Record()
		if record == nil {
			return nil
		}
		v, _ = record.Find(r.key)
	}
	if !isText(v) {
		return nil
	}
	return r.table[v.Str()]
}

// discriminant is where an arm looks for a constant string, before it does anything else.
type discriminant struct {
	found, inField bool
	key            string
}

func (c *compiler) discriminant(p tree.Pattern) (d discriminant, text string) {
	switch p := p.(type) {
	case *tree.BindPattern:
		return c.discriminant(p.Pattern)
	case *tree.ValuePattern:
		text, d.found = c.constantText(p.Value)
	case *tree.RecordPattern:
		if len(p.Tests) > 0 && p.Tests[0].Op == syntax.Equal {
			d.inField, d.key = true, p.Tests[0].Key
			text, d.found = c.constantText(p.Tests[0].Operand)
		}
	}
	return d, text
}

func (c *compiler) runs(list []tree.Arm, arms []arm) []run {
	const worthATable = 4
	var runs []run
	for start, end := 0, 0; start < len(arms); start = end {
		first, _ := c.discriminant(list[start].Pattern)
		table := map[string][]arm{}
		for ; end < len(arms); end++ {
			d, text := c.discriminant(list[end].Pattern)
			if d != first {
				break
			}
			table[text] = append(table[text], arms[end])
		}
		switch last := len(runs) - 1; {
		case first.found && end-start >= worthATable && first.inField:
			runs = append(runs, run{table: table, key: new(value.NewKey(first.key))})
		case first.found && end-start >= worthATable:
			runs = append(runs, run{table: table})
		case last >= 0 && runs[last].table == nil:
			runs[last].arms = arms[start-len(runs[last].arms) : end]
		default:
			runs = append(runs, run{arms: arms[start:end]})
		}
	}
	return runs
}

// match compiles a match, and the body of each arm with the given function.
func (c *compiler) match(e *tree.Match, body func(tree.Expr) eval) eval {
	target, runs := c.expr(e.Target), c.runs(e.Arms, c.arms(e.Arms, body))
	_, ofFunction := e.Arms[0].Pattern.(*tree.ArgumentsPattern)
	return func(f *Frame) (value.Value, bool) {
		v, ok := target(f)
		for i := 0; ok && i < len(runs); i++ {
			var body eval
			if body, ok = choose(f, runs[i].candidates(v), v); ok && body != nil {
				return body(f)
			}
		}
		if ok {
			what := kindOf(v)
			if ofFunction {
				what = "the arguments"
			}
			f.fail(syntax.Errorf(e, "no case matches %s", what).WithHint("add `case _ => ...` for everything else"))
		}
		return v, false
	}
}
