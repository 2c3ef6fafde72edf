package ledger

import (
	"slices"

	"temblor/agent/station/task"
)

// A soft close rests on one invariant: a step's input is purged only after all that it caused is
// committed, so a session with anything left to do always has a message in a queue or a hold. A
// commit without input (a send, a tick, a source's read) is conditional on the gate instead.

// Running reports whether new steps may start.
func (g Gate) Running() bool {
	return g.State == task.Open || g.State == task.Draining && g.Mode == task.Soft
}

// Finishing reports whether only the steps in hand may still be committed.
func (g Gate) Finishing() bool { return g.State == task.Draining && g.Mode == task.Hard }

// Over reports whether the steps in hand are to be cancelled.
func (g Gate) Over() bool { return !g.Running() && !g.Finishing() }

// Closing returns the gate once a close is asked for, and whether that changes it.
func (g Gate) Closing(mode task.CloseMode) (Gate, bool) {
	if g.Over() || mode.Harshness() <= g.Mode.Harshness() {
		return g, false
	}
	g.State, g.Mode = task.Draining, mode
	return g, true
}

// SoftMove says what brings a soft close nearer: nothing while anything is queued, then flushing
// the task that is furthest upstream of those that hold events, and at last closing.
func SoftMove(plan task.Plan, queued, holding []Slot) (flush []Slot, closeNow bool) {
	if len(queued) > 0 || len(holding) == 0 {
		return nil, len(queued) == 0
	}
	for _, t := range upstreamFirst(plan) {
		for _, slot := range holding {
			if slot.Task == t {
				flush = append(flush, slot)
			}
		}
		if flush != nil {
			break
		}
	}
	return flush, false
}

// upstreamFirst orders the tasks so that only a pipe that closes a cycle leads backwards.
func upstreamFirst(plan task.Plan) (order []int) {
	seen := map[int]bool{}
	var visit func(from int)
	visit = func(from int) {
		if seen[from] {
			return
		}
		seen[from] = true
		for _, pipe := range plan.Pipes {
			if pipe.From == from && pipe.To != task.Door {
				visit(pipe.To)
			}
		}
		order = append(order, from)
	}
	visit(task.Door)
	for t := range plan.Tasks {
		visit(t)
	}
	slices.Reverse(order)
	return order
}

// InHand reports whether a hard close has to wait for a slot: it has begun on the session, has
// input, has not stopped, and is run by a live station.
func InHand(cursor Cursor, queued, manned bool) bool {
	return cursor.Commit != "" && !cursor.Stopped && queued && manned
}
