package api

import (
	"cmp"
	"net/http"
	"slices"

	"temblor/codec/spell"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
	"temblor/pipeline/stdlib"
)

// These are the bodies of Tremor's API.
type (
	version struct {
		Version string `json:"version"`
		Debug   bool   `json:"debug"`
	}
	runtimeStatus struct {
		AllRunning bool          `json:"all_running"`
		NumFlows   int           `json:"num_flows"`
		Flows      map[State]int `json:"flows"`
	}
	flowStatus struct {
		Alias      string   `json:"alias"`
		Status     State    `json:"status"`
		Connectors []string `json:"connectors"`
	}
	connectorStatus struct {
		Alias        string                `json:"alias"`
		Status       State                 `json:"status"`
		Connectivity string                `json:"connectivity"`
		Pipelines    map[string][]endpoint `json:"pipelines"`
	}
	endpoint struct {
		Alias string `json:"alias"`
		Port  string `json:"port"`
	}
)

// Patch is the body that pauses or resumes a flow or a connector.
type Patch struct {
	Status State `json:"status"`
}

func (m *Monitor) serveTremor(s *Server) {
	const oneFlow, oneConnector = "/v1/flows/{flow}", "/v1/flows/{flow}/connectors/{name}"
	s.Handle(Public, "GET /v1/version", answering(func(*http.Request) (version, error) { return version{Version: stdlib.Version}, nil }))
	s.Handle(Public, "GET /v1/status", m.status)
	s.Handle(Public, "GET /v1/flows", answering(func(*http.Request) ([]flowStatus, error) { return m.flows(m.Agent.Report()), nil }))
	s.Handle(Public, "GET "+oneFlow, answering(m.flow))
	s.Handle(Public, "GET "+oneFlow+"/connectors", answering(m.connectors))
	s.Handle(Public, "GET "+oneConnector, answering(m.connector))
	s.Handle(Guarded, "PATCH "+oneFlow, m.patching(answering(m.flow)))
	s.Handle(Guarded, "PATCH "+oneConnector, m.patching(answering(m.connector)))
}

func answering[T any](body func(*http.Request) (T, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		answer, err := body(r)
		if err != nil {
			return err
		}
		return Answer(w, r, http.StatusOK, answer)
	}
}

func (m *Monitor) status(w http.ResponseWriter, r *http.Request) error {
	nodes := m.Agent.Report()
	status, code := runtimeStatus{Flows: map[State]int{}}, http.StatusOK
	for _, f := range m.flows(nodes) {
		status.NumFlows++
		status.Flows[f.Status]++
	}
	if status.AllRunning = status.Flows[Running] == status.NumFlows; !m.healthy(nodes) {
		status.AllRunning, code = false, http.StatusServiceUnavailable
	}
	return Answer(w, r, code, status)
}

func (m *Monitor) flows(nodes []connector.NodeReport) []flowStatus {
	statuses := []flowStatus{}
	for _, f := range m.Agent.Flows() {
		statuses = append(statuses, m.describeFlow(f, nodes))
	}
	return statuses
}

func (m *Monitor) flow(r *http.Request) (flowStatus, error) {
	f, err := m.flowOf(r)
	if err != nil {
		return flowStatus{}, err
	}
	return m.describeFlow(f, m.Agent.Report()), nil
}

func (m *Monitor) describeFlow(f *flow.Flow, nodes []connector.NodeReport) flowStatus {
	status := flowStatus{Alias: f.Name, Status: *m.state.Load(), Connectors: connectorNames(f)}
	own, sources := connectorsOf(f, nodes), sourcesOf(f)
	reading := func(n connector.NodeReport) bool { return !n.Paused && slices.Contains(sources, n.Name) }
	switch {
	case status.Status != Running:
	case slices.ContainsFunc(own, hasProblem):
		status.Status = Failed
	case slices.ContainsFunc(own, func(n connector.NodeReport) bool { return n.Paused }) && !slices.ContainsFunc(own, reading):
		status.Status = Paused
	}
	return status
}

func (m *Monitor) connectors(r *http.Request) ([]connectorStatus, error) {
	f, err := m.flowOf(r)
	if err != nil {
		return nil, err
	}
	statuses := []connectorStatus{}
	for _, node := range connectorsOf(f, m.Agent.Report()) {
		status := connectorStatus{Alias: node.Name, Status: *m.state.Load(), Connectivity: "connected", Pipelines: map[string][]endpoint{}}
		if node.Paused {
			status.Status = Paused
		}
		if hasProblem(node) {
			status.Connectivity = "disconnected"
		}
		for _, link := range f.Links {
			for _, ends := range [][2]flow.End{{link.From, link.To}, {link.To, link.From}} {
				if own, other := ends[0], ends[1]; own.Connector && own.Name == node.Name {
					status.Pipelines[own.Port] = append(status.Pipelines[own.Port], endpoint{other.Name, other.Port})
				}
			}
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (m *Monitor) connector(r *http.Request) (connectorStatus, error) {
	all, err := m.connectors(r)
	if err != nil {
		return connectorStatus{}, err
	}
	return find("connector", r.PathValue("name"), all, func(c connectorStatus) string { return c.Alias })
}

// patching pauses or resumes the sources that a request names, and then answers as then does.
func (m *Monitor) patching(then Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		f, err := m.flowOf(r)
		if err != nil {
			return err
		}
		patch, err := Decode[Patch](w, r, 1<<10)
		if err != nil {
			return err
		}
		if patch.Status != Paused && patch.Status != Running {
			return Errorf(http.StatusBadRequest, "the status must be `%s` or `%s`", Paused, Running)
		}
		sources, name := sourcesOf(f), r.PathValue("name")
		pausing, found := patch.Status == Paused, false
		for _, source := range sources {
			if name == "" || name == source {
				found = m.Agent.Pause(f.Name, source, pausing) || found
			}
		}
		const why = "sessions take what they are sent, and a station pauses nothing"
		switch {
		case found || !pausing:
		case name == "" && len(sources) > 0:
			return Errorf(http.StatusConflict, "no source of `%s` can be paused: %s", f.Name, why)
		case slices.Contains(sources, name):
			return Errorf(http.StatusConflict, "`%s` cannot be paused: %s", name, why)
		case slices.Contains(connectorNames(f), name):
			return Errorf(http.StatusBadRequest, "`%s` only takes events, and a sink cannot be paused; pause its sources, or the flow", name)
		}
		return then(w, r)
	}
}

func (m *Monitor) flowOf(r *http.Request) (*flow.Flow, error) {
	return find("flow", r.PathValue("flow"), m.Agent.Flows(), func(f *flow.Flow) string { return f.Name })
}

func find[T any](kind, name string, among []T, nameOf func(T) string) (none T, err error) {
	var names []string
	for _, each := range among {
		if nameOf(each) == name {
			return each, nil
		}
		names = append(names, nameOf(each))
	}
	return none, Errorf(http.StatusNotFound, "there is no %s `%.200s`; %s", kind, name, cmp.Or(spell.Hint(name, names), "see /v1/flows"))
}

func connectorNames(f *flow.Flow) []string {
	names := make([]string, len(f.Connectors))
	for i, c := range f.Connectors {
		names[i] = c.Name
	}
	return names
}

func connectorsOf(f *flow.Flow, nodes []connector.NodeReport) []connector.NodeReport {
	return slices.DeleteFunc(slices.Clone(nodes), func(n connector.NodeReport) bool { return n.Flow != f.Name || IsPipeline(n) })
}

func sourcesOf(f *flow.Flow) (names []string) {
	for _, link := range f.Links {
		if link.From.Connector && link.From.Port == graph.OutPort {
			names = append(names, link.From.Name)
		}
	}
	return names
}
