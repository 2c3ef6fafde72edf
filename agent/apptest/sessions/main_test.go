package sessions_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "temblor/agent/apptest"
	"temblor/agent/station/task"
)

func TestMain(m *testing.M) { Main(m) }

// flowOf returns the flow `main`, which has the `session` connector `door` if its statements use one.
func flowOf(statements ...string) string {
	body := strings.Join(statements, "\n")
	if strings.Contains(body, "/connector/door") {
		body = "define connector door from session; create connector door;\n" + body
	}
	return "define flow main flow\n" + body + "\nend; deploy flow main;"
}

// script returns a pipeline that is one script, with the outputs `out` and `again`.
func script(name, state, body string) string {
	return fmt.Sprintf(`define pipeline %[1]s into out, again pipeline
		define script s state %s script %s end; create script s;
		select event from in into s; select event from s into out; select event from s/again into again;
	end; create pipeline %[1]s;`, name, state, body)
}

func query(name, body string) string {
	return fmt.Sprintf("define pipeline %[1]s pipeline %s end; create pipeline %[1]s;", name, body)
}

func connector(name, definition string) string {
	return fmt.Sprintf("define connector %[1]s from %s; create connector %[1]s;", name, definition)
}

const (
	throughJob = "connect /connector/door to /pipeline/job; connect /pipeline/job to /connector/door;"
	roundAgain = "connect /pipeline/job/again to /pipeline/job;"
	countDown  = `match event.n of case 0 => event.id case _ => emit {"id": event.id, "n": event.n - 1} => "again" end`
	endless    = `emit event => "again"`
)

// session drives one session through the command line.
type session struct {
	t    *testing.T
	home *Home
	id   string
}

func open(t *testing.T, home *Home, flow string) session {
	t.Helper()
	r := home.Run("", "session", "open", flow)
	if r.Status != 0 {
		t.Fatalf("open: %+v", r)
	}
	return session{t, home, strings.TrimSpace(r.Stdout)}
}

func serve(t *testing.T, statements ...string) (*Process, session) {
	t.Helper()
	home := NewHome(t)
	return home.Serve(flowOf(statements...), "--grace", "300ms"), open(t, home, "main")
}

func (s session) try(stdin, command string, flags ...string) Result {
	s.t.Helper()
	return s.home.Run(stdin, append([]string{"session", command, s.id}, flags...)...)
}

func (s session) must(stdin, command string, flags ...string) string {
	s.t.Helper()
	r := s.try(stdin, command, flags...)
	if r.Status != 0 {
		s.t.Fatalf("%s: status %d, %s", command, r.Status, r.Stderr)
	}
	return r.Stdout
}

func (s session) state(command string, flags ...string) (state task.Session) {
	s.t.Helper()
	Must(s.t, json.Unmarshal([]byte(s.must("", command, append(flags, "--json")...)), &state))
	return state
}

// finish sends lines, closes softly and returns the results, sorted.
func (s session) finish(lines string) []string {
	s.t.Helper()
	s.must(lines, "send")
	s.must("", "close")
	return sorted(s.must("", "recv"))
}

func sorted(lines string) []string { return slices.Sorted(strings.FieldsSeq(lines)) }

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func expect(t *testing.T, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, sorted(want)) {
		t.Fatalf("got %d results, want %d:\n%.300s\n%.300s", len(got), len(sorted(want)), strings.Join(got, " "), strings.Join(sorted(want), " "))
	}
}

func expectFailure(t *testing.T, r Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if r.Status != 1 || !strings.Contains(r.Stderr, text) {
			t.Fatalf("got %+v, want status 1 and %q", r, text)
		}
	}
}
