package systemd_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "temblor/agent/apptest"
	"temblor/agent/systemd"
)

// listen plays the manager, and returns a function that reads its next message.
func listen(t *testing.T, name string) func() string {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: name})
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	t.Setenv("NOTIFY_SOCKET", name)
	return func() string {
		message := make([]byte, 8192)
		Must(t, conn.SetReadDeadline(time.Now().Add(Patience)))
		n, err := conn.Read(message)
		Must(t, err)
		return string(message[:n])
	}
}

func connect(t *testing.T) *systemd.Manager { return systemd.Connect(func(err error) { t.Error(err) }) }

func TestLongWorkStretchesTheWatchdog(t *testing.T) {
	next := listen(t, fmt.Sprint("@temblor-test-", os.Getpid()))
	t.Setenv("WATCHDOG_USEC", "3000")
	t.Setenv("WATCHDOG_PID", fmt.Sprint(os.Getpid()))
	m := connect(t)
	Same(t, os.Getenv("NOTIFY_SOCKET")+os.Getenv("WATCHDOG_USEC")+os.Getenv("WATCHDOG_PID"), "")
	<-m.Due()
	m.Alive("well")
	Same(t, next(), "WATCHDOG=1\nSTATUS=well\n")
	m.Reloading(time.Second)
	Contains(t, next(), "RELOADING=1\nMONOTONIC_USEC=", "\nEXTEND_TIMEOUT_USEC=1000000\nWATCHDOG_USEC=1003000\n")
	m.Ready("again")
	Same(t, next(), "READY=1\nWATCHDOG_USEC=3000\nSTATUS=again\n")
	m.Stopping(time.Second)
	Same(t, next(), "STOPPING=1\nEXTEND_TIMEOUT_USEC=1000000\nWATCHDOG_USEC=1003000\nSTATUS=Draining\n")
}

func TestAnotherProcessesWatchdogIsLeftAlone(t *testing.T) {
	next := listen(t, NewHome(t).Path("notify"))
	t.Setenv("WATCHDOG_USEC", "3000")
	t.Setenv("WATCHDOG_PID", fmt.Sprint(os.Getppid()))
	m := connect(t)
	if m.Due() != nil {
		t.Error("pings are due")
	}
	m.Ready("up")
	Same(t, next(), "READY=1\nSTATUS=up\n")
}

func TestStatusIsOneShortLine(t *testing.T) {
	next := listen(t, NewHome(t).Path("notify"))
	m := connect(t)
	m.Status("a\xff\x00\nSTOPPING=1")
	Same(t, next(), "STATUS=a STOPPING=1\n")
	m.Status("x" + strings.Repeat("é", 5000))
	Same(t, next(), "STATUS=x"+strings.Repeat("é", 511)+"\n")
}

func TestOnlyALostManagerIsAFault(t *testing.T) {
	for socket, want := range map[string]bool{"": false, NewHome(t).Path("gone"): true} {
		t.Setenv("NOTIFY_SOCKET", socket)
		failed := false
		systemd.Connect(func(error) { failed = true }).Ready("up")
		if failed != want {
			t.Errorf("with the socket %q, failed is %v", socket, failed)
		}
	}
}

func TestJournalLinesHaveAPriorityAndNoTime(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
	Must(t, err)
	defer file.Close()
	var info syscall.Stat_t
	Must(t, syscall.Stat(file.Name(), &info))
	t.Setenv("JOURNAL_STREAM", fmt.Sprintf("%d:%d", info.Dev, info.Ino))
	if systemd.JournalOn(os.Stderr) != nil {
		t.Error("another file is taken for the journal")
	}
	journal := systemd.JournalOn(file)
	log := slog.New(journal.Handler(func(w io.Writer) slog.Handler {
		return slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug})
	}))
	log.Debug("a")
	log.With("k", 1).Info("b")
	log.WithGroup("g").Warn("c", "k", 2)
	journal.At(slog.LevelError, func(w io.Writer) { Send(t, w, "one\ntwo\n") })
	text, err := os.ReadFile(file.Name())
	Must(t, err)
	Same(t, string(text), "<7>level=DEBUG msg=a\n<6>level=INFO msg=b k=1\n<4>level=WARN msg=c g.k=2\n<3>one\n<3>two\n")
}
