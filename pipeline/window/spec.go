package window

import (
	"errors"
	"fmt"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
)

// Settings is the `with` clause of a window.
type Settings struct {
	Size        *int64         `config:"size" doc:"Events in a window."`
	Interval    *time.Duration `config:"interval" doc:"The length of a window."`
	Step        value.Value    `config:"step" doc:"How far a sliding window moves: events, or a duration."`
	Align       bool           `config:"align" doc:"Start intervals at multiples of their length or step."`
	MaxGroups   *int           `config:"max_groups" doc:"The most groups that may be open at once."`
	IdleTimeout *time.Duration `config:"idle_timeout" doc:"Close a group that has had no event for this long; 0 for never."`

	EvictionPeriod   value.Value `config:"eviction_period" doc:"Ignored."`
	EmitEmptyWindows value.Value `config:"emit_empty_windows" doc:"Ignored."`
}

// Definition is a window as it was written.
type Definition struct {
	Name    string
	Sliding bool
	With    value.Value
	// State is the frozen first state, or nil if the window has no `state` section.
	State                    *value.Value
	HasScript, HasTickScript bool
}

// measure is what decides when a window closes.
type measure uint8

const (
	bySize measure = iota
	byInterval
	byState
)

// Spec is a checked definition. It is immutable.
type Spec struct {
	Definition
	measure     measure
	length      int64 // events or nanoseconds
	step        int64 // equal to length in a tumbling window
	align       bool
	maxGroups   int // 0 for no limit
	idleTimeout *time.Duration
}

const (
	// One event can close a sliding window once for each step in its interval.
	maxSteps = 100_000
	// Longer ones would overflow the clock.
	maxInterval = 100 * 365 * 24 * time.Hour
)

// Define checks a definition. A fault in its settings is a *config.Error.
func Define(d Definition) (*Spec, error) {
	var s Settings
	if err := config.Bind(d.With, &s); err != nil {
		return nil, err
	}
	spec := &Spec{Definition: d, align: s.Align, idleTimeout: s.IdleTimeout}
	if s.MaxGroups != nil {
		if spec.maxGroups = *s.MaxGroups; spec.maxGroups < 1 {
			return nil, config.Invalid("max_groups", "must be at least 1")
		}
	}
	if s.IdleTimeout != nil && *s.IdleTimeout > maxInterval {
		return nil, config.Invalid("idle_timeout", "must be at most 100 years")
	}
	if err := spec.readMeasure(&s); err != nil {
		return nil, err
	}
	switch {
	case s.Align && spec.measure != byInterval:
		return nil, config.Invalid("align", "only a window with an `interval` can be aligned")
	case d.HasTickScript && spec.measure != byState:
		return nil, errors.New("only a window with a `state` can have a tick script")
	case d.Sliding:
		return spec, spec.readStep(s.Step)
	case !s.Step.IsNull():
		return nil, &config.Error{Path: []string{"step"}, AtKey: true, Message: "a tumbling window has no `step`", Hint: "define it `from sliding`"}
	}
	spec.step = spec.length
	return spec, nil
}

func (spec *Spec) readMeasure(s *Settings) error {
	switch size, interval, state := s.Size != nil, s.Interval != nil, spec.State != nil; {
	case size && !interval && !state:
		if spec.measure, spec.length = bySize, *s.Size; spec.length < 1 {
			return config.Invalid("size", "must be at least 1")
		}
	case interval && !size && !state:
		if spec.measure, spec.length = byInterval, int64(*s.Interval); spec.length < 1 || *s.Interval > maxInterval {
			return config.Invalid("interval", "must be from 1 nanosecond to 100 years")
		}
	case state && !size && !interval:
		if spec.measure = byState; !spec.HasScript {
			return errors.New("a window with a `state` needs a `script` that says when it closes")
		}
	default:
		return errors.New("a window needs exactly one of `size`, `interval` and `state`")
	}
	return nil
}

func (spec *Spec) readStep(step value.Value) (err error) {
	switch {
	case spec.measure == byState:
		return errors.New("a sliding window needs a `size` or an `interval`, not a `state`")
	case spec.measure == bySize && spec.HasScript:
		return errors.New("a sliding window with a `size` cannot have a script")
	case spec.measure == bySize && step.IsNull():
		spec.step = 1
	case spec.measure == bySize:
		err = config.Bind(step, &spec.step)
	case step.IsNull():
		return errors.New("a sliding window with an `interval` needs a `step`")
	default:
		err = config.Bind(step, (*time.Duration)(&spec.step))
	}
	switch {
	case err != nil:
		return config.Under(err, "step")
	case spec.step < 1 || spec.step > spec.length:
		return config.Invalid("step", "must be at least 1, and no longer than the window")
	case spec.measure == byInterval && spec.length/spec.step > maxSteps:
		return config.Invalid("step", fmt.Sprintf("the interval may be at most %d steps long", maxSteps))
	}
	return nil
}

// clocked reports whether the window closes by itself as time passes.
func (spec *Spec) clocked() bool { return spec.measure == byInterval && !spec.HasScript }

// Reply checks the result of one of the window's scripts.
func (spec *Spec) Reply(result value.Value) (Reply, error) {
	if spec.measure != byState {
		if result.Kind() != value.KindInt || result.Int() < 0 {
			return Reply{}, fmt.Errorf("the script of window `%s` must give an integer that is not negative, but gave %s", spec.Name, describe(result))
		}
		return Reply{amount: result.Int()}, nil
	}
	if result.Kind() == value.KindBool {
		return Reply{emit: result.Bool(), include: result.Bool()}, nil
	}
	if array := result.Array(); array != nil && array.Len() == 2 {
		if pair := array.Items(); pair[0].Kind() == value.KindBool && pair[1].Kind() == value.KindBool {
			return Reply{emit: pair[0].Bool(), include: pair[1].Bool()}, nil
		}
	}
	return Reply{}, fmt.Errorf("the script of window `%s` must give a boolean, or two as [emit, include], but gave %s", spec.Name, describe(result))
}

func describe(v value.Value) string {
	if v.IsInteger() {
		return "an integer out of range"
	}
	return "a value of type " + v.Kind().String()
}

// Reply is what a window's script said about an event.
type Reply struct {
	amount        int64 // its weight, or its time
	emit, include bool
}
