package systemd

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Journal is a stream that journald reads. It is safe for concurrent use.
type Journal struct {
	stream   io.Writer
	mu       sync.Mutex
	priority int // of what is being written
}

// JournalOn returns nil unless file is the stream that systemd connected to the journal. The
// variable alone does not say so, as it is inherited by processes whose output is redirected.
func JournalOn(file *os.File) *Journal {
	var info unix.Stat_t
	named := os.Getenv("JOURNAL_STREAM")
	if named == "" || unix.Fstat(int(file.Fd()), &info) != nil || named != fmt.Sprintf("%d:%d", info.Dev, info.Ino) {
		return nil
	}
	return &Journal{stream: file}
}

// At calls write, whose lines get level's priority. Each write must end with a whole line.
func (j *Journal) At(level slog.Level, write func(io.Writer)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.priority = priorityOf(level)
	write(prefixer{j})
}

// Handler returns format's handler, with a priority on each line and no time: the journal has its own.
func (j *Journal) Handler(format func(io.Writer) slog.Handler) slog.Handler {
	return handler{format(prefixer{j}), j}
}

// priorityOf returns syslog's number for level.
func priorityOf(level slog.Level) int {
	switch {
	case level >= slog.LevelError:
		return 3
	case level >= slog.LevelWarn:
		return 4
	case level >= slog.LevelInfo:
		return 6
	default:
		return 7
	}
}

// prefixer is only written to within At.
type prefixer struct{ journal *Journal }

func (p prefixer) Write(text []byte) (int, error) {
	var prefixed []byte
	for line := range bytes.Lines(text) {
		prefixed = fmt.Appendf(prefixed, "<%d>%s", p.journal.priority, line)
	}
	if _, err := p.journal.stream.Write(prefixed); err != nil {
		return 0, err
	}
	return len(text), nil
}

type handler struct {
	slog.Handler
	journal *Journal
}

func (h handler) Handle(ctx context.Context, r slog.Record) (err error) {
	r.Time = time.Time{}
	h.journal.At(r.Level, func(io.Writer) { err = h.Handler.Handle(ctx, r) })
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.journal}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.journal}
}
