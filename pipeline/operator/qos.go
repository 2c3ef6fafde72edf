package operator

import (
	"errors"
	"slices"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

var errShed = errors.New("the event was shed, since a sink behind `out` is down or full, and `overflow` is not connected")

// shedding is the settings of the operators that shed load.
type shedding struct {
	// Sinks report their own health, so Tremor's limit on the time of a write has no use.
	Timeout time.Duration `config:"timeout" doc:"Ignored."`
	Method  string        `config:"method" doc:"\"discard\" drops what is shed if overflow is unconnected; \"pause\" sheds nothing."`
}

func (s *shedding) validate() error {
	if s.Method == "" {
		return nil
	}
	return config.Under(config.OneOf("method", s.Method, "discard", "pause"), "method")
}

// gate says whether an event passes.
type gate func(now int64, healthy bool) bool

// definition returns an operator that sheds the events that its gate does not admit.
func (s *shedding) definition(newGate func() (gate, journal.Part)) Definition {
	return Definition{Outputs: []string{outPort, overflowPort}, Start: func(w Wiring) Node {
		out, overflow := w.Port(outPort), w.Port(overflowPort)
		if s.Method == "pause" {
			return Node{Receive: out.Receive} // the sink itself pushes back
		}
		admit, state := newGate()
		return Node{State: state, Healthy: overflow.Healthy, Receive: func(ctx *event.Context, v, meta value.Value) {
			switch {
			case admit(ctx.IngestNS, out.Healthy()):
				out.Receive(ctx, v, meta)
			case overflow.Connected || s.Method == "discard":
				overflow.Receive(ctx, v, meta)
			default:
				w.Reject(ctx, event.Event{Value: v, Meta: meta}, errShed)
			}
		}}
	}}
}

type backpressure struct {
	shedding
	Steps []uint32 `config:"steps" doc:"How long to shed after each failure in a row, in milliseconds."`
}

func defaultBackpressure() backpressure {
	return backpressure{Steps: []uint32{50, 100, 250, 500, 1000, 5000, 10000}}
}

// Validate implements config.Validator.
func (b *backpressure) Validate() error {
	if len(b.Steps) == 0 {
		return config.Invalid("steps", "needs at least one step")
	}
	return b.validate()
}

func (b *backpressure) define() Definition {
	return b.definition(func() (gate, journal.Part) {
		var failures, until int64
		return func(now int64, healthy bool) bool {
			switch {
			case failures > 0 && now < until:
			case healthy:
				failures = 0
			default:
				failures = min(failures+1, int64(len(b.Steps)))
				until = now + int64(b.Steps[failures-1])*int64(time.Millisecond)
			}
			return failures == 0
		}, journal.Numbers(func() bool { return failures >= 0 }, &failures, &until)
	})
}

type percentile struct {
	shedding
	StepDown float64 `config:"step_down" doc:"How much the share that passes falls for each event while the sink is unhealthy."`
	StepUp   float64 `config:"step_up" doc:"How much it rises for each event while the sink is healthy."`
}

// Validate implements config.Validator.
func (p *percentile) Validate() error {
	switch {
	case p.StepDown <= 0 || p.StepDown > 1:
		return config.Invalid("step_down", "must be above 0 and at most 1")
	case p.StepUp <= 0 || p.StepUp > 1:
		return config.Invalid("step_up", "must be above 0 and at most 1")
	}
	return p.validate()
}

func (p *percentile) define() Definition {
	return p.definition(func() (gate, journal.Part) {
		share, credit := 1.0, 0.0
		return func(_ int64, healthy bool) bool {
			if !healthy {
				share = max(0, share-p.StepDown)
				return false
			}
			share = min(1, share+p.StepUp)
			if credit += share; credit < 1 {
				return false
			}
			credit--
			return true
		}, journal.Numbers(nil, &share, &credit)
	})
}

type roundRobin struct {
	Outputs []string `config:"outputs" doc:"The ports to take turns."`
}

// Validate implements config.Validator.
func (r *roundRobin) Validate() error {
	if len(r.Outputs) == 0 {
		return config.Invalid("outputs", "needs at least one port")
	}
	return nil
}

func (r *roundRobin) define() Definition {
	return Definition{Outputs: append(slices.Clone(r.Outputs), overflowPort), Start: func(w Wiring) Node {
		var ports []Port
		for _, name := range r.Outputs {
			if port := w.Port(name); port.Connected {
				ports = append(ports, port)
			}
		}
		overflow, turn := w.Port(overflowPort), 0
		receive := func(ctx *event.Context, v, meta value.Value) {
			for range ports {
				port := &ports[turn]
				if turn = (turn + 1) % len(ports); port.Healthy() {
					port.Receive(ctx, v, meta)
					return
				}
			}
			if overflow.Connected || len(ports) == 0 {
				overflow.Receive(ctx, v, meta)
				return
			}
			// With nowhere else to go, the event waits for a sink, which pushes back.
			port := &ports[turn]
			turn = (turn + 1) % len(ports)
			port.Receive(ctx, v, meta)
		}
		state := journal.Numbers(func() bool { return turn >= 0 && turn < max(1, len(ports)) }, &turn)
		return Node{State: state, Receive: receive, Healthy: func() bool {
			return slices.ContainsFunc(ports, func(p Port) bool { return p.Healthy() }) || overflow.Connected && overflow.Healthy()
		}}
	}}
}
