package socket

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

const unixKind = "unix_socket_server"

type unixConfig struct {
	Path        string       `config:"path,required" doc:"Where to make the socket. One that starts with @ is abstract."`
	Permissions *permissions `config:"permissions" doc:"The socket's mode, as chmod writes it: \"=660\" or \"ug=rw\". Without it the umask decides."`
	streamConfig
}

// UnixServerType returns the `unix_socket_server` connector type.
func UnixServerType() connector.Type {
	var defaults unixConfig
	defaults.ReplyConfig = listen.DefaultReplies()
	return connector.Define(connector.Type{
		Name: unixKind,
		Doc: "Is `tcp_server` for a Unix stream socket. The metadata is `$unix_socket_server = {\"path\": ..., \"peer\": number}`, " +
			"and replies go by that `peer`. A socket left at the path by a process that has ended is replaced; " +
			"anything else there is left alone, and is an error.",
	}, defaults, newUnixServer)
}

func newUnixServer(c unixConfig, env *connector.Env) (*connector.Connector, error) {
	if longest := len(unix.RawSockaddrUnix{}.Path) - 1; c.Path == "" || len(c.Path) > longest {
		return nil, config.Invalid("path", fmt.Sprintf("a socket's path has from 1 to %d bytes", longest))
	}
	if c.abstract() && c.Permissions != nil {
		return nil, config.Invalid("permissions", "an abstract socket has none")
	}
	// The kernel queues only a few hundred small writes for a Unix socket.
	s := &server{env: env, replies: c.ReplyConfig, bind: c.listen, pacer: listen.Pacer{Plenty: 8 << 10}}
	host, _ := os.Hostname()
	origin := event.Origin{Scheme: "tremor-unix-socket-server", Host: host, Path: []string{c.Path}}
	var accepted uint64
	s.identify = func(net.Conn) ([]byte, connector.StreamOptions) {
		accepted++
		peer := accepted
		meta := func() value.Value {
			var heap *value.Arena
			fields := heap.NewRecord(2)
			fields.Set("path", value.String(c.Path))
			fields.Set("peer", value.Uint(peer))
			return listen.Meta(heap, unixKind, fields)
		}
		return binary.BigEndian.AppendUint64(nil, peer), connector.StreamOptions{Name: fmt.Sprintf("%s#%d", c.Path, peer), Origin: origin, Meta: meta}
	}
	return s.connector(unixAddresser{})
}

func (c unixConfig) abstract() bool { return strings.HasPrefix(c.Path, "@") }

func (c unixConfig) listen() (listen.Listener, *tls.Config, error) {
	if !c.abstract() {
		if err := removeStale(c.Path); err != nil {
			return nil, nil, err
		}
	}
	var binder net.ListenConfig
	if c.Permissions != nil {
		// The file gets the socket's own mode, less the umask, so it is never more open than was asked.
		binder.Control = func(_, _ string, socket syscall.RawConn) (err error) {
			failed := socket.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), uint32(*c.Permissions)) })
			return errors.Join(failed, err)
		}
	}
	listener, err := binder.Listen(context.Background(), "unix", c.Path)
	if err != nil {
		return nil, nil, err
	}
	if c.Permissions != nil {
		if err := os.Chmod(c.Path, fs.FileMode(*c.Permissions)); err != nil {
			return nil, nil, errors.Join(err, listener.Close())
		}
	}
	return listener.(*net.UnixListener), nil, nil
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // there is nothing to remove, or binding says what is wrong
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	conn, err := net.Dial("unix", path)
	if errors.Is(err, unix.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("%s may be in use: %w", path, err)
	}
	_ = conn.Close()
	return fmt.Errorf("%s is in use by another listener", path)
}

type unixAddresser struct{}

func (unixAddresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	peer, _ := e.Meta.Get(unixKind, "peer")
	switch {
	case peer.IsNull():
		return dst, nil
	case peer.Kind() != value.KindInt:
		return dst, errors.New("`$unix_socket_server.peer` must be an integer")
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(peer.Int())), nil
	}
}
