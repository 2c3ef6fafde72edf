// Package flow turns deployment files into what the agent runs: connectors with their evaluated
// settings, compiled pipelines, and the links between them. It opens nothing, and knows no
// connector type; the agent checks those, and places its complaints with the Locate methods.
package flow

import (
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/graph"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/syntax"
)

// Flow is one deployed flow.
type Flow struct {
	Name       string
	Connectors []*Connector
	Pipelines  []*Pipeline
	Links      []Link
	// Unused are the definitions that are never created, if their settings can be evaluated.
	Unused []*Connector
}

// DoorType is the type of the connector by which a session's events enter and its results leave.
const DoorType = "session"

// Door returns the flow's `session` connector, or nil.
func (f *Flow) Door() *Connector {
	if i := slices.IndexFunc(f.Connectors, func(c *Connector) bool { return c.Type == DoorType }); i >= 0 {
		return f.Connectors[i]
	}
	return nil
}

// NeedsSessions reports whether the flow has a `session` connector, or pipelines that feed each
// other in a circle. Direct calls cannot run such a flow: it needs queues.
func (f *Flow) NeedsSessions() bool {
	var names []string
	feeds := map[string][]string{}
	for _, link := range f.Links {
		if from := link.From.Name; !link.From.Connector && !link.To.Connector {
			names, feeds[from] = append(names, from), append(feeds[from], link.To.Name)
		}
	}
	_, cycle := graph.Sort(names, func(name string) []string { return feeds[name] })
	return cycle != nil || f.Door() != nil
}

// Same reports whether two flows do the same, whatever their comments and layout.
func (f *Flow) Same(other *Flow) bool {
	return f.Name == other.Name &&
		slices.EqualFunc(f.Connectors, other.Connectors, func(a, b *Connector) bool {
			return a.Name == b.Name && a.Type == b.Type && value.Equal(a.Settings, b.Settings)
		}) &&
		slices.EqualFunc(f.Pipelines, other.Pipelines, func(a, b *Pipeline) bool {
			return a.Name == b.Name && a.Plan.Fingerprint() == b.Plan.Fingerprint()
		}) &&
		slices.EqualFunc(f.Links, other.Links, func(a, b Link) bool { return a.String() == b.String() && a.Pipe.same(b.Pipe) })
}

// Connector is one instance of a connector.
type Connector struct {
	Name, Type string
	// Settings is the frozen record of the `with` clause.
	Settings value.Value

	definition *syntax.Define // nil unless it came from a file
}

// Locate gives err a position. The path of a *config.Error, from the top of Settings, leads as far
// into the source as it can; any other error points at the definition.
func (c *Connector) Locate(err error) error {
	if c.definition == nil || err == nil {
		return err
	}
	return body.Locate(c.definition, err)
}

// LocateType returns an error that points at the name of the connector's type.
func (c *Connector) LocateType(message, hint string) error {
	err := &syntax.Error{Message: message, Hint: hint}
	if c.definition != nil {
		err.Span = c.definition.Type.Span
	}
	return err
}

// Pipeline is one instance of a pipeline.
type Pipeline struct {
	Name string
	Plan *graph.Plan
}

// Link is one `connect` statement.
type Link struct {
	From, To End
	// Pipe is nil if the statement has no clauses.
	Pipe *Pipe
}

// String shows both ends.
func (l Link) String() string { return l.From.path(graph.OutPort) + " to " + l.To.path(graph.InPort) }

// End is a port of a connector or pipeline.
type End struct {
	Connector  bool
	Name, Port string

	at syntax.Span
}

// Node returns the connector or pipeline itself, as an End that can be compared.
func (e End) Node() End { return End{Connector: e.Connector, Name: e.Name} }

// String returns the end as a `connect` statement spells it.
func (e End) String() string { return e.path("") }

func (e End) path(usualPort string) string {
	path := "/pipeline/" + e.Name
	if e.Connector {
		path = "/connector/" + e.Name
	}
	if e.Port != usualPort {
		path += "/" + e.Port
	}
	return path
}

// Locate returns an error that points at this end of its `connect` statement.
func (e End) Locate(message, hint string) error {
	return &syntax.Error{Span: e.at, Message: message, Hint: hint}
}
