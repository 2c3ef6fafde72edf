package frame_test

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/frame"
	"temblor/codec/json"
)

var algorithms = []string{"gzip", "zlib", "zstd", "snappy", "lz4", "xz", "brotli"}

// chain reads a list of processors, in which ' stands for ".
func chain(t testing.TB, text string) (named []config.Named) {
	t.Helper()
	v, err := json.Parse("["+strings.ReplaceAll(text, "'", `"`)+"]", nil, codec.DefaultLimits())
	if err == nil {
		err = config.Bind(v, &named)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return named
}

func with(name, settings string) string {
	return fmt.Sprintf("{'name':'%s','config':{%s}}", name, settings)
}

func using(name, algorithm string) string { return with(name, "'algorithm':'"+algorithm+"'") }

func traitsOf(t testing.TB, name string, limits codec.Limits) codec.Traits {
	t.Helper()
	c, err := catalog.New(config.Named{Name: cmp.Or(name, "string")}, limits)
	must(t, err)
	return c.Traits()
}

// setup describes a Decoding. The codec is `string` unless it is named.
type setup struct {
	chain, codec, encoding string
	event, decompressed    int
	lines                  bool
}

func (s setup) decoding(t testing.TB) *frame.Decoding {
	t.Helper()
	limits := codec.DefaultLimits()
	if s.event != 0 {
		limits.Event = s.event
	}
	if s.decompressed != 0 {
		limits.Decompressed = s.decompressed
	}
	d, err := frame.NewDecoding(frame.DecodeOptions{
		Preprocessors: chain(t, s.chain), Codec: traitsOf(t, s.codec, limits), Limits: limits, Encoding: s.encoding, Lines: s.lines,
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (s setup) open(t testing.TB) (*frame.Reader, *recorder) {
	t.Helper()
	return open(s.decoding(t))
}

func open(d *frame.Decoding) (*frame.Reader, *recorder) {
	got := new(recorder)
	return d.NewReader(got), got
}

// rejected stands for a rejection in recorder.frames.
const rejected = "<rejected>"

type recorder struct {
	frames, samples []string
	lines, times    []int64
	causes          []error
}

func (r *recorder) Frame(f frame.Frame) {
	r.frames, r.lines, r.times = append(r.frames, string(f.Data)), append(r.lines, f.Line), append(r.times, f.IngestNS)
}

func (r *recorder) Frames(run *frame.Run) {
	for i := range run.Spans {
		if data := run.Frame(i).Data; run.JSON && !stdjson.Valid(data) {
			panic("a run vouches for " + string(data))
		}
		r.Frame(run.Frame(i))
	}
}

func (r *recorder) Reject(f frame.Frame, cause error) {
	r.samples, r.causes = append(r.samples, string(f.Data)), append(r.causes, cause)
	f.Data = []byte(rejected)
	r.Frame(f)
}

func (r *recorder) expect(t testing.TB, want ...string) {
	t.Helper()
	if !slices.Equal(r.frames, want) {
		t.Fatalf("got %d frames %.200q\nwant %d %.200q\n%v", len(r.frames), first(r.frames), len(want), first(want), r.causes)
	}
}

func first(frames []string) []string { return frames[:min(len(frames), 12)] }

func (r *recorder) expectCause(t testing.TB, words string) {
	t.Helper()
	if len(r.causes) != 1 || !strings.Contains(r.causes[0].Error(), words) {
		t.Fatalf("got %v, want one rejection with %q", r.causes, words)
	}
}

// counter is a Receiver that keeps nothing.
type counter struct{ frames, bytes, rejections int }

func (c *counter) Frame(f frame.Frame)       { c.frames, c.bytes = c.frames+1, c.bytes+len(f.Data) }
func (c *counter) Reject(frame.Frame, error) { c.rejections++ }

func (c *counter) Frames(run *frame.Run) {
	for i := range run.Spans {
		c.Frame(run.Frame(i))
	}
}

// write passes a copy of data, and spoils it afterwards to expose a Reader that kept it.
func write(r *frame.Reader, data string) {
	chunk := []byte(data)
	r.Write(chunk, 1)
	if string(chunk) != data {
		panic("the Reader wrote to its input")
	}
	clear(chunk)
}

func writeBy(r *frame.Reader, data string, size func() int) {
	for data != "" {
		n := min(len(data), size())
		write(r, data[:n])
		data = data[n:]
	}
}

// everySplit reads input cut in two at each byte, and then byte by byte.
func everySplit(t *testing.T, d *frame.Decoding, input string, check func(got *recorder)) {
	t.Helper()
	cut := 0
	defer func() {
		if t.Failed() {
			t.Logf("cut at %d of %d", cut, len(input))
		}
	}()
	for ; cut <= len(input); cut++ {
		r, got := open(d)
		if cut < len(input) {
			write(r, input[:cut])
			write(r, input[cut:])
		} else {
			writeBy(r, input, func() int { return 1 })
		}
		r.Close()
		check(got)
	}
}

func encoding(t testing.TB, postprocessors string) *frame.Encoding {
	t.Helper()
	e, err := frame.NewEncoding(frame.EncodeOptions{Postprocessors: chain(t, postprocessors), Limits: codec.DefaultLimits()})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func newWriter(t testing.TB, postprocessors string) (*frame.Writer, *[]string) {
	t.Helper()
	messages := new([]string)
	return encoding(t, postprocessors).NewWriter(func(m []byte) { *messages = append(*messages, string(m)) }), messages
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, postprocessors string, events ...string) []string {
	t.Helper()
	w, messages := newWriter(t, postprocessors)
	for _, event := range events {
		must(t, w.Write([]byte(event), 7))
	}
	must(t, w.Close())
	return *messages
}

func encodeStream(t testing.TB, postprocessors string, events ...string) string {
	t.Helper()
	return strings.Join(encode(t, postprocessors, events...), "")
}

// logLine returns size bytes that compress about as well as logs do.
func logLine(random *rand.Rand, size int) string {
	words := []string{"GET", "/api/v1/items", "status", "latency", "user", "upstream", "cache", "é"}
	var line bytes.Buffer
	for line.Len() < size {
		fmt.Fprintf(&line, "%s=%d ", words[random.IntN(len(words))], random.IntN(10000))
	}
	return line.String()[:size]
}

func logLines(random *rand.Rand, count, longest int) []string {
	events := make([]string, count)
	for i := range events {
		events[i] = logLine(random, 1+random.IntN(longest))
	}
	return events
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// allocated returns the bytes that do allocates.
func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
