package deliver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"temblor/egress/deliver/delivertest"
	"temblor/pipeline/connector"
)

type transportFunc func(context.Context, *Request) Result

func (f transportFunc) Send(ctx context.Context, r *Request) Result { return f(ctx, r) }

func start(ctx context.Context, rig *delivertest.Rig, t Transport, o Options) (drain func()) {
	if o.Endpoints == nil {
		o.Endpoints = []string{"only"}
	}
	return rig.Start(ctx, &connector.Connector{Sink: Sink{rig.Env, t, o}})
}

// fickle is a destination that answers at random, and keeps what it says it has taken.
type fickle struct {
	mu       sync.Mutex
	random   *rand.Rand
	taken    []string
	inFlight []string // if it confirms
	confirms bool
}

func (f *fickle) Send(_ context.Context, r *Request) Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	all, refusal := payloads(r), errors.New("no")
	if f.confirms && f.random.IntN(4) > 0 {
		f.inFlight = append(f.inFlight, all...)
		return Result{Verdict: Sent}
	} else if f.confirms {
		return Failed(refusal)
	}
	switch choice := f.random.IntN(5); {
	case choice == 0:
		whole, _ := r.Whole(f.random.IntN(r.Size() + 1))
		r.Accept(0, whole)
		f.taken = append(f.taken, all[:whole]...)
		return Failed(refusal)
	case choice <= 2 && r.Len() > 1:
		return Result{Verdict: []Verdict{Split, TooLarge}[choice-1], Cause: refusal}
	}
	f.taken = append(f.taken, all...)
	return Result{}
}

type confirming struct{ *fickle }

func (c confirming) Confirm(bool) (bytes int, lost error) {
	n := c.random.IntN(len(c.inFlight) + 1)
	c.taken, bytes, c.inFlight = append(c.taken, c.inFlight[:n]...), len(strings.Join(c.inFlight[:n], "")), c.inFlight[n:]
	if c.random.IntN(5) == 0 {
		c.inFlight, lost = nil, errors.New("reset")
	}
	return bytes, lost
}

func TestEveryMessageArrivesOnceWhateverTheAnswers(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, rig := rand.New(rand.NewPCG(seed, 1)), delivertest.New(t)
			rig.Env.Reconnect.Interval, rig.Env.Reconnect.Max = time.Microsecond, 20*time.Microsecond
			peer := &fickle{random: rand.New(rand.NewPCG(seed, 2)), confirms: seed%3 == 0}
			transport, o := Transport(peer), Options{
				Endpoints: []string{"a", "b"}[:1+random.IntN(2)], MaxMessages: random.IntN(20), MaxBytes: random.IntN(100),
				Linger: time.Duration(random.IntN(2)) * time.Millisecond, OneEnvelope: random.IntN(2) == 0,
			}
			if peer.confirms {
				transport = confirming{peer}
			} else if seed%3 == 1 {
				o.Concurrency = 4
			}
			drain := start(t.Context(), rig, transport, o)
			var want []string
			const parcels = 30
			for range parcels {
				var messages []string
				for range 1 + random.IntN(12) {
					want = append(want, fmt.Sprintf("%04d", len(want))+strings.Repeat("x", random.IntN(9)))
					messages = append(messages, fmt.Sprint(want[len(want)-1], "@", random.IntN(9)/8))
				}
				rig.Offer(messages...)
			}
			drain()
			if o.Concurrency > 1 {
				slices.Sort(peer.taken)
			}
			if !slices.Equal(peer.taken, want) || rig.Settled.Load() != parcels {
				t.Errorf("%+v: %d parcels settled, and the peer has %v", o, rig.Settled.Load(), peer.taken)
			}
		})
	}
}

func TestAnEndedContextLeavesTheRestUnsettled(t *testing.T) {
	for _, concurrency := range []int{1, 3} {
		rig := delivertest.New(t)
		ctx, cancel := context.WithCancel(t.Context())
		rig.Env.Reconnect.MaxRetries = 0
		rig.Offer("a", "b", "c")
		start(ctx, rig, transportFunc(func(ctx context.Context, r *Request) Result {
			r.Accept(0, 1)
			cancel()
			return Failed(ctx.Err())
		}), Options{Concurrency: concurrency})()
		rig.Outlet.Reclaim()
		if p := rig.Outlet.TryNext(); p == nil || string(p.Payloads(0, p.Len())) != "bc" || rig.Outlet.Failing() {
			t.Errorf("concurrency %d: b and c are not what is left", concurrency)
		}
	}
}

type instantPeer struct{ sent int }

func (p *instantPeer) Send(_ context.Context, r *Request) Result {
	for _, m := range r.Messages() {
		p.sent += len(m.Payload)
	}
	return Result{Verdict: Sent}
}

func (p *instantPeer) Confirm(bool) (bytes int, _ error) {
	bytes, p.sent = p.sent, 0
	return bytes, nil
}

func TestTheMachineAllocatesNothing(t *testing.T) {
	rig, peer := delivertest.New(t), new(instantPeer)
	rig.Offer(slices.Repeat([]string{"abc"}, 5000)...)
	m := newMachine(Options{Endpoints: []string{"only"}, MaxMessages: 10}, rig.Env.Reconnect, rand.Float64, nil)
	m.add(rig.Outlet.TryNext(), 0)
	if n := testing.AllocsPerRun(200, func() {
		r, _ := m.next(0)
		m.finish(r, peer.Send(t.Context(), r), 0)
		bytes, _ := peer.Confirm(false)
		m.confirm(bytes, nil, 0)
	}); n != 0 || rig.Env.Counters.BytesOut.Load() != 201*30 {
		t.Errorf("%v allocations a request, and %d bytes delivered", n, rig.Env.Counters.BytesOut.Load())
	}
}

func BenchmarkCore(b *testing.B) {
	rig := delivertest.New(b)
	rig.Measure(b, &connector.Connector{Sink: Sink{rig.Env, new(instantPeer), Options{Endpoints: []string{"only"}}}})
}

// slowToConnect takes until its context ends to connect, unless it is let through.
type slowToConnect struct {
	instantPeer
	dialling, through chan struct{}
	cutShort          bool
}

func (s *slowToConnect) Send(ctx context.Context, r *Request) Result {
	if r.Len() > 0 {
		return s.instantPeer.Send(ctx, r)
	}
	close(s.dialling)
	select {
	case <-s.through:
	case <-ctx.Done():
		s.cutShort = true
	}
	return Failed(ctx.Err())
}

func TestDrainingCutsConnectingShortOnlyWithNothingToSend(t *testing.T) {
	for _, idle := range []bool{true, false} {
		rig, peer := delivertest.New(t), &slowToConnect{dialling: make(chan struct{}), through: make(chan struct{})}
		drain := start(t.Context(), rig, peer, Options{Hangups: make(chan struct{})})
		if <-peer.dialling; !idle {
			rig.Offer("a")
			time.AfterFunc(20*time.Millisecond, func() { close(peer.through) })
		}
		if drain(); peer.cutShort != idle {
			t.Errorf("idle: %v, cut short: %v", idle, peer.cutShort)
		}
	}
}
