package stdlib

import (
	"fmt"
	"math"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func mathModule() Module {
	return Module{Doc: "Rounding and comparing numbers.", Functions: []Function{
		rounder("floor", "Rounds down.", math.Floor),
		rounder("ceil", "Rounds up.", math.Ceil),
		rounder("round", "Rounds to the nearest integer, and halves away from zero.", math.Round),
		rounder("trunc", "Rounds towards zero.", math.Trunc),
		picker("max", "greater", 1),
		picker("min", "lesser", -1),
	}}
}

func rounder(name, doc string, round func(float64) float64) Function {
	return native(name+"(n: number) -> integer", doc, func(_ *event.Context, args []value.Value) (value.Value, error) {
		if args[0].IsInteger() {
			return args[0], nil
		}
		switch f := round(args[0].Float()); {
		case f >= 0 && f < 1<<64:
			return value.Uint(uint64(f)), nil
		case f < 0 && f >= math.MinInt64:
			return value.Int(int64(f)), nil
		default:
			return value.Value{}, fmt.Errorf("%v does not fit a 64-bit integer", f)
		}
	})
}

func picker(name, which string, sign int) Function {
	return native(name+"(a: number, b: number) -> number", "The "+which+" number, as a float if either is one.",
		func(_ *event.Context, args []value.Value) (value.Value, error) {
			picked := args[0]
			if compareNumbers(args[1], args[0]) == sign {
				picked = args[1]
			}
			if args[0].IsInteger() && args[1].IsInteger() {
				return picked, nil
			}
			return value.Float(picked.Float()), nil
		})
}
