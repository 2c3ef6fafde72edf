package graph_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

const windowedMean = `
define window w from tumbling with interval = "1h" end;
select {"host": group[0], "mean": aggr::stats::mean(event.took)} from in[w] group by event.host into out`

// feeder returns a function that decodes and sends an event from the given host.
func feeder(tb testing.TB, query string) (send func(host int), emitted *int) {
	tb.Helper()
	emitted = new(int)
	instance, err := mustLoad(tb, query).Start("p", func(string) graph.Output {
		return graph.Output{Receive: func(*event.Context, value.Value, value.Value) { *emitted++ }}
	})
	if err != nil {
		tb.Fatal(err)
	}
	ctx := &event.Context{Arena: new(value.Arena), Limits: codec.DefaultLimits(), IngestNS: 1}
	ctx.Begin(event.NewAck(func(bool) {}))
	decoder, input := json.Styled(json.Style{}, ctx.Limits).NewDecoder(codec.Demand{}), &codec.Input{Arena: ctx.Arena}
	in, frame := instance.Input("in"), []byte(`{"level":"error","took":12,"tags":{"a":"b"},"agent":"x","host":"host-`)
	prefix := len(frame)
	return func(host int) {
		frame = append(strconv.AppendInt(frame[:prefix], int64(host), 10), `"}`...)
		v, err := decoder.Decode(frame, input)
		if err != nil {
			tb.Fatal(err)
		}
		in(ctx, v, value.Null())
		ctx.Arena.Reset()
	}, emitted
}

func TestEventsAllocateNothing(t *testing.T) {
	for query, emits := range map[string]bool{
		`select event from in where event.level == "error" into out`:                                                true,
		`select patch event of insert "s" => "x"; move "level" => "severity"; erase "agent" end from in into out`:   true,
		`select group from in group by set(event.host, each([1, 2])) into out; select event.tags from in into out;`: true,
		`define script s script let event.tags.site = "x"; event end; create script s;
		 select event from in into s; select event from s into out`: true,
		windowedMean: false,
		`define window w from sliding with size = 1000000, step = 500000 end;
		 select [aggr::stats::count(), aggr::stats::stdev(event.took), aggr::stats::max(event.took)]
		 from in[w] group by set(event.host, event.tags) into out`: false,
	} {
		send, emitted := feeder(t, query)
		if allocations := testing.AllocsPerRun(200, func() { send(1); send(2) }); allocations != 0 || emits != (*emitted > 0) {
			t.Errorf("%v allocations and %d events from %s", allocations, *emitted, query)
		}
	}
}

func BenchmarkWindowedMean(b *testing.B) {
	for _, groups := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(groups, "-groups"), func(b *testing.B) {
			before := liveHeap()
			send, _ := feeder(b, windowedMean)
			for host := range groups {
				send(host)
			}
			perGroup := float64(liveHeap()-before) / float64(groups)
			b.ReportAllocs()
			for host := 0; b.Loop(); host = (host + 7919) % groups {
				send(host)
			}
			b.ReportMetric(perGroup, "B/group")
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
