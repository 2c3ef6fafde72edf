package resolve

import (
	"fmt"
	"strings"

	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

func (s *Scope) function(f *syntax.Function) entry {
	if f.Intrinsic != nil {
		return s.intrinsic(*f.Intrinsic)
	}
	r := s.Child().resolver(Options{Unreadable: ^tree.Args, Hint: "a function sees only its arguments, so pass it in"})
	r.function, r.assigns = &tree.Function{Name: f.Name.Name}, true
	for _, param := range f.Params {
		if r.locals[param.Name] != nil {
			panic(syntax.Errorf(param, "two parameters are called `%s`", param.Name))
		}
		r.locals[param.Name] = r.newVariable(param.Name, true)
		r.function.Params = append(r.function.Params, r.locals[param.Name])
	}
	if f.Variadic {
		r.function.Rest = r.newVariable("args", true)
	}
	if f.Cases == nil {
		r.function.Body = r.body(f.Body, true)
	} else {
		r.function.Body = r.cases(f)
	}
	r.checkEarlyReads()
	r.function.Variables, r.function.Facts, r.function.Height = r.variables, r.facts, r.height
	return entry{function: r.function}
}

// intrinsic finds the native function behind a short name such as `array::len`.
func (s *Scope) intrinsic(name syntax.Name) entry {
	for _, top := range []string{"std", "tremor", "cncf"} {
		if m := s.loader.builtin(top + "::" + strings.Join(name.Module, "::")); m != nil {
			if e, found := m.find(key{functions, name.Base}); found {
				return e
			}
		}
	}
	panic(syntax.Errorf(name, "the standard library has no function `%s`", name))
}

// cases makes a `match` of the cases of a function. Within a case, each parameter holds the result of its pattern.
func (r *resolver) cases(f *syntax.Function) tree.Expr {
	m := &tree.Match{Span: f.Span, Target: &tree.Constant{Span: f.Name.Span}}
	r.conditional++
	for _, c := range f.Cases {
		arguments := &tree.ArgumentsPattern{Span: c.Pattern.Where()}
		var body []tree.Expr
		if tuple, ok := c.Pattern.(*syntax.TuplePattern); ok {
			if len(tuple.Items) != len(f.Params) {
				panic(syntax.Errorf(tuple, "this case has %s, but `%s` has %s", count(len(tuple.Items), "pattern"), f.Name.Name, count(len(f.Params), "parameter")))
			}
			for i, item := range tuple.Items {
				at, param, pattern := item.Where(), r.function.Params[i], r.pattern(item)
				switch item.(type) {
				case *syntax.AnyPattern, *syntax.ValuePattern:
				default:
					result := r.newVariable(param.Name, true)
					pattern = &tree.BindPattern{Span: at, Variable: result, Pattern: pattern}
					body = append(body, &tree.Let{Span: at, Target: &tree.Path{Span: at, Base: read(at, param)}, Value: read(at, result)})
				}
				arguments.Subjects, arguments.Items = append(arguments.Subjects, read(at, param)), append(arguments.Items, pattern)
			}
		}
		m.Arms = append(m.Arms, tree.Arm{Pattern: arguments, Guard: r.expr(c.Guard), Body: block(append(body, r.body(c.Body, true)))})
	}
	return m
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (r *resolver) recur(e *syntax.Recur) tree.Expr {
	switch {
	case r.function == nil:
		panic(syntax.Errorf(e, "`recur` can only be used in a function"))
	case r.tail != e:
		panic(syntax.Errorf(e, "`recur` must be the last thing that a function does").WithHint("carry the result so far in a parameter"))
	case len(e.Args) != len(r.function.Params):
		panic(syntax.Errorf(e, "`%s` takes %s, but `recur` gives it %d", r.function.Name, count(len(r.function.Params), "argument"), len(e.Args)))
	}
	return &tree.Recur{Span: e.Span, Args: r.exprs(e.Args)}
}

func (r *resolver) call(e *syntax.Call) tree.Expr {
	name := e.Function
	var callee entry
	switch _, shadowed := r.scope.find(key{modules, firstOf(name.Module)}); {
	case !shadowed && firstOf(name.Module) == "aggr":
		return r.aggregate(e)
	case !shadowed && firstOf(name.Module) == "core":
		name.Module = name.Module[1:]
		callee = r.scope.intrinsic(name)
	case r.function != nil && name.String() == r.function.Name && !r.sees(key{functions, name.Base}):
		panic(syntax.Errorf(name, "a function cannot call itself by name").WithHint("write `recur(...)`"))
	default:
		callee = r.scope.mustFind(functions, name)
	}
	if callee.native != nil {
		return r.native(e, callee)
	}
	f := callee.function
	var params []string
	for _, param := range f.Params {
		params = append(params, param.Name)
	}
	checkArity(e, params, f.Rest != nil)
	r.reach(e, r.depth+f.Height)
	r.facts.Amplifies = true
	return &tree.Call{Span: e.Span, Function: f, Args: r.arguments(e, f.Facts)}
}

func (r *resolver) sees(k key) bool {
	_, found := r.scope.find(k)
	return found
}

func firstOf(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

func checkArity(e *syntax.Call, params []string, variadic bool) {
	if len(e.Args) == len(params) || variadic && len(e.Args) > len(params) {
		return
	}
	takes := count(len(params), "argument")
	if variadic {
		takes, params = "at least "+takes, append(params[:len(params):len(params)], "...")
	}
	panic(syntax.Errorf(e, "`%s` takes %s, not %d", e.Function, takes, len(e.Args)).
		WithHint(fmt.Sprintf("write `%s(%s)`", e.Function, strings.Join(params, ", "))))
}

// arguments resolves the arguments of a call, and takes on the facts about the function.
func (r *resolver) arguments(e *syntax.Call, callee tree.Facts) []tree.Expr {
	if r.wantsConstant && (callee.Impure || callee.Stateful) {
		panic(syntax.Errorf(e, "the result of `%s` is not constant", e.Function).WithHint(r.options.Hint))
	}
	r.facts.Impure = r.facts.Impure || callee.Impure
	r.facts.Stateful = r.facts.Stateful || callee.Stateful
	args := r.exprs(e.Args)
	for _, arg := range args {
		if callee.Demand.Whole {
			r.readsAllOf(arg)
		}
	}
	return args
}

// readsAllOf notes a demand for the whole event, or in a function for the whole of an argument.
func (r *resolver) readsAllOf(e tree.Expr) {
	local, ok := e.(*tree.Local)
	if tree.IsRoot(e, syntax.RootEvent) || ok && r.function != nil && local.Variable.Bound {
		r.facts.Demand.Whole = true
	}
}

func (r *resolver) native(e *syntax.Call, callee entry) tree.Expr {
	f := callee.native
	checkArity(e, f.Params, f.Variadic)
	facts := tree.Facts{Impure: f.Impure, Stateful: f.Stateful}
	facts.Demand.Whole = f.Whole
	call := &tree.Native{Span: e.Span, Name: callee.nativeName, Function: f, Args: r.arguments(e, facts)}
	if _, err := call.Prepare(); err != nil {
		panic(syntax.Errorf(e, "`%s`: %w", call.Name, err))
	}
	if f.Impure || f.Stateful {
		return call
	}
	return r.fold(call)
}

func (r *resolver) aggregate(e *syntax.Call) tree.Expr {
	if r.options.Aggregate == nil {
		panic(syntax.Errorf(e, "an aggregate function cannot be used here").
			WithHint("it belongs in the result of a `select` over a window, and not inside another aggregate"))
	}
	slot, err := r.options.Aggregate(e)
	if err != nil {
		panic(syntax.At(e, err))
	}
	return &tree.Aggregate{Span: e.Span, Slot: slot}
}
