// Package jet is JetStream as stations use it: conditional atomic appends, and reads by subject.
//
// It makes no consumers. A reader knows its own position, so it asks any replica for what follows,
// and the leader only if that gave nothing: a replica may be behind, but never has a gap. Losing a
// server therefore costs a reader one timeout, and there is nothing to clean up after a dead one.
package jet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/natsclient"
)

const (
	// Patience is how long an operation is tried while the cluster does not answer.
	Patience = 30 * time.Second
	// An attempt's timeout grows in case the cluster is only slow, but not so far that a new leader is missed for long.
	firstTimeout, lastTimeout = time.Second, 2 * time.Second
	// headerRoom is kept free in each message.
	headerRoom = 4 << 10
	// mostInFlight stays below the 50 unfinished batches that a stream allows all its writers.
	mostInFlight = 16
)

// ErrNoStream means that the stream does not exist.
var ErrNoStream = jetstream.ErrStreamNotFound

// ErrUnanswered means that Persist has given up.
var ErrUnanswered = errors.New("the cluster or broker has not answered")

// Conn is a connection to JetStream. It is safe for concurrent use.
type Conn struct {
	nc       *nats.Conn
	js       jetstream.JetStream
	inFlight chan struct{}
	embedded *server.Server // or nil
}

func newConn(nc *nats.Conn) (*Conn, error) {
	js, err := jetstream.New(nc)
	return &Conn{nc: nc, js: js, inFlight: make(chan struct{}, mostInFlight)}, err
}

// Dial connects to an outside server. With wait it tries until ctx ends, and otherwise once.
func Dial(ctx context.Context, settings natsclient.Settings, wait bool, log *slog.Logger) (*Conn, error) {
	pace := connector.DefaultReconnect()
	pace.Max = time.Second
	options, err := settings.Load("temblor station", pace)
	if err != nil {
		return nil, err
	}
	options = append(options,
		// A server that goes silent must be left well within a lease.
		nats.PingInterval(1500*time.Millisecond), nats.MaxPingsOutstanding(2),
		func(o *nats.Options) error { o.RetryOnFailedConnect = false; return nil },
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}))
	for failures := 1; ; failures++ {
		nc, err := nats.Connect(settings.Servers.String(), options...)
		if err == nil {
			return checkVersion(nc)
		}
		if err = fmt.Errorf("connecting to NATS at %s: %w", settings.Servers, err); !wait {
			return nil, err
		}
		log.Warn("waiting for NATS", "error", err)
		if pace.Sleep(ctx, failures) != nil {
			return nil, err
		}
	}
}

// checkVersion refuses a server that would store a batch message by message, as those before 2.12
// do, or could deadlock on a read of several messages, as 2.12.1 does.
func checkVersion(nc *nats.Conn) (*Conn, error) {
	var major, minor, patch int
	version := nc.ConnectedServerVersion()
	if n, _ := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); n == 3 && slices.Compare([]int{major, minor, patch}, []int{2, 12, 4}) < 0 {
		nc.Close()
		return nil, fmt.Errorf("stations need nats-server 2.12.4 or later, and this is %s", version)
	}
	return newConn(nc)
}

// Close ends the connection, and the embedded server if there is one.
func (c *Conn) Close() {
	c.nc.Close()
	if c.embedded != nil {
		shutDown(c.embedded)
	}
}

// MaxData is the most data that one message may have.
func (c *Conn) MaxData() int {
	if most := int(c.nc.MaxPayload()); most > 2*headerRoom {
		return min(most, 1<<20) - headerRoom
	}
	return headerRoom
}

// Ring tells those who listen to look again. It may be lost, so they also look now and then.
func (c *Conn) Ring(subject string) { _ = c.nc.Publish(subject, nil) }

// Listen calls heard, which must not block, for each Ring that filter matches, until stop.
func (c *Conn) Listen(filter string, heard func(subject string)) (stop func(), err error) {
	subscription, err := c.nc.Subscribe(filter, func(m *nats.Msg) { heard(m.Subject) })
	return func() { _ = subscription.Unsubscribe() }, err
}

// Persist calls attempt until it succeeds, fails for good, or has been tried for Patience.
func Persist[T any](ctx context.Context, attempt func(context.Context) (T, error)) (T, error) {
	began := time.Now()
	for timeout, pause := firstTimeout, 2*time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		result, err := attempt(limited)
		if limited.Err() != nil {
			timeout = lastTimeout
		}
		cancel()
		switch {
		case err == nil || !passing(err):
			return result, err
		case ctx.Err() != nil:
			return result, ctx.Err()
		case time.Since(began) > Patience:
			return result, Final(fmt.Errorf("%w for %v: %w", ErrUnanswered, Patience, err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error as one that Persist is not to try again.
func Final(err error) error { return finalError{err} }

// passing reports whether trying again may help.
func passing(err error) bool {
	if _, final := errors.AsType[finalError](err); final || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) {
		return false
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == 503 || refusal.Code == 429
	}
	return true
}
