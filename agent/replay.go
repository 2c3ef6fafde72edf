package agent

import (
	"context"
	"errors"
	"sync"

	"temblor/agent/deadletter"
)

// Replayed is the outcome of Replay.
type Replayed struct {
	// Offered went into a flow again. Any that failed again are new letters.
	Offered int `json:"offered"`
	// Left have no way back in, or their node is not deployed.
	Left int `json:"left"`
}

// Replay offers the wanted dead letters to the nodes that they failed at. Each is removed once all
// that it leads to is delivered or rejected anew, which goes on even if ctx ends first.
func (a *Agent) Replay(ctx context.Context, wanted func(deadletter.Stored) bool) (Replayed, error) {
	r := replay{Agent: a, dir: a.State.DeadLetters()}
	var letters []deadletter.Stored
	var size int
	for l, err := range deadletter.Read(r.dir) {
		if _, damaged := errors.AsType[*deadletter.DamageError](err); damaged {
			continue
		} else if err != nil || ctx.Err() != nil {
			return r.Replayed, errors.Join(err, ctx.Err())
		}
		if !wanted(l) {
			continue
		}
		const manyLetters, manyBytes = 1024, 1 << 20
		if letters, size = append(letters, l), size+len(l.Data); len(letters) == manyLetters || size > manyBytes {
			r.offer(ctx, letters)
			letters, size = nil, 0
		}
	}
	r.offer(ctx, letters)
	if !startTask(func(context.Context) { r.pending.Wait() }).await(ctx) {
		return r.Replayed, ctx.Err()
	}
	return r.Replayed, nil
}

type replay struct {
	*Agent
	Replayed
	dir     string
	pending sync.WaitGroup
}

func (r *replay) offer(ctx context.Context, letters []deadletter.Stored) {
	all := len(letters)
	for _, g := range r.current.Load().groups {
		if len(letters) == 0 || r.budget.Await(ctx, g.Roomy) != nil {
			break
		}
		r.pending.Add(1)
		letters = g.Replay(letters, func(taken []uint64, delivered bool) { go r.remove(taken, delivered) })
	}
	r.Offered, r.Left = r.Offered+all-len(letters), r.Left+len(letters)
}

func (r *replay) remove(ids []uint64, delivered bool) {
	defer r.pending.Done()
	if !delivered || len(ids) == 0 {
		return
	}
	if _, err := deadletter.Remove(r.dir, ids); err != nil {
		r.Log.Error("replayed dead letters could not be removed, and are still listed", "error", err)
	}
}
