package apptest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
)

// FreeAddress returns a TCP address on loopback that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// Linux gives out ports from 32768 up by itself, so that nobody takes this one meanwhile.
	for {
		address := fmt.Sprintf("127.%d.%d.%d:%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250), 20000+rand.IntN(10000))
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
}

// Listen listens until the test ends.
func Listen(t testing.TB, network, address string) (listener net.Listener) {
	t.Helper()
	// A process that another test has just forked may hold an earlier socket for a moment.
	Eventually(t, "the address "+address, func() bool {
		listener, _ = net.Listen(network, address)
		return listener != nil
	})
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Accept passes one connection after another to serve, until the listener is closed.
func Accept(listener net.Listener, serve func(net.Conn)) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		serve(conn)
	}
}

// ServeHTTP serves HTTP/1.1, and HTTP/2 without TLS, until the test ends.
func ServeHTTP(t testing.TB, listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// Gather reads a connection to its end, and closes it.
func (x *Text) Gather(conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(x, conn)
}

// Expect waits for as many lines as want has, and compares.
func (x *Text) Expect(t testing.TB, want string) {
	t.Helper()
	x.AwaitLines(t, strings.Count(want, "\n"))
	Same(t, x.String(), want)
}

// Collector is a TCP server that gathers what it is sent. It starts out down: its port is chosen,
// and refuses connections until Listen.
type Collector struct {
	Text
	Address string
	t       testing.TB
}

// NewCollector returns a collector that is down.
func NewCollector(t testing.TB) *Collector {
	t.Helper()
	return &Collector{Address: FreeAddress(t), t: t}
}

// Listen brings the collector up until the test ends, and returns it.
func (c *Collector) Listen() *Collector {
	c.t.Helper()
	go Accept(Listen(c.t, "tcp", c.Address), func(conn net.Conn) { go c.Gather(conn) })
	return c
}

// Sink returns a connector for Relay that sends JSON lines to the collector.
func (c *Collector) Sink() string {
	return `tcp_client with codec = "json", postprocessors = ["separate"], config = {"url": "` + c.Address + `"} end`
}

// Listener is a source for Relay that takes JSON lines on a port of its own choosing.
const Listener = `tcp_server with codec = "json", preprocessors = ["separate"], config = {"url": "127.0.0.1:0"} end`

// Dial connects to a TCP listener of the agent, until the test ends.
func (p *Process) Dial(connector string) net.Conn {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.Address(connector))
	Must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Send writes text, or ends the test.
func Send(t testing.TB, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	Must(t, err)
}

// Numbered returns the JSON lines {"n":from} up to but not including {"n":to}.
func Numbered(from, to int) string {
	var text strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&text, "{\"n\":%d}\n", n)
	}
	return text.String()
}

// Same ends the test, showing the first line that differs, unless got is want.
func Same(t testing.TB, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := append(strings.SplitAfter(got, "\n"), "(the end)"), append(strings.SplitAfter(want, "\n"), "(the end)")
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	t.Fatalf("line %d is %.300q, want %.300q", i+1, gotLines[i], wantLines[i])
}

// Contains fails the test unless text has each of parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}
