package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stalledChecks is how many times in a row the send queue is found not to have moved before the peer's
// health is looked into.
const stalledChecks = 8

// wire is the socket beneath a Conn. It counts bytes, and its writes wait for as long as the peer lives.
//
// TCP_USER_TIMEOUT would also drop a peer that is alive but not reading, and leave it with half a
// message. So the wire makes that check itself, and counts only packets that go unanswered.
type wire struct {
	net.Conn
	tcp               syscall.RawConn // nil for a Unix socket
	timeout           time.Duration
	written, received atomic.Int64
	failed            atomic.Pointer[error]

	measure func(fd uintptr) // sets queued
	queued  int
	latest  int64 // what acknowledged last returned
	stalled int
}

func newWire(socket net.Conn, timeout time.Duration, nagle bool) *wire {
	w := &wire{Conn: socket, timeout: timeout}
	if tcp, is := socket.(*net.TCPConn); is {
		w.tcp, _ = tcp.SyscallConn()
		_ = tcp.SetNoDelay(!nagle)
		w.measure = func(fd uintptr) {
			// Where the kernel cannot say, written counts as delivered.
			w.queued, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		}
	}
	w.renewDeadline()
	return w
}

func (w *wire) renewDeadline() { _ = w.SetWriteDeadline(time.Now().Add(max(w.timeout/4, time.Second))) }

// fail records the first reason why the connection is of no more use, and interrupts writes.
func (w *wire) fail(cause error) {
	if w.failed.CompareAndSwap(nil, &cause) {
		_ = w.SetWriteDeadline(time.Unix(1, 0))
	}
}

func (w *wire) failure() error {
	if cause := w.failed.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.received.Add(int64(n))
	return n, err
}

func (w *wire) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n, failure := w.Conn.Write(p[written:])
		written, err = written+n, w.wrote(int64(n), failure)
	}
	return written, err
}

// writeRuns uses up runs, with one writev if the kernel has room.
func (w *wire) writeRuns(runs *net.Buffers) (err error) {
	for len(*runs) > 0 && err == nil {
		err = w.wrote(runs.WriteTo(w.Conn))
	}
	return err
}

// wrote takes the result of a write, and returns nil if writing may go on.
func (w *wire) wrote(n int64, err error) error {
	w.written.Add(n)
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	w.renewDeadline()
	w.checkPeer()
	return w.failure()
}

// acknowledged returns how many of the bytes written are in the peer's kernel, or further.
func (w *wire) acknowledged() int64 {
	written := w.written.Load()
	if w.tcp == nil || written == w.latest {
		return written
	}
	if w.tcp.Control(w.measure) != nil {
		return w.latest
	}
	if now := written - int64(w.queued); now > w.latest {
		w.latest, w.stalled = now, 0
	} else if w.stalled++; w.stalled%stalledChecks == 0 {
		w.checkPeer()
	}
	return w.latest
}

func (w *wire) checkPeer() {
	if w.tcp == nil {
		return
	}
	_ = w.tcp.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && silent(info, w.timeout) {
			w.fail(fmt.Errorf("the peer has not answered for %v (`timeout`)", w.timeout))
		}
	})
}

// silent reports whether the peer has said nothing for the given time, though it was asked. A peer that
// is merely full answers each probe, but the probes grow far apart.
func silent(info *unix.TCPInfo, timeout time.Duration) bool {
	const roundTripMS = 1000 // at the most
	resent := info.Retransmits > 0 && info.Last_data_sent >= roundTripMS && info.Last_data_sent < info.Last_ack_recv
	return (resent || info.Probes > 2) && time.Duration(info.Last_ack_recv)*time.Millisecond >= timeout
}
