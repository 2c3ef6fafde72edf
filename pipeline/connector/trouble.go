package connector

import (
	"log/slog"
	"sync"
)

// Trouble tells the operator of a fault when it begins and when it ends, rather than at each
// attempt. It is safe for concurrent use.
type Trouble struct {
	Log *slog.Logger
	// SetProblem is an Inlet's or an Outlet's.
	SetProblem func(error)
	// Began says what the fault means for the data, and Ended that it is over.
	Began, Ended string

	mu      sync.Mutex
	failing bool
}

// Set notes the outcome of an attempt, which is nil for success.
func (t *Trouble) Set(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil && !t.failing:
		return
	case err == nil:
		t.Log.Info(t.Ended)
	case !t.failing:
		t.Log.Warn(t.Began, "error", err)
	}
	t.failing = err != nil
	t.SetProblem(err)
}
