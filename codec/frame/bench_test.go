package frame_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// workload is a preprocessor, with what makes its input.
type workload struct {
	name string
	setup
	post string
	// wrap is a format for each event.
	wrap     string
	messages bool
	// allocates means that the workload is not held to making no allocations.
	allocates bool
}

func workloads() []workload {
	const separate = "'separate'"
	all := []workload{
		{name: "separate", setup: setup{chain: separate}, post: separate},
		{name: "separate-long", setup: setup{chain: with("separate", "'separator':'<=>'")}, post: with("separate", "'separator':'<=>'")},
		{name: "separate-latin1", setup: setup{chain: separate, encoding: "latin1"}, post: separate},
		{name: "codec-lines", post: separate},
		{name: "codec-json", setup: setup{codec: "json"}, post: separate, wrap: `{"message":%q}`},
		{name: "remove-empty", setup: setup{chain: "'separate','remove-empty'"}, post: separate},
		{name: "base64", setup: setup{chain: "'separate','base64'"}, post: "'base64','separate'"},
		{name: "length-prefixed", setup: setup{chain: "'length-prefixed'"}, post: "'length-prefixed'"},
		{name: "textual-length-prefixed", setup: setup{chain: "'textual-length-prefixed'"}, post: "'textual-length-prefixed'"},
		{name: "ingest-ns", setup: setup{chain: "'ingest-ns'"}, post: "'ingest-ns'", messages: true},
		{name: "gelf-chunking", setup: setup{chain: "'gelf-chunking'"}, post: "'gelf-chunking'", messages: true},
		{name: "multiline-java", setup: setup{chain: with("multiline", "'preset':'java'")}, post: separate, wrap: "1 %s\n\tat f()"},
		{name: "multiline-start", setup: setup{chain: with("multiline", `'start':'^\\d'`)}, post: separate, wrap: "1 %s\n\tat f()"},
		{name: "container-cri", setup: setup{chain: "'container'", codec: "json"}, post: separate, wrap: "2027-01-02T03:04:05.123456789Z stdout F %s"},
		{name: "container-docker", setup: setup{chain: "'container'"}, post: separate, wrap: `{"log":"%s\n","stream":"stdout","time":"2027-01-02T03:04:05Z"}`},
	}
	for _, a := range algorithms {
		all = append(all,
			workload{name: a + "-messages", setup: setup{chain: detecting(a)}, post: using("compress", a), messages: true, allocates: true},
			workload{name: a + "-stream", setup: setup{chain: detecting(a)}, post: "'separate'," + using("streaming-compress", a), allocates: true})
	}
	return all
}

var eventSizes = []int{100, 16 << 10}

// prepare returns a function that reads a batch of events of one size, and how many those are.
func (w workload) prepare(t testing.TB, size int, out *counter) (read func(), count int) {
	random, events := seeded(1), make([]string, (128<<10)/size)
	for i := range events {
		if events[i] = logLine(random, size-1) + "."; w.wrap != "" {
			events[i] = fmt.Sprintf(w.wrap, strings.ToValidUTF8(events[i], ""))
		}
	}
	var reads [][]byte
	r := w.decoding(t).NewReader(out)
	t.Cleanup(r.Abandon)
	feed := r.Write
	if w.messages {
		feed = r.Message
		for _, m := range encode(t, w.post, events...) {
			reads = append(reads, []byte(m))
		}
	} else {
		reads = slices.Collect(slices.Chunk([]byte(encodeStream(t, w.post, events...)), 64<<10))
	}
	return func() {
		for _, data := range reads {
			feed(data, 1)
		}
	}, len(events)
}

func postprocessors() []workload {
	all := []workload{{name: "chunk", post: with("chunk", "'max_bytes':65000")}}
	for _, name := range []string{"separate", "base64", "length-prefixed", "textual-length-prefixed", "ingest-ns", "gelf-chunking", "collect"} {
		all = append(all, workload{name: name, post: "'" + name + "'"})
	}
	for _, a := range algorithms {
		for _, name := range []string{"compress", "streaming-compress"} {
			all = append(all, workload{name: name + "-" + a, post: using(name, a), allocates: a == "xz" || a == "brotli"})
		}
	}
	return all
}

// prepareWriting returns a function that writes and flushes a batch of events, and how many those are.
func (w workload) prepareWriting(t testing.TB, size int) (write func(), count int) {
	random, events := seeded(1), make([][]byte, max(4, (8<<10)/size))
	for i := range events {
		events[i] = []byte(logLine(random, size))
	}
	writer := encoding(t, w.post).NewWriter(func([]byte) {})
	return func() {
		for _, event := range events {
			if err := writer.Write(event, 1); err != nil {
				t.Fatal(err)
			}
		}
		must(t, writer.Flush())
	}, len(events)
}

func TestNoAllocationPerEvent(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	for _, w := range workloads() {
		if w.allocates {
			continue
		}
		var out counter
		read, count := w.prepare(t, eventSizes[0], &out)
		if n := testing.AllocsPerRun(5, read); n != 0 || out.frames < 5*count || out.rejections != 0 {
			t.Errorf("reading %s: %v allocations, %+v", w.name, n, out)
		}
	}
	for _, w := range postprocessors() {
		if write, _ := w.prepareWriting(t, eventSizes[0]); !w.allocates {
			if n := testing.AllocsPerRun(50, write); n != 0 {
				t.Errorf("writing %s: %v allocations", w.name, n)
			}
		}
	}
}

func benchmark(b *testing.B, all []workload, prepare func(w workload, b *testing.B, size int) (func(), int)) {
	for _, w := range all {
		for _, size := range eventSizes {
			b.Run(fmt.Sprintf("%s/%d", w.name, size), func(b *testing.B) {
				batch, count := prepare(w, b, size)
				b.SetBytes(int64(count * size))
				b.ReportAllocs()
				for b.Loop() {
					batch()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/event")
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	benchmark(b, workloads(), func(w workload, b *testing.B, size int) (func(), int) { return w.prepare(b, size, new(counter)) })
}

func BenchmarkWrite(b *testing.B) {
	benchmark(b, postprocessors(), func(w workload, b *testing.B, size int) (func(), int) { return w.prepareWriting(b, size) })
}
