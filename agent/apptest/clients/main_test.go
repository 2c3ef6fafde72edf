// Package clients tests the sinks that write to files, sockets and HTTP servers, through the binary.
package clients

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"temblor/agent/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const stdin = `stdio with codec = "json", preprocessors = ["separate"] end`

// sink defines a JSON connector that retries quickly.
func sink(kind, settings string, args ...any) string {
	return kind + ` with codec = "json", reconnect = {"retry": {"interval_ms": 10, "max_interval_ms": 50}}, config = {` + fmt.Sprintf(settings, args...) + `} end`
}

// show prints what a query makes of the events at one of the sink's ports.
func show(port, expression string) string {
	return fmt.Sprintf(`define connector print_%[1]s from %[3]s; create connector print_%[1]s;
		define pipeline show_%[1]s pipeline select %[2]s from in into out; end; create pipeline show_%[1]s;
		connect /connector/sink/%[1]s to /pipeline/show_%[1]s; connect /pipeline/show_%[1]s to /connector/print_%[1]s;`, port, expression, apptest.Stdout)
}

// script is a query that runs statements on each event.
func script(statements string) string {
	return "define script s script " + statements + " end; create script s; select event from in into s; select event from s into out;"
}

// relay serves a flow from standard input to a sink.
func relay(t *testing.T, sink string, more ...string) *apptest.Process {
	t.Helper()
	return apptest.NewHome(t).Serve(apptest.Relay(stdin, apptest.Passthrough, sink, more...))
}

func feed(t *testing.T, p *apptest.Process, lines string) {
	t.Helper()
	apptest.Must(t, p.Stdin.SetWriteDeadline(time.Now().Add(apptest.Patience)))
	_, err := p.Stdin.WriteString(lines)
	apptest.Must(t, err)
}

// numbered returns lines from..to, each of size bytes.
func numbered(from, to, size int) string {
	var lines strings.Builder
	padding := strings.Repeat("x", size-11)
	for i := from; i < to; i++ {
		fmt.Fprintf(&lines, "\"%08d%s\"\n", i, padding)
	}
	return lines.String()
}

// reserve returns a loopback address that is this test's alone and refuses connections until listen is called.
func reserve(t *testing.T) (address string, listen func() net.Listener) {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	apptest.Must(t, err)
	file := os.NewFile(uintptr(fd), "reserved")
	t.Cleanup(func() { _ = file.Close() })
	apptest.Must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	apptest.Must(t, err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), func() net.Listener {
		apptest.Must(t, syscall.Listen(fd, 128))
		listener, err := net.FileListener(file)
		apptest.Must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
}

func listening(t *testing.T) (string, net.Listener) {
	t.Helper()
	address, listen := reserve(t)
	return address, listen()
}

func accept(t *testing.T, listener net.Listener) net.Conn {
	t.Helper()
	conn, err := listener.Accept()
	apptest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// gather reads each connection to its end, one after another.
func gather(listener net.Listener) *apptest.Text {
	got := new(apptest.Text)
	go apptest.Accept(listener, got.Gather)
	return got
}

// identity is a certificate for 127.0.0.1 that no system trusts.
var identity = sync.OnceValue(func() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
})

func serverTLS() *tls.Config { return &tls.Config{Certificates: []tls.Certificate{identity()}} }

// trusting returns a `tls` setting that accepts identity.
func trusting(t *testing.T) string {
	home := apptest.NewHome(t)
	home.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: identity().Certificate[0]})))
	return fmt.Sprintf(`"tls": {"cafile": %q}`, home.Path("ca.pem"))
}

func TestAnUnknownAuthorityIsRefused(t *testing.T) {
	t.Parallel()
	for kind, settings := range map[string]string{"tcp_client": `"url": "%s", "tls": true`, "ws_client": `"url": "wss://%s"`, "http_client": `"url": "https://%s"`} {
		address, listener := listening(t)
		got := gather(tls.NewListener(listener, serverTLS()))
		p := relay(t, sink(kind, settings, address))
		feed(t, p, "1\n")
		if p.AwaitLog(`cannot deliver.*unknown authority`); got.String() != "" {
			t.Errorf("%s sent %q", kind, got)
		}
	}
}

func TestShutdownWithADeadSinkKeepsTheEvents(t *testing.T) {
	t.Parallel()
	refusing, _ := reserve(t)
	deaf, _ := listening(t) // which never accepts
	for name, definition := range map[string]string{
		"tcp refusing": sink("tcp_client", `"url": %q`, refusing), "tcp deaf": sink("tcp_client", `"url": %q`, deaf),
		"tls deaf": sink("tcp_client", `"url": %q, "tls": true`, deaf), "ws deaf": sink("ws_client", `"url": "ws://%s"`, deaf),
		"http refusing": sink("http_client", `"url": %q`, refusing), "http deaf": sink("http_client", `"url": %q, "batch": {}`, deaf),
		"unix absent": sink("unix_socket_client", `"path": "absent"`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := apptest.NewHome(t).Serve(apptest.Relay(stdin, apptest.Passthrough, definition), "--grace", "200ms")
			feed(t, p, numbered(0, 100, 10_000))
			if log := p.Stop().Stderr; !strings.Contains(log, "events undelivered") {
				t.Errorf("no count of what was not delivered in:\n%s", log)
			}
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for definition, want := range map[string]string{
		sink("tcp_client", `"url": []`):                                                  "the list is empty",
		sink("tcp_client", `"url": "tls://localhost:1"`):                                 "needs the `tls` setting",
		sink("udp_client", `"url": "localhost"`):                                         "needs a port",
		sink("ws_client", `"url": "ftp://localhost"`):                                    "unknown scheme",
		sink("http_client", `"url": "http://localhost", "tls": true`):                    "https://",
		sink("http_client", `"url": "localhost", "compression": "gzp"`):                  "gzip",
		sink("http_client", `"url": "localhost", "headers": {"a": "b\nc"}`):              "control characters",
		sink("http_client", `"url": "localhost", "on_status": {"4xx": "retry"}`):         "from 200 to 599",
		sink("http_client", `"auth": {"bearer": "token"}`):                               "set `url`",
		sink("http_client", `"url": ":1", "batch": {}, "mime_mapping": {"*/*": "yaml"}`): "set `codec`",
	} {
		home := apptest.NewHome(t)
		home.Write("main.troy", apptest.Relay(stdin, apptest.Passthrough, definition))
		if result := home.Run("", "check", "main.troy"); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want %q, got %+v", definition, want, result)
		}
	}
}
