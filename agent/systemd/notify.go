// Package systemd is the process's side of running as a service.
//
// A [Manager] sends the datagrams of sd_notify(3). It has no goroutine: the watchdog is fed by the
// caller's own main loop, so that a stuck loop is noticed. Before that loop leaves for long work it
// says how long, and the manager's timeouts are stretched by so much.
//
// A [Journal] gives log lines the priority prefix that journald reads.
package systemd

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pingsPerPeriod lets two pings be late or lost.
	pingsPerPeriod = 3
	// sendPatience bounds the wait for a manager whose queue is full.
	sendPatience = 5 * time.Second
	// longestStatus keeps a message within what systemd reads of one.
	longestStatus = 1024
)

// Manager is the service manager. If there is none, its methods do nothing. It is for one goroutine.
type Manager struct {
	socket   string
	watchdog time.Duration
	due      <-chan time.Time
	failed   func(error)
}

// Connect finds the manager, and takes its variables out of the environment so that child
// processes do not speak to it. failed is told of messages that could not be sent.
func Connect(failed func(error)) *Manager {
	m := &Manager{socket: take("NOTIFY_SOCKET"), failed: failed}
	micros, _ := strconv.ParseInt(take("WATCHDOG_USEC"), 10, 53) // any more would overflow a Duration
	if pid := take("WATCHDOG_PID"); m.socket != "" && micros > 0 && (pid == "" || pid == strconv.Itoa(os.Getpid())) {
		m.watchdog = time.Duration(micros) * time.Microsecond
		m.due = time.Tick(m.watchdog / pingsPerPeriod)
	}
	return m
}

func take(variable string) string {
	defer os.Unsetenv(variable)
	return os.Getenv(variable)
}

// Present reports whether there is a manager.
func (m *Manager) Present() bool { return m.socket != "" }

// Due receives when it is time to call Alive. Without a watchdog it never does.
func (m *Manager) Due() <-chan time.Time { return m.due }

// Alive feeds the watchdog.
func (m *Manager) Alive(status string) { m.send("WATCHDOG=1\n", status) }

// Ready ends the start or a reload, whether or not the reload worked.
func (m *Manager) Ready(status string) { m.send("READY=1\n"+m.watchdogAfter(0), status) }

// Reloading begins a reload, which may take up to patience.
func (m *Manager) Reloading(patience time.Duration) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	m.send(fmt.Sprintf("RELOADING=1\nMONOTONIC_USEC=%d\n%s", now.Nano()/1000, m.extension(patience)), "Reloading")
}

// Stopping begins the end, which may take up to patience.
func (m *Manager) Stopping(patience time.Duration) {
	m.send("STOPPING=1\n"+m.extension(patience), "Draining")
}

// Status only sets the line that `systemctl status` shows.
func (m *Manager) Status(status string) { m.send("", status) }

func (m *Manager) extension(patience time.Duration) string {
	return fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d\n%s", patience.Microseconds(), m.watchdogAfter(patience))
}

func (m *Manager) watchdogAfter(extra time.Duration) string {
	if m.watchdog == 0 {
		return ""
	}
	return fmt.Sprintf("WATCHDOG_USEC=%d\n", (m.watchdog + extra).Microseconds())
}

func (m *Manager) send(fields, status string) {
	if !m.Present() {
		return
	}
	// A line feed would begin another field, and systemd ignores a status that is not UTF-8.
	status = strings.ReplaceAll(strings.Join(strings.Fields(status), " "), "\x00", "")
	status = strings.ToValidUTF8(status[:min(len(status), longestStatus)], "")
	if err := m.write(fields + "STATUS=" + status + "\n"); err != nil {
		m.failed(err)
	}
}

// write connects each time, as systemd may have been executed anew since the last.
func (m *Manager) write(message string) error {
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: m.socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(sendPatience))
	_, err = conn.Write([]byte(message))
	return err
}
