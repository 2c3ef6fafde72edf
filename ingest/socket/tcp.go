package socket

import (
	"net"
	"time"

	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
)

const tcpKind = "tcp_server"

type tcpConfig struct {
	listen.TCPConfig
	streamConfig
	HandshakeTimeout time.Duration `config:"handshake_timeout" doc:"How long a client may take to start TLS."`
}

// TCPServerType returns the `tcp_server` connector type.
func TCPServerType() connector.Type {
	quietenGnet()
	defaults := tcpConfig{HandshakeTimeout: listen.DefaultHandshakeTimeout}
	defaults.URL.Port, defaults.ReplyConfig = listen.NoPort, listen.DefaultReplies()
	return connector.Define(connector.Type{
		Name: tcpKind,
		Doc: "Accepts TCP connections, each an ordered stream of events with the metadata " +
			"`$tcp_server = {\"tls\": bool, \"peer\": {\"host\": ..., \"port\": ...}}`. An event sent to `in` goes to its " +
			"`$tcp_server.peer`, or to every peer if it names none; if no peer takes it, it goes to `err`. " +
			"A slow sink makes senders wait, and on shutdown what has arrived is still read. " +
			"TCP has no acknowledgements, so a crash loses what was in memory.",
	}, defaults, newTCPServer)
}

func newTCPServer(c tcpConfig, env *connector.Env) (*connector.Connector, error) {
	if err := listen.RequirePort(c.URL); err != nil {
		return nil, err
	}
	if err := listen.Positive("handshake_timeout", c.HandshakeTimeout); err != nil {
		return nil, err
	}
	s := &server{env: env, replies: c.ReplyConfig, bind: c.Listen, handshakeTimeout: c.HandshakeTimeout, pacer: listen.Pacer{Plenty: 64 << 10}}
	secure := c.TLS.Enabled()
	s.identify = func(conn net.Conn) ([]byte, connector.StreamOptions) {
		key, options := listen.Identify(conn, "tremor-tcp-server")
		options.Meta = func() value.Value {
			var heap *value.Arena
			fields := heap.NewRecord(2)
			fields.Set("tls", value.Bool(secure))
			fields.Set("peer", key.Value(heap))
			return listen.Meta(heap, tcpKind, fields)
		}
		return key, options
	}
	return s.connector(listen.PeerAddresser(tcpKind))
}
