package bench_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"temblor/agent"
	"temblor/agent/apptest"
	"temblor/agent/deadletter"
	"temblor/agent/statedir"
	"temblor/bench/scenario"
	"temblor/codec"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// deploy runs a flow in this process, where its allocations can be counted.
func deploy(tb testing.TB, troy string) {
	home := apptest.NewHome(tb)
	home.Write("main.troy", troy)
	flows, err := flow.Load([]string{home.Path("main.troy")}, graph.Options{Limits: codec.DefaultLimits()})
	apptest.Must(tb, err)
	a := agent.New(agent.Options{
		Limits: codec.DefaultLimits(), State: statedir.Find(home.Path("state")), Log: slog.New(slog.DiscardHandler),
		Keep: func(letters ...deadletter.Letter) { tb.Error(letters[0].Reason) },
	})
	apptest.Must(tb, a.Deploy(flows))
	tb.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(tb.Context()), time.Second)
		defer cancel()
		a.Drain(ctx)
	})
}

// sockets sends rounds through an agent. The cost includes the two ends, which only write, read and count lines.
func sockets(tb testing.TB, s scenario.Scenario) path {
	listener, in, out, err := scenario.Listen()
	apptest.Must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	troy, err := s.Troy(in, out)
	apptest.Must(tb, err)
	deploy(tb, troy)
	sender, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", in))
	apptest.Must(tb, err)
	tb.Cleanup(func() { _ = sender.Close() })

	const repeats = 5
	lines, passing := scenario.Lines(s.Line, distinct, 1), 0
	for _, line := range lines {
		if s.Passes == nil || s.Passes(line) {
			passing += repeats
		}
	}
	input, buffer := bytes.Repeat(scenario.Join(lines), repeats), make([]byte, 256<<10)
	var receiver net.Conn
	return path{events: distinct * repeats, round: func() {
		go func() { _, _ = sender.Write(input) }() // a failure shows as missing output
		if receiver == nil {
			receiver, err = listener.Accept()
			apptest.Must(tb, err)
			tb.Cleanup(func() { _ = receiver.Close() })
		}
		apptest.Must(tb, receiver.SetDeadline(time.Now().Add(apptest.Patience)))
		for got := 0; got < passing; {
			n, err := receiver.Read(buffer)
			if err != nil {
				tb.Fatal(err)
			}
			got += bytes.Count(buffer[:n], []byte{'\n'})
		}
	}}
}

func BenchmarkSocket(b *testing.B) {
	for _, s := range scenario.Headline() {
		if !s.FromFile {
			b.Run(s.Name, func(b *testing.B) { sockets(b, s).measure(b) })
		}
	}
}

func TestFastPathsAllocateOnlyByTheBatch(t *testing.T) {
	for _, s := range fastPaths() {
		t.Run(s.Name, func(t *testing.T) {
			p := sockets(t, s)
			if perEvent := testing.AllocsPerRun(5, p.round) / float64(p.events); perEvent > 0.1 {
				t.Errorf("%.3f allocations an event, from socket to socket", perEvent)
			}
		})
	}
}
