package dashboard

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"temblor/agent/api"
	"temblor/agent/terminal"
)

// Fetch asks the agent for its figures.
type Fetch func(context.Context) (api.Overview, error)

// Once writes one plain frame, with the rates over an interval.
func Once(ctx context.Context, out io.Writer, fetch Fetch, interval time.Duration, width int) error {
	before, err := fetch(ctx)
	if err != nil {
		return err
	}
	time.Sleep(interval)
	now, err := fetch(ctx)
	if err == nil {
		_, err = io.WriteString(out, rates(now, before, width).String())
	}
	return err
}

const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l" // the alternate one, with no cursor and no wrapping
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	plain       = "\x1b[m"
	reversed    = "\x1b[7m"
	red         = "\x1b[31m"
	yellow      = "\x1b[33m"
)

type reading struct {
	api.Overview
	err error
}

// screen is the state of a live view.
type screen struct {
	out         *os.File
	now, before api.Overview
	trouble     error // why the figures are stale
	first, page int   // the rows in view
	colour      bool
}

// Live takes over a terminal, and draws a frame each interval until q is pressed or a signal comes.
// It outlasts a restart of the agent.
func Live(ctx context.Context, in, out *os.File, fetch Fetch, interval time.Duration) error {
	first, err := fetch(ctx)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	resized, keys, readings := make(chan os.Signal, 1), make(chan string), make(chan reading)
	signal.Notify(resized, syscall.SIGWINCH, syscall.SIGCONT)
	defer signal.Stop(resized)
	if cooked, err := term.MakeRaw(int(in.Fd())); err == nil {
		defer term.Restore(int(in.Fd()), cooked) //nolint:errcheck // the terminal may be gone
		go readKeys(in, keys)
	}
	fmt.Fprint(out, enterScreen)
	defer fmt.Fprint(out, leaveScreen)
	go poll(ctx, fetch, interval, readings)

	s := screen{out: out, now: first, colour: os.Getenv("NO_COLOR") == ""}
	for {
		if err := s.draw(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case r := <-readings:
			s.take(r)
		case key, open := <-keys:
			if !open || strings.ContainsAny(key, "qQ\x03\x04") {
				return nil
			}
			s.scroll(key)
		}
	}
}

func readKeys(in io.Reader, keys chan<- string) {
	defer close(keys)
	for buffer := make([]byte, 64); ; {
		n, err := in.Read(buffer)
		if err != nil {
			return
		}
		keys <- string(buffer[:n])
	}
}

func poll(ctx context.Context, fetch Fetch, interval time.Duration, readings chan<- reading) {
	// The first frame has the averages since the start, which soon give way to rates.
	for wait := min(interval, 250*time.Millisecond); ; wait = interval {
		time.Sleep(wait)
		var r reading
		r.Overview, r.err = fetch(ctx)
		select {
		case readings <- r:
		case <-ctx.Done():
			return
		}
	}
}

func (s *screen) take(r reading) {
	if s.trouble = r.err; r.err != nil {
		s.before = s.now
		s.before.UptimeSeconds-- // so that no rate shows
		return
	}
	if s.before, s.now = s.now, r.Overview; s.before.PID != s.now.PID || s.before.UptimeSeconds >= s.now.UptimeSeconds {
		s.before = api.Overview{}
	}
}

func (s *screen) scroll(keys string) {
	for key, rows := range map[string]int{"j": 1, "\x1b[B": 1, "k": -1, "\x1b[A": -1, " ": s.page, "\x1b[6~": s.page, "\x1b[5~": -s.page} {
		s.first += rows * strings.Count(keys, key)
	}
}

func (s *screen) draw() error {
	width, height := terminal.Size(s.out)
	f := rates(s.now, s.before, width)
	if s.trouble != nil {
		f.head[0] = s.paint(red, terminal.Cut("NO ANSWER, still trying: "+terminal.Line(s.trouble.Error()), width))
	}
	room := max(height-len(f.head)-2, 0) // less the titles and the foot
	problems := f.problems[:min(len(f.problems), max(room-len(f.lines)-1, room/3))]
	if len(problems) > 0 {
		problems = append([]string{""}, problems...)
	}
	s.page = max(room-len(problems), 0)
	s.first = max(min(s.first, len(f.lines)-s.page), 0)
	last := min(s.first+s.page, len(f.lines))

	lines := append(f.head, reversed+f.titles+strings.Repeat(" ", width-terminal.Width(f.titles))+plain)
	for i := s.first; i < last; i++ {
		lines = append(lines, s.paint(colourOf(f.rows[i]), f.lines[i]))
	}
	for _, problem := range problems {
		lines = append(lines, s.paint(red, problem))
	}
	foot := "q quits"
	if last-s.first < len(f.lines) {
		foot += fmt.Sprintf("  j and k scroll  nodes %d-%d of %d", s.first+1, last, len(f.lines))
	}
	lines = append(lines, make([]string, height)...)[:height]
	lines[height-1] = terminal.Cut(foot, width)

	var text strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&text, "\x1b[%dH\x1b[K%s", i+1, line)
	}
	_, err := s.out.WriteString(text.String())
	return err
}

func colourOf(r row) string {
	switch {
	case r.now.Problem != "":
		return red
	case r.now.Blocked || r.now.Paused || lost(r.now) > lost(r.before):
		return yellow
	default:
		return ""
	}
}

func (s *screen) paint(colour, line string) string {
	if !s.colour || colour == "" {
		return line
	}
	return colour + line + plain
}
