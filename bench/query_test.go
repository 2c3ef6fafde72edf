package bench_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"temblor/agent/apptest"
	"temblor/bench/scenario"
	"temblor/bench/survey"
	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

type lineMaker = func(*scenario.Generator, int) string

// distinct lines are too many for the branch predictor to learn.
const distinct = 2000

func frames(line lineMaker, n int) (all [][]byte) {
	for _, text := range scenario.Lines(line, n, 1) {
		all = append(all, []byte(text))
	}
	return all
}

func newCodec(tb testing.TB, name string) codec.Codec {
	c, err := catalog.New(config.Named{Name: name}, codec.DefaultLimits())
	apptest.Must(tb, err)
	return c
}

// compiled decodes, evaluates and encodes as a worker does. Each message goes to emit, which only borrows it.
func compiled(tb testing.TB, flow scenario.Flow, input [][]byte, emit func([]byte)) path {
	file := filepath.Join(tb.TempDir(), "query.trickle")
	apptest.Must(tb, os.WriteFile(file, []byte(flow.Query), 0o600))
	plan, err := graph.Load(file, graph.Options{Limits: codec.DefaultLimits()})
	apptest.Must(tb, err)
	from, to, demand := newCodec(tb, flow.Decoder), newCodec(tb, flow.Encoder), plan.Demand()
	demand.Whole = demand.Whole || from.Traits().Name != to.Traits().Name
	decoder, encoder := from.NewDecoder(demand), to.NewEncoder()

	var message []byte
	instance, err := plan.Start("bench", func(port string) (out graph.Output) {
		if port == graph.OutPort {
			out.Receive = func(_ *event.Context, v, _ value.Value) {
				if message, err = encoder.Encode(message[:0], v); err != nil {
					tb.Fatal(err)
				}
				emit(message)
			}
		}
		return out
	})
	apptest.Must(tb, err)
	ctx := &event.Context{Arena: new(value.Arena), Limits: codec.DefaultLimits(), IngestNS: 1}
	ctx.Rejected = func(_ string, _ event.Event, cause error) { tb.Fatal(cause) }
	ctx.Begin(nil)
	in, known := instance.Input(graph.InPort), &codec.Input{Arena: ctx.Arena}
	return path{events: len(input), round: func() {
		for _, frame := range input {
			v, err := decoder.Decode(frame, known)
			if err != nil {
				tb.Fatal(err)
			}
			in(ctx, v, value.Null())
			ctx.Arena.Reset()
		}
	}}
}

func discard([]byte) {}

func benchmarkFlow(b *testing.B, name string, flow scenario.Flow, line lineMaker, n int) {
	b.Run(name, func(b *testing.B) { compiled(b, flow, frames(line, n), discard).measure(b) })
}

func BenchmarkQuery(b *testing.B) {
	for _, s := range scenario.Headline() {
		if !s.FromFile {
			benchmarkFlow(b, s.Name, s.Temblor, s.Line, distinct)
		}
	}
	job := func(name, decoder string, j survey.Job, n int) {
		benchmarkFlow(b, name, scenario.Flow{Decoder: decoder, Encoder: "json", Query: j.Query}, j.Line, n)
	}
	job("classifier", "json", survey.Classifier(), distinct)
	job("mean-1000", "json", survey.WindowedMean(1000), distinct)
	job("mean-1000000", "json", survey.WindowedMean(1_000_000), 1_000_000)
	for _, j := range survey.Extractors() {
		job(strings.TrimPrefix(j.Name, "extractor/"), "string", j, distinct)
	}
}

func BenchmarkShape(b *testing.B) {
	for _, shape := range scenario.JSONShapes() {
		for _, s := range []scenario.Scenario{scenario.Filter(), scenario.Reshape()} {
			benchmarkFlow(b, shape.Name+strings.TrimPrefix(s.Name, "json"), s.Temblor, shape.Line, distinct/shape.Bulk)
		}
	}
}

// BenchmarkCodec takes each codec to JSON, and back.
func BenchmarkCodec(b *testing.B) {
	for _, f := range survey.Formats() {
		transcode := func(name, from, to string) {
			b.Run(name, func(b *testing.B) {
				var input [][]byte
				keep := func(message []byte) { input = append(input, append([]byte(nil), message...)) }
				compiled(b, scenario.Flow{Decoder: f.Source, Encoder: from, Query: scenario.Passthrough}, frames(f.Line, distinct), keep).round()
				compiled(b, scenario.Flow{Decoder: from, Encoder: to, Query: scenario.Passthrough}, input, discard).measure(b)
			})
		}
		transcode("from-"+f.Codec, f.Codec, "json")
		if f.Codec != "json" {
			transcode("to-"+f.Codec, "json", f.Codec)
		}
	}
}

func fastPaths() []scenario.Scenario {
	return []scenario.Scenario{scenario.Filter(), scenario.Reshape(), scenario.InfluxRelay()}
}

func TestFastPathsAllocateNothing(t *testing.T) {
	for _, s := range fastPaths() {
		emitted := 0
		p := compiled(t, s.Temblor, frames(s.Line, distinct), func([]byte) { emitted++ })
		if n := testing.AllocsPerRun(3, p.round); n != 0 || emitted == 0 {
			t.Errorf("%s: %v allocations in %d events, of which %d came out", s.Name, n, p.events, emitted)
		}
	}
}
