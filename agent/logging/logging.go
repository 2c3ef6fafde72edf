// Package logging keeps the log short: a warning that repeats is logged once, then as a count.
package logging

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Summariser is a handler that holds back the repeats of warnings and errors. A repeat has the same
// message and comes through the same logger; its other attributes may differ.
type Summariser struct {
	next   slog.Handler
	shared *repeats
}

type repeats struct {
	period time.Duration
	mu     sync.Mutex
	recent map[topic]*run
}

type topic struct {
	handler *Summariser
	message string
}

type run struct {
	count int
	last  slog.Record
	timer *time.Timer
}

// Summarise returns a handler that passes next at most one line a period on each topic.
func Summarise(next slog.Handler, period time.Duration) *Summariser {
	return &Summariser{next, &repeats{period: period, recent: map[topic]*run{}}}
}

// Enabled implements slog.Handler.
func (s *Summariser) Enabled(ctx context.Context, level slog.Level) bool {
	return s.next.Enabled(ctx, level)
}

// WithAttrs implements slog.Handler.
func (s *Summariser) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Summariser{s.next.WithAttrs(attrs), s.shared}
}

// WithGroup implements slog.Handler.
func (s *Summariser) WithGroup(name string) slog.Handler {
	return &Summariser{s.next.WithGroup(name), s.shared}
}

// Handle implements slog.Handler.
func (s *Summariser) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn && s.shared.isRepeat(topic{s, r.Message}, r) {
		return nil
	}
	return s.next.Handle(ctx, r)
}

func (x *repeats) isRepeat(t topic, r slog.Record) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if seen := x.recent[t]; seen != nil {
		seen.count++
		seen.last = r.Clone()
		return true
	}
	x.recent[t] = &run{timer: time.AfterFunc(x.period, func() { x.summarise(t) })}
	return false
}

// summarise logs the last of a topic's repeats with their count, or forgets a topic that had none.
func (x *repeats) summarise(t topic) {
	x.mu.Lock()
	seen := x.recent[t]
	if seen == nil || seen.count == 0 {
		delete(x.recent, t)
		x.mu.Unlock()
		return
	}
	summary := seen.last
	summary.AddAttrs(slog.Int("repeated", seen.count))
	seen.count = 0
	seen.timer.Reset(x.period)
	x.mu.Unlock()
	_ = t.handler.next.Handle(context.Background(), summary)
}

// Flush logs the counts that are still held back.
func (s *Summariser) Flush() {
	s.shared.mu.Lock()
	topics := slices.Collect(maps.Keys(s.shared.recent))
	s.shared.mu.Unlock()
	for _, t := range topics {
		s.shared.summarise(t)
	}
}
