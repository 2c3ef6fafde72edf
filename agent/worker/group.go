package worker

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"temblor/agent/deadletter"
	"temblor/codec"
	"temblor/pipeline/connector"
	"temblor/pipeline/ring"
)

const (
	queueSlots = 1024
	// More full batches than this waiting for the workers would only fall out of the CPU's cache.
	queueBatches = 4
	maxWorkers   = 16
	// livePace is the nanoseconds for a KiB at about four gigabits a second.
	livePace = 2048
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
	pace    atomic.Int64  // the nanoseconds that a KiB of the last few large batches took
	backlog chan struct{} // wakes an assistant
	stop    chan struct{}
	workers sync.WaitGroup
	patient context.Context // while it lasts, workers wait for memory
	hurry   context.CancelFunc

	// first is run by whoever holds firstMu: the group's own goroutine, or a source that lends its own.
	firstMu    sync.Mutex
	first      *worker
	assistants int
	timer      *time.Timer
	armed      int64 // when the timer is due, or 0
	stopped    bool

	turnMu sync.Mutex
	turns  sync.Cond
	turn   uint64 // the position of the batch whose parcels go next
}

// Start runs a group for one of Partition's sets. The caller attaches the inlets to Push.
func Start(sources []*Source, o Options) (*Group, error) {
	g := &Group{
		Options: o, sources: sources, serial: o.StepClock, replayable: true, credit: o.Budget.NewCredit(),
		ring: ring.New[connector.Batch](queueSlots), backlog: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	g.turns.L = &g.turnMu
	g.survey()
	var err error
	if g.first, err = newWorker(g); err != nil {
		return nil, err
	}
	g.timer = time.NewTimer(0)
	g.timer.Stop()
	g.arm()
	g.patient, g.hurry = context.WithCancel(context.Background())
	if !g.serial && len(g.pipelines) > 0 {
		g.assistants = min(runtime.GOMAXPROCS(0), maxWorkers) - 1
	}
	g.workers.Go(g.lead)
	for range g.assistants {
		g.workers.Go(g.assist)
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
	if queueBytes := int64(queueBatches * g.Budget.BatchSize()); g.queued.Load() >= queueBytes {
		_ = g.Budget.Await(context.Background(), func() bool { return g.queued.Load() <= queueBytes/2 })
	}
	large, source := b.HalfFull(), g.first.entries[b.Stream.Inlet()]
	g.queued.Add(int64(b.Size()))
	if b.Returned || !source.Lends || !g.ring.TryPushQuietly(b) {
		_ = g.ring.Push(context.Background(), b)
		return
	}
	// Waking a goroutine costs as much as many events, so the source works too. It keeps the
	// assistants supplied first, if its reads are so large that it must be behind, unless it
	// alone does the work as fast as live input can come.
	if g.assistants > 0 && large && g.ring.Len() <= g.assistants && (!source.Live || g.pace.Load() > livePace) {
		g.callAssistant()
		return
	}
	if !g.firstMu.TryLock() {
		g.ring.Wake()
		return
	}
	g.first.step()
	g.arm()
	g.firstMu.Unlock()
	if g.ring.Len() > 0 {
		if g.assistants > 0 {
			g.callAssistant()
		} else {
			g.ring.Wake()
		}
	}
}

func (g *Group) notePace(size int, took time.Duration) {
	// A batch during which the thread lost its core must not count for much.
	latest := min(int64(took)<<10/int64(max(size, 1)), 2*livePace)
	g.pace.Store((7*g.pace.Load() + latest) / 8)
}

func (g *Group) callAssistant() {
	select {
	case g.backlog <- struct{}{}:
	default:
	}
}

// lead runs the first worker for the batches that no source did, and for ticks.
func (g *Group) lead() {
	for running := true; running; {
		select {
		case <-g.ring.Filled():
			g.run(func(*worker) {})
		case <-g.timer.C:
			// Events that arrived in time belong in the window that is about to close.
			now := time.Now().UnixNano()
			g.run(func(w *worker) {
				w.tick(now)
				g.armed = 0
			})
		case <-g.stop:
			g.run(func(*worker) { g.stopped = true })
			running = false
		}
	}
}

// arm sets the timer for the next tick. It needs firstMu.
func (g *Group) arm() {
	due := g.first.nextTick()
	if due == g.armed {
		return
	}
	if g.armed = due; due == 0 {
		g.timer.Stop()
	} else {
		g.timer.Reset(time.Until(time.Unix(0, due)))
	}
}

// Flush returns once the batches queued so far are handled, and the wanted pipelines have emitted
// their open windows and partial batches.
func (g *Group) Flush(wanted func(*Pipeline) bool) {
	g.run(func(w *worker) { w.flush(wanted) })
}

// run has the first worker do something after the batches queued so far, unless the group has stopped.
func (g *Group) run(errand func(*worker)) (ran bool) {
	g.firstMu.Lock()
	defer g.firstMu.Unlock()
	if g.stopped {
		return false
	}
	// Any batches beyond a ringful were pushed since, and are seen to by their sources.
	for n := 0; n < queueSlots && g.first.step(); n++ {
	}
	errand(g.first)
	g.arm()
	return true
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
