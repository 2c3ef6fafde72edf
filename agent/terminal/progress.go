package terminal

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Is reports whether f is a terminal.
func Is(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Size returns a terminal's columns and rows, or the usual ones if it does not say.
func Size(f *os.File) (columns, rows int) {
	if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && rows > 0 {
		return columns, rows
	}
	return 80, 24
}

// Progress is a line on a terminal that says how much input has been read. A job that ends quickly
// never shows it.
type Progress struct {
	out   *os.File
	stop  chan struct{}
	ended sync.WaitGroup

	mu    sync.Mutex
	shown bool
}

// ShowProgress draws what read returns until Close. total is 0 if it is not known.
func ShowProgress(out *os.File, total int64, read func() (bytes, events int64)) *Progress {
	p, began := &Progress{out: out, stop: make(chan struct{})}, time.Now()
	p.ended.Go(func() {
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-p.stop:
				return
			case <-ticker.C:
				bytes, events := read()
				p.draw(progressLine(float64(bytes), float64(total), float64(events), time.Since(began).Seconds()))
			}
		}
	})
	return p
}

func progressLine(bytes, total, events, seconds float64) string {
	pace := fmt.Sprintf("%s events  %s/s", Count(events), Bytes(bytes/seconds))
	if total == 0 || bytes == 0 || bytes > total {
		return Bytes(bytes) + "  " + pace
	}
	left := time.Duration(seconds*(total-bytes)/bytes+1) * time.Second
	return fmt.Sprintf("%3d%%  %s of %s  %s  %s left", int(100*bytes/total), Bytes(bytes), Bytes(total), pace, left)
}

const eraseToEnd = "\x1b[K"

// draw leaves the cursor at the start of the line, so that a log message writes over it.
func (p *Progress) draw(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	columns, _ := Size(p.out)
	fmt.Fprint(p.out, Cut(line, columns-1), eraseToEnd, "\r")
	p.shown = true
}

// Aside takes the line away while write has the terminal.
func (p *Progress) Aside(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(p.out, "\r", eraseToEnd)
		p.shown = false
	}
	write()
}

// Close takes the line away for good.
func (p *Progress) Close() {
	close(p.stop)
	p.ended.Wait()
	p.Aside(func() {})
}
