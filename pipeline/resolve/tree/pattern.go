package tree

import "temblor/pipeline/syntax"

// Pattern is one of the pattern types below. A pattern that matches has a result, which
// [BindPattern] can name.
type Pattern interface{ syntax.Node }

// AnyPattern matches anything, and results in it.
type AnyPattern struct{ syntax.Span }

// ValuePattern matches what equals Value, and results in Value.
type ValuePattern struct {
	syntax.Span
	Value Expr
}

// ExtractPattern runs an extractor, which is known to compile.
type ExtractPattern struct {
	syntax.Span
	Name, Text string
}

// BindPattern names the result of Pattern.
type BindPattern struct {
	syntax.Span
	Variable *Variable
	Pattern  Pattern
}

// RecordPattern results in a record of the results of its tests that have a Pattern.
type RecordPattern struct {
	syntax.Span
	Tests []FieldTest
}

// FieldTest wants Key to match Pattern, or to compare with Operand by Op, or else to be absent.
type FieldTest struct {
	syntax.Span
	Key     string
	Pattern Pattern
	Op      syntax.Op
	Operand Expr
}

// ArrayPattern wants each of Items to match somewhere, and results in `[index, result]` pairs.
type ArrayPattern struct {
	syntax.Span
	Items []Pattern
}

// TuplePattern wants Items to match in order, and results in an array of their results.
type TuplePattern struct {
	syntax.Span
	Items []Pattern
	Open  bool
}

// ArgumentsPattern is a case of a function. It ignores the target, and matches Subjects against Items.
type ArgumentsPattern struct {
	syntax.Span
	Subjects []Expr
	Items    []Pattern
}
