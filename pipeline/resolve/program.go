package resolve

import (
	"slices"

	"temblor/codec"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Program is a resolved script or expression, with the [tree.Facts] about it. Pass it to package compile.
type Program = tree.Program

// Options say what a script or expression may use. The zero Options allow all but aggregates.
type Options struct {
	// Args is the value of `args`. Null stands for an empty record.
	Args value.Value
	// ArgsUnknown checks a definition that has no instance. The program must not be run.
	ArgsUnknown bool
	// Unreadable roots may be neither read nor assigned to, and Unwritable ones may only be read.
	Unreadable, Unwritable tree.Roots
	// Hint goes with the error about such a root.
	Hint string
	// Aggregate, if set, is given each call of `aggr::*`, and returns the index in
	// [compile.Frame.Aggregates] of its result. It checks the name and resolves the arguments
	// itself, with [Scope.Expression] or [Scope.Constant] and no Aggregate, which refuses nested ones.
	Aggregate func(call *syntax.Call) (slot int, err error)
	// Groups are `group by` expressions. Whatever is spelt like Groups[i] reads `group[i]` instead.
	// An entry may be nil, to match nothing.
	Groups []syntax.Expr
}

// Script resolves the statements of a script file or section. What they declare is private to
// them. A section of a definition sees the constants and functions around it, but not the modules.
func (s *Scope) Script(stmts []syntax.Stmt, options Options) (p *Program, err error) {
	defer syntax.Catch(&err)
	r := s.Child().resolver(options)
	r.scope.sealed, r.assigns = s.defined, true
	var body []tree.Expr
	var span syntax.Span
	if len(stmts) > 0 {
		span = stmts[0].Where().To(stmts[len(stmts)-1])
	}
	for _, stmt := range stmts {
		if e, ok := stmt.(*syntax.ExprStmt); ok {
			body = append(body, r.expr(e.Expr))
			continue
		}
		r.scope.declare(stmt)
		if c, ok := stmt.(*syntax.Const); ok {
			body = append(body, &tree.Constant{Span: c.Span, Value: r.scope.entries[key{constants, c.Name.Name}].constant})
		}
	}
	if body == nil {
		body = append(body, r.root(&syntax.Reserved{Span: span, Root: syntax.RootEvent}))
	}
	return r.program(span, block(body)), nil
}

// Expression resolves an expression that changes nothing, such as a clause of a `select`.
func (s *Scope) Expression(e syntax.Expr, options Options) (p *Program, err error) {
	defer syntax.Catch(&err)
	r := s.resolver(options)
	return r.program(e.Where(), r.expr(e)), nil
}

// Constant evaluates an expression that may use `args` but nothing of an event. The result is frozen.
func (s *Scope) Constant(e syntax.Expr, args value.Value) (v value.Value, err error) {
	defer syntax.Catch(&err)
	return s.evaluate(e, Options{Args: args}), nil
}

func (s *Scope) evaluate(e syntax.Expr, options Options) value.Value {
	options.Unreadable |= ^tree.Args
	options.Hint = "this must be a constant, known before any event arrives"
	r := s.resolver(options)
	r.wantsConstant = true
	v, err := s.loader.run(r.program(e.Where(), r.expr(e)))
	if err != nil {
		panic(syntax.At(e, err))
	}
	return v
}

// run evaluates a program that needs no event.
func (l *Loader) run(p *Program) (value.Value, error) {
	if v, known := p.Constant(); known {
		return v, nil
	}
	p.Amplifies = true // constants build on each other
	defer l.arena.Reset()
	frame := compile.Frame{Context: &event.Context{Arena: &l.arena, Limits: l.limits, Instance: l.Instance}}
	v, err := compile.NewExpression(p, compile.Options{})(&frame)
	if err != nil {
		return v, err
	}
	// A small budget for events in flight should not refuse ordinary programs.
	budget := compile.WorkingMemory(max(l.limits.Memory, codec.DefaultLimits().Memory))
	if l.folded += l.arena.Used(); l.folded > budget {
		return v, syntax.At(p, &codec.LimitError{What: "the constants are larger", Limit: budget, Unit: "bytes", Setting: codec.MemorySetting})
	}
	return value.Freeze(v), nil
}

// resolver resolves one script, expression or function.
type resolver struct {
	scope         *Scope
	options       Options
	groups        []string // the spelling of each of options.Groups
	wantsConstant bool
	assigns       bool           // whether `let` can occur
	function      *tree.Function // nil outside one
	facts         tree.Facts

	variables []*tree.Variable
	locals    map[string]*tree.Variable // parameters, and what `let` may assign
	bindings  map[string]*tree.Variable // by the enclosing patterns and loops
	assigned  map[*tree.Variable]bool
	early     []earlyRead

	tail        syntax.Expr // the expression about to be resolved, if its value is the function's
	conditional int         // how many enclosing parts may be skipped at run time
	revisited   syntax.Node // the outermost enclosing node whose earlier text can run after this point
	depth       int
	height      int
}

func (s *Scope) resolver(options Options) *resolver {
	if options.Args.IsNull() {
		options.Args = emptyRecord()
	}
	r := &resolver{
		scope: s, options: options,
		locals: map[string]*tree.Variable{}, bindings: map[string]*tree.Variable{}, assigned: map[*tree.Variable]bool{},
	}
	for _, group := range options.Groups {
		spelling := ""
		if group != nil {
			spelling = syntax.Spelling(group)
		}
		r.groups = append(r.groups, spelling)
	}
	return r
}

func emptyRecord() value.Value { return value.Freeze((*value.Arena)(nil).NewRecord(0).Value()) }

func emptyArray() value.Value { return value.Freeze((*value.Arena)(nil).NewArray(0).Value()) }

func (r *resolver) program(span syntax.Span, body tree.Expr) *Program {
	r.checkEarlyReads()
	r.facts.Demand.Meta = r.facts.Reads.Has(tree.Meta)
	r.facts.Stateful = r.facts.Stateful || r.facts.Writes.Has(tree.State)
	return &Program{Span: span, Body: body, Variables: r.variables, Limits: r.scope.loader.limits, Facts: r.facts}
}

// earlyRead is a read of a name that no earlier `let` assigns.
type earlyRead struct {
	*tree.Local
	conditional bool
}

// checkEarlyReads refuses a name that nothing assigns, unless a script might never reach it. One
// that a later `let` assigns may be set by then, in a loop.
func (r *resolver) checkEarlyReads() {
	for _, read := range r.early {
		if r.assigned[read.Variable] || read.conditional && r.assigns {
			continue
		}
		names := append(r.scope.names(constants), "event", "state", "null", "true", "false")
		for _, v := range r.variables {
			if v.Bound || r.assigned[v] {
				names = append(names, v.Name)
			}
		}
		hint := "a field of the event is `event." + read.Variable.Name + "`, and a string needs double quotes"
		if closest := spell.Closest(read.Variable.Name, names); closest != "" && len(closest) > 1 {
			hint = "did you mean `" + closest + "`?"
		}
		panic(syntax.Errorf(read, "there is no variable or constant `%s`", read.Variable.Name).WithHint(hint))
	}
}

func block(exprs []tree.Expr) tree.Expr {
	if len(exprs) == 1 {
		return exprs[0]
	}
	return &tree.Block{Span: exprs[0].Where().To(exprs[len(exprs)-1]), Exprs: exprs}
}

// fold replaces a node whose operands are constant by its value.
func (r *resolver) fold(e tree.Expr) tree.Expr {
	named := false
	for _, child := range tree.Children(e) {
		c, ok := child.(*tree.Constant)
		if !ok {
			return e
		}
		named = named || c.Named
	}
	v, err := r.scope.loader.run(&Program{Span: e.Where(), Body: e, Limits: r.scope.loader.limits})
	switch {
	case err == nil:
		return &tree.Constant{Span: e.Where(), Value: v, Named: named}
	case named && r.conditional > 0:
		return e // as in `present args.a and args.a > 1`, where the fault may never be reached
	default:
		panic(syntax.At(e, err))
	}
}

// groupRead returns the read of `group` that stands for e, or nil.
func (r *resolver) groupRead(e syntax.Expr) tree.Expr {
	if len(r.groups) == 0 {
		return nil
	}
	i := slices.Index(r.groups, syntax.Spelling(e))
	if i < 0 {
		return nil
	}
	r.facts.Reads |= tree.Group
	at := e.Where()
	index := &tree.Constant{Span: at, Value: value.Int(int64(i))}
	return &tree.Path{Span: at, Base: &tree.Root{Span: at, Root: syntax.RootGroup}, Segments: []tree.Segment{{Span: at, Index: index}}}
}
