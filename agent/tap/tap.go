// Package tap samples the events that pass a running node.
//
// A worker copies an event into a tap's queue while the tap has allowance, and otherwise reads one
// counter and goes on. The tap's own goroutine renews the allowance, evaluates the condition and
// talks to the client, so neither a costly condition nor a stalled client can hold a worker up.
package tap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

const (
	// MaxRate is the most events that a tap copies in a second.
	MaxRate = 10_000
	// maxBytes is the most that it copies in a second, and that it holds, but for one event.
	maxBytes = 4 << 20
	maxTaps  = 16
	// Renewal is how often a tap's allowance is renewed.
	Renewal = 100 * time.Millisecond
)

var (
	// ErrTooMany means that no further tap may be opened.
	ErrTooMany = fmt.Errorf("%d taps are open already", maxTaps)
	// ErrRemoved means that the node is no longer running.
	ErrRemoved = errors.New("a reload has removed the node")
)

// Options say what to sample.
type Options struct {
	// Port is "" for all.
	Port string
	// Where is nil for every event.
	Where *Condition
	// Rate is the most events to show in a second, up to MaxRate. Count is the most in all, or 0.
	Rate  float64
	Count int
}

// Viewer is where a tap's findings go. An error ends the tap.
type Viewer interface {
	// Event is given compact JSON.
	Event(port string, ingestNS int64, text []byte) error
	Notice(message string) error
}

// Hub lets several taps share a node. The zero Hub is ready for use.
type Hub struct {
	mu   sync.Mutex
	taps []*Tap
}

// Tap is one client's view of a node.
type Tap struct {
	Options
	hub  *Hub
	node *worker.Node // written under the hub's lock

	events, bytes atomic.Int64 // the allowance
	held          atomic.Int64 // bytes in the queue
	missed        atomic.Bool
	queue         chan sample
}

type sample struct {
	port     string
	ingestNS int64
	text     []byte
	fault    error // instead of text
	// For the condition.
	value  value.Value
	origin *event.Origin
}

// Open starts sampling. The caller must Close the tap.
func (h *Hub) Open(node *worker.Node, o Options) (*Tap, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.taps) == maxTaps {
		return nil, ErrTooMany
	}
	t := &Tap{Options: o, hub: h, node: node}
	t.queue = make(chan sample, burst(t.copyRate()))
	t.events.Store(int64(cap(t.queue)))
	t.bytes.Store(maxBytes)
	h.taps = append(h.taps, t)
	h.install(node)
	return t, nil
}

func burst(perSecond float64) int { return max(1, int(perSecond)) }

func (t *Tap) copyRate() float64 {
	if t.Where != nil {
		return MaxRate
	}
	return t.Rate
}

// Close leaves the node as if it had never had this tap.
func (t *Tap) Close() {
	h := t.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	h.taps = slices.DeleteFunc(h.taps, func(other *Tap) bool { return other == t })
	h.install(t.node)
}

func (t *Tap) move(to *worker.Node) {
	t.hub.mu.Lock()
	defer t.hub.mu.Unlock()
	from := t.node
	t.node = to
	t.hub.install(from)
	t.hub.install(to)
}

func (h *Hub) install(node *worker.Node) {
	taps := slices.DeleteFunc(slices.Clone(h.taps), func(t *Tap) bool { return t.node != node })
	if len(taps) == 0 {
		node.Tap.Store(nil)
		return
	}
	node.Tap.Store(new(worker.Tap(func(ctx *event.Context, port string, e event.Event) {
		for _, t := range taps {
			t.offer(ctx, port, e)
		}
	})))
}

// offer runs on the workers.
func (t *Tap) offer(ctx *event.Context, port string, e event.Event) {
	if t.Port != "" && t.Port != port {
		return
	}
	if t.events.Load() <= 0 || t.bytes.Load() <= 0 || t.held.Load() >= maxBytes || t.events.Add(-1) < 0 {
		t.miss()
		return
	}
	s := sample{port: strings.Clone(port), ingestNS: ctx.IngestNS}
	if s.text, s.fault = json.Append(nil, e.Value, json.Style{}, ctx.Limits); s.fault == nil && t.Where != nil {
		s.value, s.origin = value.Keep(e.Value), keepOrigin(ctx.Origin)
	}
	t.bytes.Add(int64(-len(s.text)))
	select {
	case t.queue <- s:
		t.held.Add(int64(len(s.text)))
	default:
		t.miss()
	}
}

// miss writes only once, so that the workers can go on sharing the cache line.
func (t *Tap) miss() {
	if !t.missed.Load() {
		t.missed.Store(true)
	}
}

func keepOrigin(o *event.Origin) *event.Origin {
	if o == nil {
		return nil
	}
	return &event.Origin{Scheme: o.Scheme, Host: strings.Clone(o.Host), Port: o.Port, Path: slices.Clone(o.Path)}
}

// Run shows events until Count is reached or ctx ends. current returns the node as it is deployed
// now, or nil; it is called each Renewal.
func (t *Tap) Run(ctx context.Context, limits codec.Limits, current func() *worker.Node, v Viewer) error {
	ticker := time.NewTicker(Renewal)
	defer ticker.Stop()
	r := reader{Tap: t, viewer: v, limits: limits, told: map[string]bool{}, pace: rate.NewLimiter(rate.Limit(t.Rate), burst(t.Rate))}
	for t.Count == 0 || r.shown < t.Count {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case s := <-t.queue:
			err = r.show(s)
		case <-ticker.C:
			err = r.renew(current())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reader is the part of a tap that only its own goroutine sees.
type reader struct {
	*Tap
	viewer Viewer
	limits codec.Limits
	pace   *rate.Limiter // of the events that meet a condition
	earned float64       // the fraction of an event that is not in the allowance yet
	shown  int
	told   map[string]bool
}

func (r *reader) show(s sample) error {
	r.held.Add(int64(-len(s.text)))
	if s.fault != nil {
		return r.tellOnce("an event that cannot be written as JSON is left out", s.fault)
	}
	if r.Where != nil {
		switch holds, err := r.Where.holds(s, r.limits); {
		case err != nil:
			return r.tellOnce("events on which the condition fails are left out", err)
		case !holds:
			return nil
		case !r.pace.Allow():
			return r.tellOverRate()
		}
	}
	r.shown++
	return r.viewer.Event(s.port, s.ingestNS, s.text)
}

func (r *reader) renew(node *worker.Node) error {
	if node == nil {
		return ErrRemoved
	}
	if node != r.node {
		r.move(node)
	}
	r.earned += r.copyRate() * Renewal.Seconds()
	whole := int64(r.earned)
	r.earned -= float64(whole)
	r.events.Store(min(max(r.events.Load(), 0)+whole, int64(cap(r.queue))))
	r.bytes.Store(min(r.bytes.Load()+maxBytes/int64(time.Second/Renewal), maxBytes))
	switch {
	case !r.missed.Load():
		return nil
	case r.Where != nil:
		return r.tellOnce(fmt.Sprintf("this is a sample: the condition is tried on at most %d events or %d MiB a second", MaxRate, maxBytes>>20), nil)
	default:
		return r.tellOverRate()
	}
}

func (r *reader) tellOverRate() error {
	return r.tellOnce(fmt.Sprintf("this is a sample: at most %g events (--rate) or %d MiB are shown a second", r.Rate, maxBytes>>20), nil)
}

func (r *reader) tellOnce(message string, cause error) error {
	if r.told[message] {
		return nil
	}
	if r.told[message] = true; cause != nil {
		message += ": " + cause.Error()
	}
	return r.viewer.Notice(message)
}
