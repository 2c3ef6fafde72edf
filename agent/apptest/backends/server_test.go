//go:build integration

package backends

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "temblor/agent/apptest"
)

// tool finds a program on PATH or in a folder where it is usually installed, or skips the test.
func tool(t *testing.T, name, folder, from string) string {
	t.Helper()
	for _, candidate := range []string{name, folder + "/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Skipf("%s is not installed (%s)", name, from)
	return ""
}

// freeAddress returns a loopback address that nothing listens on, with its parts.
func freeAddress(t *testing.T) (address, host, port string) {
	address = NewCollector(t).Address
	host, port, _ = strings.Cut(address, ":")
	return address, host, port
}

// daemon is a server that a test started.
type daemon struct {
	t     *testing.T
	ended chan struct{}
}

// startServer runs a program in a home until the test ends, and never as root, which OpenSearch refuses.
func startServer(t *testing.T, home *Home, program string, args ...string) daemon {
	t.Helper()
	var output Text
	server := exec.CommandContext(t.Context(), program, args...)
	server.Dir, server.Env, server.Stdout, server.Stderr = home.Dir, append(os.Environ(), home.Env...), &output, &output
	if os.Geteuid() == 0 {
		const nobody = 65534
		Must(t, filepath.WalkDir(home.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
		server.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	Must(t, server.Start())
	d := daemon{t, make(chan struct{})}
	go func() {
		_ = server.Wait()
		close(d.ended)
	}()
	t.Cleanup(func() {
		if <-d.ended; t.Failed() {
			text := output.String()
			t.Logf("the output of %s ends:\n%s", program, text[max(0, len(text)-4000):])
		}
	})
	return d
}

// awaitHealthy is more patient than Eventually, as Java starts slowly on a busy machine.
func (d daemon) awaitHealthy(url string) {
	d.t.Helper()
	for deadline := time.After(4 * Patience); ; {
		if response, err := http.Get(url); err == nil && response.Body.Close() == nil && response.StatusCode/100 == 2 {
			return
		}
		select {
		case <-d.ended:
			d.t.Fatal("the server has ended")
		case <-deadline:
			d.t.Fatal("gave up waiting for ", url)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// call returns the body of a successful response.
func call(t *testing.T, method, url, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		t.Fatalf("%s %s: %s %v %.1000s", method, url, response.Status, err, content)
	}
	return string(content)
}
