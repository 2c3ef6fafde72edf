package listen

import (
	"encoding/binary"
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"

	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// PeerKey names the other end of a TCP or UDP socket, in envelopes and notes: its port, then its host.
type PeerKey []byte

// AppendPeerKey appends the key of host and port to dst.
func AppendPeerKey(dst []byte, host string, port int) PeerKey {
	return append(binary.BigEndian.AppendUint16(dst, uint16(port)), host...)
}

// Host returns the peer's address, which borrows from the key.
func (k PeerKey) Host() string { return value.Borrow(k[2:]) }

// Port returns the peer's port.
func (k PeerKey) Port() int { return int(binary.BigEndian.Uint16(k)) }

// Value returns {"host": ..., "port": ...}, which borrows from the key.
func (k PeerKey) Value(arena *value.Arena) value.Value {
	r := arena.NewRecord(2)
	r.Set("host", value.String(k.Host()))
	r.Set("port", value.Int(int64(k.Port())))
	return r.Value()
}

// Meta returns the metadata {kind: fields}.
func Meta(arena *value.Arena, kind string, fields *value.Record) value.Value {
	r := arena.NewRecord(2)
	r.Set(kind, fields.Value())
	return r.Value()
}

// Identify returns the key of a TCP connection's peer, and the options of its stream.
func Identify(conn net.Conn, scheme string) (PeerKey, connector.StreamOptions) {
	var remote netip.AddrPort
	if address, known := conn.RemoteAddr().(*net.TCPAddr); known {
		remote = address.AddrPort()
	}
	origin := event.Origin{Scheme: scheme, Host: remote.Addr().Unmap().String(), Port: int(remote.Port())}
	if local, known := conn.LocalAddr().(*net.TCPAddr); known {
		origin.Path = []string{strconv.Itoa(local.Port)}
	}
	name := net.JoinHostPort(origin.Host, strconv.Itoa(origin.Port))
	return AppendPeerKey(nil, origin.Host, origin.Port), connector.StreamOptions{Name: name, Origin: origin}
}

// PeerAddresser, which is a connector type's name, addresses an event to its `$TYPE.peer`. The
// envelope is a PeerKey, or empty if the event names no peer.
type PeerAddresser string

// Address implements connector.Addresser.
func (kind PeerAddresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	peer, _ := e.Meta.Get(string(kind), "peer")
	if peer.IsNull() {
		return dst, nil
	}
	host, _ := peer.Get("host")
	port, _ := peer.Get("port")
	if host.Kind() != value.KindString || port.Kind() != value.KindInt || port.Int() < 0 || port.Int() > math.MaxUint16 {
		return dst, errors.New("`$" + string(kind) + ".peer` must be a record with a `host` and a `port`")
	}
	return AppendPeerKey(dst, host.Str(), int(port.Int())), nil
}
