package graph

import (
	"fmt"
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// script is a script node, with a section for each input.
type script struct {
	state    value.Value
	sections map[string]*resolve.Program
}

// portSections returns the `script from PORT` sections of a definition, each port once.
func portSections(d *syntax.Define) []*syntax.Script {
	for i, section := range d.PortScripts {
		switch port := section.Port; {
		case port.Name == InPort:
			panic(syntax.Errorf(port, "the port `in` belongs to the plain `script` section"))
		case slices.ContainsFunc(d.PortScripts[:i], func(s *syntax.Script) bool { return s.Port.Name == port.Name }):
			panic(syntax.Errorf(port, "the port `%s` has a script already", port.Name))
		}
	}
	return d.PortScripts
}

func (b *builder) section(definition body.Instance, section *syntax.Script, options resolve.Options) *resolve.Program {
	return b.uses(body.Must(definition.Scope.Script(section.Stmts, options)))
}

func (b *builder) firstState(definition body.Instance) (state body.Constant) {
	if definition.State != nil {
		state = body.Evaluate(definition.Scope, definition.Args, definition.State)
	}
	b.behaviour = append(b.behaviour, state)
	return state
}

func (b *builder) script(n *node, definition body.Instance) {
	s := &script{state: b.firstState(definition).Value, sections: map[string]*resolve.Program{}}
	add := func(port string, section *syntax.Script) {
		b.behaviour = append(b.behaviour, port)
		s.sections[port] = b.section(definition, section, definition.Args.Options())
	}
	add(InPort, definition.Script)
	for _, section := range portSections(definition.Define) {
		add(section.Port.Name, section)
		n.moreInputs = append(n.moreInputs, section.Port.Name)
	}
	n.Kind, n.anyOutput, n.start = KindScript, true, s.start
}

func (b *builder) scriptFile(file *syntax.File, scope *resolve.Scope) {
	program := b.uses(body.Must(scope.Script(file.Stmts, resolve.Options{})))
	s := &script{sections: map[string]*resolve.Program{InPort: program}}
	in := b.add(&node{Node: Node{Name: InPort, Kind: KindInput}, port: InPort})
	n := b.add(&node{Node: Node{Name: "script", Kind: KindScript}, start: s.start})
	in.edges = []edge{{OutPort, n, InPort}}
	b.plan.open, b.plan.inputs, b.plan.outputs = n, []string{InPort}, []string{OutPort, ErrPort}
	for _, port := range program.Ports {
		if !slices.Contains(b.plan.outputs, port.Name) {
			b.plan.outputs = append(b.plan.outputs, port.Name)
		}
	}
	for _, port := range b.plan.outputs {
		name := port
		if port != OutPort && port != ErrPort {
			name = OutPort + "/" + port
		}
		n.edges = append(n.edges, edge{port, b.add(&node{Node: Node{Name: name, Kind: KindOutput}, at: file.Span, port: port}), InPort})
	}
}

// A script file may make up the names of its ports, and each is remembered.
const maxComputedPorts = 10_000

func (s *script) start(w *wiring) running {
	frame, fail, out := &compile.Frame{State: s.state}, w.failure(), w.port(OutPort).receive
	ports := map[string]event.Receiver{ErrPort: w.port(ErrPort).receive}
	for _, e := range w.node.edges {
		ports[e.fromPort] = w.port(e.fromPort).receive
	}
	emitTo := func(ctx *event.Context, port string, e event.Event) {
		next := ports[port]
		switch {
		case next != nil:
		case w.node != w.instance.plan.open:
			return
		case len(ports) >= maxComputedPorts:
			fail(ctx, e, fmt.Errorf("the script has emitted to more than %d different ports", maxComputedPorts))
			return
		default:
			port = strings.Clone(port)
			next = w.port(port).receive
			ports[port] = next
		}
		next(ctx, e.Value, e.Meta)
	}
	receivers, stateful := map[string]event.Receiver{}, false
	for port, program := range s.sections {
		stateful = stateful || program.Stateful
		run := compile.NewScript(program, w.compiling())
		receivers[port] = func(ctx *event.Context, v, meta value.Value) {
			frame.Context, frame.Event, frame.Meta = ctx, v, meta
			switch result, err := run(frame); {
			case err != nil:
				fail(ctx, event.Event{Value: v, Meta: frame.Meta}, err)
			case result.Dropped:
			case result.Port == OutPort:
				out(ctx, result.Value, frame.Meta)
			default:
				emitTo(ctx, result.Port, event.Event{Value: result.Value, Meta: frame.Meta})
			}
		}
	}
	if stateful {
		w.keeps("", scriptState{frame})
	}
	return running{ports: receivers}
}
