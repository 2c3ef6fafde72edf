package cluster

import (
	"context"
	"time"
)

// How often a client looks although it has heard no bell.
const (
	lookForRoom = 50 * time.Millisecond
	lookAgain   = 500 * time.Millisecond
)

// nudge is a wake-up call. Calls that are not yet heard count as one.
type nudge chan struct{}

func newNudge() nudge { return make(nudge, 1) }

func (n nudge) give() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// wait returns after a nudge, which may be nil, or a while.
func wait(ctx context.Context, n nudge, while time.Duration) error {
	select {
	case <-n:
	case <-time.After(while):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// listen calls heard, which must not block, for each bell that the filters match, until ctx ends.
func (c *Client) listen(ctx context.Context, heard func(subject string), filters ...string) error {
	for _, filter := range filters {
		stop, err := c.conn.Listen(filter, heard)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, stop)
	}
	return nil
}
