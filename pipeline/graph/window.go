package graph

import (
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/journal"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
	"temblor/pipeline/window"
)

// windowPlan is a window with its resolved scripts, which may be nil.
type windowPlan struct {
	spec         *window.Spec
	script, tick *resolve.Program
}

func (b *builder) window(definition body.Instance) (w windowPlan) {
	options := definition.Args.Options()
	for _, section := range portSections(definition.Define) {
		if section.Port.Name != "tick" {
			panic(syntax.Errorf(section.Port, "a window has no port `%s`", section.Port.Name).WithHint("it can have a `script from tick`"))
		}
		tick := options
		tick.Unreadable, tick.Hint = tree.Event|tree.Meta, "a tick has no event; keep what it needs in `state`"
		w.tick = b.section(definition, section, tick)
	}
	if definition.Script != nil {
		options.Unwritable, options.Hint = tree.Event|tree.Meta, "a window's script may change only the `state` that the window declares"
		if definition.State == nil {
			options.Unwritable |= tree.State
		}
		w.script = b.section(definition, definition.Script, options)
	}
	settings, state := definition.Settings(), b.firstState(definition)
	if settings.Unknown {
		return w
	}
	d := window.Definition{
		Name: definition.Name.Name, Sliding: definition.Type.Base == "sliding", With: settings.Value,
		HasScript: w.script != nil, HasTickScript: w.tick != nil,
	}
	if definition.State != nil {
		d.State = &state.Value
	}
	var err error
	if w.spec, err = window.Define(d); err != nil {
		panic(body.Locate(definition.Define, err))
	}
	b.behaviour = append(b.behaviour, d)
	return w
}

func (p windowPlan) start(w *wiring) window.Window {
	return window.Window{Spec: p.spec, Script: p.compile(w, p.script), TickScript: p.compile(w, p.tick)}
}

func (p windowPlan) compile(w *wiring, program *resolve.Program) window.Script {
	if program == nil {
		return nil
	}
	run, frame := compile.NewScript(program, w.compiling()), new(compile.Frame)
	return func(ctx *event.Context, e event.Event, state *value.Value, edits *journal.Edits) (window.Reply, error) {
		frame.Context, frame.Event, frame.Meta, frame.State, frame.Edits = ctx, e.Value, e.Meta, *state, edits
		result, err := run(frame)
		if *state = frame.State; err != nil {
			return window.Reply{}, err
		}
		reply, err := p.spec.Reply(result.Value)
		if err != nil {
			return reply, syntax.At(program, err)
		}
		return reply, nil
	}
}
