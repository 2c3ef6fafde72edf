package stdlib

import (
	"math"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func testModule() Module {
	itself := func(v value.Value) value.Value { return v.Share() }
	return Module{Doc: "Unit tests, which `temblor test unit` runs.", Functions: []Function{
		native("assert(name, expected, got)", "`true` if `expected == got`, else `[expected, got]`.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				if value.EqualFunc(args[1], args[2], sameInLanguage) {
					return value.Bool(true), nil
				}
				return ctx.Arena.ArrayOf(args[1], args[2]), nil
			}).impure().whole(),
		unary("suite(spec: record) -> record", "Declares a suite: `{\"name\": …, \"tags\": […], \"tests\": […]}`.", itself).impure(),
		unary("test(spec: record) -> record",
			"Declares a test: `{\"name\": …, \"tags\": […], \"test\": …}`. It passes if `test` is `true`.", itself).impure(),
	}}
}

// sameInLanguage is `==` on scalars: numbers match across types, and strings match binaries.
func sameInLanguage(a, b value.Value) bool {
	const epsilon = 0x1p-52
	if a.IsNumber() && b.IsNumber() && (!a.IsInteger() || !b.IsInteger()) {
		return a.Float() == b.Float() || math.Abs(a.Float()-b.Float()) < epsilon
	}
	return compare(a, b) == 0
}
