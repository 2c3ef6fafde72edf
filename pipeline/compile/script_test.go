package compile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

func smallLimits() codec.Limits {
	limits := codec.DefaultLimits()
	limits.Memory, limits.Event = 1<<20, 1<<20
	return limits
}

func resolved(text string, limits codec.Limits) (*resolve.Program, error) {
	file, scope, err := resolve.NewLoader("", limits).Parse(syntax.NewSource("test.tremor", []byte(text)), syntax.ScriptFile)
	if err != nil {
		return nil, err
	}
	return scope.Script(file.Stmts, resolve.Options{})
}

// worker runs a script as the agent does: each event borrows from a buffer and an arena that the next one reuses.
type worker struct {
	script compile.Script
	frame  compile.Frame
	buffer []byte
	// wasteful gives each event new memory instead.
	wasteful bool
}

func newWorker(p *resolve.Program, options compile.Options) *worker {
	ctx := &event.Context{Arena: new(value.Arena), Limits: p.Limits}
	return &worker{script: compile.NewScript(p, options), frame: compile.Frame{Context: ctx}}
}

func mustWorker(t testing.TB, text string) *worker {
	t.Helper()
	p, err := resolved(text, codec.DefaultLimits())
	if err != nil {
		t.Fatal(syntax.Report(err))
	}
	return newWorker(p, compile.Options{})
}

func (w *worker) run(t testing.TB, input string) (*compile.Result, error) {
	ctx := w.frame.Context
	if w.wasteful {
		ctx.Arena, w.buffer = new(value.Arena), nil
	}
	ctx.Arena.Reset()
	clear(w.buffer)
	w.buffer = append(w.buffer[:0], input...)
	decoded, err := json.Parse(value.Borrow(w.buffer), ctx.Arena, ctx.Limits)
	if err != nil {
		t.Fatalf("%s: %v", input, err)
	}
	w.frame.Event, w.frame.Meta = decoded, value.Null()
	return w.script(&w.frame)
}

func show(v value.Value) string {
	text, err := json.Append(nil, v, json.Style{}, smallLimits())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func showResult(r *compile.Result, err error) string {
	switch {
	case err != nil:
		return "failure"
	case r.Dropped:
		return "drop"
	case r.Port != "out":
		return r.Port + ":" + show(r.Value)
	default:
		return show(r.Value)
	}
}

// A case in testdata runs up to a line that ends in an expectation, and on through any lines that
// are indented or start with `end`. Its events are the `# in:` lines before it, or one null.
//
//	# => RESULT...     what each event gives
//	# fails: TEXT      a run-time error on this line
//	# refused: TEXT    a compile-time error on this line
type scriptCase struct {
	text       string
	inputs     []string
	line       int
	kind, want string
}

var expectation = regexp.MustCompile(` # (=>|fails:|refused:) (.*)$`)

func readCases(t testing.TB, path string) []scriptCase {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []scriptCase
	var c scriptCase
	for i, line := range strings.Split(string(data), "\n") {
		if c.kind != "" && !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "end") {
			if c.inputs == nil {
				c.inputs = []string{"null"}
			}
			cases, c = append(cases, c), scriptCase{text: strings.Repeat("\n", i)}
		}
		c.text += line + "\n"
		if input, ok := strings.CutPrefix(line, "# in: "); ok {
			c.inputs = append(c.inputs, input)
		} else if m := expectation.FindStringSubmatch(line); m != nil {
			c.line, c.kind, c.want = i+1, m[1], m[2]
		}
	}
	if strings.TrimSpace(c.text) != "" {
		t.Fatalf("%s ends in a case with no expectation", path)
	}
	return cases
}

func testdata(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.tremor")
	if err != nil || len(paths) == 0 {
		t.Fatal("no test data", err)
	}
	return paths
}

func (c scriptCase) checkError(kind string, err error) error {
	placed, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return fmt.Errorf("got %w, want a positioned error", err)
	}
	if line, _ := placed.Span.LineColumn(); kind != c.kind || line != c.line || !strings.Contains(err.Error(), c.want) {
		return fmt.Errorf("got %s %w", kind, err)
	}
	return nil
}

func (c scriptCase) check(t *testing.T, options compile.Options) error {
	p, err := resolved(c.text, smallLimits())
	if err != nil {
		return c.checkError("refused:", err)
	}
	w := newWorker(p, options)
	var results []string
	for _, input := range c.inputs {
		result, err := w.run(t, input)
		if err != nil && (c.kind != "=>" || !strings.Contains(c.want, "failure")) {
			return c.checkError("fails:", err)
		}
		results = append(results, showResult(result, err))
	}
	if got := strings.Join(results, " "); c.kind != "=>" || got != c.want {
		return fmt.Errorf("got => %s", got)
	}
	return nil
}

func TestScripts(t *testing.T) {
	for _, path := range testdata(t) {
		for _, c := range readCases(t, path) {
			for _, options := range []compile.Options{{}, {Unspecialised: true}} {
				if err := c.check(t, options); err != nil {
					t.Errorf("%s:%d: %+v: %v\nwant %s %s", path, c.line, options, err, c.kind, c.want)
				}
			}
		}
	}
}

func TestFailureLeavesTheEventAsEditedSoFar(t *testing.T) {
	w := mustWorker(t, `let event.a = 1; let event = patch event of erase "b"; insert "a" => 2 end`)
	if _, err := w.run(t, `{"b":0}`); err == nil || show(w.frame.Event) != `{"b":0,"a":1}` {
		t.Errorf("got %s and %v", show(w.frame.Event), err)
	}
}

func TestResultDoesNotAliasWhatTheCallerHolds(t *testing.T) {
	for _, text := range []string{"event.a", "emit event.a", "match 1 of case _ => event.a end"} {
		w := mustWorker(t, text)
		result, _ := w.run(t, `{"a":{"b":1}}`)
		result.Value.Own(w.frame.Context.Arena).Record().Set("b", value.Int(2))
		if inner, _ := w.frame.Event.Get("a", "b"); inner.Int() != 1 {
			t.Errorf("%s: a change to the result reached the event", text)
		}
	}
}

func TestLongProgramsNeedNoDeepStack(t *testing.T) {
	const n = 20_000
	w := mustWorker(t, "let a = event"+strings.Repeat(" + event", n)+"; [a, present event"+strings.Repeat(".a", n)+strings.Repeat(" or false", n)+"]")
	if got, want := showResult(w.run(t, "1")), fmt.Sprintf("[%d,false]", n+1); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var calls strings.Builder
	calls.WriteString("fn f0() with 0 end;")
	for i := range n {
		fmt.Fprintf(&calls, "fn f%d() with f%d() end;", i+1, i)
	}
	if _, err := resolved(calls.String(), smallLimits()); err == nil || !strings.Contains(err.Error(), codec.DepthSetting) {
		t.Errorf("a long chain of calls gave %v", err)
	}
}

func FuzzScript(f *testing.F) {
	for _, path := range testdata(f) {
		for _, c := range readCases(f, path) {
			f.Add(strings.TrimSpace(c.text), c.inputs[0])
		}
	}
	f.Fuzz(func(t *testing.T, text, input string) {
		if _, err := json.Parse(input, nil, smallLimits()); err != nil {
			return
		}
		if p, err := resolved(text, smallLimits()); err == nil {
			agree(t, text, p, []string{input, input})
		}
	})
}
