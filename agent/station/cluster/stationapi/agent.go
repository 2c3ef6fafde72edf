package stationapi

import (
	"temblor/agent/station/cluster"
	"temblor/agent/station/program"
	"temblor/agent/worker"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

// Agent is a station as an api.Agent. Its figures are those of the steps that ran on this station.
type Agent struct{ Client *cluster.Client }

func (a Agent) programs() (all []*program.Program) {
	for _, p := range a.Client.Programs() {
		if compiled, ok := p.(*program.Program); ok {
			all = append(all, compiled)
		}
	}
	return all
}

// Flows implements api.Agent.
func (a Agent) Flows() (flows []*flow.Flow) {
	for _, p := range a.programs() {
		flows = append(flows, p.Flow())
	}
	return flows
}

// Report implements api.Agent.
func (a Agent) Report() (reports []connector.NodeReport) {
	for _, p := range a.programs() {
		reports = append(reports, p.Report()...)
	}
	return reports
}

// Node implements api.Agent.
func (a Agent) Node(flowName, name string, isConnector bool) *worker.Node {
	for _, p := range a.programs() {
		if p.Plan().Flow == flowName {
			return p.Node(name, isConnector)
		}
	}
	return nil
}

// Memory implements api.Agent. What is in flight on a station is in JetStream, and is not counted.
func (Agent) Memory() int64 { return 0 }

// Pause implements api.Agent. A connector may move to another station at any time, so none can be paused.
func (Agent) Pause(_, _ string, _ bool) bool { return false }
