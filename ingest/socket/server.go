// Package socket holds the listeners for TCP, Unix and UDP sockets.
//
// Connections are accepted here, not by gnet, whose acceptor stops for good when descriptors run
// out. A plain one is then enrolled in a gnet event loop, which reads it into the loop's one buffer.
// The loop blocks while the whole source is held back. As gnet cannot pause a single connection,
// one whose stream alone is held back is taken out of the loop and enrolled again later. Replies
// never pass through a loop: they are written to a second descriptor. A connection that has TLS, or
// for which there is no descriptor to spare, is read by a goroutine of its own, as are a few that trickle.
//
// UDP is read by recvmmsg, many datagrams at a time.
package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
)

// streamConfig is the settings that TCP and Unix listeners share.
type streamConfig struct {
	listen.ReplyConfig
	BufferSize config.Size `config:"buf_size" doc:"Accepted for compatibility. Each read takes what has arrived, up to 256 KiB."`
}

// server is a listener for byte streams.
type server struct {
	env     *connector.Env
	replies listen.ReplyConfig
	// bind opens the listener, and returns its TLS configuration if it has one.
	bind             func() (listen.Listener, *tls.Config, error)
	identify         func(net.Conn) (key []byte, options connector.StreamOptions)
	handshakeTimeout time.Duration
	pacer            listen.Pacer

	listener   listen.Listener
	secure     *tls.Config
	peers      *listen.Peers
	wires      listen.Wires
	complaints listen.Complaints

	// These are set by Read.
	ctx         context.Context
	in          *connector.Inlet
	loops       []*loop
	turn        atomic.Uint32
	connections sync.WaitGroup
	// enrolling is held for reading on the way into a loop, which must not stop meanwhile.
	enrolling sync.RWMutex
	// entrances bounds the connections on that way, as each takes three descriptors.
	entrances chan struct{}
	// singles bounds the connections that have left the loops as they trickle.
	singles chan struct{}
}

func (s *server) connector(addresser connector.Addresser) (*connector.Connector, error) {
	s.peers, s.complaints.Log, s.entrances = listen.NewPeers(s.replies, 0), s.env.Log, make(chan struct{}, 64)
	s.wires.WriteTimeout, s.singles = s.replies.WriteTimeout, make(chan struct{}, 32)
	if s.env.Writes {
		s.pacer = listen.Pacer{} // a peer may be waiting for each reply
	}
	return &connector.Connector{
		Lends: true, Live: true, Source: s, Sink: s.peers, Resource: s, ByteStream: true,
		NewAddresser: func() connector.Addresser { return addresser },
	}, listen.Positive("write_timeout", s.replies.WriteTimeout)
}

// Open implements connector.Resource.
func (s *server) Open() (err error) {
	if s.listener, s.secure, err = s.bind(); err != nil {
		return err
	}
	if s.secure == nil {
		// A loop only reads and cuts frames, so one keeps several workers busy.
		for range min(1+runtime.GOMAXPROCS(0)/8, 4) {
			l, err := startLoop(s)
			if err != nil {
				return errors.Join(err, s.Close())
			}
			s.loops = append(s.loops, l)
		}
	}
	s.env.Log.Info("listening", "address", s.listener.Addr().String())
	return nil
}

// Close implements connector.Resource.
func (s *server) Close() error {
	_ = s.listener.Close() // Read has closed it, if it ran
	err := s.stopLoops()
	s.peers.Close()
	return err
}

func (s *server) stopLoops() (err error) {
	s.enrolling.Lock()
	loops := s.loops
	s.loops = nil
	s.enrolling.Unlock()
	for _, l := range loops {
		err = errors.Join(err, l.stop())
	}
	return err
}

// Read implements connector.Source.
func (s *server) Read(ctx context.Context, in *connector.Inlet) error {
	s.ctx, s.in = ctx, in
	listen.Accept(ctx, s.listener, s.env, in, s.serve)
	err := s.stopLoops()
	s.connections.Wait()
	return err
}

// connection belongs to its loop while it is enrolled, and otherwise to one goroutine.
type connection struct {
	stream *connector.Stream
	key    []byte
	// socket is our own hold on the connection. While it is enrolled, there is one only for replies.
	socket listen.Socket
	wire   *listen.Wire
	peer   *listen.Peer
	// parked means that the loop is closing its descriptor, but the connection goes on.
	parked bool
	// single means that it stays out of the loops, and holds one of the server's singles.
	single bool
}

var errLost = errors.New("the rest of the stream cannot be read, so it is closed for the sender to start afresh")

func (c *connection) write(chunk []byte) error {
	if c.stream.Write(chunk); c.stream.Lost() {
		return errLost
	}
	return nil
}

func (s *server) serve(conn net.Conn) {
	key, options := s.identify(conn)
	c := &connection{stream: s.in.Open(options), key: key}
	s.connections.Add(1)
	if s.secure != nil {
		go s.serveTLS(c, conn)
		return
	}
	s.entrances <- struct{}{}
	go func() {
		enrolled := s.enter(c, conn)
		if <-s.entrances; !enrolled {
			s.pump(c)
		}
	}()
}

func (s *server) serveTLS(c *connection, conn net.Conn) {
	s.hold(c, conn.(listen.Socket))
	if err := c.wire.Handshake(s.ctx, s.secure, s.handshakeTimeout, nil); err != nil {
		s.finish(c, err)
		return
	}
	s.join(c)
	s.pump(c)
}

func (s *server) hold(c *connection, socket listen.Socket) {
	c.socket, c.wire = socket, s.wires.New(socket)
}

func (s *server) holdDescriptor(c *connection, fd int) {
	s.hold(c, os.NewFile(uintptr(fd), c.stream.Name))
}

func (s *server) join(c *connection) {
	if s.env.Writes && c.peer == nil {
		c.peer = s.peers.Join(c.key, c.wire)
	}
}

// enter moves conn, which it takes over, into a loop. If it cannot, c is left with a wire to read.
func (s *server) enter(c *connection, conn net.Conn) bool {
	if c.wire != nil {
		return s.enrol(c, conn)
	}
	// gnet closes conn even if it then fails for want of a descriptor, so a spare comes first.
	var spare int
	err := listen.Control(conn.(listen.Socket), func(fd int) (err error) {
		spare, err = duplicate(fd)
		return err
	})
	switch {
	case err != nil:
		s.hold(c, conn.(listen.Socket))
		s.join(c)
		return false
	case s.env.Writes:
		s.holdDescriptor(c, spare)
		s.join(c)
		return s.enrol(c, conn)
	case s.enrol(c, conn):
		_ = unix.Close(spare)
		return true
	default:
		s.holdDescriptor(c, spare)
		return false
	}
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func (s *server) enrol(c *connection, conn net.Conn) bool {
	s.enrolling.RLock()
	defer s.enrolling.RUnlock()
	if s.ctx.Err() != nil {
		_ = conn.Close()
		return false
	}
	return s.loops[int(s.turn.Add(1))%len(s.loops)].enrol(c, conn)
}

// resume returns a parked connection to a loop once its stream is admitted again, unless it is single.
func (s *server) resume(c *connection) {
	if c.parked = false; c.single {
		defer func() { <-s.singles }()
	} else if file, isFile := c.socket.(*os.File); isFile && c.stream.Wait(s.ctx) == nil {
		if conn, err := net.FileConn(file); err == nil && conn.RemoteAddr() == nil {
			_ = conn.Close() // it was reset while it was parked, and gnet would crash on it
		} else if err == nil {
			if c.peer == nil {
				c.socket, c.wire = nil, nil
				_ = file.Close()
			}
			if s.enter(c, conn) {
				return
			}
		}
	}
	s.pump(c)
}

func (s *server) pump(c *connection) { s.finish(c, c.wire.Pump(s.ctx, c.stream, s.pacer, c.write)) }

func (s *server) finish(c *connection, cause error) {
	defer s.connections.Done()
	c.stream.Close()
	s.complaints.Ended(c.stream.Name, cause)
	if c.peer != nil {
		if c.stream.Lost() {
			c.wire.Drop() // other peers' broadcasts could keep it lingering
		}
		s.peers.Leave(s.ctx, c.peer, c.stream)
	} else if c.wire != nil {
		_ = c.wire.Close()
	}
}
