package listeners

import (
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "temblor/agent/apptest"
)

// withAndWithoutTLS runs a test against both ways of reading: the event loop, and a goroutine each.
func withAndWithoutTLS(t *testing.T, test func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, NewHome(t), "", func(agent *Process) net.Conn { return dial(t, "tcp", agent.Address("source")) })
	})
	t.Run("tls", func(t *testing.T) {
		t.Parallel()
		home := NewHome(t)
		client := certify(t, home)
		test(t, home, withTLS, func(agent *Process) net.Conn { return tls.Client(dial(t, "tcp", agent.Address("source")), client) })
	})
}

func TestDocumentsSplitAnywhere(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(printing(`tcp_server with codec = "json", config = {"url": ":0"`+settings+`} end`, Passthrough))
		documents := []string{`{"a":"}\"{","é":[1,{"b":null}]}`, `[1.5e3,"]"]`, `"text \\"`, `{}`}
		text := strings.Join(documents, "")
		conn := connect(agent)
		for cut := range len(text) {
			Send(t, conn, text[:cut])
			time.Sleep(3 * time.Millisecond)
			Send(t, conn, text[cut:])
		}
		agent.Stdout.AwaitLines(t, len(documents)*len(text))
		Same(t, agent.Stdout.String(), strings.Repeat(strings.Join(documents, "\n")+"\n", len(text)))
	})
}

func TestMalformedLineCostsOnlyItself(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	agent := home.Serve(printing(Listener, Passthrough))
	conn := agent.Dial("source")
	Send(t, conn, "{\"n\":0}\n{\"n\":oops\n{\"n\":1}\n{\"n\":2}")
	Must(t, conn.Close())
	agent.Stdout.AwaitLines(t, 3)
	Same(t, agent.Stdout.String(), Numbered(0, 3))
	awaitFault(t, home, "oops")
}

// A loop reads every connection into one buffer.
func TestInterleavedConnectionsKeepTheirOwnBytes(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(Listener, `select [$tcp_server.peer.port, $tcp_server.peer.host, $tcp_server.tls, event.n] from in into out;`))
	const each = 200
	conns, unsent := make([]net.Conn, 20), make([]string, 20)
	for i := range conns {
		conns[i], unsent[i] = agent.Dial("source"), Numbered(0, each)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for strings.Join(unsent, "") != "" {
		i := random.IntN(len(conns))
		n := min(1+random.IntN(40), len(unsent[i]))
		Send(t, conns[i], unsent[i][:n])
		unsent[i] = unsent[i][n:]
	}
	got := agent.Stdout.AwaitLines(t, each*len(conns))
	for _, conn := range conns {
		prefix := fmt.Sprintf(`[%d,"127.0.0.1",false,`, conn.LocalAddr().(*net.TCPAddr).Port)
		own := slices.DeleteFunc(slices.Clone(got), func(line string) bool { return !strings.HasPrefix(line, prefix) })
		Same(t, strings.NewReplacer(prefix, `{"n":`, "]", "}").Replace(strings.Join(own, "\n")+"\n"), Numbered(0, each))
	}
}

func TestStalledSinkBlocksTheSender(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		sink := NewCollector(t)
		agent := home.Serve(Relay(lines("tcp_server", settings), Passthrough, sink.Sink()))
		conn := connect(agent)
		count, rest := sendUntilBlocked(t, conn)
		if peak := agent.PeakMemory(); peak > 48<<20 {
			t.Errorf("the agent took %d MiB", peak>>20)
		}
		sink.Listen()
		if settings != "" {
			count -= 100 // TLS cannot go on after a write has timed out
		} else {
			Send(t, conn, rest+padded(count, count+5000))
			count += 5000
		}
		sink.AwaitLines(t, count)
		Same(t, sink.String()[:count*paddedSize], padded(0, count))
	})
}

func TestWholeSourceStallsWithinItsBudget(t *testing.T) {
	t.Parallel()
	sink := NewCollector(t)
	agent := NewHome(t).Serve(Relay(Listener, Passthrough, sink.Sink()), "--memory-budget", "4MiB")
	const senders, each = 60, 1000
	text := padded(0, each)
	for range senders {
		go func(conn net.Conn) { _, _ = io.WriteString(conn, text) }(agent.Dial("source"))
	}
	time.Sleep(time.Second)
	if peak := agent.PeakMemory(); peak > 40<<20 {
		t.Errorf("the agent took %d MiB", peak>>20)
	}
	if got := len(sink.Listen().AwaitLines(t, senders*each)); got != senders*each {
		t.Errorf("%d events arrived", got)
	}
}

func TestStopDeliversWhatTheKernelHas(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(printing(lines("tcp_server", settings), Passthrough))
		conn := connect(agent)
		Send(t, conn, Numbered(0, 1))
		agent.Stdout.AwaitLines(t, 1)
		freeze(t, agent)
		Send(t, conn, strings.TrimSuffix(Numbered(1, 4000), "\n"))
		agent.Signal(syscall.SIGTERM)
		agent.Signal(syscall.SIGCONT)
		Same(t, agent.Wait().Stdout, Numbered(0, 4000))
	})
}

func TestStopDeliversConnectionsNotYetAccepted(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(Listener, Passthrough))
	freeze(t, agent)
	const count = 300
	for n := range count {
		Send(t, agent.Dial("source"), Numbered(n, n+1))
	}
	agent.Signal(syscall.SIGTERM)
	agent.Signal(syscall.SIGCONT)
	if got := strings.Count(agent.Wait().Stdout, "\n"); got != count {
		t.Errorf("%d of %d events arrived", got, count)
	}
}

func TestStopDeliversWhatBackpressureHeldUp(t *testing.T) {
	t.Parallel()
	sink := NewCollector(t)
	agent := NewHome(t).Serve(Relay(Listener, Passthrough, sink.Sink()), "--grace", "50s")
	conn := agent.Dial("source")
	// A small buffer here leaves nearly all that was sent in the agent's kernel.
	Must(t, conn.(*net.TCPConn).SetWriteBuffer(16<<10))
	count, rest := sendUntilBlocked(t, conn)
	count = (count*paddedSize - len(rest)) / paddedSize
	agent.Signal(syscall.SIGTERM)
	sink.Listen()
	agent.Wait()
	sink.AwaitLines(t, count)
	Same(t, sink.String(), padded(0, count))
}

func TestStopEndsThoughSendersGoOn(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(printing(lines("tcp_server", settings), `select 1 from in where event.n == "00000000" into out;`))
		go func(conn net.Conn, text string) {
			for range 2000 {
				if _, err := io.WriteString(conn, text); err != nil {
					return
				}
			}
		}(connect(agent), padded(0, 1000))
		agent.Stdout.AwaitLines(t, 1)
		if got := strings.Count(agent.Stop().Stdout, "\n"); got >= 2000 {
			t.Error("the agent read on to the end")
		}
	})
}

func TestTenThousandIdleConnections(t *testing.T) {
	t.Parallel()
	const count = 10_000
	var limit syscall.Rlimit
	if Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); limit.Cur < count+2000 {
		t.Skip("too few descriptors are allowed")
	}
	agent := NewHome(t).Serve(printing(Listener, Passthrough))
	address, before := agent.Address("source"), descriptors(t, agent)
	conns := make([]net.Conn, count)
	for i := range conns {
		conns[i] = dial(t, "tcp", address)
	}
	for n, conn := range conns {
		Send(t, conn, Numbered(n, n+1))
	}
	agent.Stdout.AwaitLines(t, count)
	Send(t, agent.Dial("source"), Numbered(0, 1))
	agent.Stdout.AwaitLines(t, count+1)
	if peak := agent.PeakMemory(); peak > 100<<20 {
		t.Errorf("the agent took %d MiB", peak>>20)
	}
	for _, conn := range conns {
		Must(t, conn.Close())
	}
	Eventually(t, "the descriptors to be closed", func() bool { return descriptors(t, agent) <= before+1 })
	stopCleanly(t, agent)
}

func TestRunningOutOfDescriptors(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("prlimit"); err != nil {
		t.Skip("prlimit (util-linux) is not installed")
	}
	home := NewHome(t)
	home.Wrapper = []string{"prlimit", "--nofile=40:40"}
	agent := home.Serve(printing(Listener, Passthrough))
	conns := make([]net.Conn, 100)
	for n := range conns {
		conns[n] = agent.Dial("source")
		Send(t, conns[n], Numbered(n, n+1))
	}
	agent.AwaitLog("cannot accept connections")
	Send(t, conns[0], "\"served\"\n")
	Eventually(t, "an open connection to be served", func() bool { return strings.Contains(agent.Stdout.String(), "served") })
	for _, conn := range conns {
		Must(t, conn.Close())
	}
	agent.Stdout.AwaitLines(t, len(conns)+1)
	agent.AwaitLog("accepting connections again")
	stopCleanly(t, agent)
}

// Some of the connections leave the event loop while they trickle, and the rest stay in it.
func TestTricklesThatTurnToFloodsLoseNothing(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(answering(lines("tcp_server", `, "linger": "10ms"`), Passthrough))
	printer := NewHome(t).Serve(printing(lines("tcp_server", ""), Passthrough))
	const trickle, flood, conns = 12, 3000, 40
	before := descriptors(t, agent)
	replied, printed := agent.Dial("source"), make([]net.Conn, conns)
	for n := range trickle {
		time.Sleep(5 * time.Millisecond)
		Send(t, replied, padded(n, n+1))
	}
	for i := range printed {
		printed[i] = printer.Dial("source")
		for n := range 2 {
			time.Sleep(5 * time.Millisecond)
			Send(t, printed[i], Numbered(n, n+1))
		}
	}
	go func() {
		_, _ = io.WriteString(replied, padded(trickle, flood))
		_ = replied.(*net.TCPConn).CloseWrite()
	}()
	Same(t, readAll(t, replied), padded(0, flood))
	Eventually(t, "the descriptors to be closed", func() bool { return descriptors(t, agent) == before })
	for _, conn := range printed {
		Send(t, conn, strings.TrimSuffix(Numbered(2, flood), "\n"))
	}
	got, want := strings.Fields(printer.Stop().Stdout), strings.Fields(strings.Repeat(Numbered(0, flood), conns))
	slices.Sort(got)
	slices.Sort(want)
	Same(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestHalfCloseGetsEveryReply(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(answering(lines("tcp_server", settings+`, "linger": "10ms"`), Passthrough))
		before := descriptors(t, agent)
		conn, text := connect(agent), padded(0, 20_000)
		go func() {
			_, _ = io.WriteString(conn, strings.TrimSuffix(text, "\n"))
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		}()
		time.Sleep(200 * time.Millisecond) // for the replies to back up
		Same(t, readAll(t, conn), text)
		Eventually(t, "the descriptors to be closed", func() bool { return descriptors(t, agent) == before })
	})
}

func TestSlowReaderDelaysNobodyElse(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(answering(lines("tcp_server", ""), Passthrough))
	slow, other := dial(t, "tcp", agent.Address("source")), dial(t, "tcp", agent.Address("source"))
	count, rest := sendUntilBlocked(t, slow)
	for n := range 20 {
		Send(t, other, Numbered(n, n+1))
		expect(t, other, Numbered(n, n+1))
	}
	go func() { _, _ = io.WriteString(slow, rest) }()
	expect(t, slow, padded(0, count))
}

func TestPeerThatNeverReadsIsDropped(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(answering(lines("tcp_server", settings+`, "write_timeout": "200ms"`), Passthrough))
		if _, err := io.WriteString(connect(agent), padded(0, 60_000)); err == nil {
			t.Error("the peer was not dropped")
		}
		awaitFault(t, home, "write_timeout")
		other := connect(agent)
		Send(t, other, "1\n")
		expect(t, other, "1\n")
		stopCleanly(t, agent)
	})
}

// readdress sends each event to the peer that it names in `to`, which may be null.
const readdress = `define script route script let $tcp_server.peer = event.to; event.say end;
	create script route; select event from in into route; select event from route into out;`

func TestRepliesAreRoutedByPeer(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	agent := home.Serve(answering(lines("tcp_server", ""), readdress))
	first, second := dial(t, "tcp", agent.Address("source")), dial(t, "tcp", agent.Address("source"))
	to := func(conn net.Conn, say string) string {
		return fmt.Sprintf(`{"to": {"host": "127.0.0.1", "port": %d}, "say": %q}`+"\n", conn.LocalAddr().(*net.TCPAddr).Port, say)
	}
	Send(t, second, to(second, "here"))
	expect(t, second, "\"here\"\n")
	Send(t, first, to(second, "private")+`{"to": {"host": "127.0.0.1", "port": 1}, "say": "stray"}
		{"to": "nonsense", "say": "misaddressed"}
		{"to": null, "say": "all"}`+"\n")
	expect(t, second, "\"private\"\n\"all\"\n")
	expect(t, first, "\"all\"\n")
	awaitFault(t, home, "the peer is not connected")
	awaitFault(t, home, "must be a record with a `host` and a `port`")
}

func TestConnectionsOutlastTheSink(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(answering(lines("tcp_server", settings), `define window all from tumbling with size = 100 end;
			select event.n from in into out; select [aggr::stats::count()] from in[all] into out;`))
		conn := connect(agent)
		Send(t, conn, Numbered(0, 2))
		expect(t, conn, "0\n1\n")
		stopCleanly(t, agent)
		Same(t, readAll(t, conn), "[2]\n")
	})
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	client := certify(t, home)
	agent := home.Serve(printing(lines("tcp_server", withMutualTLS+`, "handshake_timeout": "1s"`), `select [event, $tcp_server.tls] from in into out;`))
	address := agent.Address("source")
	silent := dial(t, "tcp", address)

	anonymous := tls.Client(dial(t, "tcp", address), &tls.Config{RootCAs: client.RootCAs, ServerName: client.ServerName})
	_, _ = io.WriteString(anonymous, "\"anonymous\"\n")
	if _, err := io.ReadAll(anonymous); err == nil {
		t.Error("a client without a certificate was not refused")
	}
	Send(t, tls.Client(dial(t, "tcp", address), client), "\"known\"\n")
	Same(t, readAll(t, silent), "")
	Same(t, stopCleanly(t, agent).Stdout, "[\"known\",true]\n")
}

func TestGnetKeepsQuiet(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Env = []string{"GNET_LOGGING_LEVEL=info"}
	result := stopCleanly(t, home.Serve(printing(Listener, Passthrough)))
	if result.Stdout != "" || strings.Contains(result.Stderr, "gnet") {
		t.Errorf("gnet spoke: %+v", result)
	}
}

func TestPortIsExclusiveAndReusable(t *testing.T) {
	t.Parallel()
	for kind, network := range map[string]string{"tcp_server": "tcp", "udp_server": "udp"} {
		address := NewCollector(t).Address
		flow := printing(kind+` with codec = "json", config = {"url": "`+address+`"} end`, Passthrough)
		agent := NewHome(t).Serve(flow)
		Send(t, dial(t, network, address), "{}\n")
		agent.Stdout.AwaitLines(t, 1)

		rival := NewHome(t)
		rival.Write("main.troy", flow)
		Contains(t, rival.Run("", "server", "run", "--no-api", "main.troy").Stderr, "address already in use")
		stopCleanly(t, agent)
		stopCleanly(t, NewHome(t).Serve(flow))
	}
}

func TestStopWithDeadSinkKeepsWhatWasSent(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(Relay(Listener, Passthrough, NewCollector(t).Sink()), "--grace", "100ms")
	conn := agent.Dial("source")
	Must(t, conn.(*net.TCPConn).SetWriteBuffer(16<<10))
	count, rest := sendUntilBlocked(t, conn)
	// The line that was cut short is rejected for that, and not counted here.
	Contains(t, agent.Stop().Stderr, fmt.Sprintf("undelivered=%d\n", (count*paddedSize-len(rest))/paddedSize))
}

func TestDamagedCompressionEndsTheConnection(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, home *Home, settings string, connect func(*Process) net.Conn) {
		agent := home.Serve(printing(`tcp_server with codec = "json", config = {"url": ":0"`+settings+`},
			preprocessors = [{"name": "decompress", "config": {"algorithm": "gzip"}}, "separate"] end`, Passthrough))
		conn := connect(agent)
		Send(t, conn, gzipped(t, "1\n")+"this is not gzip at all")
		Same(t, readAll(t, conn), "")
		Same(t, stopCleanly(t, agent).Stdout, "1\n")
	})
}

func TestListenerThatOnlyBroadcasts(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(Relay(`metronome with config = {"interval": 10000000} end`, `select "tick" from in into out;`, lines("tcp_server", "")))
	expect(t, dial(t, "tcp", agent.Address("sink")), "\"tick\"\n\"tick\"\n")
}
