// Package service_test tests Temblor as a systemd service, and its packages.
package service_test

import (
	"net"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

// manager plays systemd's end of the notify socket.
type manager struct {
	Text
	t    *testing.T
	seen int
}

func newManager(t *testing.T, h *Home) *manager {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: h.Path("notify")})
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	h.Env = append(h.Env, "NOTIFY_SOCKET="+h.Path("notify"), "WATCHDOG_USEC=60000", "WATCHDOG_PID=")
	m := &manager{t: t}
	go func() {
		for message := make([]byte, 4096); ; {
			n, err := conn.Read(message)
			if err != nil {
				return
			}
			_, _ = m.Write(message[:n])
		}
	}()
	return m
}

// await waits for text to come after what was last awaited.
func (m *manager) await(text string) {
	m.t.Helper()
	Eventually(m.t, text, func() bool {
		at := strings.Index(m.String()[m.seen:], text)
		if at >= 0 {
			m.seen += at + len(text)
		}
		return at >= 0
	})
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	h, down := NewHome(t), NewCollector(t)
	m, flow := newManager(t, h), Relay(Listener, Passthrough, down.Sink())
	p := h.Serve(flow, "--grace", "100ms")
	m.await("READY=1\nWATCHDOG_USEC=60000\nSTATUS=Flows running: 1")

	// A sink that is down shows in the status, and is no reason to starve the watchdog.
	Send(t, p.Dial("source"), Numbered(0, 1))
	m.await("WATCHDOG=1\nSTATUS=Flows running: 1; main/sink: ")

	h.Write("main.troy", "define nonsense")
	p.Signal(syscall.SIGHUP)
	m.await("RELOADING=1\n")
	m.await("READY=1\nWATCHDOG_USEC=60000\nSTATUS=Flows running: 1; the last reload failed")

	h.Write("main.troy", flow)
	p.Signal(syscall.SIGHUP)
	m.await("RELOADING=1\n")
	m.await("READY=1\nWATCHDOG_USEC=60000\nSTATUS=Flows running: 1; main/sink: ")

	p.Stop()
	m.await("STOPPING=1\nEXTEND_TIMEOUT_USEC=120200000\nWATCHDOG_USEC=120260000\n")
	m.await("STATUS=Stopped")
}

func TestAFailedStartIsNeverReady(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	m := newManager(t, h)
	result := h.Run("", "server", "run", "--no-api", "missing.troy")
	m.await("STATUS=Failed: ")
	if result.Status != 1 || strings.Contains(m.String(), "READY") {
		t.Errorf("status %d after:\n%s", result.Status, m.String())
	}
	Contains(t, m.String(), "missing.troy")
}
