package cb

import (
	"context"
	"errors"

	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// An envelope is one byte of these.
const (
	ack = 1 << iota
	fail
	trigger
	restore
)

var errTriggered = errors.New("an event triggered the circuit breaker")

type sink struct{}

func (sink) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	given, found := e.Meta.Get("cb")
	if !found {
		given, _ = e.Value.Get("cb")
	}
	words := []value.Value{given}
	if array := given.Array(); array != nil {
		words = array.Items()
	}
	var commands byte
	for _, word := range words {
		switch word.Str() {
		case "ack":
			commands |= ack
		case "fail":
			commands |= fail
		case "trigger", "close":
			commands |= trigger
		case "restore", "open":
			commands |= restore
		}
	}
	return append(dst, commands), nil
}

func (sink) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		failing := false
		for i := 0; i < p.Len(); i = p.Run(i) {
			commands := p.Envelope(i)[0]
			if failing = failing || commands&(ack|fail) == fail; commands&trigger != 0 {
				out.SetProblem(errTriggered)
			} else if commands&restore != 0 {
				out.SetProblem(nil)
			}
		}
		if failing {
			p.Abandon()
		} else {
			p.Delivered(0, p.Len())
		}
	}
	return nil
}
