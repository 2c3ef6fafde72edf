// Package apptest runs the real binary, for black-box tests. The tests are in this folder and the
// ones below it. Each has a TestMain that calls [Main].
package apptest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen at once. It is generous
// because only a failing test uses it up.
const Patience = 60 * time.Second

// binaryVariable names a built binary to test, which spares each package the build.
const binaryVariable = "TEMBLOR_TEST_BINARY"

// Main builds the binary with released buffers poisoned, unless one is given, and runs the tests.
func Main(m *testing.M) {
	if os.Getenv(binaryVariable) != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "temblor-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "temblor")
	build := exec.Command("go", "build", "-tags", "poison", "-o", binary, "temblor/agent/cmd/temblor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	if err := os.Setenv(binaryVariable, binary); err != nil {
		panic(err)
	}
	m.Run()
}

// Binary returns the path of the binary under test.
func Binary() string {
	noteSources()
	return os.Getenv(binaryVariable)
}

// noteSources lists the product's folders while a test runs. `go test` sees that, and so does not
// reuse a pass once the binary would differ.
var noteSources = sync.OnceFunc(func() {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	_, _ = os.Stat(filepath.Join(root, "go.mod"))
	for _, folder := range []string{"agent", "codec", "egress", "ingest", "pipeline"} {
		_ = filepath.WalkDir(filepath.Join(root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
})

// Home is a scratch folder in which the binary runs, with a state folder of its own.
type Home struct {
	Dir string
	// Env is added to the binary's environment.
	Env []string
	// Wrapper, if set, is a command that runs the binary, such as prlimit with its arguments.
	Wrapper []string
	t       testing.TB
}

// NewHome returns an empty home.
func NewHome(t testing.TB) *Home {
	t.Helper()
	// t.TempDir can be too long for a Unix socket's path.
	dir, err := os.MkdirTemp("", "home") //nolint:usetesting // see above
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &Home{Dir: dir, t: t}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Path returns where a file of the home is.
func (h *Home) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write makes a file, and the folders above it.
func (h *Home) Write(name, content string) {
	h.t.Helper()
	Must(h.t, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	Must(h.t, os.WriteFile(h.Path(name), []byte(content), 0o644))
}

// Read returns a file's content, or "" if it does not exist.
func (h *Home) Read(name string) string {
	content, _ := os.ReadFile(h.Path(name))
	return string(content)
}

// Command prepares the binary to run in the home.
func (h *Home) Command(ctx context.Context, args ...string) *exec.Cmd {
	words := append(append(append([]string{}, h.Wrapper...), Binary()), args...)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = h.Dir
	cmd.Env = append(append(os.Environ(), "TEMBLOR_STATE_DIR="+h.Path("state"), "TREMOR_PATH=", "RUNTIME_DIRECTORY="), h.Env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs the binary to its end.
func (h *Home) Run(stdin string, args ...string) Result {
	h.t.Helper()
	p := h.start(args, func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(stdin) })
	return p.Wait()
}

// Serve writes flow to main.troy, starts `server run` on it and waits until it is ready.
func (h *Home) Serve(flow string, flags ...string) *Process {
	h.t.Helper()
	h.Write("main.troy", flow)
	p := h.Start(append([]string{"server", "run", "--no-api", "--debug-connectors", "main.troy"}, flags...)...)
	p.AwaitLog(`msg=ready`)
	return p
}

// Start starts the binary, with a pipe for its standard input. It is killed when the test ends.
func (h *Home) Start(args ...string) *Process {
	h.t.Helper()
	read, write, err := os.Pipe()
	Must(h.t, err)
	defer read.Close()
	h.t.Cleanup(func() { _ = write.Close() })
	p := h.start(args, func(cmd *exec.Cmd) { cmd.Stdin = read })
	p.Stdin = write
	return p
}

func (h *Home) start(args []string, prepare func(*exec.Cmd)) *Process {
	h.t.Helper()
	p := &Process{t: h.t, cmd: h.Command(h.t.Context(), args...), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.Stdout, &p.Stderr
	prepare(p.cmd)
	Must(h.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	h.t.Cleanup(func() {
		<-p.ended
		if log := p.Stderr.String(); crash.MatchString(log) {
			h.t.Errorf("the agent crashed:\n%.4000s", log)
		} else if h.t.Failed() {
			h.t.Logf("standard error of %v:\n%.2000s", args, log)
		}
	})
	return p
}

var crash = regexp.MustCompile(`(?m)^goroutine \d+ |DATA RACE`)

// Process is a running binary.
type Process struct {
	Stdin          *os.File
	Stdout, Stderr Text
	t              testing.TB
	cmd            *exec.Cmd
	ended          chan struct{}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal.
func (p *Process) Signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); !errors.Is(err, os.ErrProcessDone) {
		Must(p.t, err)
	}
}

// Stop sends SIGTERM and waits for the end.
func (p *Process) Stop() Result {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Wait waits for the end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Signal(syscall.SIGABRT) // for the stacks
		<-p.ended
		p.t.Fatal("the agent did not end")
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.Stdout.String(), p.Stderr.String()}
}

// AwaitLog waits until standard error matches pattern, and returns the match and its groups.
func (p *Process) AwaitLog(pattern string) (match []string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	Eventually(p.t, "the log to show "+pattern, func() bool {
		over := false
		select {
		case <-p.ended:
			over = true
		default:
		}
		if match = wanted.FindStringSubmatch(p.Stderr.String()); match == nil && over {
			p.t.Fatalf("the agent ended without logging %s", pattern)
		}
		return match != nil
	})
	return match
}

// Address returns where a listener is bound, so that flows can ask for port 0.
func (p *Process) Address(connector string) string {
	p.t.Helper()
	return p.AwaitLog(`msg=listening .*connector=` + connector + ` .*address=(\S+)`)[1]
}

// PeakMemory returns the most resident memory that the process has had, in bytes.
func (p *Process) PeakMemory() int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	Must(p.t, err)
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(after, &kib)
	Must(p.t, err)
	return kib << 10
}

// Eventually waits until holds does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Text gathers output, and is safe for concurrent use.
type Text struct {
	mu     sync.Mutex
	buffer bytes.Buffer
	lines  int
}

func (x *Text) Write(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lines += bytes.Count(p, []byte("\n"))
	return x.buffer.Write(p)
}

func (x *Text) String() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.buffer.String()
}

// Count returns the number of whole lines so far.
func (x *Text) Count() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.lines
}

// AwaitLines waits for at least n whole lines, and returns all that there are.
func (x *Text) AwaitLines(t testing.TB, n int) []string {
	t.Helper()
	Eventually(t, fmt.Sprint(n, " lines"), func() bool { return x.Count() >= n })
	lines := strings.Split(x.String(), "\n")
	return lines[:len(lines)-1]
}
