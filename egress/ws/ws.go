// Package ws is the ws_client connector. It runs on a socket.Client, so it has the same
// acknowledgement by the peer's kernel, reconnection and failover as tcp_client. Frames are gathered
// in one buffer, as masking needs a copy anyway, and written many at a time.
package ws

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"net"

	"github.com/gobwas/ws"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/socket"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// Config configures a ws_client.
type Config struct {
	URL  deliver.Endpoints[endpoint.URL] `config:"url,required" doc:"The ws:// or wss:// URL, or a list of them in order of preference."`
	Auth endpoint.Auth                   `config:"auth" doc:"The credentials to send with the handshake."`
	socket.Settings
}

// ClientType returns the ws_client connector.
func ClientType() connector.Type {
	return connector.Define(connector.Type{Name: "ws_client", Doc: "Keeps a WebSocket up and sends each event as one message: " +
		"binary if `$ws_client.binary` or `$binary` is true or the message is not UTF-8, and otherwise text. " +
		"The peer's messages come out of `out`, with `$ws_client` set to `{tls, peer: {host, port}}`, and `binary: true` for a binary one. " +
		"Delivery and failover are those of `tcp_client`.",
	}, Config{Settings: socket.Settings{Timeout: socket.DefaultTimeout}}, newClient)
}

type client struct {
	Config
	env           *connector.Env
	dialer        *socket.Dialer
	tls           *tls.Config
	authorization string
}

func newClient(settings Config, env *connector.Env) (*connector.Connector, error) {
	dialer, err := settings.Dialer()
	if err != nil {
		return nil, err
	}
	for _, u := range settings.URL {
		if err := u.RequireScheme("ws", "wss", "http", "https"); err != nil {
			return nil, config.Under(err, "url")
		}
		if wantsTLS(u) && settings.TLS.Off {
			return nil, config.Invalid("tls", "it is false, but the URL asks for TLS")
		}
	}
	c := &client{Config: settings, env: env, dialer: dialer}
	return &connector.Connector{
		Sink: &socket.Client{Env: env, Endpoints: settings.URL.Names(), Dial: c.dial}, Resource: socket.OnOpen(c.open),
		Responds: true, Describe: describe,
		NewAddresser: func() connector.Addresser { return &addresser{value.NewKey("ws_client"), value.NewKey("binary")} },
	}, nil
}

func wantsTLS(u endpoint.URL) bool {
	scheme := u.Reveal().Scheme
	return scheme == "wss" || scheme == "https"
}

func (c *client) open() (err error) {
	if c.tls, err = c.TLS.Load(); err == nil {
		c.authorization, err = c.Auth.Header()
	}
	return err
}

func (c *client) dial(ctx context.Context, i int) (*socket.Conn, error) {
	target, dialer, port := c.URL[i].Reveal(), *c.dialer, "80"
	if wantsTLS(c.URL[i]) || c.tls != nil {
		dialer.TLS, port = cmp.Or(c.tls, new(tls.Config)), "443"
	}
	authorization := c.authorization
	if password, _ := target.User.Password(); target.User != nil && authorization == "" {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(target.User.Username()+":"+password))
	}
	var upgrader ws.Dialer
	if authorization != "" {
		upgrader.Header = ws.HandshakeHeaderHTTP{"Authorization": {authorization}}
	}
	dialer.Handshake = func(conn *socket.Conn) error {
		early, _, err := upgrader.Upgrade(conn, target)
		if err == nil {
			conn.Responses.Origin.Scheme = "tremor-ws-client"
			conn.Protocol = newFramer(conn, early, c.env.Limits, newNote(dialer.TLS != nil, conn.Responses.Origin))
		}
		return err
	}
	return dialer.Dial(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port)))
}

// addresser gives an envelope only to what must be sent as binary.
type addresser struct{ own, binary value.Key }

func (a *addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	meta := e.Meta.Record()
	if meta == nil {
		return dst, nil
	}
	binary, _ := meta.Find(&a.binary)
	if own, _ := meta.Find(&a.own); own.Record() != nil && !binary.Bool() {
		binary, _ = own.Record().Find(&a.binary)
	}
	if binary.Bool() {
		dst = append(dst, 1)
	}
	return dst, nil
}

// A response's note is its opcode, whether TLS is on, the peer's port, and the peer's host.
const noteOpcode, noteTLS, notePort, noteHost = 0, 1, 2, 4

func newNote(secure bool, peer event.Origin) []byte {
	note := make([]byte, notePort)
	if secure {
		note[noteTLS] = 1
	}
	return append(binary.BigEndian.AppendUint16(note, uint16(peer.Port)), peer.Host...)
}

func describe(arena *value.Arena, note []byte) value.Value {
	meta := socket.PeerMeta(arena, note[noteTLS] == 1, value.Borrow(note[noteHost:]), int(binary.BigEndian.Uint16(note[notePort:])))
	if ws.OpCode(note[noteOpcode]) == ws.OpBinary {
		meta.Set("binary", value.Bool(true))
	}
	return socket.Under(arena, "ws_client", meta.Value())
}
