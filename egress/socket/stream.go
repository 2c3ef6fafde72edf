package socket

import (
	"cmp"
	"context"
	"net"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

const (
	// DefaultTimeout is the default of Settings.Timeout.
	DefaultTimeout  = 30 * time.Second
	defaultReadSize = 64 << 10
	defaultTCPPort  = 4242
	longestUnixPath = 107
)

// Settings are those of every client over TCP.
type Settings struct {
	TLS     endpoint.ClientTLS     `config:"tls" doc:"true, or a record of TLS settings."`
	Options endpoint.SocketOptions `config:"socket_options" doc:"Options of the socket."`
	NoDelay *bool                  `config:"no_delay" doc:"Another name for TCP_NODELAY in socket_options."`
	Timeout time.Duration          `config:"timeout" doc:"How long connecting may take, and how long the peer may leave packets unanswered. A peer that is merely not reading is waited for."`
}

// Dialer checks the settings. The result has no TLS yet, as that needs files to be read.
func (s Settings) Dialer() (*Dialer, error) {
	if s.Timeout <= 0 {
		return nil, config.Invalid("timeout", "it must be more than 0")
	}
	s.Options.NoDelay = cmp.Or(s.Options.NoDelay, s.NoDelay)
	return &Dialer{Dialer: net.Dialer{Timeout: s.Timeout, Control: s.Options.Control}, Nagle: !s.Options.WantsNoDelay()}, nil
}

// OnOpen is a connector.Resource that has nothing to close.
type OnOpen func() error

// Open implements connector.Resource.
func (open OnOpen) Open() error { return open() }

// Close implements connector.Resource.
func (OnOpen) Close() error { return nil }

// Reading is the setting of clients that read a byte stream.
type Reading struct {
	BufSize config.Size `config:"buf_size" doc:"The most bytes in one read of responses."`
}

func (r Reading) check() error {
	if r.BufSize < 1 || r.BufSize > 16<<20 {
		return config.Invalid("buf_size", "it must be from 1 byte to 16MiB")
	}
	return nil
}

// TCPConfig configures a tcp_client.
type TCPConfig struct {
	URL deliver.Endpoints[endpoint.Address] `config:"url,required" doc:"The host:port to connect to, or a list of them in order of preference."`
	Settings
	Reading
}

// TCPClientType returns the tcp_client connector.
func TCPClientType() connector.Type {
	return connector.Define(connector.Type{Name: "tcp_client", Doc: "Keeps a TCP connection up and writes events to it. " +
		"What the peer sends comes out of `out`, with `$tcp_client` set to `{tls, peer: {host, port}}`. " +
		"An event counts as delivered once the peer's kernel has acknowledged it; the others are sent again, whole, on the next connection. " +
		"TCP cannot tell whether the peer's program has read an event, so a peer that crashes loses what was in its receive buffer. " +
		"With a list of URLs, the first that works is used.",
	}, TCPConfig{Settings: Settings{Timeout: DefaultTimeout}, Reading: Reading{defaultReadSize}}, newTCPClient)
}

func newTCPClient(c TCPConfig, env *connector.Env) (*connector.Connector, error) {
	dialer, err := c.Dialer()
	if err = cmp.Or(err, c.check()); err != nil {
		return nil, err
	}
	for i := range c.URL {
		c.URL[i].Port = cmp.Or(c.URL[i].Port, defaultTCPPort)
		// Sending in the clear what was meant to be secret is worse than refusing to start.
		if scheme := c.URL[i].Scheme; (scheme == "tls" || scheme == "ssl") && !c.TLS.Enabled() {
			return nil, config.Invalid("url", "the scheme `"+scheme+"` needs the `tls` setting")
		}
	}
	client := &Client{Env: env, Endpoints: c.URL.Names()}
	client.Dial = func(ctx context.Context, i int) (*Conn, error) {
		conn, err := dialer.Dial(ctx, "tcp", client.Endpoints[i])
		if err != nil {
			return nil, err
		}
		conn.Protocol, conn.Responses.Origin.Scheme = &plain{conn: conn, readSize: int(c.BufSize)}, "tremor-tcp-client"
		peer := conn.Responses.Origin
		conn.Responses.Meta = func() value.Value {
			return Under(nil, "tcp_client", PeerMeta(nil, c.TLS.Enabled(), peer.Host, peer.Port).Value())
		}
		return conn, nil
	}
	return &connector.Connector{Sink: client, Responds: true, ByteStream: true, Resource: OnOpen(func() (err error) {
		dialer.TLS, err = c.TLS.Load()
		return err
	})}, nil
}

// UnixConfig configures a unix_socket_client.
type UnixConfig struct {
	Path string `config:"path,required" doc:"The socket to connect to."`
	Reading
}

// UnixClientType returns the unix_socket_client connector.
func UnixClientType() connector.Type {
	return connector.Define(connector.Type{Name: "unix_socket_client", Doc: "Keeps a connection to a Unix stream socket up and writes events to it. " +
		"What the peer sends comes out of `out`, with the path as `$unix_socket_client.peer`. " +
		"An event counts as delivered once it is wholly written, so a peer that crashes loses what it had not yet read.",
	}, UnixConfig{Reading: Reading{defaultReadSize}}, newUnixClient)
}

func newUnixClient(c UnixConfig, env *connector.Env) (*connector.Connector, error) {
	if c.Path == "" || len(c.Path) > longestUnixPath {
		return nil, config.Invalid("path", "a socket's path must have from 1 to 107 bytes")
	}
	client := &Client{Env: env, Endpoints: []string{c.Path}, Dial: func(ctx context.Context, _ int) (*Conn, error) {
		conn, err := Dialer{Dialer: net.Dialer{Timeout: DefaultTimeout}}.Dial(ctx, "unix", c.Path)
		if err != nil {
			return nil, err
		}
		conn.Protocol = &plain{conn: conn, readSize: int(c.BufSize)}
		origin := &conn.Responses.Origin
		origin.Scheme, origin.Host, origin.Path = "tremor-unix-socket-client", "localhost", []string{c.Path}
		conn.Responses.Meta = func() value.Value {
			return Under(nil, "unix_socket_client", Under(nil, "peer", value.String(c.Path)))
		}
		return conn, nil
	}}
	return &connector.Connector{Sink: client, Responds: true, ByteStream: true}, c.check()
}
