package clients

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"temblor/agent/apptest"
)

func TestTCPOutagesLoseNothing(t *testing.T) {
	t.Parallel()
	address, listen := reserve(t)
	p := relay(t, sink("tcp_client", `"url": %q`, address))
	feed(t, p, numbered(0, 1000, 100))
	p.AwaitLog(`cannot deliver.*refused`)
	listener := listen()
	// The peer closes each connection once it has a round of lines.
	for round := range 3 {
		conn, want := accept(t, listener), numbered(1000*round, 1000*round+1000, 100)
		got := make([]byte, len(want))
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
			t.Fatalf("round %d: %v: %.100s", round, err, got)
		}
		apptest.Must(t, conn.Close())
		feed(t, p, numbered(1000*round+1000, 1000*round+2000, 100))
	}
	gather(listener).Expect(t, numbered(3000, 4000, 100))
	if log := p.Stop().Stderr; !strings.Contains(log, "delivering again") {
		t.Errorf("the end of the fault is not in:\n%s", log)
	}
}

func TestTCPResendsWhatThePeerNeverAcknowledged(t *testing.T) {
	t.Parallel()
	const size = 100
	address, listener := listening(t)
	p := relay(t, sink("tcp_client", `"url": %q`, address))
	conn, all := accept(t, listener).(*net.TCPConn), numbered(0, 30_000, size)
	go func() { _, _ = p.Stdin.WriteString(all) }()
	// The peer reads nothing, and dies with its receive buffer full.
	raw, err := conn.SyscallConn()
	apptest.Must(t, err)
	held := 0
	apptest.Eventually(t, "the buffer to fill", func() bool {
		before := held
		time.Sleep(300 * time.Millisecond)
		apptest.Must(t, raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }))
		return held > 0 && held == before
	})
	apptest.Must(t, conn.Close())
	got := gather(listener)
	apptest.Eventually(t, "the last line", func() bool { return strings.HasSuffix(got.String(), all[len(all)-size:]) })
	if skipped := len(all) - len(got.String()); skipped > held || skipped%size != 0 || got.String() != all[skipped:] {
		t.Errorf("the peer had %d bytes, and the next connection began at %d", held, skipped)
	}
}

func TestTCPWaitsForAPeerThatIsOnlySlow(t *testing.T) {
	t.Parallel()
	address, listener := listening(t)
	p := relay(t, sink("tcp_client", `"url": %q, "timeout": "500ms"`, address))
	conn, all := accept(t, listener), numbered(0, 100_000, 100)
	go func() { _, _ = p.Stdin.WriteString(all) }()
	time.Sleep(2500 * time.Millisecond)
	got := new(apptest.Text)
	go func() { _, _ = io.Copy(got, conn) }()
	got.Expect(t, all)
}

// Each round fills the kernel's buffers from empty, so that a worker's own write stops within a message.
func TestAWriteThatWasCutShortIsCarriedOn(t *testing.T) {
	t.Parallel()
	const each = 6001
	path := filepath.Join(t.TempDir(), "s")
	listener := apptest.Listen(t, "unix", path)
	p := relay(t, sink("unix_socket_client", `"path": %q`, path))
	conn := accept(t, listener)
	for round := range 20 {
		want := numbered(round*each, round*each+each, 100)
		go func() { _, _ = p.Stdin.WriteString(want) }()
		time.Sleep(20 * time.Millisecond) // for the buffers to fill
		got := make([]byte, len(want))
		_, err := io.ReadFull(conn, got)
		apptest.Must(t, err)
		apptest.Same(t, string(got), want)
	}
}

func TestTCPFailsOverAndReturns(t *testing.T) {
	t.Parallel()
	first, listen := reserve(t)
	second, listener := listening(t)
	spare := gather(listener)
	p := relay(t, sink("tcp_client", `"url": [%q, %q]`, first, second))
	feed(t, p, numbered(0, 10, 20))
	spare.Expect(t, numbered(0, 10, 20))
	preferred, sent := gather(listen()), 10
	apptest.Eventually(t, "the first endpoint to be used", func() bool {
		feed(t, p, numbered(sent, sent+1, 20))
		sent++
		return preferred.Count() > 0
	})
	apptest.Eventually(t, "the rest", func() bool { return spare.Count()+preferred.Count() >= sent })
	if spare.String()+preferred.String() != numbered(0, sent, 20) {
		t.Errorf("the second got\n%sand the first\n%s", spare, preferred)
	}
}

func TestTCPResponsesAreReadToTheEnd(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		address, listener := listening(t)
		settings := `"tls": false`
		if secure {
			listener, settings = tls.NewListener(listener, serverTLS()), trusting(t)
		}
		p := relay(t, sink("tcp_client", `"url": %q, %s`, address, settings), show("out", `[event, $tcp_client]`))
		conn, all := accept(t, listener), numbered(0, 5000, 100)
		go func() {
			_, _ = io.WriteString(conn, "\"hello\"\n")
			got, _ := io.ReadAll(conn) // which ends at the half-close
			_, _ = fmt.Fprintln(conn, string(got) == all)
			_ = conn.Close()
		}()
		meta := fmt.Sprintf(`{"tls":%v,"peer":{"host":"127.0.0.1","port":%d}}`, secure, listener.Addr().(*net.TCPAddr).Port)
		p.Stdout.Expect(t, `["hello",`+meta+"]\n")
		feed(t, p, all)
		apptest.Eventually(t, "standard input to be read", func() bool {
			unread, _ := unix.IoctlGetInt(int(p.Stdin.Fd()), unix.TIOCINQ)
			return unread == 0
		})
		if got := p.Stop().Stdout; !strings.HasSuffix(got, "[true,"+meta+"]\n") {
			t.Errorf("got %s", got)
		}
	}
}

func TestARefusedClientCertificateLosesNothing(t *testing.T) {
	t.Parallel()
	address, listen := reserve(t)
	p := relay(t, sink("tcp_client", `"url": %q, %s`, address, trusting(t)))
	feed(t, p, "1\n")
	p.AwaitLog(`cannot deliver`)
	listener, strict := listen(), serverTLS()
	strict.ClientAuth = tls.RequireAnyClientCert
	// In TLS 1.3 the client has finished its handshake, and sends, before it hears of this.
	conn := accept(t, listener)
	began := time.Now()
	if tls.Server(conn, strict).Handshake() == nil {
		t.Fatal("the handshake should fail")
	}
	if time.Since(began) > 40*time.Millisecond {
		t.Skip("this machine is too busy to refuse a connection within its probation")
	}
	gather(tls.NewListener(listener, serverTLS())).Expect(t, "1\n")
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	p := home.Serve(apptest.Relay(stdin, apptest.Passthrough, sink("unix_socket_client", `"path": "s"`), show("out", `[event, $unix_socket_client.peer]`)))
	feed(t, p, "1\n2\n")
	p.AwaitLog(`cannot deliver`)
	listener, err := net.Listen("unix", home.Path("s"))
	apptest.Must(t, err)
	defer listener.Close()
	conn := accept(t, listener)
	_, err = io.CopyN(conn, struct{ io.Reader }{conn}, 4)
	apptest.Must(t, err)
	p.Stdout.Expect(t, "[1,\"s\"]\n[2,\"s\"]\n")
	apptest.Must(t, conn.Close())
	feed(t, p, "3\n")
	gather(listener).Expect(t, "3\n")
}

func TestUDP(t *testing.T) {
	t.Parallel()
	peer, err := net.ListenPacket("udp", "127.0.0.1:0")
	apptest.Must(t, err)
	defer peer.Close()
	// A socket that is connected elsewhere keeps its port, and refuses everyone else.
	closed, err := net.Dial("udp", peer.LocalAddr().String())
	apptest.Must(t, err)
	defer closed.Close()
	got := new(apptest.Text)
	go func() {
		buffer := make([]byte, 1<<16)
		for n, _, err := peer.ReadFrom(buffer); err == nil; n, _, err = peer.ReadFrom(buffer) {
			_, _ = got.Write(append(buffer[:n], '\n'))
		}
	}()
	p := relay(t, sink("udp_client", `"url": [%q, %q]`, closed.LocalAddr(), peer.LocalAddr()), show("err", "event.error"))
	feed(t, p, numbered(0, 20, 50)+numbered(0, 1, 70_001)+numbered(20, 40, 50))
	got.Expect(t, numbered(0, 40, 50))
	if lines := p.Stdout.AwaitLines(t, 1); len(lines) != 1 || !strings.Contains(lines[0], "70000 bytes are too many") {
		t.Errorf("got %q", lines)
	}
	p.AwaitLog(`cannot deliver.*` + syscall.ECONNREFUSED.Error())
}
