package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// mostDatagrams is the most that one sendmmsg takes.
const mostDatagrams = 1024

// UDPConfig configures a udp_client.
type UDPConfig struct {
	URL     deliver.Endpoints[endpoint.Address] `config:"url,required" doc:"The host:port to send to, or a list of them in order of preference."`
	Bind    *endpoint.Address                   `config:"bind" doc:"The local address to send from."`
	Options endpoint.SocketOptions              `config:"socket_options" doc:"Options of the socket."`
}

// UDPClientType returns the udp_client connector.
func UDPClientType() connector.Type {
	return connector.Define(connector.Type{Name: "udp_client", Doc: "Sends each event as one datagram. One that is too large is rejected. " +
		"While the peer's host reports that nothing listens, events are held and retried, or go to the next URL of a list. " +
		"UDP reports no other loss: an event counts as delivered once it is sent.",
	}, UDPConfig{}, func(c UDPConfig, env *connector.Env) (*connector.Connector, error) {
		for _, address := range c.URL {
			if address.Port == 0 {
				return nil, config.Invalid("url", `it needs a port, as in "localhost:8125"`)
			}
		}
		return &connector.Connector{Sink: udpClient{c, env}}, nil
	})
}

type udpClient struct {
	UDPConfig
	env *connector.Env
}

func (c udpClient) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	d := &datagrams{UDPConfig: c.UDPConfig}
	d.transmit = d.sendmmsg
	defer d.close()
	deliver.Run(ctx, c.env, out, d, deliver.Options{Endpoints: c.URL.Names(), MaxMessages: mostDatagrams})
	return nil
}

// mmsghdr is the kernel's structure of that name.
type mmsghdr struct {
	header unix.Msghdr
	sent   uint32
}

// datagrams is the deliver.Confirmer of a connected UDP socket, which is where the kernel reports a refusal.
type datagrams struct {
	UDPConfig
	socket    *net.UDPConn
	raw       syscall.RawConn
	unwatch   func() bool
	endpoint  int
	probation time.Time // until which a refusal of the first datagrams may be on its way

	vectors  []unix.Iovec
	headers  []mmsghdr
	transmit func(fd uintptr) bool
	request  *deliver.Request
	next     int // of its messages
	sent     int // bytes, not yet confirmed
	failure  error
}

func (d *datagrams) dial(ctx context.Context, endpoint int) (err error) {
	d.close()
	dialer := net.Dialer{Timeout: DefaultTimeout, Control: d.Options.Control}
	if d.Bind != nil {
		if dialer.LocalAddr, err = net.ResolveUDPAddr("udp", d.Bind.String()); err != nil {
			return err
		}
	}
	conn, err := dialer.DialContext(ctx, "udp", d.URL[endpoint].String())
	if err != nil {
		return err
	}
	d.socket, d.endpoint, d.probation = conn.(*net.UDPConn), endpoint, time.Now().Add(shortestProbation)
	d.unwatch = context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Unix(1, 0)) })
	d.raw, err = d.socket.SyscallConn()
	return err
}

func (d *datagrams) close() {
	if d.socket != nil {
		_, _ = d.unwatch(), d.socket.Close()
		d.socket = nil
	}
}

func (d *datagrams) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if d.socket == nil || d.endpoint != r.Endpoint {
		if err := d.dial(ctx, r.Endpoint); err != nil {
			return deliver.Failed(err)
		}
	}
	if len(d.headers) < r.Len() {
		room := min(2*r.Len(), mostDatagrams)
		d.vectors, d.headers = make([]unix.Iovec, room), make([]mmsghdr, room)
	}
	for i, m := range r.Messages() {
		d.vectors[i].Base = unsafe.SliceData(m.Payload)
		d.vectors[i].SetLen(len(m.Payload))
		d.headers[i].header = unix.Msghdr{Iov: &d.vectors[i], Iovlen: 1}
	}
	d.request, d.next = r, 0
	if err := d.raw.Write(d.transmit); err != nil {
		d.failure = err
	}
	clear(d.vectors[:r.Len()])
	return deliver.Result{Verdict: deliver.Sent}
}

// sendmmsg sends the rest of the request. It returns false to wait for room.
func (d *datagrams) sendmmsg(fd uintptr) bool {
	for d.next < d.request.Len() && d.failure == nil {
		n, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, fd, uintptr(unsafe.Pointer(&d.headers[d.next])), uintptr(d.request.Len()-d.next), 0, 0, 0)
		switch errno {
		case 0:
			for range n {
				d.sent += int(d.vectors[d.next].Len)
				d.next++
			}
		case unix.EAGAIN:
			return false
		case unix.EINTR:
		case unix.EMSGSIZE:
			// A smaller datagram gets this as news that the path's MTU has shrunk, and goes if tried again.
			if size := d.vectors[d.next].Len; size > largestDatagram {
				d.request.Refuse(d.next, fmt.Errorf("%d bytes are too many for one datagram, which holds %d", size, largestDatagram))
				d.next++
			} else {
				d.failure = os.NewSyscallError("sendmmsg", errno)
			}
		default:
			d.failure = os.NewSyscallError("sendmmsg", errno)
		}
	}
	return true
}

// largestDatagram is what IPv4 can carry.
const largestDatagram = 65507

func (d *datagrams) Confirm(bool) (bytes int, lost error) {
	if d.socket == nil {
		return 0, nil
	}
	if d.failure == nil {
		_ = d.raw.Control(func(fd uintptr) {
			if pending, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); pending != 0 && pending != int(unix.EMSGSIZE) {
				d.failure = os.NewSyscallError("sendmmsg", unix.Errno(pending))
			}
		})
	}
	if d.failure == nil && time.Now().Before(d.probation) {
		return 0, nil
	}
	bytes, lost, d.sent, d.failure = d.sent, d.failure, 0, nil
	if lost != nil {
		d.close()
	}
	if errors.Is(lost, unix.ECONNREFUSED) || errors.Is(lost, unix.EHOSTUNREACH) {
		bytes = 0
	}
	return bytes, lost
}
