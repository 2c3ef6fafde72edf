package connector

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
)

// Reconnect is how a connector waits between attempts.
type Reconnect struct {
	Interval time.Duration
	Growth   float64
	Max      time.Duration
	Jitter   bool
	// MaxRetries is how often to try again before rejecting the events, or negative for ever.
	MaxRetries int
}

// DefaultReconnect retries for ever.
func DefaultReconnect() Reconnect {
	return Reconnect{Interval: 100 * time.Millisecond, Growth: 2, Max: 5 * time.Second, Jitter: true, MaxRetries: -1}
}

// Bind reads the `reconnect` setting: "none", or {"retry": {...}}.
func (r *Reconnect) Bind(v value.Value) error {
	if v.Kind() == value.KindString {
		r.MaxRetries = 0
		return config.OneOf("strategy", v.Str(), "none")
	}
	type retry struct {
		Interval    uint32  `config:"interval_ms"`
		MaxInterval uint32  `config:"max_interval_ms"`
		Growth      float64 `config:"growth_rate"`
		Randomized  bool    `config:"randomized"`
		MaxRetries  *uint32 `config:"max_retries"`
	}
	given := struct {
		Retry retry `config:"retry,required" doc:"write {\"retry\": {\"interval_ms\": 100}}"`
	}{retry{uint32(r.Interval.Milliseconds()), uint32(r.Max.Milliseconds()), r.Growth, r.Jitter, nil}}
	if err := config.Bind(v, &given); err != nil {
		return err
	}
	c := given.Retry
	if c.Growth < 1 {
		return config.Under(config.Invalid("growth_rate", "it must be 1 or more"), "retry")
	}
	r.Interval = time.Duration(max(c.Interval, 1)) * time.Millisecond
	r.Max, r.Growth, r.Jitter = max(r.Interval, time.Duration(c.MaxInterval)*time.Millisecond), c.Growth, c.Randomized
	if c.MaxRetries != nil {
		r.MaxRetries = int(*c.MaxRetries)
	}
	return nil
}

// Delay returns the wait after the given number of failures in a row. chance is from 0 to 1.
func (r Reconnect) Delay(failures int, chance float64) time.Duration {
	delay := min(float64(r.Interval)*math.Pow(r.Growth, float64(failures-1)), float64(r.Max))
	if r.Jitter {
		delay *= 0.5 + chance/2
	}
	return time.Duration(delay)
}

// Sleep waits out Delay, and returns ctx's error if that ends first.
func (r Reconnect) Sleep(ctx context.Context, failures int) error {
	timer := time.NewTimer(r.Delay(failures, rand.Float64()))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
