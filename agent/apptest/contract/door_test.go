package contract

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"

	. "temblor/agent/apptest"
)

// door is a listener whose socket can go away and come back, while the server behind it stays.
type door struct {
	r                *rig
	network, address string
	arrivals         chan net.Conn
	closed           context.Context
	end              context.CancelFunc

	mu      sync.Mutex
	socket  net.Listener
	entered []net.Conn
}

// newDoor returns a door that is down.
func newDoor(r *rig, network string) *door {
	d := &door{r: r, network: network, address: r.Path("socket"), arrivals: make(chan net.Conn)}
	if network == "tcp" {
		d.address = FreeAddress(r.t)
	}
	d.closed, d.end = context.WithCancel(context.Background())
	r.t.Cleanup(func() { _ = d.Close() })
	return d
}

func (d *door) up() {
	socket := Listen(d.r.t, d.network, d.address)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.socket = socket
	go Accept(socket, func(conn net.Conn) {
		d.mu.Lock()
		d.entered = append(d.entered, conn)
		late := d.socket != socket
		if d.mu.Unlock(); late {
			_ = conn.Close()
		} else {
			go d.admit(conn)
		}
	})
}

func (d *door) admit(conn net.Conn) {
	select {
	case d.arrivals <- conn:
	case <-d.closed.Done():
		_ = conn.Close()
	}
}

// down shuts the sockets as well as closing them, since a child process may hold a copy for a moment.
func (d *door) down() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.socket != nil {
		shut(d.socket.(syscall.Conn))
		_ = d.socket.Close()
	}
	for _, conn := range d.entered {
		shut(conn.(syscall.Conn))
		_ = conn.Close()
	}
	d.socket, d.entered = nil, nil
}

func shut(socket syscall.Conn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
}

// dial is the test's own way in, which is never down.
func (d *door) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	d.admit(far)
	return near, nil
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.arrivals:
		return conn, nil
	case <-d.closed.Done():
		return nil, net.ErrClosed
	}
}

func (d *door) Addr() net.Addr {
	address, _ := net.ResolveTCPAddr("tcp", d.address)
	return address
}

func (d *door) Close() error {
	d.end()
	d.down()
	return nil
}

func httpDoor(r *rig, handler http.HandlerFunc) *door {
	d := newDoor(r, "tcp")
	ServeHTTP(r.t, d, handler)
	return d
}
