package operate

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

func tap(h *Home, args ...string) *Process {
	p := h.Start(append([]string{"tap"}, args...)...)
	p.AwaitLog("tapping")
	return p
}

func TestPauseHoldsEventsBack(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(oddlyNamed(Relay(Listener, Passthrough, Stdout)))
	lacks(t, run(t, h, 0, words("pause source"), "is paused"), "\x1b")
	Send(t, p.Dial("source"), Numbered(0, 3))
	run(t, h, 0, words("top --interval 200ms"), "paused")
	Same(t, p.Stdout.String(), "")
	run(t, h, 0, []string{"resume", strings.Trim(oddName, "`")}, "is running")
	p.Stdout.AwaitLines(t, 3)
	run(t, h, 1, words("pause sink"), "a sink cannot be paused")
	run(t, h, 1, words("pause job"), "no flow or connector is called `job`")
}

func TestSeveralTaps(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, evens, Stdout))
	all, sunk := tap(h, "main/source", "--count", "7"), tap(h, "/connector/sink", "--count", "2", "-v")
	some := tap(h, "source", "--count", "2", "--where", `use std::string; string::len(event.s) > 1`)
	piped := tap(h, "main/pipeline/job", "--port", "out", "--count", "3")
	const odd = `{"n":1,"s":"\u001b[2J` + "\u009b\u202e" + `"}` + "\n"
	Send(t, p.Dial("source"), Numbered(0, 5)+odd+`{"n":3,"s":"ab"}`+"\n")
	const last = `{"n":1,"s":"\u001b[2J\u009b\u202e"}` + "\n" + `{"n":3,"s":"ab"}` + "\n"
	Same(t, all.Wait().Stdout, Numbered(0, 5)+last)
	Same(t, some.Wait().Stdout, last)
	if n := strings.Count(some.Stderr.String(), "the condition fails"); n != 1 {
		t.Errorf("the failing condition was mentioned %d times", n)
	}
	Same(t, piped.Wait().Stdout, "{\"n\":0}\n{\"n\":2}\n{\"n\":4}\n")
	Contains(t, sunk.Wait().Stdout, `{"port":"in","ingest_ns":`, `"event":{"n":2}}`)
	Same(t, strings.Join(p.Stdout.AwaitLines(t, 3), ""), `{"n":0}{"n":2}{"n":4}`)
}

func TestTapRefusals(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Env = []string{"SECRET=hunter2"}
	h.Write("mine.tremor", "const x = true;")
	h.Serve(Relay(Listener, evens, Stdout) + "deploy flow other from main;")
	run(t, h, 1, words("tap job"), "main/pipeline/job, other/pipeline/job")
	run(t, h, 1, words("tap main/jbo"), "did you mean `main/job`")
	run(t, h, 2, words("tap main/job --port uot"), "did you mean `out`")
	run(t, h, 2, words("tap main/job --port err"), "dead-letters")
	run(t, h, 2, words("tap main/job --rate 0"), "--rate")
	for where, message := range map[string]string{
		"event.n ==":                            "--where:1:",
		"$tcp_server == null":                   "sees only `event`",
		"true; false":                           "one expression",
		`use std::env; env::get("SECRET") == 1`: "environment",
		`use std::{string, env as e}; true`:     "environment",
		`use mine; mine::x`:                     "--where:1:",
		`match 1 of case _ => use std::env; env::get("SECRET") == 1 end`: "--where:1:",
	} {
		run(t, h, 2, []string{"tap", "main/job", "--where", where}, message)
	}
}

func TestATapSamplesAndNeverHoldsTheFlow(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, Passthrough, Stdout))
	stalled, slow := tap(h, "job", "--rate", "10000"), tap(h, "job", "--rate", "0.001")
	stalled.Signal(syscall.SIGSTOP)
	const events = 50_000
	var input strings.Builder
	for n := range events {
		fmt.Fprintf(&input, "[%d,%q]\n", n, strings.Repeat("x", 200))
	}
	Send(t, p.Dial("source"), input.String())
	p.Stdout.AwaitLines(t, events)
	Same(t, p.Stdout.String(), input.String())
	slow.AwaitLog("this is a sample")
	if lines := slow.Stdout.AwaitLines(t, 1); len(lines) != 1 {
		t.Errorf("the slow tap showed %d events", len(lines))
	}
	if status := p.Stop().Status; status != 0 {
		t.Errorf("the agent ended with %d", status)
	}
	Contains(t, slow.Wait().Stderr, "the agent has stopped")
}

func TestATapOutlivesAReloadOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, Passthrough, Stdout))
	watching := tap(h, "job")
	h.Write("main.troy", Relay(Listener, "select event.n from in into out;", Stdout))
	p.Signal(syscall.SIGHUP)
	p.AwaitLog("reloaded")
	Send(t, p.Dial("source"), Numbered(7, 8))
	Same(t, watching.Stdout.AwaitLines(t, 1)[0], "7")
	h.Write("main.troy", strings.ReplaceAll(Relay(Listener, Passthrough, Stdout), "job", "task"))
	p.Signal(syscall.SIGHUP)
	if r := watching.Wait(); r.Status != 1 || !strings.Contains(r.Stderr, "a reload has removed the node") {
		t.Errorf("the tap ended with %+v", r)
	}
}
