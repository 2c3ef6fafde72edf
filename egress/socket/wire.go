package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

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
	raw               syscall.RawConn
	tcp               bool
	timeout           time.Duration
	written, received atomic.Int64
	failed            atomic.Pointer[error]

	measure func(fd uintptr) // sets queued
	queued  int32
	latest  int64 // what acknowledged last returned
	stalled int

	send   func(fd uintptr) // writes unsent, and sets ahead and refusal
	unsent []byte
	// ahead is how much of the next run writeAhead has written, and refusal why it wrote no more.
	ahead   int
	refusal syscall.Errno
}

func newWire(socket net.Conn, timeout time.Duration, nagle bool) *wire {
	w := &wire{Conn: socket, timeout: timeout}
	w.raw, _ = socket.(syscall.Conn).SyscallConn()
	if tcp, is := socket.(*net.TCPConn); is {
		w.tcp, _ = true, tcp.SetNoDelay(!nagle)
	}
	// Neither call can wait, and telling the scheduler of one would wake its monitor thread.
	w.measure = func(fd uintptr) {
		w.queued = 0 // where the kernel cannot say, written counts as delivered
		_, _, _ = unix.RawSyscall(unix.SYS_IOCTL, fd, unix.SIOCOUTQ, uintptr(unsafe.Pointer(&w.queued)))
	}
	w.send = func(fd uintptr) {
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&w.unsent[0])), uintptr(len(w.unsent)), unix.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			w.ahead = int(n)
		} else if errno != unix.EAGAIN && errno != unix.EINTR {
			w.refusal = errno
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

// writeAhead writes as much of run as the kernel takes at once, and reports whether that was all.
// If not, the next write must be writeRuns of the same run.
func (w *wire) writeAhead(run []byte) bool {
	w.unsent = run
	_ = w.raw.Control(w.send)
	w.unsent = nil
	w.written.Add(int64(w.ahead))
	if w.ahead < len(run) {
		return false
	}
	w.ahead = 0
	return true
}

// writeRuns uses up runs, with one writev if the kernel has room.
func (w *wire) writeRuns(runs *net.Buffers) (err error) {
	if w.refusal != 0 {
		return os.NewSyscallError("write", w.refusal)
	}
	if w.ahead > 0 {
		(*runs)[0], w.ahead = (*runs)[0][w.ahead:], 0
	}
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
	if !w.tcp || written == w.latest {
		return written
	}
	if w.raw.Control(w.measure) != nil {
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
	if !w.tcp {
		return
	}
	_ = w.raw.Control(func(fd uintptr) {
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
