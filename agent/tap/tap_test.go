package tap_test

import (
	"errors"
	"testing"

	"temblor/agent/tap"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func TestTapsAreLimitedAndLeaveNoTrace(t *testing.T) {
	var hub tap.Hub
	var open []*tap.Tap
	node := new(worker.Node)
	for {
		next, err := hub.Open(node, tap.Options{Rate: 1})
		if errors.Is(err, tap.ErrTooMany) {
			break
		}
		open = append(open, next)
	}
	ctx, e := &event.Context{Limits: codec.DefaultLimits()}, event.Event{Value: value.Int(1)}
	// The warm-up run uses up the allowance.
	if n := testing.AllocsPerRun(100, func() { (*node.Tap.Load())(ctx, "out", e) }); n > 0 {
		t.Errorf("an event beyond the allowance costs %v allocations", n)
	}
	for i, each := range open {
		if each.Close(); (node.Tap.Load() == nil) != (i == len(open)-1) {
			t.Fatalf("after %d of %d taps closed, the node has the tap %v", i+1, len(open), node.Tap.Load())
		}
	}
}
