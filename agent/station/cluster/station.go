package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
)

// DefaultLease is how long a station may be silent before others take its work.
const DefaultLease = 8 * time.Second

// renewals is how many times a lease is renewed within its term.
const renewals = 4

// Identity is who a station is.
type Identity struct {
	// Name is unique among the stations, and passes ledger.IsID.
	Name   string
	Labels map[string]string
	Lease  time.Duration
}

// Station runs its share of the deployed flows. In each round it renews its lease, reads the others',
// and takes or gives up slots.
type Station struct {
	client *Client
	Identity
	log     *slog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	early   nudge // asks for a round now
	running sync.WaitGroup

	// These belong to the rounds.
	posts       map[ledger.Deployment]*post
	unable      map[ledger.Deployment]string
	registrySeq uint64
	clock       leaseClock
	announced   string // the lease as last rung for

	mu         sync.Mutex
	leaving    bool
	idle       bool      // the last round left it holding nothing
	validUntil time.Time // when the others may think it dead
	roundOver  chan struct{}
}

// Join makes a station, and returns after its first round.
func (c *Client) Join(ctx context.Context, who Identity) (*Station, error) {
	s := &Station{
		client: c, Identity: who, log: c.options.Log, early: newNudge(), roundOver: make(chan struct{}),
		posts: map[ledger.Deployment]*post{}, unable: map[ledger.Deployment]string{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.grow(c.registry, c.leases)
	err := c.listen(s.ctx, func(string) { s.early.give() }, ledger.ClusterBell)
	if err == nil {
		err = s.round(ctx)
	}
	if err != nil {
		s.cancel()
		s.running.Wait()
		return nil, err
	}
	s.running.Go(func() {
		for wait(s.ctx, s.early, s.Lease/renewals) == nil {
			if err := s.round(s.ctx); err != nil && s.ctx.Err() == nil {
				s.log.Warn("the station cannot renew its lease", "error", err)
			}
		}
	})
	return s, nil
}

// grow lets replicas follow a cluster that has gained servers.
func (s *Station) grow(streams ...jet.Stream) {
	s.running.Go(func() {
		for _, stream := range streams {
			if err := stream.Grow(s.ctx); err != nil && s.ctx.Err() == nil && !errors.Is(err, jet.ErrNoStream) {
				s.log.Warn("cannot add replicas", "error", err)
			}
		}
	})
}

// Leave lets the steps in hand finish until ctx ends, and gives up the lease.
func (s *Station) Leave(ctx context.Context) {
	s.mu.Lock()
	s.leaving, s.idle = true, false
	s.mu.Unlock()
	s.early.give()
	_ = s.await(ctx, func() bool { return s.idle })
	s.cancel()
	s.running.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this fails the lease runs out instead.
	_, _ = s.client.leases.Put(ctx, jet.Write{Subject: ledger.LeaseKey(s.Name), TTL: time.Second})
	s.client.conn.Ring(ledger.ClusterBell)
}

func (s *Station) isLeaving() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaving
}

// await returns once holds, which is called under the lock now and after each round, does.
func (s *Station) await(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		s.mu.Lock()
		done, over := holds(), s.roundOver
		s.mu.Unlock()
		if done {
			break
		}
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// awaitLease waits while the lease may have run out. The round that renews it first cancels the
// workers of any slot that was lost meanwhile.
func (s *Station) awaitLease(ctx context.Context) error {
	return s.await(ctx, func() bool { return time.Now().Before(s.validUntil) })
}

// awaitRound waits for a round that began after the call.
func (s *Station) awaitRound(ctx context.Context) error {
	looks := 0
	return s.await(ctx, func() bool { looks++; return looks > 2 })
}

func (s *Station) round(ctx context.Context) error {
	if err := s.followRegistry(ctx); err != nil {
		return err
	}
	leaving := s.isLeaving()
	before := s.lease(leaving)
	seq, renewed, err := s.renew(ctx, before)
	if err != nil {
		return err
	}
	messages, err := s.client.leases.LastOfEach(ctx, ledger.LeaseKey(ledger.Any))
	if err != nil {
		return err
	}
	own := slices.IndexFunc(messages, func(m jet.Message) bool { return m.Seq == seq })
	if own < 0 {
		return errors.New("its lease was overwritten; does another station have the name " + s.Name + "?")
	}
	live, err := liveAt(s.clock.read(messages[own].Time, s.Lease/renewals), messages)
	if err != nil {
		return err
	}
	for id, p := range s.posts {
		p.assign(id.Duties(p.plan, live, s.Name), seq)
	}
	after := s.lease(leaving)
	if !maps.Equal(before.Claims, after.Claims) {
		if _, _, err := s.renew(ctx, after); err != nil {
			return err
		}
	}
	s.announce(after)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.validUntil, s.idle = renewed.Add(s.Lease), leaving && len(after.Claims) == 0
	close(s.roundOver)
	s.roundOver = make(chan struct{})
	return nil
}

// announce rings if the others have something new to see.
func (s *Station) announce(lease ledger.Lease) {
	if now := string(ledger.Encode(lease)); now != s.announced {
		s.announced = now
		s.client.conn.Ring(ledger.ClusterBell)
	}
}

func (s *Station) lease(leaving bool) ledger.Lease {
	l := ledger.Lease{Station: s.Name, Labels: s.Labels, Term: s.Lease, Claims: map[string]uint64{}, Unable: s.unable, Leaving: leaving}
	for _, p := range s.posts {
		p.addClaims(l.Claims)
	}
	return l
}

// renew returns the lease's sequence, and a time that is not after its storing.
func (s *Station) renew(ctx context.Context, l ledger.Lease) (seq uint64, at time.Time, err error) {
	// The bucket removes a lease well after it has run out, for it is judged by its age.
	write := jet.Write{Subject: ledger.LeaseKey(s.Name), Data: ledger.Encode(l), TTL: (s.Lease + 2*time.Minute).Round(time.Second)}
	seq, err = jet.Persist(ctx, func(ctx context.Context) (uint64, error) {
		at = time.Now()
		return s.client.leases.Append(ctx, write)
	})
	return seq, at, err
}

// followRegistry starts and ends posts as flows are deployed and undeployed.
func (s *Station) followRegistry(ctx context.Context) error {
	status, err := s.client.registry.Status(ctx)
	if err != nil || status.LastSeq == s.registrySeq {
		return err
	}
	records, err := loadAll[ledger.Flow](ctx, s.client.registry, ledger.AllFlows)
	if err != nil {
		return err
	}
	deployed := map[ledger.Deployment]bool{}
	for _, r := range records {
		id := r.record.Deployment
		if deployed[id] = true; s.posts[id] != nil || s.unable[id] != "" {
			continue
		}
		f, err := s.client.compiled(r.record)
		if err != nil {
			s.log.Error("the station cannot run a flow", "flow", r.record.Bundle.Flow, "error", err)
			s.unable[id] = err.Error()
			continue
		}
		p, err := s.newPost(f)
		if err != nil {
			return err
		}
		s.posts[id] = p
		s.grow(f.stream)
		s.log.Info("flow deployed", "flow", f.name)
	}
	for id, p := range s.posts {
		if !deployed[id] {
			p.undeploy()
			delete(s.posts, id)
			s.running.Go(func() { s.client.forget(p.flow) })
			s.log.Info("flow undeployed", "flow", p.name)
		}
	}
	maps.DeleteFunc(s.unable, func(id ledger.Deployment, _ string) bool { return !deployed[id] })
	s.registrySeq = status.LastSeq
	return nil
}

// leaseClock is the time at which a station judges the others' leases. After a gap in its own
// renewals it stands still for a little, as they may have been cut off too.
type leaseClock struct{ last, heldAt, heldUntil time.Time }

func (c *leaseClock) read(now time.Time, interval time.Duration) time.Time {
	if !c.last.IsZero() && now.Sub(c.last) > 2*interval {
		c.heldAt, c.heldUntil = c.last, now.Add(interval*3/4)
	}
	if c.last = now; now.Before(c.heldUntil) {
		return c.heldAt
	}
	return now
}
