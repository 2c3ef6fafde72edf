package bench

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

const (
	longestLatency = 100 * time.Second
	// quietTime is the wait, after the replay, for events that were not yet back: they may have been
	// filtered out, or be on their way through a socket.
	quietTime = time.Second
)

type stamper struct{}

func (stamper) Address(dst []byte, _ string, ctx *event.Context, _ *event.Event) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, uint64(ctx.IngestNS)), nil
}

type tally struct {
	latencies *hdrhistogram.Histogram
	bytes     int
	arrived   int // warm-up included
	from, to  time.Time
}

func (t *tally) add(p *connector.Parcel) {
	t.arrived += p.Len()
	if now := time.Now(); now.After(t.from) {
		t.to = now
		t.bytes += p.Offset(p.Len())
		for i := 0; i < p.Len(); {
			end, latency := p.Run(i), now.UnixNano()-int64(binary.LittleEndian.Uint64(p.Envelope(i)))
			_ = t.latencies.RecordValues(min(max(latency, 1), int64(longestLatency)), int64(end-i))
			i = end
		}
	}
	p.Delivered(0, p.Len())
}

func (b *bench) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	t := &tally{latencies: hdrhistogram.New(1, int64(longestLatency), b.Figures), from: time.Now().Add(time.Duration(b.Warmup) * time.Second)}
	b.measure(ctx, out, t)
	if err := t.report().write(b.env.Stdout, b.Structured); err != nil {
		b.env.Log.Error("cannot print the report", "error", err)
	}
	select {
	case <-out.Closed(): // by a reload, or the agent is ending already
	default:
		b.env.Exit(0, false)
	}
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		p.Delivered(0, p.Len())
	}
	return nil
}

func (b *bench) measure(ctx context.Context, out *connector.Outlet, t *tally) {
	ctx, cancel := b.limited(ctx)
	defer cancel()
	var quiet <-chan time.Time
	for replayed := b.replayed; ctx.Err() == nil; {
		if p := out.TryNext(); p != nil {
			t.add(p)
			continue
		}
		if replayed == nil {
			if t.arrived >= int(b.Iterations)*len(b.elements) {
				return
			}
			quiet = time.After(quietTime)
		}
		select {
		case <-out.Ready():
		case <-replayed:
			replayed = nil
		case <-quiet:
			return
		case <-out.Closed():
			return
		case <-ctx.Done():
		}
	}
}

type report struct {
	Mean       float64 `json:"mean"`
	Deviation  float64 `json:"stdev"`
	Max        int64   `json:"max"`
	Count      int64   `json:"count"`
	Bytes      int     `json:"bytes"`
	Throughput struct {
		Events float64 `json:"events_per_second"`
		Bytes  float64 `json:"bytes_per_second"`
	} `json:"throughput"`
	Quantiles []quantile `json:"quantiles"`
}

type quantile struct {
	Value int64 `json:"value"`
	// Reached is the share of events at or below Value, and Asked the step that led to it.
	Reached float64 `json:"quantile"`
	Asked   float64 `json:"quantile_to"`
	count   int64
}

func (t *tally) report() report {
	r := report{Count: t.latencies.TotalCount(), Bytes: t.bytes, Quantiles: []quantile{}}
	if r.Count == 0 {
		return r
	}
	r.Mean, r.Deviation, r.Max = t.latencies.Mean(), t.latencies.StdDev(), t.latencies.Max()
	seconds := t.to.Sub(t.from).Seconds()
	r.Throughput.Events, r.Throughput.Bytes = float64(r.Count)/seconds, float64(r.Bytes)/seconds
	for _, step := range t.latencies.CumulativeDistributionWithTicks(2) {
		r.Quantiles = append(r.Quantiles, quantile{step.ValueAt, float64(step.Count) / float64(r.Count), step.Quantile / 100, step.Count})
	}
	return r
}

// write prints JSON, or the table that HdrHistogram's plotter reads.
func (r report) write(w io.Writer, structured bool) error {
	if structured {
		return json.NewEncoder(w).Encode(r)
	}
	text := fmt.Appendf(nil, "%12s %10s %10s %16s\n\n", "Value", "Percentile", "TotalCount", "1/(1-Percentile)")
	for _, q := range r.Quantiles {
		text = fmt.Appendf(text, "%12d %10.5f %10d %16.2f\n", q.Value, q.Asked, q.count, 1/(1-q.Asked))
	}
	text = fmt.Appendf(text, "#[Mean = %12.2f, StdDeviation = %12.2f]\n#[Max  = %12d, Total count  = %12d]\n\n", r.Mean, r.Deviation, r.Max, r.Count)
	text = fmt.Appendf(text, "Throughput   (data): %.1f MB/s\nThroughput (events): %.1fk events/s\n", r.Throughput.Bytes/(1<<20), r.Throughput.Events/1000)
	_, err := w.Write(text)
	return err
}
