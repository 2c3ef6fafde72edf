// Package listen is what the listeners have in common.
//
// [Accept] takes connections through any shortage of descriptors. A [Wire] is one connection: its
// Pump reads whatever has arrived into a pooled buffer, so that an idle one holds none, and its
// writes fail only when the peer makes no progress. [Peers] is the sink that routes replies, with a
// queue for each peer, so that a slow one delays nobody else. A [Pacer] turns a trickle of small
// reads into fewer, larger ones.
package listen

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// TCPConfig is the settings of every listener on TCP.
type TCPConfig struct {
	URL           endpoint.Address       `config:"url,required" doc:"Where to listen, as host:port. Without a host it is loopback."`
	TLS           endpoint.ServerTLS     `config:"tls" doc:"Serve TLS with cert and key; with cafile, require client certificates."`
	Backlog       uint16                 `config:"backlog" doc:"How many connections may wait to be accepted. 0 is the system's most."`
	SocketOptions endpoint.SocketOptions `config:"socket_options" doc:"SO_REUSEPORT, SO_REUSEADDR and TCP_NODELAY."`
}

// NoPort is the default of an address that must be given a port.
const NoPort = -1

// RequirePort checks the `url` setting of a listener that has no default port.
func RequirePort(a endpoint.Address) error {
	if a.Port == NoPort {
		return config.Invalid("url", `the port is missing, as in "localhost:4242"`)
	}
	return nil
}

// MatchScheme checks the `url` of a protocol that has one scheme with TLS and one without, and gives
// it the usual port if it has none.
func (c *TCPConfig) MatchScheme(plain, secure string) error {
	if c.URL.Scheme != "" {
		if err := config.OneOf("scheme", c.URL.Scheme, plain, secure); err != nil {
			return config.Under(err, "url")
		}
	}
	if c.URL.Scheme == secure && !c.TLS.Enabled() {
		return config.Invalid("url", secure+" needs the `tls` setting")
	}
	if c.URL.Port == NoPort {
		if c.URL.Port = 80; c.TLS.Enabled() {
			c.URL.Port = 443
		}
	}
	return nil
}

// Listener is a net.TCPListener or a net.UnixListener.
type Listener interface {
	net.Listener
	syscall.Conn
	SetDeadline(time.Time) error
}

// Listen loads the certificates, if there are any, and binds the address.
func (c TCPConfig) Listen() (Listener, *tls.Config, error) {
	secure, err := c.TLS.Load()
	if err != nil {
		return nil, nil, err
	}
	binder := net.ListenConfig{Control: c.SocketOptions.Control}
	binder.SetMultipathTCP(false)
	bound, err := binder.Listen(context.Background(), "tcp", c.URL.String())
	if err != nil {
		return nil, nil, err
	}
	listener := tcpListener{bound.(*net.TCPListener), c.SocketOptions.WantsNoDelay()}
	if c.Backlog > 0 {
		if err := Control(listener, func(fd int) error { return unix.Listen(fd, int(c.Backlog)) }); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("setting `backlog`: %w", err), listener.Close())
		}
	}
	return listener, secure, nil
}

type tcpListener struct {
	*net.TCPListener
	noDelay bool
}

func (l tcpListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	if !l.noDelay {
		_ = conn.SetNoDelay(false) // it fails only if the peer has gone, which the first read reports
	}
	return conn, nil
}

// Control calls use with a socket's descriptor.
func Control(socket syscall.Conn, use func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failed error
	if err := raw.Control(func(fd uintptr) { failed = use(int(fd)) }); err != nil {
		return err
	}
	return failed
}

// Readable reports whether a read or accept would find something within the given time.
func Readable(fd int, within time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(within.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// Accept passes each new connection to serve until ctx ends, then those that the kernel had already
// completed, whose senders may think their data delivered. It closes the listener.
func Accept(ctx context.Context, listener Listener, env *connector.Env, in *connector.Inlet, serve func(net.Conn)) {
	defer listener.Close()
	interrupted := make(chan struct{})
	context.AfterFunc(ctx, func() {
		_ = listener.SetDeadline(time.Now())
		close(interrupted)
	})
	retry := connector.Reconnect{Interval: 5 * time.Millisecond, Growth: 2, Max: 250 * time.Millisecond}
	failures, troubled := 0, false
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			failures = 0
			serve(conn)
			if troubled && !backlogged(listener) {
				troubled = false
				env.Log.Info("accepting connections again")
				in.SetProblem(nil)
			}
		case ctx.Err() == nil:
			// Without a free descriptor, accepting fails even if nobody is waiting.
			if !troubled && backlogged(listener) {
				troubled = true
				env.Log.Warn("cannot accept connections; new ones wait, and open ones are served", "error", err)
				in.SetProblem(err)
			}
			failures++
			_ = retry.Sleep(ctx, failures)
		}
	}
	<-interrupted
	const largestBacklog = 1 << 16
	_ = listener.SetDeadline(time.Now().Add(time.Second))
	for range largestBacklog {
		if !backlogged(listener) {
			return
		}
		conn, err := listener.Accept()
		if err != nil {
			env.Log.Warn("stopping with connections that were never accepted; what they sent is lost", "error", err)
			return
		}
		serve(conn)
	}
}

func backlogged(listener Listener) (waiting bool) {
	_ = Control(listener, func(fd int) error {
		waiting = Readable(fd, 0)
		return nil
	})
	return waiting
}
