package listeners

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

// lines is a listener of the given type for JSON lines. settings is more keys, each after a comma.
func lines(kind, settings string) string {
	return kind + ` with codec = "json", preprocessors = ["separate"], postprocessors = ["separate"],
		config = {"url": "127.0.0.1:0"` + settings + `} end`
}

// faultsToFile writes the source's `err` port to the file that awaitFault reads.
const faultsToFile = `define connector faults from file with codec = "json", postprocessors = ["separate"],
		config = {"path": "faults", "mode": "append"} end;
	create connector faults;
	define pipeline report pipeline select event from in into out; end;
	create pipeline report;
	connect /connector/source/err to /pipeline/report;
	connect /pipeline/report to /connector/faults;`

func awaitFault(t *testing.T, home *Home, text string) {
	t.Helper()
	Eventually(t, "the fault "+text, func() bool { return strings.Contains(home.Read("faults"), text) })
}

// printing returns a flow that prints what query makes of the source's events.
func printing(source, query string) string { return Relay(source, query, Stdout, faultsToFile) }

// answering returns a flow that sends what query makes of the source's events back to it.
func answering(source, query string, more ...string) string {
	return strings.Replace(Relay(source, query, Stdout, append(more, faultsToFile)...),
		"connect /pipeline/job to /connector/sink;", "connect /pipeline/job to /connector/source;", 1)
}

func dial(t testing.TB, network, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, address)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	Must(t, conn.SetDeadline(time.Now().Add(Patience)))
	return conn
}

func finishSending(t testing.TB, conn net.Conn) {
	t.Helper()
	Must(t, conn.(interface{ CloseWrite() error }).CloseWrite())
}

func readAll(t testing.TB, r io.Reader) string {
	t.Helper()
	all, err := io.ReadAll(r)
	Must(t, err)
	return string(all)
}

// expect reads as many bytes as want has.
func expect(t testing.TB, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	Must(t, err)
	Same(t, string(got), want)
}

const paddedSize = 1000

// padded returns numbered JSON lines of paddedSize bytes each.
func padded(from, to int) string {
	var text strings.Builder
	padding := strings.Repeat("x", paddedSize-len(`{"n":"00000000","pad":""}`+"\n"))
	for n := from; n < to; n++ {
		fmt.Fprintf(&text, `{"n":"%08d","pad":"%s"}`+"\n", n, padding)
	}
	return text.String()
}

// sendUntilBlocked writes padded lines until conn takes no more. It returns how many it began, and
// the bytes of those that it has yet to write.
func sendUntilBlocked(t *testing.T, conn net.Conn) (count int, rest string) {
	t.Helper()
	const step, most = 100, 100_000
	for ; count < most; count += step {
		chunk := padded(count, count+step)
		Must(t, conn.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
		n, err := io.WriteString(conn, chunk)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			Must(t, conn.SetWriteDeadline(time.Now().Add(Patience)))
			return count + step, chunk[n:]
		}
		Must(t, err)
	}
	t.Fatal("the sender was never made to wait")
	return 0, ""
}

func descriptors(t *testing.T, agent *Process) int {
	t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.PID()))
	Must(t, err)
	return len(open)
}

func stopCleanly(t *testing.T, agent *Process) Result {
	t.Helper()
	result := agent.Stop()
	if result.Status != 0 {
		t.Errorf("the status is %d", result.Status)
	}
	return result
}

// The settings for the files that certify writes.
const (
	withTLS       = `, "tls": {"cert": "cert.pem", "key": "key.pem"}`
	withMutualTLS = `, "tls": {"cert": "cert.pem", "key": "key.pem", "cafile": "cert.pem"}`
)

// certify writes a self-signed certificate for loopback, and returns a client that trusts and shows it.
func certify(t testing.TB, home *Home) *tls.Config {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	home.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	home.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(home.Read("cert.pem")))
	return &tls.Config{
		RootCAs: trusted, ServerName: "127.0.0.1",
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, settings, want string }{
		{"tcp_server", `"url": "localhost"`, "the port is missing"},
		{"tcp_server", `"url": ":70000"`, "from 0 to 65535"},
		{"tcp_server", `"url": ":0", "write_timeout": 0`, "more than zero"},
		{"tcp_server", `"url": ":0", "tls": {"cert": "c"}`, "`key` is missing"},
		{"udp_server", `"url": ":0", "socket_options": {"SO_REUSEPROT": true}`, "SO_REUSEPORT"},
		{"unix_socket_server", `"path": "s", "permissions": "rw"`, "expected a mode"},
		{"ws_server", `"url": "wss://localhost:0"`, "needs the `tls` setting"},
		{"http_server", `"url": "ftp://localhost:0"`, "unknown scheme"},
		{"http_server", `"url": ":0", "mime_mapping": {"a/b": "jsno"}`, "json"},
	} {
		home := NewHome(t)
		home.Write("main.troy", Relay(c.kind+` with codec = "json", config = {`+c.settings+`} end`, Passthrough, Stdout))
		result := home.Run("", "check", "main.troy")
		if Contains(t, result.Stderr, "main.troy:3:", c.want); result.Status != 1 {
			t.Errorf("%s: the status is %d", c.settings, result.Status)
		}
	}
}

// freeze stops the agent until it is sent SIGCONT, so that input piles up in the kernel.
func freeze(t *testing.T, agent *Process) {
	t.Helper()
	agent.Signal(syscall.SIGSTOP)
	Eventually(t, "the agent to stop", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID()))
		Must(t, err)
		return strings.Contains(string(status), "(stopped)")
	})
}
