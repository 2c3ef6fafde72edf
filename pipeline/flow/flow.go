// Package flow turns deployment files into what the agent runs: connectors with their evaluated
// settings, compiled pipelines, and the links between them. It opens nothing, and knows no
// connector type; the agent checks those, and places its complaints with the Locate methods.
package flow

import (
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
type Link struct{ From, To End }

// End is a port of a connector or pipeline.
type End struct {
	Connector  bool
	Name, Port string

	at syntax.Span
}

// Locate returns an error that points at this end of its `connect` statement.
func (e End) Locate(message, hint string) error {
	return &syntax.Error{Span: e.at, Message: message, Hint: hint}
}
