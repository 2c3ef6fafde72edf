package worker

import (
	"time"

	"temblor/agent/deadletter"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// worker is one goroutine's copy of everything between a group's inlets and outlets.
type worker struct {
	group     *Group
	arena     value.Arena
	ctx       event.Context
	entries   map[*connector.Inlet]*entry
	instances map[*Pipeline]*Instance
	packers   []*packer
	steps     int64
	finished  func(*event.Ack) // if set, borrows what waits for each job's output

	// The job in hand: a batch, a tick or a flush.
	shipment  connector.Shipment
	position  uint64 // of the batch, or the one after the last
	batch     *connector.Batch
	frame     *connector.Frame
	entry     *entry
	inside    *Instance
	outermost Target // where the event in hand entered its first pipeline
	letters   []deadletter.Letter
	replaying string // the route of the letter in hand
}

func newWorker(g *Group) (*worker, error) {
	w := &worker{group: g, entries: map[*connector.Inlet]*entry{}, instances: map[*Pipeline]*Instance{}}
	w.ctx = event.Context{Arena: &w.arena, Limits: g.Limits, Instance: g.Instance, Rejected: w.rejectedInside}
	for i := len(g.pipelines) - 1; i >= 0; i-- {
		if err := w.instantiate(g.pipelines[i]); err != nil {
			return nil, err
		}
	}
	for _, s := range g.sources {
		w.entries[s.Inlet] = &entry{Source: s, demand: s.demand(), out: w.fanOut(s.Out), err: w.fanOut(s.Err)}
	}
	return w, nil
}

// fanOut returns a receiver for all of targets, or nil if there are none.
func (w *worker) fanOut(targets []Target) event.Receiver {
	if len(targets) == 0 {
		return nil
	}
	first, rest := w.receiver(targets[0]), w.fanOut(targets[1:])
	if rest == nil {
		return first
	}
	return func(ctx *event.Context, v, meta value.Value) {
		first(ctx, v.Share(), meta.Share())
		rest(ctx, v, meta)
	}
}

func (w *worker) receiver(t Target) event.Receiver {
	var receive event.Receiver
	if t.Sink != nil {
		receive = w.packer(t.Sink).input(t.Port)
	} else if t.Pipeline != nil {
		receive = w.instances[t.Pipeline].input(t.Port)
	}
	send := t.Queue
	if send == nil {
		if t.Pipe == nil || t.Pipe.Filter == nil {
			return receive
		}
		send = func(ctx *event.Context, e event.Event) error {
			receive(ctx, e.Value, e.Meta)
			return nil
		}
	}
	send = t.Pipe.Filtered(send)
	return func(ctx *event.Context, v, meta value.Value) {
		if err := send(ctx, event.Event{Value: v, Meta: meta}); err != nil {
			t.From.Counters.Rejected[connector.Evaluating].Add(1)
			w.reject(t.From, connector.Evaluating, w.render(v), err.Error(), "")
		}
	}
}

// step is next for the first worker, whose ticks follow the events' own time while it is busy.
func (w *worker) step() bool {
	if !w.next() {
		return false
	}
	if due := w.nextTick(); due != 0 && due <= w.ctx.IngestNS {
		w.tick(w.ctx.IngestNS)
	}
	return true
}

// next handles one batch, if there is one.
func (w *worker) next() bool {
	g := w.group
	b, position := g.ring.TryPop()
	if b == nil {
		return false
	}
	if g.queued.Add(int64(-b.Size())) >= int64(g.Budget.BatchSize()) && !g.serial {
		g.callAssistant()
	}
	w.position = position
	w.handle(b)
	w.position++
	g.passTurn()
	b.Release()
	return true
}

func (w *worker) handle(b *connector.Batch) {
	w.batch = b
	w.job(b.Ack, connector.Shipment{Credit: b.Credit, Replayable: b.Ack != nil && w.group.replayable, Returned: b.Returned}, func() {
		w.entry = w.entries[b.Stream.Inlet()]
		if g := w.group; w.entry.Live && g.assistants > 0 && b.HalfFull() {
			defer func(began time.Time) { g.notePace(b.Size(), time.Since(began)) }(time.Now())
		}
		w.entry.handle(w, b)
	})
	w.batch, w.frame = nil, nil
}

// job runs work and sends what it emitted. ack is released when all of that is delivered.
func (w *worker) job(ack *event.Ack, s connector.Shipment, work func()) {
	var joined **event.Ack
	if w.group.acks || ack != nil {
		// Parcels can leave before the job knows which held acknowledgements they stand for.
		joined = new(*event.Ack)
		s.Ack = event.NewAck(func(delivered bool) { (*joined).Release(delivered) })
	}
	w.shipment = s
	w.ctx.Begin(ack)
	work()
	w.arena.Reset()
	if all := w.ctx.End(); joined != nil {
		if *joined = all; w.finished != nil && all != nil {
			w.finished(all)
		}
	} else {
		all.Release(true) // held since before a reload, for a source that is gone
	}
	w.group.awaitTurn(w.position)
	for _, p := range w.packers {
		p.send()
	}
	for _, instance := range w.instances {
		instance.report()
	}
	w.keepLetters()
	s.Ack.Release(true)
}

func (w *worker) nextTick() (due int64) {
	if !w.group.serial || w.group.StepClock {
		return 0
	}
	for _, p := range w.group.pipelines {
		if next := w.instances[p].graph.NextTick(); next != 0 && (due == 0 || next < due) {
			due = next
		}
	}
	return due
}

func (w *worker) tick(now int64) {
	w.eachPipeline(now, func(p *Pipeline, instance *Instance) {
		if due := instance.graph.NextTick(); due != 0 && due <= now {
			instance.graph.Tick(&w.ctx)
		}
	})
}

func (w *worker) flush(wanted func(*Pipeline) bool) {
	if !w.group.serial {
		w.group.awaitTurn(w.group.ring.Popped())
		return
	}
	now := time.Now().UnixNano()
	if w.group.StepClock {
		now = w.steps
	}
	w.eachPipeline(now, func(p *Pipeline, instance *Instance) {
		if wanted(p) {
			instance.graph.Flush(&w.ctx)
		}
	})
}

func (w *worker) eachPipeline(now int64, visit func(*Pipeline, *Instance)) {
	w.job(nil, connector.Shipment{Credit: w.group.credit, Replayable: w.group.replayable}, func() {
		for _, p := range w.group.pipelines {
			w.ctx.IngestNS, w.ctx.Origin, w.inside = now, nil, w.instances[p]
			visit(p, w.inside)
		}
		w.inside = nil
	})
}

// awaitMemory holds back a job that emits more than the budget has room for. Ticks have no source
// to push back on, so theirs wait as a source would.
func (w *worker) awaitMemory() {
	g := w.group
	_ = g.Budget.Await(g.patient, func() bool {
		return w.shipment.Credit.Admitted() || w.batch != nil && !g.Budget.Exhausted() || w.sinksAreEmpty()
	})
}

func (w *worker) sinksAreEmpty() bool {
	for _, p := range w.packers {
		if !p.sink.Outlet.Empty() {
			return false
		}
	}
	return true
}
