package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// mostSlots leaves room in one batch for a message to every slot of a flow.
const mostSlots = 900

// Deploy registers a flow, for the stations to pick up. Deploying the same source again is harmless.
func (c *Client) Deploy(ctx context.Context, bundle task.Bundle) error {
	program, err := c.options.Compile(bundle)
	if err != nil {
		return err
	}
	plan := program.Plan()
	record := ledger.Flow{Deployment: ledger.Deployment(task.NewID()), Bundle: bundle, Shape: ledger.Shape(plan)}
	if n := len(ledger.Slots(plan)); n > mostSlots {
		return fmt.Errorf("the `partitions` of the flow `%s` come to %d, and the most is %d", bundle.Flow, n, mostSlots)
	}
	data, key := ledger.Encode(record), ledger.FlowKey(bundle.Flow)
	if len(data) > c.conn.MaxData() {
		return fmt.Errorf("the flow `%s` and its modules come to %d bytes, and the most is %d", bundle.Flow, len(data), c.conn.MaxData())
	}
	for {
		earlier, err := load[ledger.Flow](ctx, c.registry, key)
		if err != nil {
			return err
		}
		if earlier.record.Deployment != "" {
			record = earlier.record
			break
		}
		if _, err := c.registry.Put(ctx, jet.Write{Subject: key, Data: data, If: key, IsAt: earlier.seq}); err != nil && !errors.Is(err, jet.ErrRefused) {
			return err
		}
	}
	if !bytes.Equal(ledger.Encode(ledger.Flow{Bundle: record.Bundle}), ledger.Encode(ledger.Flow{Bundle: bundle})) {
		return fmt.Errorf("another flow called `%s` is deployed; undeploy it first", bundle.Flow)
	}
	f, err := c.compiled(record)
	if err != nil {
		return err
	}
	defer c.conn.Ring(ledger.ClusterBell)
	if err := c.conn.CreateStream(ctx, f.id.Stream(), f.id.All()); err != nil || !f.reads() {
		return err
	}
	return f.session(f.id.DefaultSession()).open(ctx)
}

func (f *flow) reads() bool {
	return slices.ContainsFunc(f.plan.Tasks, func(t task.Task) bool { return t.Reads })
}

// Removal is an order to undeploy.
type Removal struct {
	Flow  string `json:"flow"`
	Force bool   `json:"force"`
	// Timeout is how long to wait for what ordinary sources have read to run its course.
	Timeout time.Duration `json:"timeout_ns"`
}

// Undeploy removes a flow and all that it has stored. Unless forced, it refuses to lose anything.
func (c *Client) Undeploy(ctx context.Context, removal Removal) error {
	name, force := removal.Flow, removal.Force
	found, err := load[ledger.Flow](ctx, c.registry, ledger.FlowKey(name))
	if err != nil {
		return err
	}
	id := found.record.Deployment
	if id == "" {
		return fmt.Errorf("no flow called `%s` is deployed", name)
	}
	// A flow that no longer compiles can still be forced out.
	f, err := c.compiled(found.record)
	if err == nil && !force {
		err = f.drain(ctx, removal.Timeout)
	}
	if err != nil && !force && !errors.Is(err, jet.ErrNoStream) {
		return err
	}
	entries, err := loadAll[ledger.Entry](ctx, c.registry, ledger.EntryKey(ledger.Any))
	if err != nil {
		return err
	}
	maps.DeleteFunc(entries, func(_ string, e stored[ledger.Entry]) bool { return e.record.Deployment != id })
	// The flow's own key goes last, so that an undeploy that is cut short can be run again.
	if err := c.conn.Stream(id.Stream()).Delete(ctx); err != nil {
		return err
	}
	if f != nil {
		defer c.forget(f)
		if err := f.destroyPipes(ctx, entries); err != nil {
			c.options.Log.Warn("the flow's queues or topics are left on their broker", "flow", name, "error", err)
		}
	}
	for subject := range entries {
		if err := c.registry.PurgeAll(ctx, subject); err != nil {
			return err
		}
	}
	defer c.conn.Ring(ledger.ClusterBell)
	if _, err := c.registry.Put(ctx, jet.Write{Subject: found.subject, TTL: time.Minute, If: found.subject, IsAt: found.seq}); !errors.Is(err, jet.ErrRefused) {
		return err
	}
	return nil
}

func (f *flow) destroyPipes(ctx context.Context, sessions map[string]stored[ledger.Entry]) error {
	return f.eachTransport(ctx, func(task.Pipe) bool { return true }, func(ctx context.Context, t transport.Transport) error {
		for subject, entry := range sessions {
			if entry.record.Final == nil {
				if err := t.Drop(ctx, strings.TrimPrefix(subject, ledger.EntryKey(""))); err != nil {
					return err
				}
			}
		}
		return t.Destroy(ctx)
	})
}

// drain returns nil once removing the flow would lose nothing.
func (f *flow) drain(ctx context.Context, timeout time.Duration) error {
	if err := f.checkUnused(ctx); err != nil || !f.reads() {
		return err
	}
	s := f.session(f.id.DefaultSession())
	err := s.beginClose(ctx, task.Soft, "")
	if err == nil {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err = s.awaitClosed(limited)
	}
	if err != nil {
		return fmt.Errorf("the sources of `%s` are stopped, but what they read is not through; try again, or discard it with --force: %w", f.name, err)
	}
	return f.checkUnused(ctx)
}

func (f *flow) checkUnused(ctx context.Context) error {
	gates, err := loadAll[ledger.Gate](ctx, f.stream, f.id.Session(ledger.Any).Gate())
	if err != nil {
		return err
	}
	for subject, gate := range gates {
		id, _, _ := ledger.Parse(subject)
		backlog, err := f.session(id).backlog(ctx)
		if err != nil {
			return err
		}
		if _, results := backlog.Split(f.plan); results.Events > 0 || gate.record.State != task.Closed && !f.session(id).isDefault() {
			return fmt.Errorf("the session %s of `%s` is %s, with %d results to receive; finish it, or discard it with --force",
				f.session(id).shownID(), f.name, gate.record.State, results.Events)
		}
	}
	return nil
}

// StationInfo describes a live station.
type StationInfo struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Tasks are what it runs, each as FLOW: TASK [PARTITION].
	Tasks []string `json:"tasks"`
	// Faults say why it cannot run a flow.
	Faults []string `json:"faults,omitempty"`
}

// Stations lists the live stations by name.
func (c *Client) Stations(ctx context.Context) ([]StationInfo, error) {
	live, err := c.liveLeases(ctx)
	if err != nil {
		return nil, err
	}
	records, err := loadAll[ledger.Flow](ctx, c.registry, ledger.AllFlows)
	if err != nil {
		return nil, err
	}
	tasks := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		f, err := c.compiled(records[key].record)
		if err != nil {
			c.options.Log.Warn("a flow's tasks are left out", "error", err)
			continue
		}
		for _, slot := range ledger.Slots(f.plan) {
			holder := f.id.Holder(live, slot)
			tasks[holder] = append(tasks[holder], fmt.Sprintf("%s: %s [%d]", f.name, f.plan.Tasks[slot.Task].Name, slot.Partition))
		}
	}
	stations := make([]StationInfo, len(live))
	for i, l := range live {
		stations[i] = StationInfo{l.Station, l.Labels, append([]string{}, tasks[l.Station]...), slices.Sorted(maps.Values(l.Unable))}
	}
	return stations, nil
}

func (c *Client) liveLeases(ctx context.Context) ([]ledger.Lease, error) {
	status, err := c.leases.Status(ctx)
	if err != nil {
		return nil, err
	}
	messages, err := c.leases.LastOfEach(ctx, ledger.LeaseKey(ledger.Any))
	if err != nil {
		return nil, err
	}
	return liveAt(status.Now, messages)
}

// liveAt returns the leases that have not run out at a time by the server's clock, by name.
func liveAt(now time.Time, messages []jet.Message) (live []ledger.Lease, err error) {
	for _, m := range messages {
		lease, err := decode[ledger.Lease](m)
		if err != nil {
			return nil, err
		}
		if lease.record.Station != "" && now.Sub(m.Time) < lease.record.Term {
			live = append(live, lease.record)
		}
	}
	slices.SortFunc(live, func(a, b ledger.Lease) int { return cmp.Compare(a.Station, b.Station) })
	return live, nil
}
