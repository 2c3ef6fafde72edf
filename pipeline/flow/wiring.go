package flow

import (
	"fmt"
	"slices"

	"temblor/codec/spell"
	"temblor/pipeline/graph"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/syntax"
)

// wiring checks the `connect` statements of one flow.
type wiring struct {
	*Flow
	body *body.Body
	// instances has a key without a port for each one; a connector's plan is nil.
	instances  map[End]*graph.Plan
	unfiltered map[Link]bool // without places
}

func (w *wiring) connect(c *syntax.Connect) {
	link := Link{
		From: w.end(c.From, graph.OutPort, "output", (*graph.Plan).Outputs),
		To:   w.end(c.To, graph.InPort, "input", (*graph.Plan).Inputs),
	}
	if c.Filter == nil {
		if w.unfiltered[link] {
			panic(syntax.Errorf(c, "these ports are connected already").WithHint("every event would arrive twice"))
		}
		w.unfiltered[link] = true
	}
	link.From.at, link.To.at, link.Pipe = c.From.Span, c.To.Span, newPipe(w.body, c)
	w.Links = append(w.Links, link)
}

func (w *wiring) end(e syntax.Endpoint, usualPort, side string, ports func(*graph.Plan) []string) End {
	end := End{Connector: e.Kind == syntax.KindConnector, Name: e.Node.Name}
	plan, found := w.instances[end]
	if !found {
		panic(syntax.Errorf(e.Node, "the flow has no %s `%s`", e.Kind, end.Name).WithHint(w.instanceHint(e.Kind, end)))
	}
	if end.Port = e.PortOr(usualPort); plan != nil && !slices.Contains(ports(plan), end.Port) {
		panic(syntax.Errorf(e, "the pipeline `%s` has no %s `%s`", end.Name, side, end.Port).WithHint(spell.Hint(end.Port, ports(plan))))
	}
	return end
}

func (w *wiring) instanceHint(kind syntax.Kind, missing End) string {
	if _, found := w.instances[End{Connector: !missing.Connector, Name: missing.Name}]; found {
		other := syntax.KindConnector
		if missing.Connector {
			other = syntax.KindPipeline
		}
		return fmt.Sprintf("write `/%s/%s`", other, missing.Name)
	}
	if _, err := w.body.Scope.Lookup(kind, syntax.Name{Base: missing.Name}); err == nil {
		return fmt.Sprintf("it is defined, but needs `create %s %s;`", kind, missing.Name)
	}
	var names []string
	for instance := range w.instances {
		if instance.Connector == missing.Connector {
			names = append(names, instance.Name)
		}
	}
	slices.Sort(names)
	return spell.Hint(missing.Name, names)
}

// checkDoor holds a flow to one `session` connector, and to the ports that that has.
func (w *wiring) checkDoor() {
	door := w.Door()
	for _, c := range w.Connectors {
		if c.Type == DoorType && c != door {
			panic(c.LocateType("a flow has at most one `session` connector", "connect everything to `"+door.Name+"`"))
		}
	}
	for _, link := range w.Links {
		for _, e := range []End{link.From, link.To} {
			if door != nil && e.Connector && e.Name == door.Name && e.Port == graph.ErrPort {
				panic(e.Locate("a `session` connector has no `err` port", "what is not JSON is refused when it is sent"))
			}
		}
	}
}

// repeats reports whether c only names an earlier connector again, with no settings of its own.
// Tremor takes any repeat, silently dropping the earlier one; this is the harmless kind.
func (w *wiring) repeats(c *Connector) bool {
	return !c.Settings.IsNull() && c.Settings.Record().Len() == 0 &&
		slices.ContainsFunc(w.Connectors, func(earlier *Connector) bool { return earlier.Name == c.Name && earlier.Type == c.Type })
}
