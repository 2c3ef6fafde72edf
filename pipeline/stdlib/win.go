package stdlib

import (
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func winModule() Module {
	return Module{Doc: "The select that is running.", Functions: []Function{
		// A select replaces the calls in its own clauses, since only it knows its groups.
		nullary("cardinality() -> integer", "The number of open groups in a windowed select, and 0 anywhere else.",
			func(*event.Context) value.Value { return value.Int(0) }).impure(),
	}}
}
