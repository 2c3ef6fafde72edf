package sessions_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"temblor/agent/api"
	. "temblor/agent/apptest"
	"temblor/agent/station/sessionapi"
	"temblor/agent/station/task"
)

const counter = `let state = state + 1; state`

func TestSessionsHaveTheirOwnState(t *testing.T) {
	t.Parallel()
	_, a := serve(t, script("job", "0", counter), throughJob)
	b := open(t, a.home, "main")
	a.must("1\n1\n", "send")
	expect(t, b.finish("1"), "1")
	expect(t, a.finish("1\n"), "1 2 3")
	expect(t, sorted(a.must("", "recv")), "")
	if list := a.home.Run("", "session", "list").Stdout; !strings.Contains(list, a.id) || strings.Count(list, "closed") != 2 {
		t.Fatal(list)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	_, s := serve(t, query("job", Passthrough), throughJob)
	expectFailure(t, s.try("1\n{oops\n\n3\n", "send"), "line 2 is not sent")
	expect(t, s.finish(""), "1 3")
	expectFailure(t, s.try("4\n", "send"), "closed")
	expectFailure(t, s.try("", "send"), "closed")
	expectFailure(t, s.home.Run("", "session", "open", "other"), "no such flow")
	for _, command := range []string{"send", "recv", "close", "show"} {
		expectFailure(t, session{t, s.home, "no/such"}.try("", command), "no such session")
	}
}

func TestALineOneByteTooLongCostsNoOther(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Serve(flowOf(query("job", Passthrough), throughJob), "--max-event-size", "100")
	s, fits := open(t, home, "main"), `"`+strings.Repeat("x", 98)+`"`
	expectFailure(t, s.try("1\n"+`"x`+fits[1:]+"\n"+fits+"\r\n3\n", "send", "--max-event-size", "100"), "line 2 is not sent")
	expect(t, s.finish(""), "1 3 "+fits)
}

func TestTheSessionConnectorCannotBePaused(t *testing.T) {
	t.Parallel()
	_, s := serve(t, query("job", Passthrough), throughJob)
	expectFailure(t, s.home.Run("", "pause", "main/door"), "cannot be paused")
}

func TestSoftCloseWaitsForACycleAndFlushesWindows(t *testing.T) {
	t.Parallel()
	total := `define window w from tumbling with size = 100000 end; select aggr::stats::sum(event) from in[w] into out;`
	_, s := serve(t, script("job", "null", countDown), query("first", total), query("second", total), roundAgain,
		`connect /connector/door to /pipeline/job; connect /pipeline/job to /pipeline/first;
		 connect /pipeline/first to /pipeline/second with transport = "nats" end; connect /pipeline/second to /connector/door;`)
	expect(t, s.finish(lines(1000, `{"id": 1, "n": %d}`)), "1000.0")
}

func TestTicksFireInAnOpenSession(t *testing.T) {
	t.Parallel()
	_, s := serve(t, query("job", `define window w from tumbling with interval = 20000000 end; select aggr::stats::count() from in[w] into out;`), throughJob)
	results := s.home.Start("session", "recv", s.id)
	s.must("1\n", "send")
	expect(t, results.Stdout.AwaitLines(t, 1), "1")
}

func TestAnEndlessCycle(t *testing.T) {
	t.Parallel()
	for _, mode := range []task.CloseMode{task.Hard, task.Instant} {
		_, s := serve(t, script("job", "null", endless), throughJob, roundAgain)
		s.must("1\n2\n3\n", "send")
		expectFailure(t, s.try("", "close", "--timeout", "100ms"), "still closing", "3 in /pipeline/job/again to /pipeline/job")
		expectFailure(t, s.try("4\n", "send"), "closing")
		if state := s.state("show"); state.State != task.Draining || len(state.Streams) != 3 || state.Streams[0].State != task.Closed {
			t.Fatalf("%+v", state)
		}
		if state := s.state("close", "--mode", string(mode)); state.State != task.Closed || state.Mode != mode || state.Discarded != 3 {
			t.Fatalf("%+v", state)
		}
	}
}

func TestHardCloseFinishesTheBatchAndInstantDoesNot(t *testing.T) {
	t.Parallel()
	// Each event takes all the steps that a script may, and the batch would take hours.
	const spin = `use std::range; let all = range::range(0, 9000); for all of case (_, a) => for all of case (_, b) => null end; null end; 1`
	p, s := serve(t, script("job", "null", spin), throughJob)
	s.must(lines(2000, "%d"), "send")
	expectFailure(t, s.try("", "close", "--mode", "hard", "--timeout", "100ms"), "2000 in /connector/door to /pipeline/job")
	if state := s.state("close", "--mode", "instant", "--timeout", "10s"); state.Discarded != 2000 {
		t.Fatalf("%+v", state)
	}
	if log := p.Stop().Stderr; strings.Contains(log, "cancel") {
		t.Fatal(log)
	}
}

func TestACycleThatOutgrowsTheBudgetFails(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Serve(flowOf(query("job", Passthrough+Passthrough), query("other", Passthrough),
		`connect /connector/door to /pipeline/job; connect /pipeline/job to /pipeline/job;`), "--memory-budget", "4MiB")
	s := open(t, home, "main")
	s.must("1\n", "send")
	expectFailure(t, s.try("", "recv"), "/pipeline/job to /pipeline/job", "--memory-budget")
	expectFailure(t, s.try("1\n", "send"), "--memory-budget")
}

func TestUnreceivedResultsPushBack(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Serve(flowOf(query("job", Passthrough), throughJob), "--memory-budget", "1MiB")
	s, input := open(t, home, "main"), lines(40_000, `"`+strings.Repeat("x", 100)+`%d"`)
	sender := home.Start("session", "send", s.id)
	go func() {
		_, _ = sender.Stdin.WriteString(input)
		_ = sender.Stdin.Close()
	}()
	Eventually(t, "results to pile up", func() bool { return s.state("show").Results > 3000 })
	if state := s.state("show"); state.Results > 15_000 || state.State != task.Open {
		t.Fatalf("%+v", state)
	}
	results := home.Start("session", "recv", s.id)
	sender.Wait()
	s.must("", "close")
	if results.Wait().Stdout != input {
		t.Fatal("the results are not the input, in order")
	}
}

func TestResultsOutliveAReceiverThatFails(t *testing.T) {
	t.Parallel()
	_, s := serve(t, query("job", Passthrough), throughJob)
	s.must("1\n2\n", "send")
	s.must("", "close")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	Must(t, err)
	defer full.Close()
	broken := s.home.Command(t.Context(), "session", "recv", s.id)
	if broken.Stdout = full; broken.Run() == nil {
		t.Fatal("writing to a full disk succeeded")
	}
	expect(t, sorted(s.must("", "recv")), "1 2")
}

func TestPartitionsKeysAndFilters(t *testing.T) {
	t.Parallel()
	const firstSight = `match present state["#{event}"] of case true => drop case _ => let state["#{event}"] = true end; event`
	_, s := serve(t, script("mark", "null", `let $raw = << 255 >>; let $odd = event % 2 == 1; event`), script("job", "{}", firstSight),
		`connect /connector/door to /pipeline/mark where event != 3 with partitions = 3 end;
		 connect /pipeline/mark to /pipeline/job where $odd by event with partitions = 4 end;
		 connect /pipeline/job to /connector/door where $raw == << 255 >>;`)
	expect(t, s.finish(lines(12, "%d")+lines(12, "%d")+lines(11, "%d")), "1 5 7 9 11")

	for clause, firsts := range map[string]int{"by event": 4, "": 1} {
		_, s = serve(t, script("job", "0", counter), `connect /pipeline/job to /connector/door where event == 1;`,
			`connect /connector/door to /pipeline/job `+clause+` with partitions = 4 end;`)
		expect(t, s.finish(lines(100, "%d")), strings.Repeat("1 ", firsts))
	}
}

func TestAFailingFilterRejectsForItsPipeOnly(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Write("main.troy", flowOf(connector("io", Stdout), query("job", Passthrough), query("tag", `select [event] from in into out;`),
		`connect /connector/io to /pipeline/job; connect /pipeline/job to /connector/io where event.n > 1;
		 connect /connector/io to /pipeline/tag where event == "x"; connect /pipeline/tag to /connector/io;`))
	r := home.Run("{\"n\":1}\n{\"n\":2}\n\"x\"\n", "run", "main.troy")
	if expect(t, sorted(r.Stdout), `{"n":2} ["x"]`); strings.Count(r.Stderr, `"x"`) != 1 {
		t.Fatal(r.Stderr)
	}
}

func TestRunEndsWhenACycleIsEmpty(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Write("main.troy", flowOf(connector("io", Stdout), script("job", "null", countDown), roundAgain,
		`connect /connector/io to /pipeline/job; connect /pipeline/job to /connector/io;`))
	r := home.Run(lines(30_000, `{"id": %d, "n": 20}`), "run", "main.troy")
	if expect(t, sorted(r.Stdout), lines(30_000, "%d")); r.Status != 0 || r.Stderr != "" {
		t.Fatal(r.Status, r.Stderr)
	}
	if r = home.Run("{oops\n", "run", "main.troy"); r.Status != 1 {
		t.Fatalf("%+v", r)
	}
}

func TestASourceIsAcknowledgedOnlyWhenItsEventsHaveLeftTheCycle(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	flow := func(body string) string {
		return flowOf(connector("log", `tail with codec = "json", config = {"paths": ["in.log"]} end`), connector("io", Stdout),
			script("job", "null", body), query("show", Passthrough), roundAgain,
			`connect /connector/log to /pipeline/job; connect /pipeline/job to /connector/io;
			 connect /connector/log to /pipeline/show; connect /pipeline/show to /connector/io;`)
	}
	home.Write("in.log", `{"id":7,"n":50}`+"\n")
	p := home.Serve(flow(endless), "--grace", "100ms")
	p.Stdout.AwaitLines(t, 1)
	p.Stop()
	p = home.Serve(flow(countDown))
	p.Stdout.AwaitLines(t, 2)
	expect(t, sorted(p.Stop().Stdout), `{"id":7,"n":50} 7`)
	file, err := os.OpenFile(home.Path("in.log"), os.O_APPEND|os.O_WRONLY, 0)
	Must(t, err)
	_, err = file.WriteString(`{"id":8,"n":1}` + "\n")
	Must(t, errors.Join(err, file.Close()))
	p = home.Serve(flow(countDown))
	p.Stdout.AwaitLines(t, 2)
	expect(t, sorted(p.Stop().Stdout), `{"id":8,"n":1} 8`)
}

func TestAReloadKeepsTheSessionsOfAnUnchangedFlow(t *testing.T) {
	t.Parallel()
	p, s := serve(t, script("job", "0", counter), throughJob)
	reload := func(n int, statements ...string) {
		s.home.Write("main.troy", flowOf(statements...))
		p.Signal(syscall.SIGHUP)
		Eventually(t, "the reload", func() bool { return strings.Count(p.Stderr.String(), "msg=reloaded") == n })
	}
	s.must("1\n", "send")
	reload(1, "# a comment", script("job", "0", counter), throughJob)
	s.must("1\n", "send")
	reload(2, script("job", "10", counter), throughJob)
	expectFailure(t, s.try("1\n", "send"), "closed")
	expect(t, sorted(s.must("", "recv")), "1 2")
	expect(t, open(t, s.home, "main").finish("1"), "11")
}

func TestShutdownKeepsWhatIsLeft(t *testing.T) {
	t.Parallel()
	p, s := serve(t, script("job", "null", `match event of case "result" => event case _ => emit event => "again" end`), throughJob, roundAgain)
	s.must("\"circling\"\n\"result\"\n", "send")
	if log := p.Stop().Stderr; !strings.Contains(log, "undelivered=2") {
		t.Fatal(log)
	}
	if letters := s.home.Run("", "dead-letters", "show", "1", "2").Stdout; !strings.Contains(letters, `"circling"`) || !strings.Contains(letters, `"result"`) {
		t.Fatal(letters)
	}
}

func TestWhatASinkRejectsIsNotListedAsReplayable(t *testing.T) {
	t.Parallel()
	_, s := serve(t, connector("disk", `files with codec = "string", config = {"root": "kept"} end`),
		script("name", "null", `let $files = {"path": ""}; event`),
		`connect /connector/door to /pipeline/name; connect /pipeline/name to /connector/disk;`)
	s.must("\"text\"\n", "send")
	var listed string
	Eventually(t, "the letter", func() bool {
		listed = s.home.Run("", "dead-letters", "list", "--json").Stdout
		return listed != ""
	})
	expectFailure(t, s.home.Run("", "dead-letters", "replay"), "1 were left")
	Contains(t, listed, `"stage":"deliver"`, `"replayable":false`)
}

func TestFaultsInPipes(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	for statements, text := range map[string]string{
		`connect /connector/door to /pipeline/job with transport = "kafak" end;`:                                                            "3:59: ",
		`connect /connector/door to /pipeline/job with transport = {"name": "nats", "config": {"x": 1}} end;`:                               "3:87: ",
		`connect /connector/door to /pipeline/job; connect /pipeline/job to /connector/door by event;`:                                      "results have no partitions",
		`connect /connector/door to /pipeline/job; connect /pipeline/job to /connector/file;`:                                               "each session needs its own `file`",
		`connect /connector/door to /pipeline/job with partitions = 2 end; connect /pipeline/job to /pipeline/job with partitions = 3 end;`: "asks for 2",
	} {
		home.Write("main.troy", flowOf(statements, query("job", Passthrough),
			connector("file", `file with codec = "json", config = {"path": "out", "mode": "truncate"} end`)))
		expectFailure(t, home.Run("", "check", "main.troy"), text)
	}
}

func TestAThousandSessions(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	p := home.Serve(flowOf(script("job", "0", counter), throughJob,
		connector("sink", `file with codec = "json", config = {"path": "out", "mode": "append"} end`), `connect /pipeline/job to /connector/sink;`))
	control, err := api.FindIn(home.Path("state"))
	Must(t, err)
	sessions := sessionapi.Client{API: control}
	for range 1000 {
		id, err := sessions.Open(t.Context(), "main")
		Must(t, err)
		Must(t, sessions.Send(t.Context(), id, []byte("1\n")))
	}
	Eventually(t, "every session to write", func() bool { return home.Read("out") == strings.Repeat("1\n", 1000) })
	if peak := p.PeakMemory(); peak > 450<<20 {
		t.Fatalf("the sessions take %d MiB", peak>>20)
	}
}
