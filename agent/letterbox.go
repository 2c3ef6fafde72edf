package agent

import (
	"log/slog"
	"sync"

	"temblor/agent/deadletter"
	"temblor/agent/statedir"
)

// LetterBox is a server's Options.Keep: it stores rejected events and logs that it did.
type LetterBox struct {
	// Store is nil until Open.
	Store    *deadletter.Store
	log      *slog.Logger
	fallback func(...deadletter.Letter)

	mu      sync.Mutex
	loggers map[[3]string]*slog.Logger // one a node and stage, as repeats are summarised by logger
}

// NewLetterBox returns a box that passes to fallback the letters that it cannot store.
func NewLetterBox(log *slog.Logger, fallback func(...deadletter.Letter)) *LetterBox {
	return &LetterBox{log: log, fallback: fallback, loggers: map[[3]string]*slog.Logger{}}
}

// Open starts storing in a locked state folder.
func (b *LetterBox) Open(state *statedir.Dir, maxBytes int64) (err error) {
	b.Store, err = deadletter.Open(state.DeadLetters(), maxBytes, b.log)
	return err
}

// Keep returns once the letters would survive the death of the process.
func (b *LetterBox) Keep(letters ...deadletter.Letter) {
	if b.Store == nil {
		b.fallback(letters...)
		return
	}
	for _, l := range letters {
		b.Store.Add(l)
		b.logger(l).Warn("an event was rejected, and kept as a dead letter", "reason", l.Reason)
	}
	if err := b.Store.Flush(); err != nil {
		b.log.Error("dead letters cannot be stored, and are printed on standard error", "error", err)
		b.fallback(letters...)
	}
}

func (b *LetterBox) logger(l deadletter.Letter) *slog.Logger {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := [3]string{l.Flow, l.Node, l.Stage}
	if b.loggers[key] == nil {
		b.loggers[key] = b.log.With("flow", l.Flow, "node", l.Node, "stage", l.Stage)
	}
	return b.loggers[key]
}

// Close syncs the store.
func (b *LetterBox) Close() {
	if b.Store == nil {
		return
	}
	if err := b.Store.Close(); err != nil {
		b.log.Error("the last dead letters could not be stored", "error", err)
	}
}
