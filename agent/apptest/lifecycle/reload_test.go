package lifecycle

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

// reload rewrites the flow, and waits until the agent has logged outcome for the nth time.
func reload(t *testing.T, h *Home, p *Process, flow, outcome string, n int) {
	t.Helper()
	h.Write("main.troy", flow)
	p.Signal(syscall.SIGHUP)
	Eventually(t, outcome, func() bool { return strings.Count(p.Stderr.String(), outcome) >= n })
}

const (
	reloaded = "msg=reloaded"
	refused  = "the earlier flows go on"
	counting = `define script count script let state = match state of case null => 1 case _ => state + 1 end; state end;
		create script count; select event from in into count; select event from count into out;`
)

func TestQueuedEventsSurviveABrokenReloadAndAValidOne(t *testing.T) {
	t.Parallel()
	h, sink := NewHome(t), NewCollector(t)
	p := h.Serve(Relay(Listener, Passthrough, sink.Sink()))
	conn := p.Dial("source")
	Send(t, conn, Numbered(0, 500))

	reload(t, h, p, Relay(Listener, "select event frum in into out;", sink.Sink()), refused, 1)
	Contains(t, p.Stderr.String(), "main.troy:7:")
	reload(t, h, p, Relay(Listener, "select event from in where event.n >= 0 into out;", sink.Sink()), reloaded, 1)
	Send(t, conn, Numbered(500, 600))
	sink.Listen().AwaitLines(t, 600)
	Same(t, sink.String(), Numbered(0, 600))
}

func TestACorrectedSinkGetsWhatItsPredecessorHadQueued(t *testing.T) {
	t.Parallel()
	h, wrong, right := NewHome(t), NewCollector(t), NewCollector(t).Listen()
	p := h.Serve(Relay(Listener, Passthrough, wrong.Sink()))
	Send(t, p.Dial("source"), Numbered(0, 500))
	p.AwaitLog(`level=(WARN|ERROR).*connector=sink`)
	reload(t, h, p, Relay(Listener, Passthrough, right.Sink()), reloaded, 1)
	right.AwaitLines(t, 500)
	Same(t, right.String(), Numbered(0, 500))
}

func TestOnlyAChangedPipelineLosesItsState(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, counting, Stdout))
	conn := p.Dial("source")
	for i, query := range []string{"# a comment\n" + counting, strings.Replace(counting, "=> 1", "=> 10", 1)} {
		Send(t, conn, "{}\n")
		p.Stdout.AwaitLines(t, i+1)
		reload(t, h, p, Relay(Listener, query, Stdout), reloaded, i+1)
	}
	Send(t, conn, "{}\n")
	p.Stdout.AwaitLines(t, 3)
	Same(t, p.Stop().Stdout, "1\n2\n10\n")
}

func TestAChangedPipelineFlushesItsWindows(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, `define window w from tumbling with size = 100 end;
		select aggr::stats::count() from in[w] into out; select "seen" from in where event.n == 2 into out;`, Stdout))
	Send(t, p.Dial("source"), Numbered(0, 3))
	p.Stdout.AwaitLines(t, 1)
	reload(t, h, p, Relay(Listener, Passthrough, Stdout), reloaded, 1)
	Same(t, p.Stop().Stdout, "\"seen\"\n3\n")
}

func TestAConnectorThatCannotOpenBringsTheEarlierFlowsBack(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer taken.Close()
	h, port := NewHome(t), NewCollector(t).Address
	at := func(address string) string { return strings.Replace(Listener, "127.0.0.1:0", address, 1) }
	p := h.Serve(Relay(at(port), counting, Stdout))
	Send(t, p.Dial("source"), "{}\n")
	p.Stdout.AwaitLines(t, 1)

	reload(t, h, p, Relay(at(taken.Addr().String()), counting, Stdout), refused, 1)
	Contains(t, p.Stderr.String(), "address already in use")
	Send(t, p.Dial("source"), "{}\n")
	p.Stdout.AwaitLines(t, 2)
	Same(t, p.Stop().Stdout, "1\n2\n")
}

func TestReloadsUnderLoadLoseAndReorderNothing(t *testing.T) {
	t.Parallel()
	const reloads, each = 20, 5000
	h, sink := NewHome(t), NewCollector(t).Listen()
	p := h.Serve(Relay(Listener, Passthrough, sink.Sink()))
	conn := p.Dial("source")
	for i := range reloads {
		Send(t, conn, Numbered(i*each, (i+1)*each))
		query := fmt.Sprintf("select event from in where event.n > -%d into out;", i+1)
		reload(t, h, p, Relay(Listener, query, sink.Sink()), reloaded, i+1)
	}
	sink.AwaitLines(t, reloads*each)
	Same(t, sink.String(), Numbered(0, reloads*each))
}
