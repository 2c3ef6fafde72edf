package compile

import (
	"math"
	"math/bits"

	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Two integers that are not negative work as unsigned 64-bit ones, two that fit 63 bits and a
// sign as signed ones, and any other two numbers as floats.

// operator is one arithmetic operator on each kind of number. A nil function is not defined.
type operator struct {
	unsigned func(a, b uint64) (value.Value, fault)
	signed   func(a, b int64) (value.Value, fault)
	float    func(a, b float64) float64
	bool     func(a, b bool) bool
}

type fault string

const (
	overflow fault = "the result of `%s` does not fit a 64-bit integer"
	byZero   fault = "`%s` cannot divide by zero"
	badShift fault = "`%s` can only shift by 0 to 63 bits"
)

func faultIf(happened bool, why fault) fault {
	if happened {
		return why
	}
	return ""
}

func isNegative(v value.Value) bool { return v.Kind() == value.KindInt && v.Int() < 0 }

var operators = map[syntax.Op]*operator{
	syntax.Add: {
		unsigned: func(a, b uint64) (value.Value, fault) { return value.Uint(a + b), faultIf(a+b < a, overflow) },
		signed: func(a, b int64) (value.Value, fault) {
			return value.Int(a + b), faultIf((a+b < a) != (b < 0), overflow)
		},
		float: func(a, b float64) float64 { return a + b },
	},
	syntax.Subtract: {
		unsigned: func(a, b uint64) (value.Value, fault) {
			if a >= b {
				return value.Uint(a - b), ""
			}
			return value.Int(int64(a - b)), faultIf(b-a > 1<<63, overflow)
		},
		signed: func(a, b int64) (value.Value, fault) {
			return value.Int(a - b), faultIf((a-b > a) != (b < 0), overflow)
		},
		float: func(a, b float64) float64 { return a - b },
	},
	syntax.Multiply: {
		unsigned: func(a, b uint64) (value.Value, fault) {
			high, low := bits.Mul64(a, b)
			return value.Uint(low), faultIf(high != 0, overflow)
		},
		signed: func(a, b int64) (value.Value, fault) {
			return value.Int(a * b), faultIf(a != 0 && (a*b/a != b || a == -1 && b == math.MinInt64), overflow)
		},
		float: func(a, b float64) float64 { return a * b },
	},
	syntax.Divide: {
		unsigned: quotient[uint64],
		signed:   quotient[int64],
		float:    func(a, b float64) float64 { return a / b },
	},
	syntax.Remainder: {
		unsigned: func(a, b uint64) (value.Value, fault) { return value.Uint(a % max(b, 1)), faultIf(b == 0, byZero) },
		signed: func(a, b int64) (value.Value, fault) {
			if b == 0 {
				return value.Null(), byZero
			}
			return value.Int(a % b), ""
		},
	},
	syntax.BitAnd: {
		unsigned: func(a, b uint64) (value.Value, fault) { return value.Uint(a & b), "" },
		signed:   func(a, b int64) (value.Value, fault) { return value.Int(a & b), "" },
		bool:     func(a, b bool) bool { return a && b },
	},
	syntax.BitXor: {
		unsigned: func(a, b uint64) (value.Value, fault) { return value.Uint(a ^ b), "" },
		signed:   func(a, b int64) (value.Value, fault) { return value.Int(a ^ b), "" },
		bool:     func(a, b bool) bool { return a != b },
	},
	syntax.ShiftLeft: {
		unsigned: func(a, b uint64) (value.Value, fault) { return value.Uint(a << b), shiftFault(b) },
		signed:   func(a, b int64) (value.Value, fault) { return value.Int(a << uint64(b)), shiftFault(b) },
	},
	syntax.ShiftRight: {
		unsigned: shiftRight,
		signed:   func(a, b int64) (value.Value, fault) { return value.Int(a >> uint64(b)), shiftFault(b) },
	},
	syntax.ShiftRightZero: {
		unsigned: shiftRight,
		signed:   func(a, b int64) (value.Value, fault) { return value.Int(int64(uint64(a) >> uint64(b))), shiftFault(b) },
	},
}

func quotient[T int64 | uint64](a, b T) (value.Value, fault) {
	return value.Float(float64(a) / float64(b)), faultIf(b == 0, byZero)
}

func shiftRight(a, b uint64) (value.Value, fault) { return value.Uint(a >> b), shiftFault(b) }

func shiftFault[T int64 | uint64](by T) fault { return faultIf(uint64(by) > 63, badShift) }

// operation is an operator at one place in a program.
type operation struct {
	*operator
	op syntax.Op
	at syntax.Node
}

func newOperation(op syntax.Op, at syntax.Node) *operation { return &operation{operators[op], op, at} }

// joins reports whether the operation concatenates two arrays or combines two records.
func (o *operation) joins(left, right value.Value) bool {
	return left.Kind() >= value.KindArray && left.Kind() == right.Kind() && o.op == syntax.Add
}

// apply may change left only if it is fresh. Its result is fresh.
func (o *operation) apply(f *Frame, left, right value.Value, fresh bool) (value.Value, bool) {
	var result value.Value
	var why fault
	switch integers := left.IsInteger() && right.IsInteger(); {
	case integers && !isNegative(left) && !isNegative(right):
		result, why = o.unsigned(left.Uint(), right.Uint())
	case integers && left.Kind() == value.KindInt && right.Kind() == value.KindInt:
		result, why = o.signed(left.Int(), right.Int())
	case left.IsNumber() && right.IsNumber() && o.float != nil:
		result = value.Float(o.float(left.Float(), right.Float()))
	case left.Kind() == value.KindBool && right.Kind() == value.KindBool && o.bool != nil:
		result = value.Bool(o.bool(left.Bool(), right.Bool()))
	case left.Kind() == value.KindString && right.Kind() == value.KindString && o.op == syntax.Add:
		return f.join(o.at, left.Str(), right.Str())
	case o.joins(left, right):
		if !f.affords(o.at, length(right)*itemBytes) {
			return result, false
		}
		right.Share() // it may be left itself
		result = f.changeable(left, fresh, length(right))
		extend(result, right)
	default:
		return result, f.undefined(o.at, o.op, left, right)
	}
	return result, why == "" || f.failf(o.at, string(why), o.op)
}

func length(container value.Value) int {
	if array := container.Array(); array != nil {
		return array.Len()
	}
	return container.Record().Len()
}

// extend adds the members of more to a changeable container of the same kind.
func extend(container, more value.Value) {
	if array := container.Array(); array != nil {
		for _, item := range more.Array().Items() {
			array.Append(item)
		}
		return
	}
	record, fields := container.Record(), more.Record().Fields()
	for i := range fields {
		record.Set(fields[i].Key, fields[i].Value)
	}
}

func (c *compiler) chain(e *tree.Chain) eval {
	if op := e.Links[0].Op; op.IsLogical() || op.Compares() {
		return boolean(c.comparisonOrLogic(e))
	}
	first, fresh := c.expr(e.First), c.fresh(e.First)
	operands, operations := make([]eval, len(e.Links)), make([]*operation, len(e.Links))
	for i := range e.Links {
		link := &e.Links[i]
		operands[i], operations[i] = c.expr(link.Operand), newOperation(link.Op, link)
	}
	return func(f *Frame) (value.Value, bool) {
		left, ok := first(f)
		for i := 0; ok && i < len(operands); i++ {
			var right value.Value
			if right, ok = operands[i](f); ok {
				left, ok = operations[i].apply(f, left, right, fresh || i > 0)
			}
		}
		return left, ok
	}
}

func (c *compiler) unary(e *tree.Unary) eval {
	if e.Op == syntax.Not {
		return boolean(c.negation(e))
	}
	operand := c.expr(e.Operand)
	return func(f *Frame) (value.Value, bool) {
		switch v, ok := operand(f); {
		case !ok:
			return v, false
		case e.Op == syntax.Add && v.IsNumber():
			return v, true
		case e.Op == syntax.Subtract && v.Kind() == value.KindFloat:
			return value.Float(-v.Float()), true
		case e.Op == syntax.Subtract && v.IsInteger():
			return value.Int(-v.Int()), (v.Kind() == value.KindUint) == (v.Int() == math.MinInt64) || f.failf(e, string(overflow), e.Op)
		case e.Op == syntax.BitNot && v.Kind() == value.KindBool:
			return value.Bool(!v.Bool()), true
		case e.Op == syntax.BitNot && v.IsInteger():
			return value.Uint(^v.Uint()), true
		default:
			return v, f.failf(e, "`%s` is not defined for %s", e.Op, kindOf(v))
		}
	}
}
