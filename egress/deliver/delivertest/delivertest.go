// Package delivertest stands in for the agent around one sink, in tests and benchmarks.
package delivertest

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Rig is an outlet and one source's credit.
type Rig struct {
	Env    *connector.Env
	Outlet *connector.Outlet
	// Replayable is what parcels say of their source.
	Replayable bool
	// Rejected hears of each rejected message. It starts by failing the test.
	Rejected func(payload []byte, cause error)
	// Settled counts the parcels that Offer made and that are done with.
	Settled atomic.Int64

	tb     testing.TB
	budget *connector.Budget
	credit *connector.Credit
}

// New returns a rig whose log is discarded.
func New(tb testing.TB) *Rig {
	r := &Rig{tb: tb, budget: connector.NewBudget(64 << 20), Env: &connector.Env{
		Log: slog.New(slog.DiscardHandler), Limits: codec.DefaultLimits(), Counters: new(connector.Counters),
		Reconnect: connector.DefaultReconnect(), Writes: true,
	}}
	r.Rejected = func(payload []byte, cause error) { tb.Errorf("%.40q was rejected: %v", payload, cause) }
	r.credit = r.budget.NewCredit()
	r.Outlet = connector.NewOutlet(r.budget, r.Env.Counters, func(data []byte, _ connector.Stage, cause error, _ connector.Shipment) {
		r.Rejected(data, cause)
	})
	return r
}

// Offer queues one parcel. A message written "payload@envelope" has an envelope.
func (r *Rig) Offer(messages ...string) {
	ack := event.NewAck(func(bool) { r.Settled.Add(1) })
	defer ack.Release(true)
	p := r.Outlet.NewParcel(len(messages) * len(messages[0]))
	for _, m := range messages {
		payload, envelope, _ := strings.Cut(m, "@")
		p.Add(append(p.Buffer(), payload...), []byte(envelope))
	}
	r.Outlet.Send(p, len(messages), connector.Shipment{Ack: ack, Credit: r.credit, Replayable: r.Replayable})
}

// Connector makes a connector from settings written in JSON.
func (r *Rig) Connector(t connector.Type, settings string) *connector.Connector {
	r.tb.Helper()
	v, err := json.Parse(settings, nil, r.Env.Limits)
	r.must(err)
	c, err := t.New(v, r.Env)
	r.must(err)
	return c
}

func (r *Rig) must(err error) {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
}

// Start opens and runs c's sink. The function that it returns closes the outlet, and waits for the sink.
func (r *Rig) Start(ctx context.Context, c *connector.Connector) (drain func()) {
	r.tb.Helper()
	if c.Resource != nil {
		r.must(c.Resource.Open())
	}
	ended := make(chan error)
	go func() { ended <- c.Sink.Write(ctx, r.Outlet, nil) }()
	return func() {
		r.tb.Helper()
		r.Outlet.Close()
		r.must(<-ended)
		if c.Resource != nil {
			r.must(c.Resource.Close())
		}
	}
}

// Measure runs a benchmark in which each operation is a parcel of 500 lines of 200 bytes.
func (r *Rig) Measure(b *testing.B, c *connector.Connector) {
	const count, size = 500, 200
	line := []byte(`{"message":"` + strings.Repeat("x", size-15) + "\"}\n")
	drain := r.Start(b.Context(), c)
	b.SetBytes(count * size)
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		r.must(r.budget.Await(b.Context(), r.credit.Admitted))
		p := r.Outlet.NewParcel(count * size)
		for range count {
			p.Add(append(p.Buffer(), line...), nil)
		}
		r.Outlet.Send(p, count, connector.Shipment{Credit: r.credit, Replayable: r.Replayable})
	}
	drain()
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "events/s")
	if delivered := r.Env.Counters.EventsOut.Load(); delivered != int64(b.N*count) {
		b.Fatalf("%d of %d events were delivered", delivered, b.N*count)
	}
}
