package socket

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"temblor/ingest/listen"
)

// bell stands between a socket and Go's poller, which would otherwise wake a thread for every
// datagram, even while the reader naps. It is an epoll set of that one socket, and can be muted.
type bell struct {
	*os.File
	set, socket int
	muted       bool
}

// newBell takes conn's socket away from the poller. It closes conn unless it fails.
func newBell(conn *net.UDPConn) (*bell, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	b := &bell{set: set}
	if err = unix.SetNonblock(set, true); err == nil {
		err = listen.Control(conn, func(fd int) (err error) {
			b.socket, err = duplicate(fd)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(set))
	}
	b.File = os.NewFile(uintptr(set), "epoll")
	if err := b.watch(unix.EPOLL_CTL_ADD, unix.EPOLLIN); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	_ = conn.Close()
	return b, nil
}

func (b *bell) watch(operation int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(b.set, operation, b.socket, &unix.EpollEvent{Events: events}))
}

// mute stops or starts the ringing. Once started, it rings for what came meanwhile. A nil bell does nothing.
func (b *bell) mute(muted bool) error {
	if b == nil || b.muted == muted {
		return nil
	}
	if b.muted = muted; muted {
		return b.watch(unix.EPOLL_CTL_MOD, 0)
	}
	return b.watch(unix.EPOLL_CTL_MOD, unix.EPOLLIN)
}

// Close closes the socket too.
func (b *bell) Close() error { return errors.Join(b.File.Close(), unix.Close(b.socket)) }
