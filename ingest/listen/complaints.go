package listen

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Complaints logs the faults of single connections, which any peer can cause at any rate.
type Complaints struct {
	Log *slog.Logger

	mu      sync.Mutex
	last    time.Time
	omitted int
}

// Warn logs at most one fault in ten seconds, with the number left out since the last.
func (c *Complaints) Warn(message string, details ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.last.IsZero() && time.Since(c.last) < 10*time.Second {
		c.omitted++
		return
	}
	if c.omitted > 0 {
		details = append(details, "others_not_shown", c.omitted)
	}
	c.last, c.omitted = time.Now(), 0
	c.Log.Warn(message, details...)
}

// Ended logs why a connection ended, unless the peer merely left, as health checks do, or the
// agent stopped during a handshake.
func (c *Complaints) Ended(peer string, err error) {
	switch {
	case errors.Is(err, ErrUnread):
		c.Log.Warn("a connection is closed with data unread, which is lost", "peer", peer)
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET), errors.Is(err, context.Canceled):
	default:
		c.Warn("a connection failed", "peer", peer, "error", err)
	}
}
