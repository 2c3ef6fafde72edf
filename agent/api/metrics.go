package api

import (
	"bufio"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"temblor/pipeline/connector"
)

// exposition writes Prometheus's text format.
type exposition struct {
	*bufio.Writer
	escaper *strings.Replacer
	name    string // of the family in hand
}

func (x *exposition) family(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	x.name = name
	_, _ = x.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
}

// sample takes the names and values of labels in turn.
func (x *exposition) sample(v float64, labels ...string) {
	line, separator := x.name, "{"
	for i := 0; i < len(labels); i += 2 {
		line += separator + labels[i] + `="` + x.escaper.Replace(strings.ToValidUTF8(labels[i+1], "\uFFFD")) + `"`
		separator = ","
	}
	if len(labels) > 0 {
		line += "}"
	}
	_, _ = x.WriteString(line + " " + strconv.FormatFloat(v, 'f', -1, 64) + "\n")
}

func (x *exposition) single(name, help string, v float64, labels ...string) {
	x.family(name, help)
	x.sample(v, labels...)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (m *Monitor) metrics(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	o, x := m.overview(), exposition{Writer: bufio.NewWriter(w), escaper: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)}
	x.single("temblor_build_info", "The release, in labels.", 1, "version", o.Version, "goversion", runtime.Version(), "goarch", runtime.GOARCH)
	x.single("temblor_healthy", "1 while the flows run and no connector has a problem.", flag(o.Healthy))
	x.single("temblor_memory_used_bytes", "Memory held by data in flight.", float64(o.MemoryBytes))
	x.single("temblor_memory_budget_bytes", "The limit on memory for data in flight.", float64(o.MemoryBudgetBytes))
	x.single("temblor_dead_letters", "Rejected events in the dead-letter store.", float64(o.DeadLetters))
	x.single("temblor_dead_letter_bytes", "Disk space of the dead-letter store.", float64(o.DeadLetterBytes))
	x.single("temblor_dead_letters_evicted_total", "Dead letters dropped for lack of room.", float64(o.DeadLettersEvicted))
	x.single("process_cpu_seconds_total", "User and system CPU time.", o.CPUSeconds)
	x.single("process_resident_memory_bytes", "Resident memory.", float64(o.ResidentBytes))
	x.single("process_start_time_seconds", "When the agent started, since 1970.", float64(m.started.Unix()))
	x.nodes(o.Nodes)
	_ = x.Flush() // a scraper that has left needs no answer
	return nil
}

func (x *exposition) nodes(nodes []connector.NodeReport) {
	type report = connector.NodeReport
	labels := func(n report) []string { return []string{"flow", n.Flow, "node", n.Name, "type", n.Type} }
	all := func(report) bool { return true }
	connectors := func(n report) bool { return !IsPipeline(n) }
	for _, f := range []struct {
		name, help string
		applies    func(report) bool
		of         func(report) float64
	}{
		{"events_in_total", "Events decoded by a source or given to a pipeline.", all, func(n report) float64 { return float64(n.EventsIn) }},
		{"events_out_total", "Events emitted by a pipeline or delivered by a sink.", all, func(n report) float64 { return float64(n.EventsOut) }},
		{"events_filtered_total", "Events that led to no output at once.", IsPipeline, func(n report) float64 { return float64(n.Filtered) }},
		{"events_repaired_total", "Events whose invalid UTF-8 was replaced.", connectors, func(n report) float64 { return float64(n.Repaired) }},
		{"events_dropped_total", "Events lost beyond the agent's reach, such as datagrams.", connectors, func(n report) float64 { return float64(n.Dropped) }},
		{"received_bytes_total", "Bytes read by a source.", connectors, func(n report) float64 { return float64(n.BytesIn) }},
		{"sent_bytes_total", "Bytes delivered by a sink.", connectors, func(n report) float64 { return float64(n.BytesOut) }},
		{"retries_total", "Attempts that were repeated.", connectors, func(n report) float64 { return float64(n.Retries) }},
		{"queue_events", "Events that wait for a sink.", connectors, func(n report) float64 { return float64(n.Queued) }},
		{"queue_age_seconds", "How long the oldest has waited.", connectors, func(n report) float64 { return time.Duration(n.QueueAgeNS).Seconds() }},
		{"lag", "How far a source is behind: bytes of files, or records of a queue.", connectors, func(n report) float64 { return float64(n.Lag) }},
		{"blocked", "1 while backpressure holds a source.", connectors, func(n report) float64 { return flag(n.Blocked) }},
		{"paused", "1 while a source is paused.", connectors, func(n report) float64 { return flag(n.Paused) }},
		{"failing", "1 while a connector cannot do its work.", connectors, func(n report) float64 { return flag(hasProblem(n)) }},
	} {
		x.family("temblor_"+f.name, f.help)
		for _, n := range nodes {
			if f.applies(n) {
				x.sample(f.of(n), labels(n)...)
			}
		}
	}
	x.family("temblor_events_rejected_total", "Events sent to an err port or the dead-letter store.")
	for _, n := range nodes {
		for stage := range connector.Stages {
			if count := n.Rejected[stage.String()]; count > 0 || IsPipeline(n) == (stage == connector.Evaluating) {
				x.sample(float64(count), append(labels(n), "stage", stage.String())...)
			}
		}
	}
}
