// Package ws is the WebSocket listener.
//
// Each connection has a goroutine. After the upgrade, which gobwas/ws does, it takes whatever has
// arrived in one read, and a [parser] unmasks the frames in place, so that all the messages in a
// read make one batch. Only a message that straddles reads or frames is copied. Replies are framed
// into one buffer and written together.
package ws

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

const (
	kind = "ws_server"
	// largestUpgrade bounds the request that opens a connection.
	largestUpgrade = 64 << 10
)

type settings struct {
	listen.TCPConfig
	listen.ReplyConfig
	HandshakeTimeout time.Duration `config:"handshake_timeout" doc:"How long a client may take to start TLS and ask for the upgrade."`
	MaxMessageSize   config.Size   `config:"max_message_size" doc:"The largest message. 0 means the value of --max-event-size."`
}

// ServerType returns the `ws_server` connector type.
func ServerType() connector.Type {
	defaults := settings{ReplyConfig: listen.DefaultReplies(), HandshakeTimeout: listen.DefaultHandshakeTimeout}
	defaults.URL.Port = listen.NoPort
	return connector.Define(connector.Type{
		Name: kind,
		Doc: "Accepts WebSocket connections on any path. The end of a message ends any line or document in it; one that is too " +
			"large goes to `err`, and the connection carries on. The metadata is " +
			"`$ws_server = {\"tls\": bool, \"peer\": {\"host\": ..., \"port\": ...}}`, and a binary message adds `$binary = true`. " +
			"An event sent to `in` is one message to its `$ws_server.peer`, or to every peer if it names none. It is binary if " +
			"`$ws_server.binary` or `$binary` is true, or if it is not UTF-8. Delivery is as for `tcp_server`.",
	}, defaults, newServer)
}

type server struct {
	settings
	env        *connector.Env
	peers      *listen.Peers
	complaints listen.Complaints
	limits     *limits
	wires      listen.Wires
	buffers    sync.Pool // of *[]byte, for replies
	listener   listen.Listener
	secure     *tls.Config
}

func newServer(c settings, env *connector.Env) (*connector.Connector, error) {
	for _, err := range []error{
		c.MatchScheme("ws", "wss"), listen.Positive("write_timeout", c.WriteTimeout), listen.Positive("handshake_timeout", c.HandshakeTimeout),
	} {
		if err != nil {
			return nil, err
		}
	}
	largest := int(c.MaxMessageSize)
	if largest == 0 {
		largest = env.Limits.Event
	}
	s := &server{settings: c, env: env, peers: listen.NewPeers(c.ReplyConfig, 1), complaints: listen.Complaints{Log: env.Log}}
	s.wires.WriteTimeout = c.WriteTimeout
	s.limits = &limits{
		message:    codec.LimitError{What: "the message is larger", Limit: largest, Unit: "bytes", Setting: "`max_message_size`"},
		unfinished: codec.LimitError{What: "unfinished messages take more", Limit: env.Limits.Memory / 2, Unit: "bytes", Setting: "half of " + codec.MemorySetting},
	}
	return &connector.Connector{
		Lends: true, Live: true, Source: s, Sink: s.peers, Resource: s, Describe: s.describe,
		NewAddresser: func() connector.Addresser { return addresser{} },
	}, nil
}

// A note and an envelope are both an opcode, text or binary, and then a listen.PeerKey.

func (s *server) describe(arena *value.Arena, note []byte) value.Value {
	if len(note) == 0 {
		return value.Null()
	}
	fields := arena.NewRecord(2)
	fields.Set("tls", value.Bool(s.TLS.Enabled()))
	fields.Set("peer", listen.PeerKey(note[1:]).Value(arena))
	meta := listen.Meta(arena, kind, fields)
	if ws.OpCode(note[0]) == ws.OpBinary {
		meta.Record().Set("binary", value.Bool(true))
	}
	return meta
}

type addresser struct{}

func (addresser) Address(dst []byte, port string, ctx *event.Context, e *event.Event) ([]byte, error) {
	binary, _ := e.Meta.Get(kind, "binary")
	if !binary.Bool() {
		binary, _ = e.Meta.Get("binary")
	}
	opcode := ws.OpText
	if binary.Bool() {
		opcode = ws.OpBinary
	}
	return listen.PeerAddresser(kind).Address(append(dst, byte(opcode)), port, ctx, e)
}

// Open implements connector.Resource.
func (s *server) Open() (err error) {
	if s.listener, s.secure, err = s.Listen(); err == nil {
		s.env.Log.Info("listening", "address", s.listener.Addr().String())
	}
	return err
}

// Close implements connector.Resource.
func (s *server) Close() error {
	_ = s.listener.Close() // Read has closed it, if it ran
	s.peers.Close()
	return nil
}

// Read implements connector.Source.
func (s *server) Read(ctx context.Context, in *connector.Inlet) error {
	var connections sync.WaitGroup
	listen.Accept(ctx, s.listener, s.env, in, func(conn net.Conn) {
		connections.Go(func() { s.serve(ctx, in, conn) })
	})
	connections.Wait()
	return nil
}

func (s *server) serve(ctx context.Context, in *connector.Inlet, conn net.Conn) {
	key, options := listen.Identify(conn, "tremor-ws-server")
	wire := s.wires.New(conn.(listen.Socket))
	c := &connection{Wire: wire, buffers: &s.buffers, note: append([]byte{0}, key...)}
	c.setStatus(ws.StatusGoingAway)
	var peer *listen.Peer
	err := wire.Handshake(ctx, s.secure, s.HandshakeTimeout, func() error {
		// The peer joins before it learns of the upgrade, so that it misses no broadcast after that.
		c.writing.Lock()
		defer c.writing.Unlock()
		_, err := ws.Upgrader{OnBeforeUpgrade: func() (ws.HandshakeHeader, error) {
			if s.env.Writes {
				peer = s.peers.Join(key, c)
			}
			return nil, nil
		}}.Upgrade(struct {
			io.Reader
			io.Writer
		}{io.LimitReader(wire, largestUpgrade), wire})
		c.upgraded = err == nil
		return err
	})
	c.stream = in.Open(options)
	if err == nil {
		err = s.read(ctx, c)
	}
	c.stream.Close()
	s.complaints.Ended(options.Name, err)
	if peer != nil {
		s.peers.Leave(ctx, peer, c.stream)
	} else {
		_ = c.Close()
	}
}

func (s *server) read(ctx context.Context, c *connection) error {
	var pacer listen.Pacer
	if !s.env.Writes {
		pacer.Plenty = 64 << 10
	}
	p := parser{limits: s.limits, out: c}
	defer p.end()
	err := c.Pump(ctx, c.stream, pacer, p.write)
	if _, violation := errors.AsType[ws.ProtocolError](err); violation {
		c.setStatus(ws.StatusProtocolError)
	}
	return err
}
