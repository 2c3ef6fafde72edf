package compile

import (
	"cmp"
	"math"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// condition compiles an expression that must be a boolean. what describes it, for the error.
func (c *compiler) condition(e tree.Expr, what string) test {
	if c.specialise {
		switch e := e.(type) {
		case *tree.Present:
			return c.present(e)
		case *tree.Unary:
			if e.Op == syntax.Not {
				return c.negation(e)
			}
		case *tree.Chain:
			if op := e.Links[0].Op; op.IsLogical() || op.Compares() {
				return c.comparisonOrLogic(e)
			}
		}
	}
	inner := c.expr(e)
	return func(f *Frame) (bool, bool) {
		v, ok := inner(f)
		return v.Bool(), ok && (v.Kind() == value.KindBool || f.wrongKind(e, what, "a bool", v))
	}
}

func operandOf(op syntax.Op) string { return "an operand of `" + string(op) + "`" }

func (c *compiler) negation(e *tree.Unary) test {
	inner := c.condition(e.Operand, operandOf(e.Op))
	return func(f *Frame) (bool, bool) {
		holds, ok := inner(f)
		return !holds, ok
	}
}

func (c *compiler) comparisonOrLogic(e *tree.Chain) test {
	if e.Links[0].Op.IsLogical() {
		return c.logic(e)
	}
	first, comparisons := c.expr(e.First), make([]matcher, len(e.Links))
	for i := range e.Links {
		link := &e.Links[i]
		comparisons[i] = c.comparison(link, link.Op, link.Operand)
	}
	if equals := c.textTest(e); equals != nil {
		return func(f *Frame) (bool, bool) {
			if holds, decided := equals.Decide(f.Event); decided {
				return holds, true
			}
			v, ok := first(f)
			return equals.matches(v), ok
		}
	}
	return func(f *Frame) (holds, ok bool) {
		left, ok := first(f)
		for i := 0; ok && i < len(comparisons); i++ {
			holds, ok = comparisons[i](f, left)
			left = value.Bool(holds)
		}
		return holds, ok
	}
}

// TextTest is the commonest condition, `event.key == "text"`.
type TextTest struct {
	key  *value.Key // nil if the left side is anything else
	text string
}

// NewTextTest returns nil unless the program is just that.
func NewTextTest(p *tree.Program, options Options) *TextTest {
	if t := newCompiler(p, options).textTest(p.Body); t != nil && t.key != nil {
		return t
	}
	return nil
}

func (c *compiler) textTest(e tree.Expr) *TextTest {
	if chain, ok := e.(*tree.Chain); ok && len(chain.Links) == 1 && chain.Links[0].Op == syntax.Equal {
		if text, constant := c.constantText(chain.Links[0].Operand); constant {
			return &TextTest{c.eventKey(chain.First), text}
		}
	}
	return nil
}

// Decide needs no Frame. What it leaves undecided, such as a missing key, is for the program's Predicate.
func (t *TextTest) Decide(event value.Value) (holds, decided bool) {
	if r := event.Record(); r != nil && t.key != nil {
		v, found := r.Find(t.key)
		return t.matches(v), found
	}
	return false, false
}

func (t *TextTest) matches(v value.Value) bool { return isText(v) && v.Str() == t.text }

func (c *compiler) logic(e *tree.Chain) test {
	op := e.Links[0].Op
	operands := []test{c.condition(e.First, operandOf(op))}
	for _, link := range e.Links {
		operands = append(operands, c.condition(link.Operand, operandOf(op)))
	}
	exclusive, decisive := op == syntax.Xor, op == syntax.Or
	return func(f *Frame) (result, ok bool) {
		for _, operand := range operands {
			holds, ok := operand(f)
			if !ok || !exclusive && holds == decisive {
				return holds, ok
			}
			result = holds != (exclusive && result)
		}
		return result, true
	}
}

// matcher tests a value that the caller has evaluated.
type matcher func(f *Frame, v value.Value) (holds, ok bool)

// outcomes says whether a comparison holds for less, equal and greater.
var outcomes = map[syntax.Op][3]bool{
	syntax.Less: {true, false, false}, syntax.LessOrEqual: {true, true, false},
	syntax.Equal: {false, true, false}, syntax.NotEqual: {true, false, true},
	syntax.Greater: {false, false, true}, syntax.GreaterOrEqual: {false, true, true},
}

func isText(v value.Value) bool { return v.Kind() == value.KindString || v.Kind() == value.KindBytes }

// comparison compiles `v op operand`.
func (c *compiler) comparison(at syntax.Node, op syntax.Op, operand tree.Expr) matcher {
	compute, outcome := c.expr(operand), outcomes[op]
	equality := op == syntax.Equal || op == syntax.NotEqual
	general := func(f *Frame, left value.Value) (bool, bool) {
		right, ok := compute(f)
		switch {
		case !ok:
			return false, false
		case equality:
			same, ok := f.equal(at, left, right, 0)
			return same == outcome[1], ok
		case isText(left) && isText(right):
			return outcome[1+strings.Compare(left.Str(), right.Str())], true
		case left.IsInteger() && right.IsInteger():
			return outcome[1+compareIntegers(left, right)], true
		case left.IsNumber() && right.IsNumber():
			a, b := left.Float(), right.Float()
			return !math.IsNaN(a) && !math.IsNaN(b) && outcome[1+cmp.Compare(a, b)], true
		default:
			return false, f.undefined(at, op, left, right)
		}
	}
	if text, ok := c.constantText(operand); ok && equality {
		return func(_ *Frame, v value.Value) (bool, bool) { return (isText(v) && v.Str() == text) == outcome[1], true }
	}
	if k, ok := operand.(*tree.Constant); ok && c.specialise && k.Value.Kind() == value.KindInt {
		n := k.Value.Int()
		return func(f *Frame, v value.Value) (bool, bool) {
			if v.Kind() == value.KindInt {
				return outcome[1+cmp.Compare(v.Int(), n)], true
			}
			return general(f, v)
		}
	}
	return general
}

func compareIntegers(a, b value.Value) int {
	if a.Kind() != b.Kind() {
		return cmp.Compare(a.Kind(), b.Kind()) // every KindUint is above every KindInt
	}
	return cmp.Compare(a.Int(), b.Int())
}

// equal is `==`: numbers are equal across types and within machine epsilon, and strings equal binaries.
func (f *Frame) equal(at syntax.Node, a, b value.Value, depth int) (same, ok bool) {
	const epsilon = 0x1p-52
	switch {
	case isText(a):
		return isText(b) && a.Str() == b.Str(), true
	case a.IsInteger() && b.IsInteger():
		return compareIntegers(a, b) == 0, true
	case a.IsNumber() && b.IsNumber():
		x, y := a.Float(), b.Float()
		return x == y || math.Abs(x-y) < epsilon, true
	case a.Kind() != b.Kind() || a.Kind() < value.KindArray:
		return a.Kind() == b.Kind() && a.Bool() == b.Bool(), true
	case length(a) != length(b):
		return false, true
	case !f.descend(at, depth, length(a)):
		return false, false
	}
	same, ok = true, true
	if array := a.Array(); array != nil {
		left, right := array.Items(), b.Array().Items()
		for i := 0; same && i < len(left); i++ {
			same, ok = f.equal(at, left[i], right[i], depth+1)
		}
		return same, ok
	}
	fields := a.Record().Fields()
	for i := 0; same && i < len(fields); i++ {
		var other value.Value
		if other, same = b.Record().Get(fields[i].Key); same {
			same, ok = f.equal(at, fields[i].Value, other, depth+1)
		}
	}
	return same, ok
}
