// Package poll is what the sources that sample at an interval share: the loop, the record of what is
// failing, and a writer of points in the one metric shape.
package poll

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"temblor/codec/config"
	"temblor/pipeline/connector"
)

// CheckInterval refuses an `interval` setting that would leave no time between samples.
func CheckInterval(interval time.Duration) error {
	if interval < time.Millisecond {
		return config.Invalid("interval", `it must be a millisecond or more; a number is nanoseconds, so write "10s"`)
	}
	return nil
}

// Every calls sample after delay and then at each interval, and flushes what it wrote, until ctx
// ends. Samples that fall due while the stream is held back are skipped.
func Every(ctx context.Context, stream *connector.Stream, delay, interval time.Duration, sample func(now time.Time)) {
	due := time.Now().Add(delay)
	for Sleep(ctx, time.Until(due)) && stream.Wait(ctx) == nil {
		sample(time.Now())
		stream.Flush()
		due = due.Add((time.Since(due)/interval + 1) * interval)
	}
}

// Sleep reports whether the wait was over before ctx.
func Sleep(ctx context.Context, wait time.Duration) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Faults logs when each part of a source begins and ceases to fail, and keeps the source's problem
// current. It is safe for concurrent use.
type Faults struct {
	Log   *slog.Logger
	Inlet *connector.Inlet
	// Begins and Ends are the log's messages, and Key is what they call a part.
	Begins, Ends, Key string

	mu      sync.Mutex
	failing map[string]error
}

// Note records how the latest attempt at part went.
func (f *Faults) Note(part string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch _, failed := f.failing[part]; {
	case err == nil && !failed:
		return
	case err == nil:
		f.Log.Info(f.Ends, f.Key, part)
		delete(f.failing, part)
	case !failed:
		// A logger for the part, or the log would take this for a repeat of another part's fault.
		f.Log.With(f.Key, part).Warn(f.Begins, "error", err)
		if f.failing == nil {
			f.failing = map[string]error{}
		}
		fallthrough
	default:
		f.failing[part] = fmt.Errorf("%s: %w", part, err)
	}
	var all []error
	for _, part := range slices.Sorted(maps.Keys(f.failing)) {
		all = append(all, f.failing[part])
	}
	f.Inlet.SetProblem(errors.Join(all...))
}
