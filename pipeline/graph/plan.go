// Package graph turns a query into a running pipeline.
//
// A [Plan] is the query's nodes, with nested pipelines laid flat, sorted so that each comes before
// those that it feeds. A worker starts them in the opposite order: each node is handed the closures
// of its successors and calls them directly, and nodes that only pass events on leave no trace.
package graph

import (
	"slices"

	"temblor/codec"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// Options are the settings that a program is compiled under.
type Options struct {
	// Path is the entries of TREMOR_PATH.
	Path []string
	// Files, if set, stands in for the disk.
	Files    resolve.Files
	Limits   codec.Limits
	Instance string
	// Unspecialised turns the compiler's specialisations off.
	Unspecialised bool
	// ExplicitErrors means that a pipeline's `err` output gets only what the program wires to it,
	// as in Tremor. Other failures are rejected even if it is connected.
	ExplicitErrors bool
}

// The ports that need no naming.
const (
	InPort  = "in"
	OutPort = "out"
	ErrPort = "err"
)

// Kind is what a node does.
type Kind string

// The kinds of node. The ports of a nested pipeline are streams.
const (
	KindInput    Kind = "input"
	KindOutput   Kind = "output"
	KindStream   Kind = "stream"
	KindSelect   Kind = "select"
	KindScript   Kind = "script"
	KindOperator Kind = "operator"
)

// Node describes one node, for drawing.
type Node struct {
	// Name is unique. Inside a nested pipeline it starts with the pipeline's name and a slash.
	Name string
	Kind Kind
	// Label is a select's text, or an operator's type.
	Label string
}

// Edge joins the ports of two nodes, which it names.
type Edge struct{ From, FromPort, To, ToPort string }

type node struct {
	Node
	at    syntax.Span
	edges []edge
	// fallback is the `err` output of the pipeline that the node is in, or of the nearest around it.
	fallback *node
	// fed means that a select leads into the node.
	fed bool
	// port is set if the node is an input or output, of the whole or of a nested pipeline.
	port string
	// start is nil for a node that only passes events on.
	start func(w *wiring) running
	// moreInputs are those besides `in`. outputs is nil if there is only `out`.
	moreInputs, outputs []string
	anyOutput           bool
}

type edge struct {
	fromPort string
	to       *node
	toPort   string
}

// Plan is a compiled pipeline. It is immutable, and shared by workers.
type Plan struct {
	options         Options
	nodes           []*node
	inputs, outputs []string
	// open is the script whose every port is an output, if the plan was made from a script file.
	open        *node
	stateful    bool
	batching    bool
	demand      codec.Demand
	fingerprint func() string
}

// Inputs returns the ports that take events.
func (p *Plan) Inputs() []string { return slices.Clone(p.inputs) }

// Outputs returns the ports that give events. A script file may compute further names as it runs.
func (p *Plan) Outputs() []string { return slices.Clone(p.outputs) }

// Stateless reports whether each event is handled without regard to any other.
func (p *Plan) Stateless() bool { return !p.stateful }

// Demand returns what the pipeline reads of its events.
func (p *Plan) Demand() codec.Demand { return p.demand }

// Fingerprint is equal for plans that do the same, whatever their comments and layout.
func (p *Plan) Fingerprint() string { return p.fingerprint() }

// Nodes returns every node, each before those that it feeds.
func (p *Plan) Nodes() []Node {
	nodes := make([]Node, len(p.nodes))
	for i, n := range p.nodes {
		nodes[i] = n.Node
	}
	return nodes
}

// Edges returns every connection between nodes.
func (p *Plan) Edges() []Edge {
	var edges []Edge
	for _, n := range p.nodes {
		for _, e := range n.edges {
			edges = append(edges, Edge{n.Name, e.fromPort, e.to.Name, e.toPort})
		}
	}
	return edges
}
