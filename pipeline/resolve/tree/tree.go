// Package tree is the resolved form of a script or expression: names are bound, constants folded,
// and every static error has been reported. Package resolve builds it and package compile reads
// it. It is immutable, so any number of workers may compile one tree at once.
package tree

import (
	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

// Program is a script or an expression.
type Program struct {
	syntax.Span
	Body Expr
	// Variables are all the locals of Body, but not those of the functions that it calls.
	Variables []*Variable
	Limits    codec.Limits
	Facts
}

// Facts say what a program, with all that it calls, may do.
type Facts struct {
	// Reads and Writes are the roots that it reads and assigns to.
	Reads, Writes Roots
	// Stateful means that one run can affect the next, through `state` or a function that remembers.
	Stateful bool
	// Impure means that it calls a function whose result depends on more than its arguments, such as a clock.
	Impure bool
	// Demand is what it asks of a decoder.
	Demand codec.Demand
	// Ports are the constant ports named by `emit ... => PORT`, each once, with the first such place.
	Ports []syntax.Ident
	// DynamicPorts means that some port is computed at run time.
	DynamicPorts bool
	// Amplifies means that it reuses values that it builds, so that they can outgrow its text.
	Amplifies bool
}

// Roots is a set of [syntax.Root].
type Roots uint8

// The sets of one root.
const (
	Event  Roots = 1 << syntax.RootEvent
	Meta   Roots = 1 << syntax.RootMeta
	State  Roots = 1 << syntax.RootState
	Args   Roots = 1 << syntax.RootArgs
	Group  Roots = 1 << syntax.RootGroup
	Window Roots = 1 << syntax.RootWindow
)

// Has reports whether the set holds any of the others.
func (r Roots) Has(others Roots) bool { return r&others != 0 }

// Constant returns the program's value, if that is known without running it.
func (p *Program) Constant() (value.Value, bool) {
	if c, ok := p.Body.(*Constant); ok {
		return c.Value, true
	}
	return value.Null(), false
}

// IsEvent reports whether the program is just `event`.
func (p *Program) IsEvent() bool { return IsRoot(p.Body, syntax.RootEvent) }

// IsRoot reports whether e is the given root, with no path after it.
func IsRoot(e Expr, root syntax.Root) bool {
	r, ok := e.(*Root)
	return ok && r.Root == root
}

// Variable is one local, parameter or binding.
type Variable struct {
	Name string
	// Bound means that a call, pattern or loop sets it before it can be read.
	Bound bool
	// LastRead is the source offset of its last read, or -1.
	LastRead int
}

// Function is a function written in the language. It cannot call itself, except by [Recur].
type Function struct {
	Name   string
	Params []*Variable
	// Rest holds the array of further arguments, which the body calls `args`. It is nil if there can be none.
	Rest      *Variable
	Variables []*Variable
	Body      Expr
	Facts
	// Height is how deeply its expressions nest, through the functions that it calls.
	Height int
}

// Expr is one of the node types below.
type Expr interface{ syntax.Node }

// Constant is a frozen value.
type Constant struct {
	syntax.Span
	Value value.Value
	// Named means that it comes from `args` or a `const`, so that it is no mere slip of the pen.
	Named bool
}

// Root reads the frame.
type Root struct {
	syntax.Span
	Root syntax.Root
}

// Local reads a variable.
type Local struct {
	syntax.Span
	Variable *Variable
}

// Aggregate reads the result of an aggregate function.
type Aggregate struct {
	syntax.Span
	Slot int
}

// Path reads inside Base.
type Path struct {
	syntax.Span
	Base     Expr
	Segments []Segment
}

// Segment is a key or an index, or a range if Until is not nil.
type Segment struct {
	syntax.Span
	Index, Until Expr
}

// Present tests whether Segments lead anywhere from Base, and whether a local Base is set.
type Present struct{ Path }

// Unary applies a sign, `not` or `!`.
type Unary struct {
	syntax.Span
	Op      syntax.Op
	Operand Expr
}

// Chain combines operands of one precedence from the left.
type Chain struct {
	syntax.Span
	First Expr
	Links []Link
}

// Link is an operator and its right operand. Its span runs from the start of the chain.
type Link struct {
	syntax.Span
	Op      syntax.Op
	Operand Expr
}

// Text joins its parts: strings as they are, and other values as JSON.
type Text struct {
	syntax.Span
	Parts []Expr
}

// Array builds an array.
type Array struct {
	syntax.Span
	Items []Expr
}

// Record builds a record. Each key is a string.
type Record struct {
	syntax.Span
	Keys, Values []Expr
}

// Bytes builds a binary.
type Bytes struct {
	syntax.Span
	Parts []BytesPart
}

// BytesPart is Size bits of an integer, or Size bytes of a binary, where 0 means all.
type BytesPart struct {
	syntax.Span
	Value                        Expr
	Size                         int
	Binary, Signed, LittleEndian bool
}

// Native calls a function of the standard library. Name is its full path.
type Native struct {
	syntax.Span
	Name     string
	Function *stdlib.Function
	Args     []Expr
}

// Prepare makes the function of one call site.
func (n *Native) Prepare() (stdlib.Call, error) {
	if n.Function.Prepare == nil {
		return n.Function.Call, nil
	}
	constants := make([]*value.Value, len(n.Args))
	for i, arg := range n.Args {
		if c, ok := arg.(*Constant); ok {
			constants[i] = new(c.Value)
		}
	}
	return n.Function.Prepare(constants)
}

// Call calls a function written in the language.
type Call struct {
	syntax.Span
	Function *Function
	Args     []Expr
}

// Recur starts the enclosing function again, with an argument for each parameter. It is in tail position.
type Recur struct {
	syntax.Span
	Args []Expr
}

// Block runs two or more expressions, and has the value of the last.
type Block struct {
	syntax.Span
	Exprs []Expr
}

// Match runs the first arm that accepts Target.
type Match struct {
	syntax.Span
	Target Expr
	Arms   []Arm
}

// Arm is one case. Its Guard may be nil, and in a loop so is its Pattern.
type Arm struct {
	Pattern     Pattern
	Guard, Body Expr
}

// For folds into Initial the result of the first arm that accepts each member of Target.
type For struct {
	syntax.Span
	Target, Initial Expr
	Key, Value      *Variable
	Arms            []Arm
	Fold            syntax.Op
}

// Merge merges With into Target.
type Merge struct {
	syntax.Span
	Target, With Expr
}

// Patch edits Target.
type Patch struct {
	syntax.Span
	Target Expr
	Edits  []Edit
}

// Edit is a resolved [syntax.Edit].
type Edit struct {
	syntax.Span
	Verb       syntax.Verb
	Key, Value Expr
}

// Let assigns. The base of Target is a *Local or a *Root, and it has no ranges.
type Let struct {
	syntax.Span
	Target *Path
	Value  Expr
	// Resumes is the least source offset that can run afterwards.
	Resumes int
}

// Emit ends the script with a value, for a port that is a string.
type Emit struct {
	syntax.Span
	Value, Port Expr
}

// Drop ends the script with no value.
type Drop struct{ syntax.Span }
