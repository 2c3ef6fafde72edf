package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"temblor/agent/tap"
	"temblor/agent/worker"
	"temblor/codec/json"
	"temblor/codec/spell"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
	"temblor/pipeline/syntax"
)

// DefaultTapRate is the most events that a tap shows in a second, unless it asks for more.
const DefaultTapRate = 20

func (m *Monitor) tap(isConnector bool) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		f, err := m.flowOf(r)
		if err != nil {
			return err
		}
		end := flow.End{Connector: isConnector, Name: r.PathValue("name")}
		node := m.Agent.Node(f.Name, end.Name, isConnector)
		if node == nil {
			return Errorf(http.StatusNotFound, "the flow `%s` runs no %s here", f.Name, end)
		}
		options, err := m.tapOptions(r.URL.Query(), tappablePorts(f, end))
		if err != nil {
			return Errorf(http.StatusBadRequest, "%s", syntax.Report(err))
		}
		t, err := m.taps.Open(node, options)
		if err != nil {
			return Errorf(http.StatusTooManyRequests, "%v", err)
		}
		defer t.Close()
		err = t.Run(r.Context(), m.Limits, func() *worker.Node {
			renewDeadline(w, r)
			return m.Agent.Node(f.Name, end.Name, isConnector)
		}, tapLines{Stream(w, "application/x-ndjson")})
		if errors.Is(err, context.Canceled) {
			return errors.New("the agent has stopped")
		}
		return err
	}
}

// renewDeadline lets an answer on TCP go on for as long as its client keeps reading.
func renewDeadline(w http.ResponseWriter, r *http.Request) {
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(server.WriteTimeout))
	}
}

// tappablePorts leaves out the `err` ports whose events the workers show to no tap.
func tappablePorts(f *flow.Flow, node flow.End) (ports []string) {
	for _, p := range f.Pipelines {
		if !node.Connector && p.Name == node.Name {
			ports = slices.DeleteFunc(p.Plan.Outputs(), func(port string) bool { return port == graph.ErrPort })
		}
	}
	for _, link := range f.Links {
		if link.From.Node() == node && (!node.Connector || link.From.Port != graph.ErrPort) {
			ports = append(ports, link.From.Port)
		}
		if link.To.Node() == node && node.Connector {
			ports = append(ports, link.To.Port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (m *Monitor) tapOptions(query url.Values, ports []string) (o tap.Options, err error) {
	switch o.Port = query.Get("port"); {
	case o.Port == "" || slices.Contains(ports, o.Port):
	case o.Port == graph.ErrPort:
		return o, errors.New("this `err` port cannot be tapped; tap the pipeline that it leads to, or see `temblor dead-letters list`")
	default:
		return o, fmt.Errorf("there is no port `%s` to tap; %s", o.Port, cmp.Or(spell.Hint(o.Port, ports), "see `temblor graph`"))
	}
	o.Rate, err = strconv.ParseFloat(cmp.Or(query.Get("rate"), strconv.Itoa(DefaultTapRate)), 64)
	if valid := err == nil && o.Rate > 0 && o.Rate <= tap.MaxRate; !valid {
		return o, fmt.Errorf("--rate must be above 0, and at most %d", tap.MaxRate)
	}
	if o.Count, err = strconv.Atoi(cmp.Or(query.Get("count"), "0")); err != nil || o.Count < 0 {
		return o, errors.New("--count must be a whole number, 0 for no end")
	}
	if where := query.Get("where"); where != "" {
		o.Where, err = tap.NewCondition(where, m.Instance, m.Limits)
	}
	return o, err
}

// tapLines writes a line of JSON for each event or notice.
type tapLines struct{ io.Writer }

func (l tapLines) Event(port string, ingestNS int64, text []byte) error {
	_, err := fmt.Fprintf(l, "{\"port\":%s,\"ingest_ns\":%d,\"event\":%s}\n", json.AppendString(nil, port), ingestNS, text)
	return err
}

func (l tapLines) Notice(message string) error {
	_, err := fmt.Fprintf(l, "{\"notice\":%s}\n", json.AppendString(nil, message))
	return err
}
