package graph

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"temblor/pipeline/graph/body"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// NewLoader returns the module loader for the options.
func (o Options) NewLoader() *resolve.Loader {
	loader := resolve.NewLoader(strings.Join(o.Path, string(filepath.ListSeparator)), o.Limits)
	if loader.Instance = o.Instance; o.Files != nil {
		loader.Files = o.Files
	}
	return loader
}

// Load compiles a .trickle query, or a .tremor script as a pipeline of one node. A file that only
// defines things is checked, and gives a plan without ports.
func Load(file string, o Options) (plan *Plan, err error) {
	parsed, scope, err := body.Read(o.NewLoader(), file)
	if err != nil {
		return nil, err
	}
	defer syntax.Catch(&err)
	b := newBuilder(o)
	switch parsed.Kind {
	case syntax.ScriptFile:
		b.scriptFile(parsed, scope)
	case syntax.QueryFile:
		b.pipeline(body.OfFile(parsed, scope), &syntax.Define{}, nil, "")
	default:
		b.checkSpares(body.OfFile(parsed, scope))
	}
	return b.finish(), nil
}

// Compile compiles an instance of a pipeline. If its arguments are unknown, the plan must not be started.
func Compile(pipeline body.Instance, o Options) (plan *Plan, err error) {
	defer syntax.Catch(&err)
	b := newBuilder(o)
	b.pipeline(pipeline.Enter(), pipeline.Define, nil, "")
	return b.finish(), nil
}

// Check looks for faults in a definition of a pipeline or of one of its nodes, and passes any other.
func Check(definition body.Instance, o Options) (err error) {
	defer syntax.Catch(&err)
	newBuilder(o).check(definition)
	return nil
}

// Nesting can multiply a short program's nodes without bound.
const maxNodes = 20_000

// builder lays out one plan. It raises faults as package body does.
type builder struct {
	plan  *Plan
	built *int // nodes, with those of the definitions that were only checked
	// behaviour is all that decides what the plan does, beyond its nodes and edges.
	behaviour []any
}

func newBuilder(o Options) *builder { return &builder{plan: &Plan{options: o}, built: new(int)} }

func (b *builder) add(n *node) *node {
	if *b.built++; *b.built > maxNodes {
		panic(syntax.Errorf(n.at, "the pipeline has more than %d nodes", maxNodes))
	}
	b.plan.nodes = append(b.plan.nodes, n)
	return n
}

// uses takes on the facts about a program that the plan runs.
func (b *builder) uses(p *resolve.Program) *resolve.Program {
	b.plan.stateful = b.plan.stateful || p.Stateful
	b.plan.demand = b.plan.demand.Union(p.Demand)
	b.behaviour = append(b.behaviour, p.Body)
	return p
}

func (b *builder) checkSpares(of *body.Body) {
	for spare := range of.Spares {
		(&builder{plan: &Plan{}, built: b.built}).check(spare)
	}
}

func (b *builder) check(definition body.Instance) {
	switch definition.Kind {
	case syntax.KindWindow:
		b.window(definition)
	case syntax.KindOperator:
		b.operator(new(node), definition)
	case syntax.KindScript:
		b.script(new(node), definition)
	case syntax.KindPipeline:
		b.pipeline(definition.Enter(), definition.Define, nil, "")
		b.finish()
	default:
	}
}

func (b *builder) finish() *Plan {
	p := b.plan
	sorted, cycle := Sort(p.nodes, func(n *node) (next []*node) {
		for _, e := range n.edges {
			next = append(next, e.to)
		}
		if n.fallback != nil {
			next = append(next, n.fallback)
		}
		return next
	})
	if cycle != nil {
		var names []string
		for _, n := range cycle {
			if n.Kind != KindSelect {
				names = append(names, n.Name)
			}
		}
		at := cycle[slices.IndexFunc(cycle, func(n *node) bool { return n.Kind == KindSelect })].at
		panic(syntax.Errorf(at, "events would go in a circle, through `%s`", strings.Join(slices.Compact(names), "`, `")))
	}
	p.nodes = sorted
	behaviour := b.behaviour
	p.fingerprint = sync.OnceValue(func() string { return fingerprint(p, behaviour) })
	return p
}
