package operate

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	. "temblor/agent/apptest"
)

// pty is a terminal, with all that was written to it.
type pty struct {
	Text
	keyboard, device *os.File
	drained          chan struct{}
	t                *testing.T
}

func newPTY(t *testing.T, columns uint16) *pty {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals:", err)
	}
	p := &pty{keyboard: os.NewFile(uintptr(fd), "ptmx"), drained: make(chan struct{}), t: t}
	Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	Must(t, err)
	p.device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Must(t, err)
	t.Cleanup(func() { _, _ = p.keyboard.Close(), p.device.Close() })
	p.resize(columns)
	go func() {
		defer close(p.drained)
		_, _ = io.Copy(&p.Text, p.keyboard)
	}()
	return p
}

func (p *pty) resize(columns uint16) {
	Must(p.t, unix.IoctlSetWinsize(int(p.device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
}

func (p *pty) start(h *Home, args ...string) *exec.Cmd {
	cmd := h.Command(p.t.Context(), args...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.device, p.device, p.device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	Must(p.t, cmd.Start())
	return cmd
}

func (p *pty) await(pattern string) {
	p.t.Helper()
	Eventually(p.t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(p.String()) })
}

// finish waits for cmd to succeed, and returns all that it wrote.
func (p *pty) finish(cmd *exec.Cmd) string {
	Must(p.t, cmd.Wait())
	Must(p.t, p.device.Close())
	<-p.drained
	return p.String()
}

const ticking = `metronome with config = {"interval": 5000000} end`

func fits(t *testing.T, lines []string, columns int) {
	t.Helper()
	for _, line := range lines {
		if utf8.RuneCountInString(line) > columns {
			t.Errorf("wider than %d columns: %q", columns, line)
		}
	}
}

func TestTopOnATerminal(t *testing.T) {
	t.Parallel()
	h, screen := NewHome(t), newPTY(t, 80)
	flow := Relay(ticking, Passthrough, NewCollector(t).Sink())
	agent := h.Serve(flow)
	top := screen.start(h, "top", "--interval", "100ms")
	screen.await(`main/job +pipeline +ok +\d`)
	screen.await(`main/sink +tcp_client +failing`)
	narrow := screen.String()
	narrow = regexp.MustCompile(`\x1b\[[?\d]*[hlmK]`).ReplaceAllString(narrow[:strings.LastIndex(narrow, "\x1b")], "")
	fits(t, regexp.MustCompile(`\x1b\[\d+H`).Split(narrow, -1), 80)
	lacks(t, narrow, "FILTERED/s")
	screen.resize(140)
	screen.await("FILTERED/s")

	agent.Kill()
	screen.await("NO ANSWER")
	screen.await(fmt.Sprint("pid ", h.Serve(flow).PID()))
	Send(t, screen.keyboard, "q")
	screen.await(`\x1b\[\?25h\x1b\[\?1049l$`)
	Must(t, top.Wait())
	settings, err := unix.IoctlGetTermios(int(screen.device.Fd()), unix.TCGETS)
	Must(t, err)
	if settings.Lflag&unix.ECHO == 0 {
		t.Error("the terminal was left raw")
	}
}

func TestTopIntoAPipe(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Serve(oddlyNamed(Relay(ticking, Passthrough, Stdout)))
	for _, columns := range []int{1, 20, 80} {
		h.Env = []string{fmt.Sprint("COLUMNS=", columns)}
		frame := run(t, h, 0, words("top --interval 100ms"))
		fits(t, strings.Split(frame, "\n"), columns)
		if lacks(t, frame, "\x1b"); columns == 80 {
			Contains(t, frame, "IN/s", "ERRORS", "QUEUED", "healthy")
		}
	}
}

// The output is a pipe that is not read at first, which holds the run in mid-file.
func TestRunShowsProgress(t *testing.T) {
	t.Parallel()
	h, screen := NewHome(t), newPTY(t, 80)
	h.Write("all.trickle", Passthrough)
	h.Write("in.jsonl", Numbered(0, 1_000_000))
	Must(t, unix.Mkfifo(h.Path("out"), 0o600))
	out, err := os.OpenFile(h.Path("out"), os.O_RDWR, 0)
	Must(t, err)
	defer out.Close()
	cmd := screen.start(h, words("run all.trickle -i in.jsonl -o out")...)
	screen.await(`\d+%  \S+ of 12.3MiB .* events`)
	go func() { _, _ = io.Copy(io.Discard, out) }()
	if shown := screen.finish(cmd); !strings.HasSuffix(shown, "\r\x1b[K") {
		t.Errorf("the progress was left behind: %q", shown)
	}
}

func TestProgressKeepsOffTheOutput(t *testing.T) {
	t.Parallel()
	h, screen := NewHome(t), newPTY(t, 80)
	h.Write("all.trickle", Passthrough)
	h.Write("in.jsonl", Numbered(0, 3))
	// A stopped terminal makes the run last long enough for progress to be due.
	Must(t, unix.IoctlSetInt(int(screen.device.Fd()), unix.TCXONC, unix.TCOOFF))
	cmd := screen.start(h, words("run all.trickle -i in.jsonl")...)
	time.Sleep(time.Second)
	Must(t, unix.IoctlSetInt(int(screen.device.Fd()), unix.TCXONC, unix.TCOON))
	Same(t, strings.ReplaceAll(screen.finish(cmd), "\r\n", "\n"), Numbered(0, 3))
}
