package durable

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"temblor/agent/apptest"
)

// receiver is a TCP or HTTP server that counts JSON lines which begin {"n":NUMBER, and can go down.
type receiver struct {
	connector string
	t         *testing.T
	sound     func(line []byte) bool
	address   string

	mu       sync.Mutex
	down     bool
	listener *net.TCPListener
	conns    []*net.TCPConn
	seen     []bool
	counts   tally
}

type tally struct{ distinct, duplicates, corrupted int }

func newReceiver(t *testing.T, protocol string, sound func(line []byte) bool) *receiver {
	r := &receiver{t: t, sound: sound}
	const reconnect = `reconnect = {"retry": {"interval_ms": 20, "max_interval_ms": 100}}`
	if protocol == "http" {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		r.connector = fmt.Sprintf(`http_client with codec = "json", %s, config = {"url": "%s", "batch": {}} end`, reconnect, server.URL)
		return r
	}
	r.address = apptest.FreeAddress(t)
	r.connector = fmt.Sprintf(`tcp_client with codec = "json", postprocessors = ["separate"], %s, config = {"url": "%s"} end`, reconnect, r.address)
	r.setDown(false)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	down := r.down
	r.mu.Unlock()
	if down || err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for line := range bytes.Lines(body) {
		r.count(bytes.TrimSuffix(line, []byte("\n")))
	}
}

// setDown is graceful: it ends its own half of each connection, and reads the other to its end.
func (r *receiver) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.down = down; {
	case r.address == "" || down == (r.listener == nil):
	case down:
		r.closeListener()
		for _, conn := range r.conns {
			_ = conn.CloseWrite()
		}
		r.listener, r.conns = nil, nil
	default:
		r.listener = apptest.Listen(r.t, "tcp", r.address).(*net.TCPListener)
		r.t.Cleanup(func() { r.setDown(true) })
		go apptest.Accept(r.listener, r.take)
	}
}

// closeListener first takes on the connections that the kernel has accepted: closing would discard
// what they have been sent, which no TCP sender can learn of.
func (r *receiver) closeListener() {
	raw, err := r.listener.SyscallConn()
	apptest.Must(r.t, err)
	apptest.Must(r.t, raw.Control(func(fd uintptr) {
		for {
			waiting, _, err := syscall.Accept4(int(fd), syscall.SOCK_CLOEXEC)
			if err != nil {
				_ = syscall.Shutdown(int(fd), syscall.SHUT_RD)
				return
			}
			go r.read(os.NewFile(uintptr(waiting), "connection"))
		}
	}))
	_ = r.listener.Close()
}

func (r *receiver) take(conn net.Conn) {
	go r.read(conn)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns = append(r.conns, conn.(*net.TCPConn))
}

// read ignores a last line that a kill cut short.
func (r *receiver) read(conn io.ReadCloser) {
	defer conn.Close()
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		r.count(line[:len(line)-1])
	}
}

func numberOf(line []byte) (int, error) {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"n":`)), []byte(","))
	return strconv.Atoi(string(digits))
}

func (r *receiver) count(line []byte) {
	n, err := numberOf(line)
	sound := err == nil && r.sound(line)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !sound {
		r.counts.corrupted++
		return
	}
	if n >= len(r.seen) {
		r.seen = append(r.seen, make([]bool, n+1-len(r.seen))...)
	}
	if r.seen[n] {
		r.counts.duplicates++
	} else {
		r.seen[n] = true
		r.counts.distinct++
	}
}

func (r *receiver) tally() tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}
