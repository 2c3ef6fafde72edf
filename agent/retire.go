package agent

import (
	"context"
	"slices"
	"time"

	"temblor/agent/deadletter"
	"temblor/agent/worker"
	"temblor/pipeline/connector"
)

// handOver is how long a reload waits for a connector that has a successor to finish what it has
// in flight. Whatever remains is sent by the successor, perhaps a second time.
const handOver = 2 * time.Second

// retire stops the parts of old that next does not take over; with a nil next, all of it. It stops
// waiting for sinks when grace ends. Afterwards no worker runs, the surviving inlets are detached,
// and the retired outlets hold what was not delivered.
func (a *Agent) retire(grace context.Context, old, next *deployment) {
	old.watching.stop()
	var leaving []*instance
	for _, c := range old.connectors {
		if next == nil || !slices.Contains(next.connectors, c) {
			leaving = append(leaving, c)
			c.reading.stop()
			defer context.AfterFunc(grace, c.abandon)()
		}
	}
	for _, g := range old.groups {
		defer context.AfterFunc(grace, g.Hurry)()
		if next != nil {
			g.Hurry()
		}
	}
	for _, c := range leaving {
		if next != nil {
			c.abandon()
		}
		c.reading.await(context.Background())
		c.retired = true
	}
	for _, c := range old.survivors().connectors {
		c.inlet.Detach()
	}

	flush := func() {
		for _, g := range old.groups {
			g.Flush(func(p *worker.Pipeline) bool { return a.flushes(old, p, a.exiting.Load()) && !next.carries(p) })
		}
		for _, c := range leaving {
			if c.sink != nil {
				c.sink.Flush()
				c.sink.Outlet.Hasten()
			}
		}
	}
	flush()
	if next == nil {
		a.drainSinks(grace, leaving, flush)
	} else {
		a.releaseSinks(grace, leaving, next)
	}

	for _, c := range leaving {
		c.writing.stop()
	}
	for _, c := range leaving {
		c.writing.await(context.Background())
		c.inlet.AwaitReturns()
	}
	flush()
	for _, c := range leaving {
		c.inlet.AwaitReturns()
		c.inlet.Detach()
	}
	for _, g := range old.groups {
		g.Stop()
	}
	for _, c := range leaving {
		c.inlet.Attach(func(b *connector.Batch) { a.keepBatch(c, b) })
		if c.sink != nil {
			c.sink.Outlet.Reclaim()
		}
		c.close()
	}
}

func (d *deployment) carries(p *worker.Pipeline) bool {
	if d == nil {
		return false
	}
	successor := d.pipeline(p.Flow, p.Name)
	return successor != nil && successor.State == p.State
}

// drainSinks lets the sinks finish at shutdown. Those whose answers feed the flow go first.
func (a *Agent) drainSinks(grace context.Context, connectors []*instance, flush func()) {
	for _, responders := range []bool{true, false} {
		_ = a.budget.Await(grace, a.budget.Idle)
		flush() // what the answers so far have put in windows
		_ = a.budget.Await(grace, a.budget.Idle)
		closing := slices.DeleteFunc(slices.Clone(connectors), func(c *instance) bool {
			return c.sink == nil || (c.Responds && c.usage.reads) != responders
		})
		for _, c := range closing {
			c.sink.Outlet.Close()
		}
		for _, c := range closing {
			c.writing.await(grace)
		}
	}
}

// releaseSinks lets the sinks that a reload replaces or removes finish, unless they are failing:
// every flow is held up meanwhile.
func (a *Agent) releaseSinks(grace context.Context, leaving []*instance, next *deployment) {
	brief, cancel := context.WithTimeout(grace, handOver)
	defer cancel()
	for _, c := range leaving {
		if c.Acknowledges {
			_ = a.budget.Await(brief, c.inlet.Idle)
		}
	}
	for _, c := range leaving {
		if c.sink != nil {
			c.sink.Outlet.Close()
		}
	}
	for _, c := range leaving {
		if c.sink == nil || c.sink.Outlet.Failing() {
			continue
		}
		if successor := next.connector(c.Flow, c.Name); successor != nil && successor.encodesLike(c) {
			c.writing.await(brief)
		} else {
			c.writing.await(grace)
		}
	}
}

// sweep empties the outlets of retired connectors, and returns how many events went to Keep.
func (a *Agent) sweep(old *deployment) (kept int) {
	for _, c := range old.connectors {
		if !c.retired || c.sink == nil {
			continue
		}
		var saved, replayed int
		for p := c.sink.Outlet.TryNext(); p != nil; p = c.sink.Outlet.TryNext() {
			if p.Replayable() {
				replayed += p.Len()
			} else {
				letters := make([]deadletter.Letter, p.Len())
				for i := range letters {
					letters[i] = c.letter(connector.Delivering, p.Payload(i), p.Envelope(i), "the sink was stopped before it could deliver the event")
				}
				a.Keep(letters...)
				saved += len(letters)
			}
			p.Abandon()
		}
		c.Counters.Rejected[connector.Delivering].Add(int64(saved))
		if kept += saved; saved+replayed > 0 {
			c.env.Log.Warn("the sink stopped with events undelivered", "left_for_their_source_to_replay", replayed, "rejected", saved)
		}
	}
	return kept
}

// keepBatch saves what a retired connector still had to say.
func (a *Agent) keepBatch(c *instance, b *connector.Batch) {
	for i := range b.Frames {
		stage, reason, remark := connector.Decoding, "the connector was stopped", &b.Remarks[b.Frames[i].Remark]
		if remark.Fault != nil {
			stage, reason = remark.Stage, remark.Fault.Error()
		}
		a.keep(c, stage, b.Data(&b.Frames[i]), b.Note(remark), reason)
	}
	b.Ack.Release(true)
	b.Release()
}
