package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"temblor/codec/spell"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/syntax"
)

// layout is one pipeline, the whole or a nested one, while it is being built.
type layout struct {
	*builder
	body   *body.Body
	prefix string
	nested bool
	// fallback is the `err` output that the pipeline's nodes fail to.
	fallback        *node
	members         map[string]member
	inputs, outputs map[string]*node
}

// member is what a name in a `select` stands for: a node, or a nested pipeline.
type member struct {
	node   *node
	nested *layout
	role   Kind // KindInput or KindOutput for the pipeline's own ports
}

func portsOr(declared []syntax.Ident, defaults ...string) []syntax.Ident {
	if declared == nil {
		for _, name := range defaults {
			declared = append(declared, syntax.Ident{Name: name})
		}
	}
	return declared
}

func (b *builder) pipeline(statements *body.Body, d *syntax.Define, outer *layout, name string) *layout {
	l := &layout{
		builder: b, body: statements, nested: outer != nil,
		members: map[string]member{}, inputs: map[string]*node{}, outputs: map[string]*node{},
	}
	if l.nested {
		l.prefix, l.fallback = outer.prefix+name+"/", outer.fallback
	}
	for _, port := range portsOr(d.From, InPort) {
		l.name(port, member{node: l.port(KindInput, port.Name, port.Name, d.Span), role: KindInput})
	}
	for _, port := range portsOr(d.Into, OutPort, ErrPort) {
		l.name(port, member{node: l.port(KindOutput, port.Name, port.Name, d.Span), role: KindOutput})
	}
	if own := l.outputs[ErrPort]; own != nil {
		own.fallback, l.fallback = l.fallback, own
	}
	for _, stmt := range statements.Actions {
		if create, ok := stmt.(*syntax.Create); ok {
			l.create(create)
		}
	}
	selects := 0
	for _, stmt := range statements.Actions {
		if s, ok := stmt.(*syntax.Select); ok {
			selects++
			l.connect(s, selects)
		}
	}
	b.checkSpares(statements)
	return l
}

// port returns one of the pipeline's own ports, which it adds if need be.
func (l *layout) port(kind Kind, port, name string, at syntax.Span) *node {
	ports, listed := l.inputs, &l.plan.inputs
	if kind == KindOutput {
		ports, listed = l.outputs, &l.plan.outputs
	}
	if ports[port] != nil {
		return ports[port]
	}
	if l.nested {
		kind = KindStream
	} else {
		*listed = append(*listed, port)
	}
	ports[port] = l.add(&node{Node: Node{Name: l.prefix + name, Kind: kind}, at: at, port: port})
	return ports[port]
}

func (l *layout) name(name syntax.Ident, m member) {
	l.checkFree(name)
	l.members[name.Name] = m
}

func (l *layout) checkFree(name syntax.Ident) {
	switch first, taken := l.members[name.Name]; {
	case !taken:
	case first.role != "":
		panic(syntax.Errorf(name, "`%s` is already an %s of the pipeline", name.Name, first.role).WithHint("choose another name"))
	default:
		panic(syntax.Errorf(name, "`%s` is already the name of a node", name.Name).
			WithHint("an instance gets a name of its own with `create KIND NAME from DEFINITION`"))
	}
}

func (l *layout) create(c *syntax.Create) {
	l.checkFree(c.Name)
	n := &node{Node: Node{Name: l.prefix + c.Name.Name, Kind: KindStream}, at: c.Span}
	if c.Kind != syntax.KindStream {
		n.fallback = l.fallback
		switch instance := l.body.Instance(c.Kind, c.Target, c.With); c.Kind {
		case syntax.KindPipeline:
			l.name(c.Name, member{nested: l.pipeline(instance.Enter(), instance.Define, l, c.Name.Name)})
			return
		case syntax.KindScript:
			l.script(n, instance)
		default:
			l.operator(n, instance)
		}
	}
	l.name(c.Name, member{node: l.add(n)})
}

// connect adds a select, and wires it in.
func (l *layout) connect(s *syntax.Select, number int) {
	name := fmt.Sprint("select_", number)
	for l.members[name] != (member{}) {
		name += "_"
	}
	n := l.add(&node{Node: Node{l.prefix + name, KindSelect, strings.Join(strings.Fields(s.Excerpt()), " ")}, at: s.Span})
	if n.start = l.selection(s); n.start != nil {
		n.fallback = l.fallback
	}
	from, fromPort := l.end(s.From, KindOutput)
	to, toPort := l.end(s.Into, KindInput)
	from.edges = append(from.edges, edge{fromPort, n, InPort})
	n.edges, to.fed = append(n.edges, edge{OutPort, to, toPort}), true
}

// end finds the node and port that a select reads, which is an output, or writes to.
func (l *layout) end(e syntax.Endpoint, side Kind) (*node, string) {
	name := e.Node.Name
	m, found := l.members[name]
	if !found {
		panic(syntax.Errorf(e.Node, "there is no stream, script, operator or pipeline `%s`", name).WithHint(l.nodeHint(e.Node)))
	}
	usual, named := InPort, OutPort // a pipeline's own ports face the other way
	if side == KindOutput {
		usual, named = OutPort, InPort
	}
	port, known := e.PortOr(usual), []string{usual}
	switch {
	case m.role == KindOutput && side == KindOutput:
		panic(syntax.Errorf(e.Node, "`%s` is an output of the pipeline, and cannot be read", name).WithHint("put a `create stream` before it"))
	case m.role == KindInput && side == KindInput:
		panic(syntax.Errorf(e.Node, "`%s` is an input of the pipeline, and cannot be written to", name))
	case m.role != "" && name == named && port != usual:
		return l.port(m.role, port, name+"/"+port, e.Span), usual
	case m.nested != nil:
		ports := m.nested.inputs
		if side == KindOutput {
			ports = m.nested.outputs
		}
		if ports[port] != nil {
			return ports[port], usual
		}
		known = slices.Sorted(maps.Keys(ports))
	case side == KindOutput && m.node.anyOutput:
		return m.node, port
	case side == KindOutput && m.node.outputs != nil:
		known = m.node.outputs
	case side == KindInput:
		known = append(known, m.node.moreInputs...)
	}
	if !slices.Contains(known, port) {
		at := e.Port
		if at.Name == "" {
			at = e.Node
		}
		panic(syntax.Errorf(at, "`%s` has no %s `%s`", name, side, port).WithHint(spell.Hint(port, known)))
	}
	return m.node, port
}

func (l *layout) nodeHint(name syntax.Ident) string {
	for _, kind := range []syntax.Kind{syntax.KindScript, syntax.KindOperator, syntax.KindPipeline} {
		if _, err := l.body.Scope.Lookup(kind, syntax.Name{Base: name.Name}); err == nil {
			return fmt.Sprintf("it is defined, but needs `create %s %s;`", kind, name.Name)
		}
	}
	return spell.Hint(name.Name, slices.Sorted(maps.Keys(l.members)))
}
