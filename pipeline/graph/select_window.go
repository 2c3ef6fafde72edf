package graph

import (
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
	"temblor/pipeline/syntax"
	"temblor/pipeline/window"
)

// windowed feeds a select's windows, and emits them when they close.
type windowed struct {
	*selector
	chain    *window.Chain
	samplers []compile.Expression // nil for a call without a sample
	values   []value.Value
	closing  event.Event // what a closed window is emitted as
	// cardinality is the number of groups at the last event or emission, if the select reads it.
	cardinality int
}

func (s *selector) startWindows(w *wiring) *windowed {
	run := &windowed{selector: s, values: make([]value.Value, len(s.calls)), samplers: make([]compile.Expression, len(s.calls))}
	for i, sample := range s.samples {
		if sample.program != nil {
			run.samplers[i] = compile.NewExpression(sample.program, s.compile)
		}
	}
	chain := window.Select{Calls: s.calls, Grouped: s.groups != nil, Emit: run.emitClosed, Fail: s.fail}
	for _, plan := range s.windows {
		chain.Windows = append(chain.Windows, plan.start(w))
	}
	run.chain = window.NewChain(chain)
	if w.keeps("", run.chain); s.readsCardinality {
		w.keeps(" cardinality", journal.Numbers(func() bool {
			run.setCardinality(run.cardinality)
			return true
		}, &run.cardinality))
	}
	run.nameWindow(s.windows[0].spec.Name)
	return run
}

func (w *windowed) nameWindow(name string) { w.frame.Window = value.String(name) }

func (w *windowed) countGroups() {
	if w.readsCardinality {
		w.setCardinality(w.chain.Groups())
	}
}

func (w *windowed) setCardinality(n int) {
	w.cardinality, w.frame.Aggregates[cardinalitySlot] = n, value.Int(int64(n))
}

// add takes every sample before it touches a window, so that an event that fails leaves no trace.
func (w *windowed) add(ctx *event.Context, e *event.Event, group []value.Value) (err error) {
	w.frame.Context, w.frame.Event, w.frame.Meta = ctx, e.Value, e.Meta
	if w.eventReadsGroup {
		if err := w.setGroup(ctx, group); err != nil {
			return err
		}
	}
	for i, sampler := range w.samplers {
		if sampler == nil {
			continue
		}
		s := &w.samples[i]
		v := w.values[max(s.repeats, 0)]
		if s.repeats < 0 {
			if v, err = sampler(&w.frame); err != nil {
				return err
			}
		}
		if s.floats && v.IsNumber() {
			v = value.Float(v.Float())
		} else if err := w.calls[i].Accept(v); err != nil {
			return syntax.At(s.at, err)
		}
		w.values[i] = v
	}
	if !w.chain.Join(ctx, group, w.values) {
		err = w.chain.Add(ctx, *e, group, w.values)
	}
	w.countGroups()
	return w.placed(err)
}

func (w *windowed) emitClosed(ctx *event.Context, closed *window.Closed) {
	results, ungrouped := w.frame.Aggregates[firstCallSlot:], w.frame.Group
	for i, result := range closed.Results {
		results[i] = result.Share()
	}
	w.countGroups()
	w.nameWindow(closed.Window)
	w.closing.Meta = closed.Meta
	if err := w.emitForGroup(ctx, &w.closing, closed.Group); err != nil {
		// The events are gone, so what is left of them stands in.
		remains := ctx.Arena.NewRecord(3)
		remains.Set("window", w.frame.Window)
		remains.Set("group", ctx.Arena.ArrayOf(closed.Group...))
		remains.Set("aggregates", ctx.Arena.ArrayOf(closed.Results...))
		w.fail(ctx, event.Event{Value: remains.Value(), Meta: closed.Meta}, err)
	}
	w.nameWindow(w.windows[0].spec.Name)
	w.frame.Group = ungrouped
	clear(results)
}
