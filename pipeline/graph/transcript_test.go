package graph_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

func options() graph.Options {
	return graph.Options{Path: []string{"testdata/lib"}, Limits: codec.DefaultLimits()}
}

func load(t testing.TB, name, program string, o graph.Options) (*graph.Plan, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	return graph.Load(file, o)
}

func mustLoad(t testing.TB, query string) *graph.Plan {
	t.Helper()
	plan, err := load(t, "query.trickle", query, options())
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// session drives a pipeline as a worker does, and writes down what comes out.
type session struct {
	*graph.Instance
	t     testing.TB
	ctx   *event.Context
	lines []string
	down  map[string]bool
	port  string
	meta  string
}

func start(t testing.TB, plan *graph.Plan, errConnected bool) *session {
	t.Helper()
	s := &session{t: t, down: map[string]bool{}, port: "in", meta: "null"}
	s.ctx = &event.Context{Arena: new(value.Arena), Limits: codec.DefaultLimits(), IngestNS: 1}
	s.ctx.Rejected = func(node string, e event.Event, cause error) {
		s.lines = append(s.lines, fmt.Sprintf("rejected %s: %s: %v", node, s.encode(e.Value), cause))
	}
	var err error
	s.Instance, err = plan.Start("p", func(port string) graph.Output {
		if port == "err" && !errConnected {
			return graph.Output{}
		}
		return graph.Output{
			Receive: func(_ *event.Context, v, _ value.Value) { s.lines = append(s.lines, port+": "+s.encode(v)) },
			Healthy: func() bool { return !s.down[port] },
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *session) encode(v value.Value) string {
	text, err := json.Append(nil, v, json.Style{}, s.ctx.Limits)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(text)
}

// send passes one event through, and then ruins all the memory that it borrowed.
func (s *session) send(text string) {
	buffer := []byte(text + s.meta)
	parse := func(frame []byte) value.Value {
		v, err := json.Parse(value.Borrow(frame), s.ctx.Arena, s.ctx.Limits)
		if err != nil {
			s.t.Fatalf("%s: %v", frame, err)
		}
		return v
	}
	s.Input(s.port)(s.ctx, parse(buffer[:len(text)]), parse(buffer[len(text):]))
	s.ctx.Arena.Reset()
	clear(buffer)
}

func (s *session) obey(command string) {
	verb, rest, _ := strings.Cut(command, " ")
	number, _ := strconv.ParseInt(rest, 10, 64)
	switch verb {
	case "connect":
	case "at":
		s.ctx.IngestNS = number
	case "tick":
		s.ctx.IngestNS = number
		s.Tick(s.ctx)
	case "flush":
		s.Flush(s.ctx)
	case "next":
		s.lines = append(s.lines, fmt.Sprint("next: ", s.NextTick()))
	case "down", "up":
		s.down[rest] = verb == "down"
	case "on":
		s.port = rest
	case "meta":
		s.meta = rest
	default:
		s.send(command)
	}
}

// A case is `=== name`, a query, and then a transcript. In that, a line after `> ` is an event or a
// command of [session.obey], and any other is what must come out, where `...` stands for any text.
// The transcript of a query that must not compile is `error: LINE:COL: message`.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range strings.Split("\n"+string(text), "\n=== ")[1:] {
			lines := strings.Split(strings.TrimSpace(c), "\n")
			cut := slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, "> ") || strings.HasPrefix(l, "error: ") })
			t.Run(lines[0], func(t *testing.T) {
				for _, unspecialised := range []bool{false, true} {
					got, want := play(t, strings.Join(lines[1:cut], "\n"), lines[cut:], unspecialised), lines[cut:]
					if !slices.EqualFunc(got, want, matches) {
						t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
					}
				}
			})
		}
	}
}

func play(t *testing.T, query string, transcript []string, unspecialised bool) []string {
	t.Helper()
	o := options()
	o.Unspecialised = unspecialised
	plan, err := load(t, "query.trickle", query, o)
	if err != nil {
		_, message, _ := strings.Cut(err.Error(), "query.trickle:")
		return []string{"error: " + message}
	}
	s := start(t, plan, slices.Contains(transcript, "> connect err"))
	for _, line := range transcript {
		if command, found := strings.CutPrefix(line, "> "); found {
			s.lines = append(s.lines, line)
			s.obey(command)
		}
	}
	return s.lines
}

func matches(got, want string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$").MatchString(got)
}
