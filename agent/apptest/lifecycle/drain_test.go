package lifecycle

import (
	"os"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

func TestShutdownFlushesWindowsAndTheLastLine(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(Listener, `define window w from tumbling with size = 100 end;
		select aggr::win::collect_flattened(event.n) from in[w] into out; select "seen" from in where event.n == 1 into out;`, Stdout))
	Send(t, p.Dial("source"), Numbered(0, 2)+`{"n":2}`)
	p.Stdout.AwaitLines(t, 1)
	if r := p.Stop(); r.Status != 0 || r.Stdout != "\"seen\"\n[0,1,2]\n" {
		t.Errorf("got %+v", r)
	}
}

func TestATickClosesAWindowOnAQuietStream(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(Listener, `define window w from tumbling with interval = 50000000 end;
		select aggr::stats::count() from in[w] into out;`, Stdout))
	Send(t, p.Dial("source"), "{}\n")
	Same(t, p.Stdout.AwaitLines(t, 1)[0], "1")
}

func TestADeadSinkDelaysNeitherTheOthersNorTheEnd(t *testing.T) {
	t.Parallel()
	h, dead := NewHome(t), NewCollector(t)
	p := h.Serve(Relay(Listener, Passthrough, dead.Sink(),
		`define connector screen from `+Stdout+`; create connector screen; connect /pipeline/job to /connector/screen;`), "--grace=200ms")
	Send(t, p.Dial("source"), Numbered(0, 40))
	p.Stdout.AwaitLines(t, 40)
	r := p.Stop()
	Contains(t, r.Stderr, "undelivered=40")
	Same(t, h.Run("", "dead-letters", "show", "--raw").Stdout, Numbered(0, 40))
}

func TestASecondSignalCutsTheGraceShort(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(Listener, Passthrough, NewCollector(t).Sink()), "--grace=1h")
	Send(t, p.Dial("source"), Numbered(0, 3))
	p.AwaitLog(`level=(WARN|ERROR).*connector=sink`)
	p.Signal(syscall.SIGINT)
	Contains(t, p.Stop().Stderr, "undelivered=3")
}

func TestOrderHoldsAcrossWorkers(t *testing.T) {
	t.Parallel()
	h, input := NewHome(t), Numbered(0, 400_000)
	h.Env = []string{"GOMAXPROCS=4"}
	h.Write("in.json", input)
	h.Write("q.trickle", `select {"n": event.n} from in into out;`)
	Same(t, h.Run("", "run", "q.trickle", "-i", "in.json").Stdout, input)
}

func TestBranchesDoNotSeeEachOthersEdits(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("main.troy", Relay(`stdio with codec = "json" end`, `define script s script let event.a.b = 2; event end;
		create script s; select event from in into s; select event from s into out;`, Stdout,
		`use tremor::pipelines; create pipeline plain from pipelines::passthrough;
		connect /connector/source to /pipeline/plain; connect /pipeline/plain to /connector/sink;`))
	Same(t, h.Run(`{"a":{"b":1}}`, "run", "main.troy").Stdout, "{\"a\":{\"b\":2}}\n{\"a\":{\"b\":1}}\n")
}

func TestErrPortsGetWhatConnectorsReject(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("main.troy", Relay(`stdio with codec = "json", preprocessors = ["separate"] end`, Passthrough,
		`file with codec = "influx", config = {"path": "points", "mode": "write"} end`,
		`define connector screen from `+Stdout+`; create connector screen;
		define pipeline faults pipeline select [event.stage, event.`+"`event`"+`] from in into out; end; create pipeline faults;
		connect /connector/source/err to /pipeline/faults; connect /connector/sink/err to /pipeline/faults;
		connect /pipeline/faults to /connector/screen;`))
	r := h.Run("oops\n"+`{"measurement":"m","tags":{},"fields":{"v":1},"timestamp":5}`+"\n[7]\n", "run", "main.troy")
	Same(t, r.Stdout, `["decode","oops"]`+"\n"+`["encode","[7]"]`+"\n")
	Same(t, h.Read("points"), "m v=1i 5\n")
}

func TestTheStateFolderIsPrivateAndLocked(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Serve(Relay(Listener, Passthrough, Stdout))
	info, err := os.Stat(h.Path("state"))
	Must(t, err)
	second := h.Run("", "server", "run", "-n", "main.troy")
	if info.Mode().Perm() != 0o700 || second.Status != 1 || !strings.Contains(second.Stderr, "another temblor") {
		t.Errorf("mode %v; the second agent: %+v", info.Mode(), second)
	}
}

func TestUnfinishedLinesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(Listener, Passthrough, Stdout), "--memory-budget=4MiB")
	for range 6 {
		Send(t, p.Dial("source"), `"`+strings.Repeat("x", 900_000))
	}
	p.AwaitLog("--memory-budget")
	Send(t, p.Dial("source"), Numbered(0, 1))
	Same(t, p.Stdout.AwaitLines(t, 1)[0], `{"n":0}`)
}
