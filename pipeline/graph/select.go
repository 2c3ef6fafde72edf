package graph

import (
	"slices"

	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/aggregate"
	"temblor/pipeline/event"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

// selection is a resolved `select`. Clauses that were left out are nil.
type selection struct {
	at                    syntax.Span
	where, target, having *resolve.Program
	groups                []grouping
	windows               []windowPlan
	calls                 []aggregate.Call
	samples               []sample // by call
	// eventReadsGroup means that `group` is needed for each event, not only when a window closes.
	eventReadsGroup bool
	// readsLabel means that the last item of `group`, which is costly to make, may be read.
	readsLabel       bool
	readsCardinality bool
}

// grouping is one value of a group.
type grouping struct {
	program *resolve.Program
	each    bool
}

// sample is the argument of an aggregate call. Its program is nil if there is none.
type sample struct {
	at      syntax.Span
	program *resolve.Program
	// spelling is set if the argument only reads a field, and repeats is then the first call that
	// reads the same one in the same way, if that is an earlier call. Otherwise it is -1.
	spelling string
	repeats  int
	// floats means that the sample is converted before it is added.
	floats bool
}

// The frame's aggregates are the number of groups, and then the results of the calls.
const (
	cardinalitySlot = iota
	firstCallSlot
)

// selectResolver resolves the clauses of one select.
type selectResolver struct {
	*layout
	*selection
	// spellings are the `group by` expressions that stand for the group's values in a windowed target.
	spellings []syntax.Expr
}

// selection returns how to start a select, or nil if it only passes events on.
func (l *layout) selection(s *syntax.Select) func(*wiring) running {
	r := &selectResolver{layout: l, selection: &selection{at: s.Span}}
	plain := l.body.Args.Options()
	for i, name := range s.Windows {
		definition := l.body.Instance(syntax.KindWindow, name, nil)
		if definition.Type.Base == "sliding" && i < len(s.Windows)-1 {
			panic(syntax.Errorf(name, "a sliding window must be the last of a chain").WithHint("its windows overlap, so the next would count events twice"))
		}
		r.windows, l.plan.stateful = append(r.windows, l.window(definition)), true
	}
	if s.GroupBy != nil {
		r.at = s.GroupBy.Span
		r.group(s.GroupBy)
	}
	result, test := plain, plain
	result.Aggregate, test.Aggregate = r.aggregate, r.aggregate
	if r.windows != nil {
		result.Groups, result.Unreadable = r.spellings, tree.Event|tree.Meta
		result.Hint = "this stands for a whole window: put it in an aggregate such as `aggr::win::last(...)`, or in `group by`"
	}
	r.target = r.clause(s.Target, result)
	r.where, r.having = r.clause(s.Filter, plain), r.clause(s.Having, test)
	if r.target.IsEvent() && r.where == nil && r.having == nil && r.groups == nil {
		return nil
	}
	return r.start
}

func (r *selectResolver) clause(e syntax.Expr, options resolve.Options) *resolve.Program {
	if e == nil {
		r.behaviour = append(r.behaviour, nil)
		return nil
	}
	p := body.Must(r.body.Scope.Expression(e, options))
	r.inspect(p.Body)
	return r.uses(p)
}

// inspect notes what an expression needs to know about the groups.
func (r *selectResolver) inspect(n syntax.Node) {
	below := tree.Children(n)
	switch n := n.(type) {
	case *tree.Root:
		r.readsLabel = r.readsLabel || n.Root == syntax.RootGroup
	case *tree.Path:
		if tree.IsRoot(n.Base, syntax.RootGroup) && len(n.Segments) > 0 && n.Segments[0].Until == nil {
			index, constant := n.Segments[0].Index.(*tree.Constant)
			if constant && index.Value.Kind() == value.KindInt && index.Value.Uint() < uint64(len(r.groups)) {
				below = below[1:]
			}
		}
	case *tree.Native:
		// Only the select knows the answer, so it hands that to the call as an argument.
		if n.Name == "std::win::cardinality" {
			r.readsCardinality = true
			n.Args = []tree.Expr{&tree.Aggregate{Span: n.Span, Slot: cardinalitySlot}}
			n.Function = &stdlib.Function{Name: n.Function.Name, Impure: true, Call: firstArgument}
		}
	}
	for _, child := range below {
		r.inspect(child)
	}
}

func firstArgument(_ *event.Context, args []value.Value) (value.Value, error) { return args[0], nil }

func (r *selectResolver) group(g *syntax.Grouping) {
	if g.Set != nil {
		for _, part := range g.Set {
			r.group(part)
		}
		return
	}
	options := r.body.Args.Options()
	options.Unreadable, options.Hint = tree.Group, "the group is not known until `group by` is done"
	p, spelling := r.clause(g.Expr, options), g.Expr
	if !p.Reads.Has(tree.Event | tree.Meta) {
		spelling = nil
	}
	r.groups, r.spellings = append(r.groups, grouping{p, g.Each}), append(r.spellings, spelling)
	r.behaviour = append(r.behaviour, g.Each)
}

func (r *selectResolver) aggregate(call *syntax.Call) (slot int, err error) {
	function := findAggregate(call)
	s, setting := sample{at: call.Span, repeats: -1, floats: function.Floats}, body.Constant{}
	if function.Sampled {
		s.program = r.clause(call.Args[0], r.body.Args.Options())
		r.eventReadsGroup = r.eventReadsGroup || s.program.Reads.Has(tree.Group)
		if readsField(s.program.Body) {
			s.spelling = syntax.Spelling(call.Args[0])
			s.repeats = slices.IndexFunc(r.samples, func(earlier sample) bool { return earlier.spelling == s.spelling && earlier.floats == s.floats })
		}
	}
	if r.windows == nil {
		return 0, syntax.Errorf(call, "an aggregate function needs a window").WithHint("define one, and write `from in[NAME]`")
	}
	if len(call.Args) > 1 {
		setting = body.Evaluate(r.body.Scope, r.body.Args, call.Args[1])
	}
	bound, err := function.Call(setting.Value)
	if err != nil {
		return 0, syntax.At(call.Args[1], err)
	}
	r.behaviour = append(r.behaviour, function.Name, setting)
	r.calls, r.samples = append(r.calls, bound), append(r.samples, s)
	return firstCallSlot + len(r.calls) - 1, nil
}

// readsField reports whether n is a fixed path into the event.
func readsField(n syntax.Node) bool {
	path, isPath := n.(*tree.Path)
	return isPath && tree.IsRoot(path.Base, syntax.RootEvent) && !slices.ContainsFunc(path.Segments, func(s tree.Segment) bool {
		_, constant := s.Index.(*tree.Constant)
		return !constant || s.Until != nil
	})
}

func findAggregate(call *syntax.Call) aggregate.Function {
	name := call.Function.String()
	function, found := aggregate.Lookup(name)
	if !found {
		var names []string
		for _, f := range aggregate.Functions() {
			names = append(names, f.Name)
		}
		panic(syntax.Errorf(call.Function, "there is no aggregate function `%s`", name).WithHint(spell.Hint(name, names)))
	}
	counts, takes := []int{0}, "no arguments"
	switch {
	case function.Configurable:
		counts, takes = []int{1, 2}, "1 or 2 arguments"
	case function.Sampled:
		counts, takes = []int{1}, "1 argument"
	}
	if !slices.Contains(counts, len(call.Args)) {
		panic(syntax.Errorf(call, "`%s` takes %s, not %d", name, takes, len(call.Args)))
	}
	return function
}
