package api

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"temblor/agent/deadletter"
	"temblor/agent/tap"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
	"temblor/pipeline/stdlib"
)

// Agent is what runs the flows.
type Agent interface {
	Flows() []*flow.Flow
	Report() []connector.NodeReport
	Memory() int64
	Pause(flow, name string, paused bool) (found bool)
	Node(flow, name string, isConnector bool) *worker.Node
}

// State is where the agent, a flow or a connector is in its life, in Tremor's words.
type State string

// The states. A flow has Failed for as long as one of its connectors has a problem.
const (
	Initializing State = "initializing"
	Running      State = "running"
	Paused       State = "paused"
	Draining     State = "draining"
	Failed       State = "failed"
)

// Monitor serves an agent's status, metrics and taps.
type Monitor struct {
	Agent    Agent
	Instance string
	Limits   codec.Limits
	// Letters may be nil.
	Letters *deadletter.Store

	started time.Time
	state   atomic.Pointer[State]
	taps    tap.Hub
}

// Serve adds the monitor's routes to s. The agent is Initializing until Enter says otherwise.
func (m *Monitor) Serve(s *Server) {
	m.started = time.Now()
	m.Enter(Initializing)
	m.serveTremor(s)
	s.Handle(Public, "GET /healthz", m.health)
	s.Handle(Public, "GET /metrics", m.metrics)
	// A problem's text can quote a setting, or a server's answer to an event.
	s.Handle(Guarded, "GET "+OverviewPath, func(w http.ResponseWriter, r *http.Request) error {
		return Answer(w, r, http.StatusOK, m.overview())
	})
	s.Handle(Guarded, "GET /v1/flows/{flow}/connectors/{name}/tap", m.tap(true))
	s.Handle(Guarded, "GET /v1/flows/{flow}/pipelines/{name}/tap", m.tap(false))
}

// Enter notes the state of the agent as a whole.
func (m *Monitor) Enter(state State) { m.state.Store(&state) }

// OverviewPath is where the Overview is served.
const OverviewPath = "/v1/overview"

// Overview is all of an agent's figures at one moment.
type Overview struct {
	Version  string `json:"version"`
	Instance string `json:"instance"`
	PID      int    `json:"pid"`
	State    State  `json:"state"`
	// Healthy means that it is Running, and no connector has a problem.
	Healthy            bool                   `json:"healthy"`
	UptimeSeconds      float64                `json:"uptime_seconds"`
	CPUSeconds         float64                `json:"cpu_seconds"`
	ResidentBytes      int64                  `json:"resident_bytes"`
	MemoryBytes        int64                  `json:"memory_bytes"`
	MemoryBudgetBytes  int64                  `json:"memory_budget_bytes"`
	DeadLetters        int64                  `json:"dead_letters"`
	DeadLetterBytes    int64                  `json:"dead_letter_bytes"`
	DeadLettersEvicted int64                  `json:"dead_letters_evicted"`
	Nodes              []connector.NodeReport `json:"nodes"`
}

// IsPipeline tells a pipeline's report from a connector's.
func IsPipeline(node connector.NodeReport) bool { return node.Type == "pipeline" }

func hasProblem(node connector.NodeReport) bool { return node.Problem != "" }

func (m *Monitor) healthy(nodes []connector.NodeReport) bool {
	return *m.state.Load() == Running && !slices.ContainsFunc(nodes, hasProblem)
}

func (m *Monitor) overview() Overview {
	o := Overview{
		Version: stdlib.Version, Instance: m.Instance, PID: os.Getpid(), State: *m.state.Load(), UptimeSeconds: time.Since(m.started).Seconds(),
		MemoryBytes: m.Agent.Memory(), MemoryBudgetBytes: int64(m.Limits.Memory), Nodes: m.Agent.Report(),
	}
	o.Healthy = m.healthy(o.Nodes)
	if m.Letters != nil {
		stats := m.Letters.Stats()
		o.DeadLetters, o.DeadLetterBytes, o.DeadLettersEvicted = stats.Letters, stats.Bytes, stats.Evicted
	}
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		o.CPUSeconds = time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	if pages, err := os.ReadFile("/proc/self/statm"); err == nil {
		var size, resident int64
		_, _ = fmt.Sscan(string(pages), &size, &resident)
		o.ResidentBytes = resident * int64(os.Getpagesize())
	}
	return o
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	text := "ok\n"
	if !m.healthy(m.Agent.Report()) {
		w.WriteHeader(http.StatusServiceUnavailable)
		text = "unhealthy\n"
	}
	_, _ = io.WriteString(w, text)
	return nil
}
