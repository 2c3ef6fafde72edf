package worker

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"temblor/agent/deadletter"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/ring"
)

const (
	queueSlots = 1024
	// More than this waiting for the workers would only fall out of the CPU's cache.
	queueBytes = 4 * connector.ReadSize
	maxWorkers = 16
)

// Options are what all groups share.
type Options struct {
	Budget   *connector.Budget
	Limits   codec.Limits
	Instance string
	// StepClock gives event n the ingest time n, and fires no ticks.
	StepClock bool
	// Routes gives each letter what it takes to replay it.
	Routes bool
	// Keep takes the events that were rejected where no `err` port is connected, before they are acknowledged.
	Keep func(letters ...deadletter.Letter)
}

// Group runs the pipelines that some sources feed.
type Group struct {
	Options
	sources   []*Source
	pipelines []*Pipeline // upstream first
	serial    bool
	// Whether any source acknowledges, and whether all that feed a pipeline do.
	acks, replayable bool
	credit           *connector.Credit // pays for what ticks and flushes emit

	ring    *ring.Ring[connector.Batch]
	queued  atomic.Int64
	backlog chan struct{}      // wakes one more worker
	errands chan func(*worker) // for the first worker
	stop    chan struct{}
	workers sync.WaitGroup
	patient context.Context // while it lasts, workers wait for memory
	hurry   context.CancelFunc

	turnMu sync.Mutex
	turns  sync.Cond
	turn   uint64 // the position of the batch whose parcels go next
}

// Start runs a group for one of Partition's sets. The caller attaches the inlets to Push.
func Start(sources []*Source, o Options) (*Group, error) {
	g := &Group{
		Options: o, sources: sources, serial: o.StepClock, replayable: true, credit: o.Budget.NewCredit(),
		ring: ring.New[connector.Batch](queueSlots), backlog: make(chan struct{}, 1), errands: make(chan func(*worker)), stop: make(chan struct{}),
	}
	g.turns.L = &g.turnMu
	g.survey()
	first, err := newWorker(g)
	if err != nil {
		return nil, err
	}
	g.patient, g.hurry = context.WithCancel(context.Background())
	g.workers.Go(first.lead)
	if !g.serial && len(g.pipelines) > 0 {
		for range min(runtime.GOMAXPROCS(0), maxWorkers) - 1 {
			g.workers.Go(g.assist)
		}
	}
	return g, nil
}

func (g *Group) survey() {
	seen := map[*Node]bool{}
	for _, s := range g.sources {
		g.serial = g.serial || s.Codec.Traits().StatefulDecoder
		g.acks = g.acks || s.Acknowledges
		g.replayable = g.replayable && (s.Acknowledges || len(s.Out) == 0)
		reach(slices.Concat(s.Out, s.Err), seen, func(t Target) {
			if t.Pipeline != nil {
				g.pipelines = append(g.pipelines, t.Pipeline)
				g.serial = g.serial || !t.Pipeline.Plan.Stateless()
			} else {
				g.serial = g.serial || t.Sink.Codec.Traits().StatefulEncoder
			}
		})
	}
	g.replayable = g.replayable && g.acks
	slices.Reverse(g.pipelines)
}

// Sources returns the group's sources.
func (g *Group) Sources() []*Source { return g.sources }

// Push queues a batch, waiting while the workers are behind.
func (g *Group) Push(b *connector.Batch) {
	if g.queued.Load() >= queueBytes {
		_ = g.Budget.Await(context.Background(), func() bool { return g.queued.Load() <= queueBytes/2 })
	}
	g.queued.Add(int64(b.Size()))
	_ = g.ring.Push(context.Background(), b)
}

// Flush returns once the batches queued so far are handled, and the wanted pipelines have emitted
// their open windows and partial batches.
func (g *Group) Flush(wanted func(*Pipeline) bool) {
	g.run(func(w *worker) { w.flush(wanted) })
}

// run has the first worker do something after the batches queued so far, unless the group has stopped.
func (g *Group) run(errand func(*worker)) (ran bool) {
	done := make(chan struct{})
	select {
	case g.errands <- func(w *worker) { errand(w); close(done) }:
		<-done
		return true
	case <-g.stop:
		return false
	}
}

// Hurry makes the workers stop waiting for memory.
func (g *Group) Hurry() { g.hurry() }

// Stop returns once the queued batches are handled. The inlets must be detached.
func (g *Group) Stop() {
	g.hurry()
	close(g.stop)
	g.workers.Wait()
}

// assist is a further worker, which is only built once there is a backlog.
func (g *Group) assist() {
	var w *worker
	for {
		select {
		case <-g.stop:
			return
		case <-g.backlog:
		}
		if w == nil {
			var err error
			if w, err = newWorker(g); err != nil {
				return // the first worker compiled the same, and can do without this one
			}
		}
		for w.next() {
		}
	}
}

func (g *Group) awaitTurn(position uint64) {
	g.turnMu.Lock()
	defer g.turnMu.Unlock()
	for g.turn < position {
		g.turns.Wait()
	}
}

func (g *Group) passTurn() {
	g.turnMu.Lock()
	g.turn++
	g.turnMu.Unlock()
	g.turns.Broadcast()
}
