package syntax

import "strings"

// Node is anything with a place in a source.
type Node interface{ Where() Span }

// Ident is a name, without its backticks.
type Ident struct {
	Span
	Name string
}

// Name is a name that may lie in a module, such as `a::b::c`.
type Name struct {
	Span
	Module []string
	Base   string
}

// String returns the name as written.
func (n Name) String() string {
	return strings.Join(append(n.Module[:len(n.Module):len(n.Module)], n.Base), "::")
}

// FileKind says which statements a file holds.
type FileKind uint8

// The kinds of file. Each may hold `use`, `const` and `fn`.
const (
	// ScriptFile holds expressions.
	ScriptFile FileKind = iota
	// QueryFile holds what the body of a pipeline does: `select`, and `define` or `create` of its nodes.
	QueryFile
	// DeployFile holds `deploy`, and definitions of flows and of what they use.
	DeployFile
	// ModuleFile holds definitions of every kind.
	ModuleFile
)

// File is a parsed file.
type File struct {
	Span
	Kind FileKind
	// Config holds the `#!config` directives of a query or deploy file.
	Config []Setting
	Stmts  []Stmt
}

// Stmt is one of *Use, *Const, *Function, *Define, *Create, *Select, *Connect, *Deploy and *ExprStmt.
type Stmt interface {
	Node
	stmt()
}

// Use imports modules. Braces are flattened: `use a::{b, c as d}` has two imports.
type Use struct {
	Span
	Imports []Import
}

// Import is one module and the name that it gets.
type Import struct {
	Span
	Path  []string
	Alias string
}

// Const is `const NAME = VALUE`.
type Const struct {
	Span
	Name  Ident
	Value Expr
}

// Function is `fn NAME(PARAMS) with BODY end`, or `fn NAME(PARAMS) of CASES end`, or
// `intrinsic fn NAME(PARAMS) as INTRINSIC`.
type Function struct {
	Span
	Name     Ident
	Params   []Ident
	Variadic bool
	Body     []Expr
	// Cases have a *TuplePattern for the arguments, or an *AnyPattern.
	Cases     []Arm
	Intrinsic *Name
}

// Kind is what a `define` or `create` statement is about.
type Kind uint8

// The kinds. A stream is created but never defined; a window is defined but never created; a flow is deployed.
const (
	KindWindow Kind = iota
	KindOperator
	KindScript
	KindPipeline
	KindConnector
	KindFlow
	KindStream
)

var kindWords = [...]string{"window", "operator", "script", "pipeline", "connector", "flow", "stream"}

// String returns the keyword.
func (k Kind) String() string { return kindWords[k] }

// Setting is `NAME = VALUE` in a `with` clause or a `#!config` directive, or an entry of an
// `args` clause, where Value is nil if there is no default.
type Setting struct {
	Span
	Name  Ident
	Value Expr
}

// Define is a definition of any kind. Fields that its kind lacks are zero.
type Define struct {
	Span
	Kind Kind
	Name Ident
	// Type follows `from`: `tumbling` or `sliding`, an operator such as `generic::batch`, or a connector type.
	Type Name
	// Args are the parameters of any kind but a window.
	Args []Setting
	// With configures a window, operator or connector.
	With []Setting
	// State is the initial state of a script or window, or nil.
	State Expr
	// Script is the main section of a script or window. A window may have none.
	Script *Script
	// PortScripts are the `script from PORT` sections, in order.
	PortScripts []*Script
	// From and Into are a pipeline's ports, or nil for the defaults.
	From, Into []Ident
	// Config holds a pipeline's `#!config` directives.
	Config []Setting
	// Body is the statements of a pipeline or flow.
	Body []Stmt
}

// Script is one section of a script or window: *Use, *Const, *Function and *ExprStmt statements.
type Script struct {
	Span
	// Port has no name in the main section.
	Port  Ident
	Stmts []Stmt
}

// Create makes an instance called Name of the definition Target. A stream has no Target.
type Create struct {
	Span
	Kind   Kind
	Name   Ident
	Target Name
	With   []Setting
}

// Deploy starts an instance called Name of the flow Target.
type Deploy struct {
	Span
	Name   Ident
	Target Name
	With   []Setting
}

// Endpoint is `NODE` or `NODE/PORT`. Port has no name if it was left out.
type Endpoint struct {
	Span
	// Kind is KindConnector or KindPipeline in a `connect` statement, and means nothing in a `select`.
	Kind Kind
	Node Ident
	Port Ident
}

// PortOr returns the port's name, or fallback if it was left out.
func (e Endpoint) PortOr(fallback string) string {
	if e.Port.Name == "" {
		return fallback
	}
	return e.Port.Name
}

// Connect joins two instances of a flow, at least one of them a pipeline.
type Connect struct {
	Span
	From, To Endpoint
	// Filter is the `where` clause and Key the `by` clause. Clauses that were left out are nil.
	Filter, Key Expr
	With        []Setting
}

// Select is a `select` statement. Clauses that were left out are nil.
type Select struct {
	Span
	Target  Expr
	From    Endpoint
	Windows []Name
	// Filter is the `where` clause.
	Filter  Expr
	GroupBy *Grouping
	Into    Endpoint
	Having  Expr
}

// Grouping is `set(...)` if Set is not nil, `each(Expr)` if Each is true, and otherwise Expr.
type Grouping struct {
	Span
	Set  []*Grouping
	Each bool
	Expr Expr
}

// ExprStmt is an expression at the top level of a script.
type ExprStmt struct{ Expr }

func (*Use) stmt()      {}
func (*Const) stmt()    {}
func (*Function) stmt() {}
func (*Define) stmt()   {}
func (*Create) stmt()   {}
func (*Deploy) stmt()   {}
func (*Connect) stmt()  {}
func (*Select) stmt()   {}
func (*ExprStmt) stmt() {}
