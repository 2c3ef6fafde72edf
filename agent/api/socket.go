package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"temblor/agent/statedir"
)

// SocketName is the control socket's name, in the state folder or the runtime folder.
const SocketName = "control.sock"

// ListenControl locks the state folder and serves every route on the control socket. Under systemd
// the socket is in the runtime folder, and the state folder has a link to it.
func (s *Server) ListenControl(state *statedir.Dir) error {
	if err := state.Lock(); err != nil {
		return err
	}
	inState := filepath.Join(state.Path, SocketName)
	// The lock is ours, so whatever is there is stale.
	_ = os.Remove(inState)
	path := inState
	if folder, _, _ := strings.Cut(os.Getenv("RUNTIME_DIRECTORY"), ":"); filepath.IsAbs(folder) && claim(folder) {
		path = filepath.Join(folder, SocketName)
	}
	listener, err := listenPrivately(path)
	if err != nil {
		return fmt.Errorf("cannot make the control socket %s: %w", path, err)
	}
	s.leftovers = append(s.leftovers, path)
	if path != inState && os.Symlink(path, inState) == nil {
		s.leftovers = append(s.leftovers, inState)
	}
	s.serve(listener, &http.Server{Handler: routes(&s.control)})
	return nil
}

// claim reports whether a runtime folder is free for our socket. The variable that names it is
// inherited, so it can be another service's.
func claim(folder string) bool {
	path := filepath.Join(folder, SocketName)
	conn, err := dial(context.Background(), path)
	switch {
	case err == nil:
		_ = conn.Close()
		return false
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path) == nil
	default:
		return errors.Is(err, fs.ErrNotExist) && unix.Access(folder, unix.W_OK) == nil
	}
}

func (s *Server) removeSocket() {
	for _, path := range s.leftovers {
		_ = os.Remove(path)
	}
	s.leftovers = nil
}

func listenPrivately(path string) (net.Listener, error) {
	// Linux gives the file the mode that the socket has before it is bound, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		var err error
		return errors.Join(conn.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	return withShortPath(path, func(short string) (net.Listener, error) {
		listener, err := config.Listen(context.Background(), "unix", short)
		if l, ok := listener.(*net.UnixListener); ok {
			l.SetUnlinkOnClose(false) // the short path will mean something else by then
		}
		return listener, err
	})
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", short) })
}

// withShortPath calls use with a name for path that fits in a socket's address.
func withShortPath[T any](path string, use func(short string) (T, error)) (none T, err error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) && path[0] != '@' {
		return use(path)
	}
	folder, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return none, err
	}
	defer unix.Close(folder)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder, filepath.Base(path)))
}
