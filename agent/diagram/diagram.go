// Package diagram draws flows and queries. Both become one model of shapes, boxes and arrows, which
// is written as DOT or Mermaid. Identifiers are numbers, so a name only ever stands in an escaped label.
package diagram

import (
	"fmt"
	"slices"
	"strings"

	"temblor/agent/terminal"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

type form int

const (
	connectorForm form = iota
	portForm
	stepForm
)

type shape struct {
	id    string
	form  form
	label []string
}

type box struct {
	id     string
	label  []string
	shapes []shape
	boxes  []*box
}

type arrow struct {
	from, to string
	label    []string
	failures bool
}

// Diagram is a drawing that is yet to be laid out.
type Diagram struct {
	top    box
	arrows []arrow
	ids    int
}

// Query draws the nodes of one pipeline.
func Query(plan *graph.Plan) *Diagram {
	d := new(Diagram)
	d.pipeline(&d.top, plan)
	return d
}

// Flows draws connectors and pipelines and, with detail, the nodes inside the pipelines. It shows no settings.
func Flows(flows []*flow.Flow, detail bool) *Diagram {
	d := new(Diagram)
	for _, f := range flows {
		d.flow(d.box(&d.top, "flow "+f.Name), f, detail)
	}
	return d
}

func (d *Diagram) flow(in *box, f *flow.Flow, detail bool) {
	whole, inner := map[flow.End]string{}, map[string]ports{}
	for _, c := range f.Connectors {
		whole[flow.End{Connector: true, Name: c.Name}] = d.shape(in, connectorForm, c.Name, "("+c.Type+")")
	}
	for _, p := range f.Pipelines {
		if detail {
			inner[p.Name] = d.pipeline(d.box(in, "pipeline "+p.Name), p.Plan)
		} else {
			whole[flow.End{Name: p.Name}] = d.shape(in, stepForm, p.Name)
		}
	}
	place := func(end flow.End, kind graph.Kind) string {
		if id, drawn := whole[end.Node()]; drawn {
			return id
		}
		return inner[end.Name].find(kind, end.Port)
	}
	for _, link := range f.Links {
		d.arrow(place(link.From, graph.KindOutput), link.From.Port, place(link.To, graph.KindInput), link.To.Port, clauses(link.Pipe))
	}
}

func clauses(p *flow.Pipe) string {
	if p == nil {
		return ""
	}
	var notes []string
	if p.Filter != nil {
		notes = append(notes, "filtered")
	}
	if p.Key != nil {
		notes = append(notes, "by key")
	}
	if p.Transport.Name != flow.Local {
		notes = append(notes, "over "+p.Transport.Name)
	}
	return strings.Join(notes, ", ")
}

// ports are the shapes of a pipeline's inputs and outputs.
type ports map[graph.Node]string

func (p ports) find(kind graph.Kind, port string) string {
	return p[graph.Node{Kind: kind, Name: port}]
}

func (d *Diagram) pipeline(in *box, plan *graph.Plan) ports {
	ids, own := map[string]string{}, ports{}
	for _, n := range plan.Nodes() {
		switch n.Kind {
		case graph.KindInput, graph.KindOutput:
			ids[n.Name] = d.shape(in, portForm, n.Name)
			port := strings.TrimPrefix(strings.TrimPrefix(n.Name, graph.InPort+"/"), graph.OutPort+"/")
			own[graph.Node{Kind: n.Kind, Name: port}] = ids[n.Name]
		case graph.KindSelect:
			ids[n.Name] = d.shape(in, stepForm, strings.Join(strings.Fields(n.Label), " "))
		case graph.KindOperator:
			ids[n.Name] = d.shape(in, stepForm, n.Name, "("+n.Label+")")
		default:
			ids[n.Name] = d.shape(in, stepForm, n.Name, "("+string(n.Kind)+")")
		}
	}
	for _, e := range plan.Edges() {
		d.arrow(ids[e.From], e.FromPort, ids[e.To], e.ToPort, "")
	}
	return own
}

func (d *Diagram) nextID() string {
	d.ids++
	return fmt.Sprint("n", d.ids)
}

func (d *Diagram) box(in *box, title string) *box {
	b := &box{id: d.nextID(), label: label(title)}
	in.boxes = append(in.boxes, b)
	return b
}

func (d *Diagram) shape(in *box, f form, texts ...string) (id string) {
	id = d.nextID()
	in.shapes = append(in.shapes, shape{id, f, label(texts...)})
	return id
}

func (d *Diagram) arrow(from, fromPort, to, toPort, note string) {
	var texts []string
	if fromPort != graph.OutPort {
		texts = append(texts, fromPort)
	}
	if toPort != graph.InPort {
		texts = append(texts, "to "+toPort)
	}
	d.arrows = append(d.arrows, arrow{from, to, label(append(texts, note)...), fromPort == graph.ErrPort})
}

// label returns short lines without control characters.
func label(texts ...string) (lines []string) {
	const longest, width = 200, 32
	for _, text := range texts {
		lines = append(lines, terminal.Wrap(terminal.Cut(terminal.Line(text), longest), width)...)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
