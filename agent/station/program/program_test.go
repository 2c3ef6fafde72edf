package program_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"temblor/agent"
	"temblor/agent/deadletter"
	"temblor/agent/station/program"
	"temblor/agent/station/task"
	"temblor/codec"
	"temblor/pipeline/graph"
)

const library = `
	define pipeline relay pipeline select event from in into out end;
	define pipeline count pipeline
	  define script s state {} script
	    let state[event] = match present state[event] of case true => state[event] + 1 case _ => 1 end; state[event]
	  end;
	  create script s; select event from in into s; select event from s into out
	end;
	define pipeline pairs pipeline
	  define window w from tumbling with size = 2 end; select aggr::win::collect_flattened(event) from in[w] into out
	end;`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func options() agent.Options {
	return agent.Options{Limits: codec.DefaultLimits(), Log: slog.New(slog.DiscardHandler), Keep: func(...deadletter.Letter) {}}
}

// bundle packs a flow whose module lies on the search path, and removes the files. In links,
// @NAME is a pipeline, but @door and @out are connectors.
func bundle(t testing.TB, links string) task.Bundle {
	t.Helper()
	dir := t.TempDir()
	links = strings.NewReplacer("@door", "/connector/door", "@out", "/connector/out", "@", "/pipeline/").Replace(links)
	for name, text := range map[string]string{"path/parts.troy": library, "main.troy": `use std::env; define flow main flow use parts;
		define connector door from session; create connector door;
		define connector out from stdio with codec = "json" end; create connector out;
		create pipeline a from parts::relay; create pipeline b from parts::relay; create pipeline count from parts::count;
		create pipeline pairs from parts::pairs;` + links + ` end; deploy flow main;`,
	} {
		must(0, os.MkdirAll(filepath.Join(dir, "path"), 0o700))
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	defer os.RemoveAll(dir)
	return must(program.Bundles(filepath.Join(dir, "main.troy"), graph.Options{Path: []string{filepath.Join(dir, "path")}, Limits: codec.DefaultLimits()}))[0]
}

func compile(t testing.TB, links string) task.Program {
	t.Helper()
	return must(program.Compile(bundle(t, links), options()))
}

func shape(plan task.Plan) string {
	var parts []string
	for _, t := range plan.Tasks {
		parts = append(parts, fmt.Sprintf("(%s)x%d", t.Name, t.Partitions))
	}
	for _, p := range plan.Pipes {
		parts = append(parts, fmt.Sprintf("%d>%d", p.From, p.To))
	}
	return strings.Join(parts, " ")
}

func TestCutting(t *testing.T) {
	const four = " with partitions = 4 end; "
	for links, want := range map[string]string{
		"connect @door to @a; connect @a to @b; connect @b to @door":                                    "(a, b)x1 -1>0 0>-1",
		"connect @door to @a; connect @a to @b; connect @b to @a":                                       "(a, b)x1 -1>0 0>0",
		`connect @door to @a; connect @a to @b with transport = "nats" end`:                             "(a)x1 (b)x1 -1>0 0>1",
		"connect @door to @count" + four:                                                                "(count)x1 -1>0",
		"connect @door to @count by event" + four:                                                       "(count)x4 -1>0",
		"connect @door to @count; connect @count to @count by event" + four:                             "(count)x1 -1>0 0>0",
		"connect @door to @count by event" + four + "connect @count to @pairs":                          "(count)x4 (pairs)x1 -1>0 0>1",
		"connect @door to @a; connect @a to @out; connect @out/err to @a":                               "(a, out)x1 -1>0",
		"connect @door to @a; connect @out to @b; connect @b to @out; connect @b to @a by event" + four: "(a)x4 (out, b)x1 -1>0 1>0",
	} {
		if got := shape(compile(t, links).Plan()); got != want {
			t.Errorf("%s: got %s, want %s", links, got, want)
		}
	}
}

func TestABundleKeepsThePipesOfItsDeployment(t *testing.T) {
	t.Setenv("PIPE", "nats")
	b := bundle(t, `connect @door to @a with transport = env::get("PIPE", "local"), stations = {"role": "x"} end`)
	t.Setenv("PIPE", "")
	if plan := must(program.Compile(b, options())).Plan(); plan.Pipes[0].Transport != "nats" || plan.Tasks[0].Labels["role"] != "x" {
		t.Fatalf("%+v", plan)
	}
}

func TestKeysSpreadEvenlyAndNeverMove(t *testing.T) {
	p := compile(t, "connect @door to @a by event with partitions = 4 end")
	var lines []byte
	for i := range 4000 {
		lines = fmt.Appendf(lines, "\"key%d\"\n", i)
	}
	counts := make([]int, 4)
	for _, packet := range must(p.Admit(lines)) {
		counts[packet.Partition] += packet.Events
	}
	// Stations hold state by partition, so these figures are part of what is stored.
	if want := []int{1032, 1001, 989, 978}; !slices.Equal(counts, want) {
		t.Fatal(counts)
	}
}

func TestARunnerResumesFromChangesAndFromSnapshots(t *testing.T) {
	p := compile(t, "connect @door to @count; connect @count to @pairs; connect @pairs to @door")
	var saved [][]byte
	var results []byte
	for i, input := range []string{`"a"`, `"a"`, `"b"`, `"a"`, `"b"`} {
		r := must(p.Start(0, 0, "s", slices.Values(saved)))
		result := must(r.Step(t.Context(), must(p.Admit([]byte(input)))))
		if saved = append(saved, result.Changes); result.Holding != (i%2 == 0) {
			t.Fatal("step", i, "holding", result.Holding)
		}
		if i == 2 {
			saved = slices.Collect(r.Snapshot())
		}
		if i == 4 {
			result = must(r.Flush(t.Context()))
		}
		for _, packet := range result.Packets {
			results = must(p.Render(results, packet))
		}
		r.Close()
	}
	if string(results) != "[1,2]\n[1,3]\n[2]\n" {
		t.Fatalf("%s", results)
	}
	if _, err := p.Start(0, 0, "s", slices.Values([][]byte{[]byte("nonsense")})); err == nil {
		t.Fatal("nonsense was restored")
	}
}

func TestWhatASourceCannotRepeatIsKeptUnlessItsStepIsCommitted(t *testing.T) {
	for committed, want := range map[bool]string{true: "", false: "7"} {
		o, kept := options(), ""
		o.Stdin = strings.NewReader("7\n")
		o.Keep = func(letters ...deadletter.Letter) {
			for _, l := range letters {
				kept += string(l.Data)
			}
		}
		p := must(program.Compile(bundle(t, `connect @out to @a with transport = "nats" end`), o))
		r := must(p.Start(0, 0, task.DefaultSession, nil))
		var result task.Result
		for result.Packets == nil {
			<-r.Due()
			result = must(r.Step(t.Context(), nil))
		}
		result.Settle(committed)
		if r.Close(); kept != want {
			t.Errorf("committed is %v, and %q is kept", committed, kept)
		}
	}
}

// circle returns a runner whose every step passes its packets back to it, and some packets.
func circle(t testing.TB, events int) (task.Runner, []task.Packet) {
	p := compile(t, "connect @door to @a; connect @a to @a")
	r := must(p.Start(0, 0, "s", nil))
	t.Cleanup(r.Close)
	line := `{"level":"info","n":1,"message":"` + strings.Repeat("x", 464) + "\"}\n"
	return r, must(p.Admit(bytes.Repeat([]byte(line), events)))
}

func TestAPipeAllocatesByThePacket(t *testing.T) {
	r, packets := circle(t, 2000)
	if n := testing.AllocsPerRun(5, func() { packets = must(r.Step(t.Context(), packets)).Packets }); n > 100 {
		t.Fatal(n, "allocations for 2,000 events")
	}
}

func BenchmarkCyclicPipe(b *testing.B) {
	const events = 500
	r, packets := circle(b, events)
	b.ReportAllocs()
	for b.Loop() {
		packets = must(r.Step(b.Context(), packets)).Packets
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*events), "ns/event")
}

func FuzzPackets(f *testing.F) {
	p := compile(f, "connect @door to @a; connect @a to @door where $ != 1")
	f.Add(must(p.Admit([]byte("{\"a\":[1]}\n2")))[0].Data)
	r := must(p.Start(0, 0, "s", nil))
	f.Cleanup(r.Close)
	f.Fuzz(func(t *testing.T, data []byte) {
		result, _ := r.Step(t.Context(), []task.Packet{{Data: data}})
		for _, packet := range result.Packets {
			if lines := bytes.Count(packet.Data, []byte("\n")); lines != packet.Events {
				t.Fatalf("%d events came as %q", packet.Events, packet.Data)
			}
		}
	})
}
