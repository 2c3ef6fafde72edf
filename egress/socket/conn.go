package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/connector"
)

// shortestProbation is how long, besides a few round trips, a peer may take to turn down a connection
// that its kernel has accepted. A proxy with nothing behind it does that, and so does a TLS 1.3
// server that dislikes the client's certificate.
const shortestProbation = 50 * time.Millisecond

// Conn is a connection that can tell how much of what was sent has arrived.
type Conn struct {
	// Conn is for reading and writing: TLS, if that is on.
	net.Conn
	Protocol Protocol
	// Responses describes what the peer sends.
	Responses connector.StreamOptions

	wire      *wire
	readEnded chan struct{}
	// framed means that the wire carries more than payloads, so that marks relate the two.
	framed    bool
	marks     []mark
	confirmed int64 // of the wire's bytes
	// Until probation ends, acknowledgements count only if the peer closes in good order.
	probation time.Time
}

// mark says that so many more bytes of payload had been written by an offset of the wire.
type mark struct {
	offset  int64
	payload int
}

// Dialer makes Conns.
type Dialer struct {
	net.Dialer
	// TLS, if set, secures the connection.
	TLS *tls.Config
	// Nagle means that small writes wait for more.
	Nagle bool
	// Handshake, if set, is run on each connection before it is used. Its success shows that the peer
	// is there. The Protocol must then call Conn.Mark.
	Handshake func(*Conn) error
}

// Dial connects. Timeout bounds that, and also how long the peer may later leave packets unanswered.
func (d Dialer) Dial(ctx context.Context, network, address string) (*Conn, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	d.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: d.Timeout / 2, Interval: d.Timeout / 6, Count: 3}
	socket, err := d.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	w := newWire(socket, d.Timeout, d.Nagle)
	c := &Conn{Conn: w, wire: w, readEnded: make(chan struct{}), framed: d.TLS != nil || d.Handshake != nil}
	c.Responses.Name = address
	if peer, is := socket.RemoteAddr().(*net.TCPAddr); is {
		c.Responses.Origin.Host, c.Responses.Origin.Port = peer.IP.String(), peer.Port
	}
	unwatch := context.AfterFunc(ctx, func() { _ = socket.Close() })
	err = d.greet(c, address)
	if !unwatch() {
		err = fmt.Errorf("handshake with %s: %w", address, ctx.Err())
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	if d.Handshake == nil {
		c.probation = time.Now().Add(shortestProbation + min(2*time.Since(began), time.Second))
	}
	return c, nil
}

func (d Dialer) greet(c *Conn, address string) error {
	if d.TLS != nil {
		settings := d.TLS.Clone()
		if settings.ServerName == "" {
			settings.ServerName, _, _ = net.SplitHostPort(address)
		}
		secure := tls.Client(c.wire, settings)
		if err := secure.Handshake(); err != nil {
			return err
		}
		c.Conn = secure
	}
	if d.Handshake == nil {
		return nil
	}
	return d.Handshake(c)
}

// Mark notes that what has been written since the last mark holds so many bytes of payload.
func (c *Conn) Mark(payload int) { c.marks = append(c.marks, mark{c.wire.written.Load(), payload}) }

// confirm returns how many more bytes of payload have arrived, and why no more will.
func (c *Conn) confirm() (bytes int, lost error) {
	lost = c.wire.failure()
	if !c.probation.IsZero() {
		switch {
		case lost == nil && time.Now().Before(c.probation):
			return 0, nil
		case lost != nil && !errors.Is(lost, io.EOF):
			return 0, lost
		}
		c.probation = time.Time{}
	}
	acknowledged := c.wire.acknowledged()
	if c.framed {
		n := 0
		for ; n < len(c.marks) && c.marks[n].offset <= acknowledged; n++ {
			bytes += c.marks[n].payload
		}
		c.marks = slices.Delete(c.marks, 0, n)
	} else {
		bytes = int(max(acknowledged-c.confirmed, 0))
		c.confirmed += int64(bytes)
	}
	if errors.Is(lost, io.EOF) {
		lost = errClosed
	}
	return bytes, lost
}

var errClosed = errors.New("the peer closed the connection")

// PeerMeta returns the metadata that Tremor gives with a response: {tls, peer: {host, port}}.
func PeerMeta(arena *value.Arena, secure bool, host string, port int) *value.Record {
	peer := arena.NewRecord(2)
	peer.Set("host", value.String(host))
	peer.Set("port", value.Int(int64(port)))
	meta := arena.NewRecord(3)
	meta.Set("tls", value.Bool(secure))
	meta.Set("peer", peer.Value())
	return meta
}

// Under returns the record {key: v}.
func Under(arena *value.Arena, key string, v value.Value) value.Value {
	r := arena.NewRecord(1)
	r.Set(key, v)
	return r.Value()
}
