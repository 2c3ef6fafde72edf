package resolve

import (
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

func (r *resolver) root(e *syntax.Reserved) tree.Expr {
	if r.options.Unreadable.Has(1 << e.Root) {
		panic(syntax.Errorf(e, "`%s` cannot be used here", e.Root).WithHint(r.options.Hint))
	}
	switch {
	case e.Root != syntax.RootArgs || r.options.ArgsUnknown:
		r.facts.Reads |= 1 << e.Root
		return &tree.Root{Span: e.Span, Root: e.Root}
	case r.function == nil:
		return &tree.Constant{Span: e.Span, Value: r.frozenArgs(), Named: true}
	case r.function.Rest == nil:
		return &tree.Constant{Span: e.Span, Value: emptyArray(), Named: true}
	default:
		return read(e.Span, r.function.Rest)
	}
}

func (r *resolver) frozenArgs() value.Value {
	if !r.facts.Reads.Has(tree.Args) {
		r.facts.Reads |= tree.Args
		r.options.Args = value.Freeze(r.options.Args)
	}
	return r.options.Args
}

func read(at syntax.Span, v *tree.Variable) *tree.Local {
	v.LastRead = max(v.LastRead, at.Start)
	return &tree.Local{Span: at, Variable: v}
}

func (r *resolver) newVariable(name string, bound bool) *tree.Variable {
	v := &tree.Variable{Name: name, Bound: bound, LastRead: -1}
	r.variables = append(r.variables, v)
	return v
}

// bind makes name mean v until the result is called.
func (r *resolver) bind(name string, v *tree.Variable) (unbind func()) {
	outer := r.bindings[name]
	r.bindings[name] = v
	return func() { r.bindings[name] = outer }
}

// local returns the variable that a name means, if it is bound or has been assigned to.
func (r *resolver) local(name string) *tree.Variable {
	if v := r.bindings[name]; v != nil {
		return v
	}
	if v := r.locals[name]; v != nil && (v.Bound || r.assigned[v]) {
		return v
	}
	return nil
}

// assignable returns the variable that `let` gives a name. It lasts to the end of the script or function.
func (r *resolver) assignable(name string) *tree.Variable {
	if r.locals[name] == nil {
		r.locals[name] = r.newVariable(name, false)
	}
	return r.locals[name]
}

func (r *resolver) variable(e *syntax.Variable) tree.Expr {
	if v := r.local(e.Base); v != nil && e.Module == nil {
		return read(e.Span, v)
	}
	if _, found := r.scope.find(key{constants, e.Base}); found || e.Module != nil {
		return &tree.Constant{Span: e.Span, Value: r.scope.mustFind(constants, e.Name).constant, Named: true}
	}
	early := read(e.Span, r.assignable(e.Base))
	r.early = append(r.early, earlyRead{early, r.conditional > 0})
	return early
}

func (r *resolver) segments(list []syntax.Segment) []tree.Segment {
	segments := make([]tree.Segment, len(list))
	for i, s := range list {
		segments[i] = tree.Segment{Span: s.Span, Index: r.expr(s.Index), Until: r.expr(s.Until)}
		if s.Index == nil {
			segments[i].Index = stringConstant(s.Span, s.Key)
		}
	}
	return segments
}

func split(e syntax.Expr) (base syntax.Expr, segments []syntax.Segment) {
	if path, ok := e.(*syntax.Path); ok {
		return path.Base, path.Segments
	}
	return e, nil
}

func (r *resolver) present(e *syntax.Present) tree.Expr {
	base, segments := split(e.Path)
	present := &tree.Present{Path: tree.Path{Span: e.Span}}
	early := len(r.early)
	present.Base = r.expr(base)
	if _, ok := base.(*syntax.Variable); ok {
		r.early = r.early[:early] // asking whether it is set is no mistake
	}
	present.Segments = r.segments(segments)
	if e.Absent {
		return r.fold(&tree.Unary{Span: e.Span, Op: syntax.Not, Operand: r.fold(present)})
	}
	return r.fold(present)
}

func (r *resolver) let(e *syntax.Let) tree.Expr {
	let := &tree.Let{Span: e.Span, Resumes: e.End}
	if r.revisited != nil {
		let.Resumes = r.revisited.Where().Start
	}
	base, segments := split(e.Target)
	if len(segments) > 0 {
		defer r.revisit(e)() // the target is looked up after the value
	}
	let.Value = r.expr(e.Value)
	let.Target = &tree.Path{Span: e.Target.Where(), Base: r.assignee(base, len(segments) == 0), Segments: r.segments(segments)}
	for _, s := range let.Target.Segments {
		if c, ok := s.Index.(*tree.Constant); s.Until != nil || ok && c.Value.Kind() != value.KindString {
			panic(syntax.Errorf(s, "`let` can only assign to the keys of a record").WithHint("build a new array with `for`, `+` or a range"))
		}
	}
	r.facts.Amplifies = r.facts.Amplifies || !isFlat(let.Value)
	return let
}

// isFlat reports whether the value of e is sure to hold nothing that the program built earlier.
func isFlat(e tree.Expr) bool {
	switch e := e.(type) {
	case *tree.Constant, *tree.Text, *tree.Bytes, *tree.Unary, *tree.Present, *tree.Emit, *tree.Drop:
		return true
	case *tree.Chain:
		return e.Links[0].Op != syntax.Add
	case *tree.Block:
		return isFlat(e.Exprs[len(e.Exprs)-1])
	case *tree.Match:
		return !slices.ContainsFunc(e.Arms, func(arm tree.Arm) bool { return !isFlat(arm.Body) })
	default:
		return false
	}
}

// assignee resolves the start of the path after `let`, which is the whole path or not.
func (r *resolver) assignee(base syntax.Expr, whole bool) tree.Expr {
	switch base := base.(type) {
	case *syntax.Reserved:
		root := tree.Roots(1) << base.Root
		switch {
		case !root.Has(tree.Event | tree.Meta | tree.State):
			panic(syntax.Errorf(base, "`%s` cannot be changed", base.Root).WithHint("copy it to a variable, and change that"))
		case root.Has(r.options.Unreadable | r.options.Unwritable):
			panic(syntax.Errorf(base, "`%s` cannot be changed here", base.Root).WithHint(r.options.Hint))
		case root == tree.Meta && whole:
			panic(syntax.Errorf(base, "`$` cannot be replaced as a whole").WithHint("assign to a field, as in `let $name = ...`"))
		}
		r.facts.Writes |= root
		return &tree.Root{Span: base.Span, Root: base.Root}
	case *syntax.Variable:
		_, ownConstant := r.scope.entries[key{constants, base.Base}]
		if v := r.local(base.Base); v != nil && whole && base.Module == nil {
			return &tree.Local{Span: base.Span, Variable: v}
		}
		if whole && base.Module == nil && !ownConstant {
			v := r.assignable(base.Base)
			r.assigned[v] = true
			return &tree.Local{Span: base.Span, Variable: v}
		}
		if local, ok := r.variable(base).(*tree.Local); ok {
			return local
		}
		panic(syntax.Errorf(base, "the constant `%s` cannot be changed", base.Name).WithHint("copy it to a variable, and change that"))
	default:
		panic(syntax.Errorf(base, "only a variable, `event`, `state` or a field of `$` can be assigned to"))
	}
}
