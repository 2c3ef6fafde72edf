package endpoint

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// SocketOptions is the `socket_options` setting.
type SocketOptions struct {
	ReusePort    bool  `config:"SO_REUSEPORT" doc:"Let other sockets bind the same port, and share its traffic."`
	ReuseAddress *bool `config:"SO_REUSEADDR" doc:"Bind a port that was just in use. On for TCP; off for UDP, where it lets a second process take the traffic."`
	NoDelay      *bool `config:"TCP_NODELAY" doc:"Send small writes at once. On unless set."`
}

// Control sets the options that come before binding. It fits net.ListenConfig and net.Dialer.
func (o SocketOptions) Control(network, _ string, socket syscall.RawConn) error {
	reuseAddress := strings.HasPrefix(network, "tcp")
	if o.ReuseAddress != nil {
		reuseAddress = *o.ReuseAddress
	}
	var failed error
	err := socket.Control(func(fd uintptr) {
		failed = errors.Join(setFlag(fd, unix.SO_REUSEADDR, reuseAddress), setFlag(fd, unix.SO_REUSEPORT, o.ReusePort))
	})
	return errors.Join(err, failed)
}

// WantsNoDelay is the argument for net.TCPConn.SetNoDelay, which Go turns on for each new connection.
func (o SocketOptions) WantsNoDelay() bool { return o.NoDelay == nil || *o.NoDelay }

func setFlag(fd uintptr, option int, on bool) error {
	flag := 0
	if on {
		flag = 1
	}
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option, flag))
}
