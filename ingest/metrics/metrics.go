// Package metrics turns the agent's own figures into events, and passes on custom ones among them.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"time"

	"temblor/codec/value"
	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Interval time.Duration `config:"interval" doc:"The time before the first report, and between reports."`
}

// Type returns the `metrics` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "metrics", Structured: true,
		Doc: "Emits the running totals of every connector and pipeline in the agent, as `{measurement, tags, fields, timestamp}`. " +
			"`temblor_node` (tags `flow`, `name`, `type`) has all the figures. Tremor's `connector_events` (tags `connector`, `port`) and " +
			"`events` (tags `pipeline`, `node`, `direction`, `port`) have a `count` for each of the ports `in`, `out` and `err`, with nodes named `FLOW::NAME`. " +
			"A metric sent to `in` comes out of the same connector's `out`. Reports that fall due while it is held back are skipped.",
	}, Config{Interval: 15 * time.Second}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		m := &metrics{c, env}
		made := &connector.Connector{Sink: m, Responds: env.Writes, NewAddresser: func() connector.Addresser { return m }}
		if env.Reads {
			made.Source = m
		}
		return made, poll.CheckInterval(c.Interval)
	})
}

type metrics struct {
	Config
	env *connector.Env
}

func open(in *connector.Inlet) *connector.Stream {
	return in.Open(connector.StreamOptions{Origin: event.Origin{Scheme: "tremor-metrics"}})
}

func (m *metrics) Read(ctx context.Context, in *connector.Inlet) error {
	stream := open(in)
	defer stream.Close()
	points := poll.Points{Emit: stream.Record}
	poll.Every(ctx, stream, m.Interval, m.Interval, func(now time.Time) {
		points.Timestamp = now.UnixNano()
		for _, node := range m.env.Report() {
			writePorts(&points, node, writeNode(&points, node))
		}
	})
	return nil
}

func writeNode(p *poll.Points, r connector.NodeReport) (rejected int64) {
	p.Begin("temblor_node", "flow", r.Flow, "name", r.Name, "type", r.Type)
	p.Int("events_in", r.EventsIn)
	p.Int("events_out", r.EventsOut)
	p.Int("bytes_in", r.BytesIn)
	p.Int("bytes_out", r.BytesOut)
	p.Int("filtered", r.Filtered)
	for stage := range connector.Stages {
		p.Int("rejected_"+stage.String(), r.Rejected[stage.String()])
		rejected += r.Rejected[stage.String()]
	}
	p.Int("repaired", r.Repaired)
	p.Int("retries", r.Retries)
	p.Int("dropped", r.Dropped)
	p.Int("lag", r.Lag)
	p.Int("queued", r.Queued)
	p.Int("queue_age_ns", r.QueueAgeNS)
	p.Int("blocked", gauge(r.Blocked))
	p.Int("paused", gauge(r.Paused))
	p.Int("failing", gauge(r.Problem != ""))
	p.End()
	return rejected
}

// gauge stands in for a boolean, which not every metric store can hold.
func gauge(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func writePorts(p *poll.Points, r connector.NodeReport, rejected int64) {
	name := r.Flow + "::" + r.Name
	count := func(n int64, measurement string, tags ...string) {
		p.Begin(measurement, tags...)
		p.Int("count", n)
		p.End()
	}
	if r.Type == "pipeline" {
		count(r.EventsIn, "events", "pipeline", name, "node", "in", "direction", "input", "port", "in")
		count(r.EventsOut, "events", "pipeline", name, "node", "out", "direction", "output", "port", "out")
		count(rejected, "events", "pipeline", name, "node", "err", "direction", "output", "port", "err")
		return
	}
	// What a connector has read in leaves by its port `out`.
	count(r.EventsOut, "connector_events", "connector", name, "port", "in")
	count(r.EventsIn, "connector_events", "connector", name, "port", "out")
	count(rejected, "connector_events", "connector", name, "port", "err")
}

var shape = [...]struct {
	key  string
	kind value.Kind
}{{"measurement", value.KindString}, {"tags", value.KindRecord}, {"fields", value.KindRecord}, {"timestamp", value.KindInt}}

// Address lets through only what has the metric shape.
func (m *metrics) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	if !m.env.Reads {
		return dst, errors.New("the metric has nowhere to go: connect this connector's `out` port")
	}
	for _, part := range shape {
		if v, _ := e.Value.Get(part.key); v.Kind() != part.kind {
			return dst, fmt.Errorf("a metric needs `%s`, of type %s", part.key, part.kind)
		}
	}
	return dst, nil
}

func (m *metrics) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	stream := open(in)
	defer stream.Close()
	for p := out.Next(ctx); p != nil && stream.WaitForRoom() == nil; p = out.Next(ctx) {
		for i := range p.Len() {
			stream.Record(p.Payload(i), 0)
		}
		stream.Flush()
		p.Delivered(0, p.Len())
	}
	return nil
}
