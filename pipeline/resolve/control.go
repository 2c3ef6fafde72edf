package resolve

import (
	"cmp"

	"temblor/pipeline/extract"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// body resolves a block, whose value may be that of the enclosing function.
func (r *resolver) body(exprs []syntax.Expr, tail bool) tree.Expr {
	last := len(exprs) - 1
	resolved := r.exprs(exprs[:last])
	if tail {
		r.tail = exprs[last]
	}
	return block(append(resolved, r.expr(exprs[last])))
}

func (r *resolver) match(e *syntax.Match) tree.Expr {
	tail := r.tail == e
	m := &tree.Match{Span: e.Span, Target: r.expr(e.Target)}
	r.conditional++
	for _, arm := range e.Arms {
		m.Arms = append(m.Arms, r.arm(arm, tail))
	}
	r.conditional--
	return m
}

func (r *resolver) arm(arm syntax.Arm, tail bool) tree.Arm {
	pattern := r.pattern(arm.Pattern)
	for bind, ok := pattern.(*tree.BindPattern); ok; bind, ok = bind.Pattern.(*tree.BindPattern) {
		defer r.bind(bind.Variable.Name, bind.Variable)()
	}
	return tree.Arm{Pattern: pattern, Guard: r.expr(arm.Guard), Body: r.body(arm.Body, tail)}
}

func (r *resolver) forLoop(e *syntax.For) tree.Expr {
	loop := &tree.For{
		Span: e.Span, Target: r.expr(e.Target), Initial: r.expr(e.Initial), Fold: cmp.Or(e.Fold, syntax.Add),
		Key: r.newVariable(e.Arms[0].Key.Name, true), Value: r.newVariable(e.Arms[0].Value.Name, true),
	}
	if loop.Initial == nil {
		loop.Initial = &tree.Constant{Span: e.Span, Value: emptyArray()}
	}
	r.readsAllOf(loop.Target)
	r.facts.Amplifies = true
	defer r.revisit(e)()
	r.conditional++
	for _, arm := range e.Arms {
		unbindKey, unbindValue := r.bind(arm.Key.Name, loop.Key), r.bind(arm.Value.Name, loop.Value)
		loop.Arms = append(loop.Arms, tree.Arm{Guard: r.expr(arm.Guard), Body: r.body(arm.Body, false)})
		unbindValue()
		unbindKey()
	}
	r.conditional--
	return loop
}

// revisit notes that the start of n can run after what is resolved until the result is called.
func (r *resolver) revisit(n syntax.Node) (done func()) {
	outer := r.revisited
	r.revisited = cmp.Or(outer, n)
	return func() { r.revisited = outer }
}

func (r *resolver) patterns(list []syntax.Pattern) []tree.Pattern {
	resolved := make([]tree.Pattern, len(list))
	for i, p := range list {
		resolved[i] = r.pattern(p)
	}
	return resolved
}

func (r *resolver) pattern(p syntax.Pattern) tree.Pattern {
	r.depth++
	defer func() { r.depth-- }()
	r.reach(p, r.depth)
	switch p := p.(type) {
	case *syntax.ValuePattern:
		return &tree.ValuePattern{Span: p.Where(), Value: r.expr(p.Expr)}
	case *syntax.ExtractPattern:
		if _, err := extract.Compile(p.Name, p.Text, extract.Options{Limits: r.scope.loader.limits}); err != nil {
			panic(syntax.At(p, err))
		}
		return &tree.ExtractPattern{Span: p.Span, Name: p.Name, Text: p.Text}
	case *syntax.BindPattern:
		if _, extracts := p.Pattern.(*syntax.ExtractPattern); !extracts {
			r.facts.Amplifies = true
		}
		return &tree.BindPattern{Span: p.Span, Variable: r.newVariable(p.Name.Name, true), Pattern: r.pattern(p.Pattern)}
	case *syntax.RecordPattern:
		record := &tree.RecordPattern{Span: p.Span}
		for _, test := range p.Tests {
			record.Tests = append(record.Tests, r.fieldTest(test))
		}
		return record
	case *syntax.ArrayPattern:
		return &tree.ArrayPattern{Span: p.Span, Items: r.patterns(p.Items)}
	case *syntax.TuplePattern:
		return &tree.TuplePattern{Span: p.Span, Items: r.patterns(p.Items), Open: p.Open}
	default:
		return &tree.AnyPattern{Span: p.Where()}
	}
}

func (r *resolver) fieldTest(test syntax.FieldTest) tree.FieldTest {
	resolved := tree.FieldTest{Span: test.Span, Key: test.Key, Op: test.Op, Operand: r.expr(test.Operand)}
	switch {
	case test.Pattern != nil:
		resolved.Pattern = r.pattern(test.Pattern)
	case test.Operand == nil && !test.Absent:
		resolved.Pattern = &tree.AnyPattern{Span: test.Span}
	}
	return resolved
}
