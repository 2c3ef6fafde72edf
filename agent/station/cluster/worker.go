package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
	"temblor/pipeline/connector"
)

const (
	// mostFaults is how many times in a row a step may fail before its session does.
	mostFaults = 5
	// A worker that is never idle purges after this many bytes or steps.
	purgeBytes, purgeSteps = 32 << 20, 256
)

// fault is an error that the same input is likely to cause again.
type fault struct{ error }

// worker runs one slot for one session.
type worker struct {
	session
	post     *post
	slot     ledger.Slot
	cancel   context.CancelFunc
	wake     nudge
	yielding atomic.Bool
	// ended means that its session takes no more steps, here or anywhere.
	ended atomic.Bool

	mu   sync.Mutex
	gate stored[ledger.Gate]

	// The rest belongs to run.
	failures, faults int
	at               stored[ledger.Cursor]
	runner           task.Runner
	in               *inbox
	stepSize         int
	// What has been consumed and not purged.
	staleBytes, staleSteps int
	staleHold              bool
	// unchecked is how many bytes it has sent since it last saw that the session had room.
	unchecked int64
}

// learn takes a gate that was just read.
func (w *worker) learn(gate stored[ledger.Gate]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !gate.record.Running() {
		w.ended.Store(true)
	}
	if gate.record.Over() {
		w.cancel()
	} else if gate.seq > w.gate.seq {
		w.gate = gate
		w.wake.give()
	}
}

func (w *worker) knownGate() stored[ledger.Gate] {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.gate
}

func (w *worker) rereadGate(ctx context.Context) error {
	gate, err := w.loadGate(ctx)
	if err != nil {
		return err
	}
	w.learn(gate)
	return ctx.Err()
}

// run serves until there is no more to do, starting afresh from what is stored after any error.
func (w *worker) run(ctx context.Context) {
	log := w.post.station.log.With("flow", w.name, "task", w.plan.Tasks[w.slot.Task].Name, "partition", w.slot.Partition, "session", w.id)
	defer w.removeState(log)
	for !w.yielding.Load() {
		err := w.serve(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if errors.Is(err, errFenced) {
			// Taking it straight back would start a duel.
			if w.rereadGate(ctx) == nil && w.knownGate().record.Running() {
				log.Info("another station has taken the task over")
				_ = w.post.station.awaitRound(ctx)
			}
			continue
		}
		if !errors.Is(err, jet.ErrNoStream) {
			log.Warn("a task failed, and starts again from its last commit", "error", err)
		}
		if _, repeats := errors.AsType[fault](err); repeats || errors.Is(err, errTooLarge) || errors.Is(err, transport.ErrLost) {
			if w.faults++; w.faults >= mostFaults && !w.isDefault() {
				log.Error("the session has failed", "error", err)
				w.post.failed("a failed session cannot be closed", w.beginClose(w.post.ctx, task.Instant, err.Error()))
			}
		}
		w.failures++
		_ = connector.DefaultReconnect().Sleep(ctx, min(w.failures, 100))
	}
}

func (w *worker) removeState(log *slog.Logger) {
	if w.runner == nil || !w.ended.Load() || w.isDefault() {
		return
	}
	if err := w.runner.RemoveState(); err != nil {
		log.Warn("a closed session's files are left in the state folder", "error", err)
	}
}

func (w *worker) serve(ctx context.Context) error {
	if taken, err := w.takeCursor(ctx); !taken || err != nil {
		return err
	}
	if err := w.recover(ctx); err != nil {
		return err
	}
	defer w.runner.Close()
	w.in = w.inbox(w.Queue(w.slot), w.slot.Partition)
	defer w.in.close()
	w.stepSize = leastStep
	// An earlier owner may have died before purging.
	w.staleSteps, w.staleHold, w.unchecked = 1, true, w.client.options.Backlog
	for queued := true; !w.yielding.Load(); {
		if w.knownGate().record.Finishing() {
			return w.finish(ctx)
		}
		var d delivery
		var err error
		due := false
		if queued {
			d, err = w.in.next(ctx, w.at.record.Through, w.stepSize)
			queued = d.through != 0
		} else {
			due, err = w.idle(ctx)
			queued = !due
		}
		if err == nil && (due || d.through != 0) {
			err = w.step(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeCursor fences the slot's earlier owner, unless the session has no more steps to run.
func (w *worker) takeCursor(ctx context.Context) (taken bool, err error) {
	for err = errGateMoved; errors.Is(err, errGateMoved); {
		if err := errors.Join(w.post.station.awaitLease(ctx), w.rereadGate(ctx)); err != nil {
			return false, err
		}
		if w.at, err = load[ledger.Cursor](ctx, w.stream, w.Cursor(w.slot)); err != nil {
			return false, err
		}
		gate := w.knownGate()
		if gate.record.Finishing() || w.at.record.Stopped {
			return false, w.finish(ctx)
		}
		c := change{cursor: w.at.record}
		if c.cursor.Station = w.post.station.Name; w.at.seq == 0 {
			c.gate = gate.seq // a closer must know of every cursor
		}
		err = w.commit(ctx, &w.at, c)
	}
	return true, err
}

// finish tells a hard close that the slot has nothing in hand.
func (w *worker) finish(ctx context.Context) error {
	defer w.post.tend(w.id)
	return w.stop(ctx, w.at)
}

// idle purges, and waits for a reason to look at the queue or, if due, for a step without input.
func (w *worker) idle(ctx context.Context) (due bool, err error) {
	if err := w.purge(ctx); err != nil {
		return false, err
	}
	ticks, recheck := w.runner.Due(), (<-chan time.Time)(nil)
	if w.isDefault() && w.plan.Tasks[w.slot.Task].Reads {
		if w.knownGate().record.State != task.Open {
			ticks = nil
		} else if w.unchecked >= w.client.options.Backlog/16 {
			behind, err := w.behind(ctx)
			if err != nil {
				return false, err
			}
			if behind {
				ticks, recheck = nil, time.After(4*lookForRoom)
			} else {
				w.unchecked = 0
			}
		}
	}
	select {
	case <-ticks:
		return true, nil
	case <-w.wake:
	case <-recheck:
	case <-ctx.Done():
	}
	return false, ctx.Err()
}

// purge removes what the commits have consumed. The hold goes first, lest a closer order a needless flush.
func (w *worker) purge(ctx context.Context) error {
	if w.staleSteps == 0 && !w.staleHold {
		return nil
	}
	if w.staleHold && !w.at.record.Holding {
		if err := w.stream.Purge(ctx, w.Hold(w.slot), w.at.seq); err != nil {
			return err
		}
	}
	if err := w.stream.Purge(ctx, w.Queue(w.slot), w.at.record.Through); err != nil {
		return err
	}
	w.staleBytes, w.staleSteps, w.staleHold = 0, 0, false
	if w.knownGate().record.State == task.Draining {
		w.post.tend(w.id)
	}
	return nil
}

func (w *worker) step(ctx context.Context, d delivery) (err error) {
	if err := w.post.station.awaitLease(ctx); err != nil {
		return err
	}
	var result task.Result
	began, unchecked := time.Now(), w.unchecked
	if d.flush {
		result, err = w.runner.Flush(ctx)
	} else {
		result, err = w.runner.Step(ctx, d.packets)
	}
	took := time.Since(began)
	if err != nil {
		err = fault{err}
	} else {
		err = w.store(ctx, d, result)
	}
	if result.Settle != nil {
		result.Settle(err == nil)
	}
	if err != nil {
		return err
	}
	w.in.done()
	w.failures, w.faults = 0, 0
	if next := nextStepSize(w.stepSize, took, w.unchecked-unchecked); next < w.stepSize || d.size >= w.stepSize {
		w.stepSize = next
	}
	if w.staleBytes >= purgeBytes || w.staleSteps >= purgeSteps {
		if err := w.purge(ctx); err != nil {
			return err
		}
	}
	if w.at.record.WantsSnapshot() {
		return w.snapshot(ctx)
	}
	return nil
}

// store commits a step, unless it had no input and did nothing.
func (w *worker) store(ctx context.Context, d delivery, result task.Result) error {
	held := w.at.record.Holding
	if d.through == 0 && len(result.Packets) == 0 && len(result.Changes) == 0 && result.Holding == held {
		return nil
	}
	queued, err := w.ship(ctx, result.Packets)
	if err != nil {
		return err
	}
	c := change{writes: queued, cursor: w.at.record.After(d.packets, result.Packets)}
	c.cursor.Through, c.cursor.Holding = max(c.cursor.Through, d.through), result.Holding
	if result.Holding && !held {
		c.writes = append(c.writes, jet.Write{Subject: w.Hold(w.slot)})
	}
	if len(result.Changes) > 0 {
		c.writes = append(c.writes, w.stateWrites(w.Changes(w.slot), result.Changes, &c.cursor.Changes)...)
	}
	for err = errGateMoved; errors.Is(err, errGateMoved); {
		if err := w.post.station.awaitLease(ctx); err != nil {
			return err
		}
		if d.through == 0 {
			c.gate = w.knownGate().seq // there is no input to keep the session from closing
		}
		if err = w.commit(ctx, &w.at, c); errors.Is(err, errGateMoved) {
			if err := w.rereadGate(ctx); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return err
	}
	w.ring(queued...)
	w.staleHold = w.staleHold || held && !result.Holding
	w.staleSteps += min(int(d.through), 1)
	w.staleBytes += d.size
	for _, p := range result.Packets {
		w.unchecked += int64(len(p.Data))
	}
	return nil
}
