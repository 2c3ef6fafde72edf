package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

const (
	udpKind = "udp_server"
	// A reader naps only with a receive buffer of roomyBuffer, which a burst cannot fill meanwhile.
	roomyBuffer = 4 << 20
	// mostSenders bounds the origins that are remembered.
	mostSenders = 16 << 10
)

type udpConfig struct {
	URL           endpoint.Address       `config:"url,required" doc:"Where to listen, as host:port. Without a host it is loopback."`
	SocketOptions endpoint.SocketOptions `config:"socket_options" doc:"SO_REUSEPORT and SO_REUSEADDR."`
	ReceiveBuffer config.Size            `config:"receive_buffer" doc:"What the kernel may queue during a burst or a stall. Without CAP_NET_ADMIN, net.core.rmem_max caps it."`
	BufferSize    config.Size            `config:"buf_size" doc:"Accepted for compatibility. Datagrams of every size are read whole."`
}

// UDPServerType returns the `udp_server` connector type.
func UDPServerType() connector.Type {
	return connector.Define(connector.Type{
		Name: udpKind,
		Doc: "Receives datagrams. The end of each ends any line or document in it. The metadata is " +
			"`$udp_server = {\"peer\": {\"host\": ..., \"port\": ...}}`, and an event sent to `in` goes to that peer as one datagram. " +
			"UDP cannot make a sender wait: when the receive buffer is full the kernel drops datagrams, " +
			"which are logged and counted as `dropped`.",
	}, udpConfig{URL: endpoint.Address{Port: listen.NoPort}, ReceiveBuffer: 8 << 20}, newUDPServer)
}

func newUDPServer(c udpConfig, env *connector.Env) (*connector.Connector, error) {
	if c.ReceiveBuffer < 1 || c.ReceiveBuffer > math.MaxInt32/2 {
		return nil, config.Invalid("receive_buffer", "it must be more than zero and under 1GiB")
	}
	s := &udpServer{config: c, env: env, senders: map[senderAddress]*sender{}, complaints: listen.Complaints{Log: env.Log}}
	return &connector.Connector{
		Lends: true, Live: true, Source: s, Sink: s, Resource: s, Describe: describeDatagram,
		NewAddresser: func() connector.Addresser { return listen.PeerAddresser(udpKind) },
	}, listen.RequirePort(c.URL)
}

func describeDatagram(arena *value.Arena, note []byte) value.Value {
	if len(note) == 0 {
		return value.Null()
	}
	fields := arena.NewRecord(1)
	fields.Set("peer", listen.PeerKey(note).Value(arena))
	return listen.Meta(arena, udpKind, fields)
}

type udpServer struct {
	config     udpConfig
	env        *connector.Env
	complaints listen.Complaints
	conn       *net.UDPConn
	granted    int // the receive buffer, by the kernel's count
	// A server that may nap has a bell, and its conn is closed. awaited is whichever is open.
	bell    *bell
	awaited interface {
		syscall.Conn
		io.Closer
		SetReadDeadline(time.Time) error
	}

	// The rest belongs to Read.
	stream    *connector.Stream
	datagrams *datagrams
	senders   map[senderAddress]*sender
	latest    senderAddress
	drops     uint32
}

type sender struct {
	origin event.Origin
	key    listen.PeerKey
}

// Open implements connector.Resource.
func (s *udpServer) Open() error {
	binder := net.ListenConfig{Control: s.config.SocketOptions.Control}
	conn, err := binder.ListenPacket(context.Background(), "udp", s.config.URL.String())
	if err != nil {
		return err
	}
	s.conn = conn.(*net.UDPConn)
	err = listen.Control(s.conn, func(fd int) (err error) {
		size := int(s.config.ReceiveBuffer)
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size) != nil {
			if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, size); err != nil {
				return err
			}
		}
		s.granted, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		return err
	})
	if err != nil {
		return errors.Join(fmt.Errorf("setting `receive_buffer`: %w", err), conn.Close())
	}
	if s.awaited = s.conn; s.granted >= roomyBuffer && !s.env.Writes {
		if s.bell, err = newBell(s.conn); err != nil {
			return errors.Join(err, conn.Close())
		}
		s.awaited = s.bell
	}
	s.env.Log.Info("listening", "address", conn.LocalAddr().String())
	return nil
}

// Close implements connector.Resource.
func (s *udpServer) Close() error { return s.awaited.Close() }

// control runs use on the socket.
func (s *udpServer) control(use func(fd int) error) error {
	return listen.Control(s.awaited, func(fd int) error { return use(s.socket(fd)) })
}

// socket returns the socket's descriptor, given the one that is awaited.
func (s *udpServer) socket(awaited int) int {
	if s.bell != nil {
		return s.bell.socket
	}
	return awaited
}

// Read implements connector.Source.
func (s *udpServer) Read(ctx context.Context, in *connector.Inlet) error {
	raw, err := s.awaited.SyscallConn()
	if err != nil {
		return err
	}
	if s.datagrams, err = newDatagrams(); err != nil {
		return err
	}
	defer s.datagrams.free()
	s.stream = in.Open(connector.StreamOptions{Name: s.conn.LocalAddr().String(), Sole: true})
	defer s.stream.Close()
	defer context.AfterFunc(ctx, func() { _ = s.awaited.SetReadDeadline(time.Now()) })()

	var pacer listen.Pacer
	if s.bell != nil {
		pacer = listen.Pacer{Plenty: connector.ReadSize / 2, Alarm: listen.NewAlarm()}
		defer pacer.Alarm.Close()
	}
	var size int
	gulp := func(fd uintptr) bool {
		if size = 0; !s.stream.Admitted() {
			return true // it changed during the wait for a datagram
		}
		if size, err = s.gulp(s.socket(int(fd))); size == 0 && err == nil {
			err = s.bell.mute(false)
		}
		return size > 0 || err != nil
	}
	for s.await(ctx) && raw.Read(gulp) == nil {
		if err != nil {
			return err
		}
		if pacer.Note(size) {
			_ = s.bell.mute(true) // at worst it goes on ringing
			pacer.Nap()
		}
	}
	return s.control(s.salvage)
}

// await waits until the stream is admitted, and keeps the count of drops up to date meanwhile.
func (s *udpServer) await(ctx context.Context) bool {
	for ctx.Err() == nil && !s.stream.Admitted() {
		second, cancel := context.WithTimeout(ctx, time.Second)
		_ = s.stream.Wait(second)
		cancel()
		_ = s.control(s.countDrops)
	}
	return ctx.Err() == nil
}

// salvage reads what the kernel had queued when the source was told to stop.
func (s *udpServer) salvage(fd int) error {
	for total := 0; total < s.granted && listen.Readable(fd, 0); {
		if s.stream.WaitForRoom() != nil {
			s.env.Log.Warn("stopping with datagrams unread, which are lost")
			break
		}
		size, err := s.gulp(fd)
		if size == 0 {
			return err
		}
		total += size
	}
	return s.countDrops(fd)
}

// gulp makes one batch of what has arrived. It returns about the room that this took in the kernel.
func (s *udpServer) gulp(fd int) (size int, err error) {
	const overhead = 256
	for n, payload := datagramsAtOnce, 0; n == datagramsAtOnce && payload < connector.ReadSize/2 && size < 4*connector.ReadSize; {
		if n, err = s.datagrams.receive(fd); err != nil {
			break
		}
		for i := range n {
			data, from := s.datagrams.at(i)
			if *from != s.latest {
				s.latest = *from
				peer := s.sender(from)
				s.stream.Annotate(&peer.origin, peer.key)
			}
			s.stream.Message(data)
			payload += len(data)
			size += len(data) + overhead
		}
	}
	s.stream.Flush()
	// The kernel drops only from a full queue, which makes for a large gulp.
	if size >= min(s.granted/8, datagramsAtOnce*overhead) {
		_ = s.countDrops(fd)
	}
	return size, err
}

func (s *udpServer) sender(address *senderAddress) *sender {
	peer := s.senders[*address]
	if peer == nil {
		if len(s.senders) == mostSenders {
			clear(s.senders)
		}
		from := address.decode()
		peer = &sender{origin: event.Origin{Scheme: "udp-server", Host: from.Addr().String(), Port: int(from.Port())}}
		peer.key = listen.AppendPeerKey(nil, peer.origin.Host, peer.origin.Port)
		s.senders[*address] = peer
	}
	return peer
}

// countDrops never fails: a kernel that cannot tell leaves the count at zero.
func (s *udpServer) countDrops(fd int) error {
	if drops, known := kernelDrops(fd); known && drops != s.drops {
		total := s.env.Counters.Dropped.Add(int64(drops - s.drops))
		s.drops = drops
		s.complaints.Warn("the kernel is dropping datagrams, which are lost; see `receive_buffer` and net.core.rmem_max",
			"dropped", total, "receive_buffer", config.Size(s.granted/2).String())
	}
	return nil
}

// Write implements connector.Sink.
func (s *udpServer) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	defer context.AfterFunc(ctx, func() { _ = s.conn.SetWriteDeadline(time.Now()) })()
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		for i := range p.Len() {
			switch err := s.reply(p.Envelope(i), p.Payload(i)); {
			case err == nil:
				p.Delivered(i, i+1)
			case ctx.Err() != nil:
				return nil
			default:
				p.Reject(i, err)
			}
		}
	}
	return nil
}

func (s *udpServer) reply(to listen.PeerKey, datagram []byte) error {
	if len(to) == 0 {
		return errors.New("the event has no `$udp_server.peer` to go to")
	}
	host, err := netip.ParseAddr(to.Host())
	if err != nil {
		return errors.New("`$udp_server.peer.host` must be an IP address")
	}
	_, err = s.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(host, uint16(to.Port())))
	return err
}
