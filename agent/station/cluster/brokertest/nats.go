// Package brokertest starts brokers on loopback for tests, and ends them when the test does.
package brokertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const patience = 2 * time.Minute

// natsServer is the server's command in the module that stations embed, which Go keeps in its build
// cache, unless the environment names another.
var natsServer = sync.OnceValues(func() ([]byte, error) {
	if other := os.Getenv("TEMBLOR_TEST_NATS_SERVER"); other != "" {
		return []byte(other), nil
	}
	return exec.Command("go", "tool", "-n", "nats-server").Output()
})

// NATS is one nats-server process with JetStream, or a cluster of them.
type NATS struct {
	// URLs are where the servers take clients.
	URLs []string

	t       testing.TB
	configs []string
	running []*exec.Cmd
}

// StartNATS starts servers that are named n0, n1 and so on. settings is added to the configuration
// of each, and storage to its jetstream block.
func StartNATS(t testing.TB, servers int, settings string, storage ...string) *NATS {
	t.Helper()
	n, dir := &NATS{t: t, running: make([]*exec.Cmd, servers)}, t.TempDir()
	var routes []string
	for range servers {
		n.URLs, routes = append(n.URLs, "nats://"+FreeAddress(t)), append(routes, FreeAddress(t))
	}
	for i := range servers {
		config := fmt.Sprintf("server_name: n%d\nlisten: %s\njetstream { store_dir: %q\n%s }\n%s\n",
			i, strings.TrimPrefix(n.URLs[i], "nats://"), filepath.Join(dir, fmt.Sprint(i)), strings.Join(storage, "\n"), settings)
		if servers > 1 {
			config += fmt.Sprintf("cluster { name: test, listen: %s, routes: [nats://%s] }\n", routes[i], strings.Join(routes, ", nats://"))
		}
		n.configs = append(n.configs, filepath.Join(dir, fmt.Sprint(i, ".conf")))
		must(t, os.WriteFile(n.configs[i], []byte(config), 0o600))
		n.Start(i)
	}
	return n
}

// URL lists all the servers.
func (n *NATS) URL() string { return strings.Join(n.URLs, ",") }

// Start starts a server that is not running, and waits until it listens.
func (n *NATS) Start(i int) {
	n.t.Helper()
	path, err := natsServer()
	must(n.t, err)
	n.running[i] = start(n.t, exec.Command(strings.TrimSpace(string(path)), "-c", n.configs[i]), strings.TrimPrefix(n.URLs[i], "nats://"))
}

// Kill sends a server SIGKILL and waits for its end.
func (n *NATS) Kill(i int) { kill(n.running[i]) }

// Freeze stops a server for good with its sockets open, as the loss of its machine would seem.
func (n *NATS) Freeze(i int) { must(n.t, n.running[i].Process.Signal(syscall.SIGSTOP)) }

// start runs a command in a process group of its own, and waits until it listens on address.
func start(t testing.TB, cmd *exec.Cmd, address string) *exec.Cmd {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { kill(cmd) })
	for began := time.Now(); time.Since(began) < patience; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return cmd
		}
	}
	said, _ := os.ReadFile(output.Name())
	t.Fatalf("%s does not listen on %s:\n%s", cmd.Path, address, said)
	return nil
}

func kill(cmd *exec.Cmd) {
	if cmd.ProcessState == nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
