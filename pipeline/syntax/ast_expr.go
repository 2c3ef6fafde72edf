package syntax

import "temblor/codec/value"

// Expr is an expression. *Let, *Emit and *Drop occur only as the statements of a script or
// function, as the value of a *Let, and in the arms of a *Match or *For in one of those places.
type Expr interface {
	Node
	expr()
}

// Literal is null, a boolean or a number.
type Literal struct {
	Span
	Value value.Value
}

// String is a string or heredoc.
type String struct {
	Span
	Parts []StringPart
}

// StringPart is an interpolated expression, or Text if Expr is nil.
type StringPart struct {
	Text string
	Expr Expr
}

// Constant returns the text of a string without interpolation.
func (s *String) Constant() (string, bool) {
	switch {
	case len(s.Parts) == 0:
		return "", true
	case len(s.Parts) == 1 && s.Parts[0].Expr == nil:
		return s.Parts[0].Text, true
	default:
		return "", false
	}
}

// Array is `[ITEMS]`.
type Array struct {
	Span
	Items []Expr
}

// Record is `{KEY: VALUE, ...}`.
type Record struct {
	Span
	Fields []Field
}

// Field is one member of a record literal.
type Field struct {
	Key   *String
	Value Expr
}

// Bytes is `<<PARTS>>`.
type Bytes struct {
	Span
	Parts []BytesPart
}

// BytesPart is `VALUE:SIZE/TYPE`. Type holds the words between the hyphens.
type BytesPart struct {
	Span
	Value Expr
	Sized bool
	Size  uint64
	Type  []string
}

// Root is a value that a keyword names.
type Root uint8

// The roots.
const (
	RootEvent Root = iota
	RootMeta
	RootState
	RootArgs
	RootGroup
	RootWindow
)

// String returns the keyword.
func (r Root) String() string {
	return [...]string{"event", "$", "state", "args", "group", "window"}[r]
}

// Reserved is `event`, `$`, `state`, `args`, `group` or `window`.
type Reserved struct {
	Span
	Root Root
}

// Variable is a local or a constant.
type Variable struct{ Name }

// Path reads inside a value. `$a.b` is a Path whose Base is the reserved `$`.
type Path struct {
	Span
	Base     Expr
	Segments []Segment
}

// Segment is `.Key` if Index is nil, `[Index]` if Until is nil, and otherwise `[Index:Until]`.
type Segment struct {
	Span
	Key          string
	Index, Until Expr
}

// Present is `present PATH` or `absent PATH`. Path is a *Path, *Reserved or *Variable.
type Present struct {
	Span
	Absent bool
	Path   Expr
}

// Op is an operator, as written.
type Op string

// The operators. Add and Subtract are also the signs.
const (
	Or             Op = "or"
	Xor            Op = "xor"
	And            Op = "and"
	BitXor         Op = "^"
	BitAnd         Op = "&"
	Equal          Op = "=="
	NotEqual       Op = "!="
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
	ShiftLeft      Op = "<<"
	ShiftRight     Op = ">>"
	ShiftRightZero Op = ">>>"
	Add            Op = "+"
	Subtract       Op = "-"
	Multiply       Op = "*"
	Divide         Op = "/"
	Remainder      Op = "%"
	Not            Op = "not"
	BitNot         Op = "!"
)

// Compares reports whether the operator is one of the six comparisons.
func (op Op) Compares() bool {
	return precedence[op] == precedence[Equal] || precedence[op] == precedence[Less]
}

// IsLogical reports whether the operator is `and`, `or` or `xor`.
func (op Op) IsLogical() bool { return op == And || op == Or || op == Xor }

// Unary is a sign, `not` or `!`.
type Unary struct {
	Span
	Op      Op
	Operand Expr
}

// Chain is operands of one precedence, which combine from the left.
type Chain struct {
	Span
	First Expr
	Links []Link
}

// Link is an operator and its right operand.
type Link struct {
	Op      Op
	Operand Expr
}

// Call is `FUNCTION(ARGS)`.
type Call struct {
	Span
	Function Name
	Args     []Expr
}

// Recur is `recur(ARGS)`.
type Recur struct {
	Span
	Args []Expr
}

// Match is `match TARGET of ARMS end`. `default` is an arm with an *AnyPattern.
type Match struct {
	Span
	Target Expr
	Arms   []Arm
}

// Arm is `case PATTERN when GUARD => BODY`. Guard may be nil.
type Arm struct {
	Span
	Pattern Pattern
	Guard   Expr
	Body    []Expr
}

// For is `for TARGET of ARMS into INITIAL use FOLD end`. Initial may be nil, and Fold empty.
type For struct {
	Span
	Target  Expr
	Arms    []ForArm
	Initial Expr
	Fold    Op
}

// ForArm is `case (KEY, VALUE) when GUARD => BODY`. Guard may be nil.
type ForArm struct {
	Span
	Key, Value Ident
	Guard      Expr
	Body       []Expr
}

// Merge is `merge TARGET of WITH end`.
type Merge struct {
	Span
	Target, With Expr
}

// Patch is `patch TARGET of EDITS end`.
type Patch struct {
	Span
	Target Expr
	Edits  []Edit
}

// Verb is the keyword of an edit.
type Verb string

// The verbs.
const (
	Insert      Verb = "insert"
	Upsert      Verb = "upsert"
	Update      Verb = "update"
	Erase       Verb = "erase"
	Move        Verb = "move"
	Copy        Verb = "copy"
	MergeVerb   Verb = "merge"
	DefaultVerb Verb = "default"
)

// Edit is `VERB KEY => VALUE`. Key is nil where `merge` or `default` takes a whole record. Value
// is nil for `erase`, and is the new key for `move` and `copy`.
type Edit struct {
	Span
	Verb  Verb
	Key   *String
	Value Expr
}

// Let is `let TARGET = VALUE`. Target is a *Path, *Reserved or *Variable.
type Let struct {
	Span
	Target, Value Expr
}

// Emit is `emit VALUE => PORT`. Either may be nil.
type Emit struct {
	Span
	Value Expr
	Port  *String
}

// Drop is `drop`.
type Drop struct{ Span }

func (*Literal) expr()  {}
func (*String) expr()   {}
func (*Array) expr()    {}
func (*Record) expr()   {}
func (*Bytes) expr()    {}
func (*Reserved) expr() {}
func (*Variable) expr() {}
func (*Path) expr()     {}
func (*Present) expr()  {}
func (*Unary) expr()    {}
func (*Chain) expr()    {}
func (*Call) expr()     {}
func (*Recur) expr()    {}
func (*Match) expr()    {}
func (*For) expr()      {}
func (*Merge) expr()    {}
func (*Patch) expr()    {}
func (*Let) expr()      {}
func (*Emit) expr()     {}
func (*Drop) expr()     {}

// Pattern is what follows `case`, or a part of that.
type Pattern interface {
	Node
	pattern()
}

// AnyPattern is `_` or `default`.
type AnyPattern struct{ Span }

// ValuePattern matches what equals an expression.
type ValuePattern struct{ Expr }

// ExtractPattern is `~ NAME|TEXT|`. Text has its escapes and line continuations removed.
type ExtractPattern struct {
	Span
	Name string
	Text string
}

// BindPattern is `NAME = PATTERN`.
type BindPattern struct {
	Span
	Name    Ident
	Pattern Pattern
}

// RecordPattern is `%{TESTS}`.
type RecordPattern struct {
	Span
	Tests []FieldTest
}

// FieldTest is `KEY ~= Pattern`, or `KEY Op Operand`, or else `present KEY` or `absent KEY`.
type FieldTest struct {
	Span
	Key     string
	Pattern Pattern
	Op      Op
	Operand Expr
	Absent  bool
}

// ArrayPattern is `%[ITEMS]`.
type ArrayPattern struct {
	Span
	Items []Pattern
}

// TuplePattern is `%(ITEMS)`, which is open if it ends in `...`.
type TuplePattern struct {
	Span
	Items []Pattern
	Open  bool
}

func (*AnyPattern) pattern()     {}
func (*ValuePattern) pattern()   {}
func (*ExtractPattern) pattern() {}
func (*BindPattern) pattern()    {}
func (*RecordPattern) pattern()  {}
func (*ArrayPattern) pattern()   {}
func (*TuplePattern) pattern()   {}
