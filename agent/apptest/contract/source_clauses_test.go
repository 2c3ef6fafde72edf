package contract

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	. "temblor/agent/apptest"
)

// source is a connector with the peer that feeds it. Its events go to a Collector, which stalls
// the flow until it listens.
type source struct {
	connector string
	// more is further statements of the flow.
	more string
	// offer sends events, and may block. After an error it is called again, as a client would.
	// It is nil if the source makes its own events.
	offer func(events []string) error
	// ready, if set, waits until offers would not be missed.
	ready func()
	// interrupt takes the peer away and brings it back.
	interrupt func()
	// finite means that all the input must be there at the start.
	finite bool
	// lossy means that the sender cannot be held, so the source may drop what it counts.
	lossy bool
	// beat is the time between the source's own events, if that is longer than a lull.
	beat time.Duration
}

func sourceClauses() map[clause]func(*rig, source) {
	return map[clause]func(*rig, source){
		start: sourceStarts, pause: sourcePauses, backpressure: sourceIsHeld, fail: sourceRepeatsFailures,
		ack: sourceKeepsUndelivered, reconnect: sourceReconnects, drain: sourceDrains,
	}
}

// begin starts the flow with n events on offer, and reports whether the source acknowledges.
func (s source) begin(r *rig, to *Collector, n int, more ...string) bool {
	if s.finite && n > 0 {
		Must(r.t, s.offer(marked(0, n)))
	}
	sink := define("tcp_client", "json", `"url": %q`, to.Address)
	query := Passthrough
	if s.offer == nil { // larger events fill the budget sooner
		query = `select [event, "` + strings.Repeat("x", 8<<10) + `"] from in into out;`
	}
	roles := r.start(Relay(s.connector, query, sink, append(more, s.more)...))
	if s.ready != nil {
		s.ready()
	}
	if !s.finite {
		s.send(r, 0, n)
	}
	return roles["source"].Acknowledges
}

// send offers events in the background, in runs that compete with each other. The channel closes when all are sent.
func (s source) send(r *rig, from, to int) <-chan struct{} {
	if s.offer == nil {
		to = from
	}
	var senders sync.WaitGroup
	for events := range slices.Chunk(marked(from, to), few) {
		senders.Go(func() {
			for s.offer(events) != nil && r.t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	sent := make(chan struct{})
	go func() {
		senders.Wait()
		close(sent)
	}()
	return sent
}

// finish is rig.finish. Of a source that makes its own events, it wants one more than there are.
func (s source) finish(r *rig, out *Collector, n int) {
	r.t.Helper()
	if s.offer != nil {
		r.finish(out, n)
	} else if r.running {
		r.awaitTaken(r.taken() + 1)
		r.stop()
	}
	if s.offer == nil {
		out.AwaitLines(r.t, r.taken())
	}
}

func (s source) quiet() time.Duration { return cmp.Or(s.beat*3/2, lull) }

func sourceStarts(r *rig, s source) {
	out := NewCollector(r.t).Listen()
	s.begin(r, out, few)
	s.finish(r, out, few)
	r.countersAddUp(out.Count())
}

func sourcePauses(r *rig, s source) {
	out, total := NewCollector(r.t), 2*few
	if s.finite {
		total = flood // the stalled sink keeps it from the end until it is paused
		s.begin(r, out, total)
		r.awaitTaken(1)
	} else if s.begin(r, out, few); s.offer != nil {
		r.awaitTaken(few)
	}
	if !r.agent.Pause("main", "source", true) || !r.report("source").Paused {
		r.t.Fatal("the source is not reported as paused")
	}
	out.Listen()
	if !s.finite {
		select {
		case <-s.send(r, few, total):
		case <-time.After(4 * lull): // the sender waits for an answer
		}
	}
	r.awaitQuiet(s.quiet())
	if taken := r.taken(); s.offer != nil && (taken == total || !s.finite && taken > few) {
		r.t.Errorf("the paused source went on to %d events of %d", taken, total)
	}
	r.agent.Pause("main", "source", false)
	s.finish(r, out, total)
}

func sourceIsHeld(r *rig, s source) {
	out, total := NewCollector(r.t), flood
	s.begin(r, out, total)
	r.awaitHeld(s.quiet())
	out.Listen()
	if s.lossy {
		Eventually(r.t, "every event to be taken or counted", func() bool { return r.taken()+int(r.report("source").Dropped) == total })
		total = r.taken()
	}
	s.finish(r, out, total)
}

// failOnce is a second branch, whose sink fails the first event.
const failOnce = `define connector judge from cb; create connector judge;
	define pipeline verdict pipeline
		define script once state "fail" script let $cb = state; let state = "ack"; event end; create script once;
		select event from in into once; select event from once into out;
	end;
	create pipeline verdict; connect /connector/source to /pipeline/verdict; connect /pipeline/verdict to /connector/judge;`

func sourceRepeatsFailures(r *rig, s source) {
	out := NewCollector(r.t).Listen()
	if !s.begin(r, out, few, failOnce) {
		r.t.Fatal("the source does not acknowledge, and its fixture must say so")
	}
	Eventually(r.t, "a repeat", func() bool {
		distinct, all := tally(out.String())
		return distinct == few && all > few
	})
	r.stop()
}

func sourceKeepsUndelivered(r *rig, s source) {
	out := NewCollector(r.t)
	acknowledges := s.begin(r, out, few)
	if r.awaitTaken(1); s.offer != nil {
		r.awaitTaken(few)
	}
	if r.abort(); !acknowledges {
		if r.letters.Count() != r.taken() {
			r.t.Errorf("%d events were taken, and %d are dead letters", r.taken(), r.letters.Count())
		}
		return
	}
	s.begin(r, out.Listen(), 0)
	s.finish(r, out, few)
}

func sourceReconnects(r *rig, s source) {
	out := NewCollector(r.t).Listen()
	s.begin(r, out, few)
	if r.awaitTaken(1); s.offer != nil {
		r.awaitMarks(out, few)
	}
	s.interrupt()
	if s.send(r, few, 2*few); s.offer == nil {
		s.finish(r, out, 0)
		return
	}
	r.awaitMarks(out, 2*few) // what was not yet acknowledged may be repeated
	r.stop()
}

func sourceDrains(r *rig, s source) {
	out := NewCollector(r.t)
	acknowledges := s.begin(r, out, few)
	if r.awaitTaken(1); s.offer != nil {
		r.awaitTaken(few)
	}
	out.Listen() // the sink is between attempts, so the drain has to wait for it
	r.stop()
	if s.finish(r, out, few); acknowledges && !s.finite {
		s.begin(r, out, 0)
		s.send(r, few, 2*few)
		s.finish(r, out, 2*few)
	}
}
