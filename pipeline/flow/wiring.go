package flow

import (
	"fmt"
	"slices"
	"strings"

	"temblor/codec/spell"
	"temblor/pipeline/graph"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// wiring checks the `connect` statements of one flow.
type wiring struct {
	*Flow
	scope *resolve.Scope
	// instances has a key without a port for each one; a connector's plan is nil.
	instances map[End]*graph.Plan
	linked    map[Link]bool // without places
}

func (w *wiring) connect(c *syntax.Connect) {
	link := Link{
		From: w.end(c.From, graph.OutPort, "output", (*graph.Plan).Outputs),
		To:   w.end(c.To, graph.InPort, "input", (*graph.Plan).Inputs),
	}
	if w.linked[link] {
		panic(syntax.Errorf(c, "these ports are connected already").WithHint("every event would arrive twice"))
	}
	w.linked[link] = true
	link.From.at, link.To.at = c.From.Span, c.To.Span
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
	if _, err := w.scope.Lookup(kind, syntax.Name{Base: missing.Name}); err == nil {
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

func (w *wiring) refuseCycles() {
	var names []string
	feeds, places := map[string][]string{}, map[[2]string]syntax.Span{}
	for _, link := range w.Links {
		if from, to := link.From.Name, link.To.Name; !link.From.Connector && !link.To.Connector {
			names, feeds[from], places[[2]string{from, to}] = append(names, from), append(feeds[from], to), link.To.at
		}
	}
	if _, cycle := graph.Sort(names, func(name string) []string { return feeds[name] }); cycle != nil {
		panic(syntax.Errorf(places[[2]string(cycle)], "events would go in a circle: %s", strings.Join(cycle, " -> ")))
	}
}

// repeats reports whether c only names an earlier connector again, with no settings of its own.
// Tremor takes any repeat, silently dropping the earlier one; this is the harmless kind.
func (w *wiring) repeats(c *Connector) bool {
	return c.Settings.Record().Len() == 0 &&
		slices.ContainsFunc(w.Connectors, func(earlier *Connector) bool { return earlier.Name == c.Name && earlier.Type == c.Type })
}
