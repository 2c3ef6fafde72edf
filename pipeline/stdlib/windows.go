package stdlib

import "temblor/codec/value"

func windowsModule() Module {
	emit := func(include bool) value.Value {
		return value.Freeze(new(value.Arena).ArrayOf(value.Bool(true), value.Bool(include)))
	}
	return Module{Doc: "What the script of a window may return.", Constants: []Constant{
		{"EMIT_AND_INCLUDE", "Close the window, with this event as its last.", emit(true)},
		{"EMIT_AND_EXCLUDE", "Close the window, and start the next with this event.", emit(false)},
		{"DONT_EMIT", "Keep the window open.", value.Bool(false)},
	}}
}
