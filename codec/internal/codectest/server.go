package codectest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Tool returns the path of a program from a Debian package, or skips the test.
func Tool(tb testing.TB, name, debianPackage string) string {
	tb.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	tb.Skipf("%s is not installed (Debian package %s)", name, debianPackage)
	return ""
}

// Listen returns a listener on a free loopback port, until the test ends.
func Listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	return listener
}

// FreeAddress returns a loopback address for a server to listen on.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener := Listen(tb)
	defer listener.Close()
	return listener.Addr().String()
}

// Serve runs a server until the test ends, and waits for it to listen at address. The path of a
// file that holds configuration is its last argument.
func Serve(tb testing.TB, address, configuration, program string, arguments ...string) {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "server.conf")
	if err := os.WriteFile(path, []byte(configuration), 0o600); err != nil {
		tb.Fatal(err)
	}
	server := exec.CommandContext(tb.Context(), program, append(arguments, path)...)
	server.Stderr = tb.Output()
	if err := server.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = server.Wait() }) // killed by the context
	for range 3000 {
		if connection, err := net.Dial("tcp", address); err == nil {
			connection.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	tb.Fatalf("%s does not listen on %s", program, address)
}
