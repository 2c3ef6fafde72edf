package contract

import (
	"cmp"
	"fmt"
	"time"

	. "temblor/agent/apptest"
)

// sink is a connector with the peer that takes its events. They come from `tail`, which offers
// again whatever the sink does not acknowledge.
type sink struct {
	connector string
	// query makes the sink's kind of event from a string, and more is further statements of the flow.
	query, more string
	// arrived is what the peer has been sent, or nil if the sink discards it.
	arrived fmt.Stringer
	// peer starts out down. It is nil if there is none.
	peer interface {
		up()
		down()
	}
}

func sinkClauses() map[clause]func(*rig, sink) {
	return map[clause]func(*rig, sink){
		start: sinkStarts, backpressure: sinkHoldsSource, ack: sinkAcknowledgesOnlyDelivered, reconnect: sinkReconnects, drain: sinkDrains,
	}
}

func (s sink) begin(r *rig) {
	r.start(Relay(define("tail", "", `"paths": [%q]`, r.Path("input")), cmp.Or(s.query, Passthrough), s.connector, s.more))
}

func (s sink) up() {
	if s.peer != nil {
		s.peer.up()
	}
}

func (sink) send(r *rig, from, to int) { Must(r.t, r.appender("input")(marked(from, to))) }

func (s sink) awaitSettled(r *rig, n int) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprint("the sink to count ", n), func() bool { return r.report("sink").EventsOut >= int64(n) })
}

func (s sink) finish(r *rig, n int) {
	r.t.Helper()
	if s.arrived != nil {
		r.finish(s.arrived, n)
	} else if r.running {
		r.stop()
	}
}

func sinkStarts(r *rig, s sink) {
	s.up()
	s.send(r, 0, few)
	s.begin(r)
	s.awaitSettled(r, few)
	s.finish(r, few)
	r.countersAddUp(few)
}

func sinkHoldsSource(r *rig, s sink) {
	s.send(r, 0, flood)
	s.begin(r)
	if r.awaitHeld(lull); r.taken() == flood {
		r.t.Error("the source was not held")
	}
	s.up()
	s.finish(r, flood)
}

func sinkAcknowledgesOnlyDelivered(r *rig, s sink) {
	s.send(r, 0, few)
	s.begin(r)
	r.awaitTaken(few)
	time.Sleep(lull) // for a false acknowledgement to show
	r.abort()
	s.up()
	s.begin(r)
	r.awaitMarks(s.arrived, few) // an end that abrupt may repeat some
	r.stop()
}

func sinkReconnects(r *rig, s sink) {
	s.up()
	s.send(r, 0, few)
	s.begin(r)
	s.awaitSettled(r, few)
	r.awaitMarks(s.arrived, few)
	s.peer.down()
	s.send(r, few, 2*few)
	Eventually(r.t, "the sink to report a problem", func() bool { return r.report("sink").Problem != "" })
	s.up()
	r.awaitMarks(s.arrived, 2*few)
	Eventually(r.t, "the problem to end", func() bool { return r.report("sink").Problem == "" })
	s.finish(r, 2*few)
	r.countersAddUp(2 * few)
}

func sinkDrains(r *rig, s sink) {
	s.up()
	for _, end := range []int{few, 2 * few} {
		s.send(r, end-few, end)
		s.begin(r)
		r.awaitTaken(few)
		r.stop()
		r.countersAddUp(few)
	}
	s.finish(r, 2*few)
}
