package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"temblor/pipeline/connector"
)

const (
	// After the signal to stop, a connection is read for at most lastBytes, which is more than the
	// kernels at both ends hold, and is given a few moments to send what backpressure held up.
	lastBytes   = 16 << 20
	lastMoments = 5
	lastMoment  = 20 * time.Millisecond
	// farewellTimeout bounds the writes that closing makes.
	farewellTimeout = 100 * time.Millisecond
)

// Socket is a connected stream socket: a net.Conn, or an os.File made from its descriptor.
type Socket interface {
	io.ReadWriteCloser
	syscall.Conn
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Wire is one connection, with or without TLS. One goroutine may read while another writes.
type Wire struct {
	buffers   *sync.Pool
	turns     chan struct{}
	transport transport
	stream    io.ReadWriteCloser // the transport, or TLS over it
}

// Wires is what the wires of one listener share.
type Wires struct {
	// WriteTimeout is how long a peer may take nothing before a write fails.
	WriteTimeout time.Duration
	buffers      sync.Pool
	// turns lets one wire a core read at once. Otherwise any number could be admitted before the first is charged.
	turns     chan struct{}
	makeTurns sync.Once
}

// New takes over a socket.
func (shared *Wires) New(socket Socket) *Wire {
	shared.makeTurns.Do(func() { shared.turns = make(chan struct{}, runtime.GOMAXPROCS(0)) })
	w := &Wire{buffers: &shared.buffers, turns: shared.turns, transport: transport{Socket: socket, timeout: shared.WriteTimeout, polled: -1}}
	w.stream = &w.transport
	return w
}

// Handshake starts TLS if secure is not nil, then calls greet if that is not nil, all within timeout.
func (w *Wire) Handshake(ctx context.Context, secure *tls.Config, timeout time.Duration, greet func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, w.Drop)
	if secure != nil {
		conn := tls.Server(&w.transport, secure)
		w.stream, err = conn, conn.Handshake()
	}
	if err == nil && greet != nil {
		err = greet()
	}
	if !stop() {
		return fmt.Errorf("the handshake was not finished in time (`handshake_timeout`): %w", ctx.Err())
	}
	return err
}

func (w *Wire) Read(p []byte) (int, error)  { return w.stream.Read(p) }
func (w *Wire) Write(p []byte) (int, error) { return w.stream.Write(p) }

// Drop ends the connection in both directions. What has already arrived can still be read.
func (w *Wire) Drop() {
	_ = Control(w.transport.Socket, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RDWR) })
}

// Hurry makes later writes give up quickly, for a last word before Close.
func (w *Wire) Hurry() { w.transport.hurried.Store(true) }

// Close frees the socket.
func (w *Wire) Close() error {
	w.Hurry()
	return w.stream.Close()
}

// Consumer takes what has arrived, which it may change and must not keep. An error ends the reading.
type Consumer func(chunk []byte) error

// Pump passes what arrives to consume while the stream is admitted, flushing the stream each time.
// It returns at the end of the input, with an error if that was not orderly. When ctx ends, it first
// takes what the kernel has received.
func (w *Wire) Pump(ctx context.Context, stream *connector.Stream, pacer Pacer, consume Consumer) error {
	raw, err := w.transport.SyscallConn()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = w.transport.SetReadDeadline(time.Now()) })()
	var (
		n     int
		ended error
	)
	gulp := func(fd uintptr) bool {
		w.turns <- struct{}{}
		defer func() { <-w.turns }()
		// Many connections can have been waiting for data since there was last room for it.
		if n = 0; !stream.Admitted() {
			return true
		}
		n, ended = w.gulp(int(fd), stream, consume)
		return n > 0 || ended != nil
	}
	for ended == nil {
		if stream.Wait(ctx) != nil || raw.Read(gulp) != nil {
			ended = Control(w.transport.Socket, func(fd int) error { return w.salvage(fd, stream, consume) })
			break
		}
		if ended == nil && n > 0 && pacer.Note(n) {
			pacer.Nap()
		}
	}
	if errors.Is(ended, io.EOF) {
		return nil
	}
	return ended
}

// Salvage takes what the kernel has received on a plain socket that is about to be closed.
func (shared *Wires) Salvage(fd int, stream *connector.Stream, consume Consumer) error {
	if err := shared.New(nil).salvage(fd, stream, consume); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// ErrUnread means that the agent stopped while a connection had data waiting.
var ErrUnread = errors.New("the agent stopped before reading all that had arrived")

func (w *Wire) salvage(fd int, stream *connector.Stream, consume Consumer) error {
	// TLS may hold data that the kernel no longer has.
	_, buffered := w.stream.(*tls.Conn)
	for total, moments := 0, 0; buffered || Readable(fd, 0) || total > 0 && moments < lastMoments; buffered = false {
		if total >= lastBytes || stream.WaitForRoom() != nil {
			if Readable(fd, 0) {
				return ErrUnread
			}
			return nil
		}
		n, err := w.gulp(fd, stream, consume)
		if total += n; err != nil {
			return err
		}
		if n == 0 && total > 0 {
			if moments++; !Readable(fd, lastMoment) {
				return nil
			}
		}
	}
	return nil
}

// gulp reads without waiting, until the buffer is full or nothing more has arrived.
func (w *Wire) gulp(fd int, stream *connector.Stream, consume Consumer) (n int, err error) {
	buffer, pooled := w.buffers.Get().(*[connector.ReadSize]byte)
	if !pooled {
		buffer = new([connector.ReadSize]byte)
	}
	defer w.buffers.Put(buffer)
	w.transport.polled = fd
	for err == nil && n < len(buffer) {
		var more int
		more, err = w.stream.Read(buffer[n:])
		n += more
	}
	w.transport.polled = -1
	if errors.Is(err, unix.EAGAIN) {
		err = nil
	}
	if n > 0 {
		if refused := consume(buffer[:n]); refused != nil {
			err = refused
		}
		stream.Flush()
	}
	return n, err
}

// transport is the net.Conn below TLS.
type transport struct {
	Socket
	timeout time.Duration
	hurried atomic.Bool
	// polled, unless it is -1, is the descriptor to read without waiting. TLS takes EAGAIN for a
	// temporary error, and carries on from it later.
	polled int
}

func (t *transport) Read(p []byte) (int, error) {
	if t.polled < 0 {
		return t.Socket.Read(p)
	}
	// The call cannot wait, and telling the scheduler of it would wake its monitor thread.
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(t.polled), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	switch {
	case errno != 0:
		return 0, errno
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	default:
		return int(n), nil
	}
}

var errStalled = errors.New("the peer took no data for `write_timeout`, and was dropped")

func (t *transport) Write(p []byte) (written int, err error) {
	for {
		timeout, hurried := t.timeout, t.hurried.Load()
		if hurried {
			timeout = farewellTimeout
		}
		_ = t.SetWriteDeadline(time.Now().Add(timeout))
		n, err := t.Socket.Write(p[written:])
		if written += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if n == 0 || hurried {
			return written, errStalled
		}
	}
}

func (*transport) LocalAddr() net.Addr  { return nil }
func (*transport) RemoteAddr() net.Addr { return nil }

func (t *transport) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}
