package agent

import (
	"temblor/egress/files"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

func sessionTypes() []connector.Type { return []connector.Type{doorType(), files.Type()} }

// doorType makes a connector that does nothing: engines stand in for it with queues.
func doorType() connector.Type {
	return connector.Define(connector.Type{
		Name: flow.DoorType, Structured: true,
		Doc: "The way into and out of a [session](sessions.md). What `temblor session send` is given leaves by `out`, and what reaches `in` " +
			"is kept, as JSON, until `temblor session recv` has printed it. A flow has at most one.",
	}, struct{}{}, func(struct{}, *connector.Env) (*connector.Connector, error) {
		return &connector.Connector{Responds: true}, nil
	})
}
