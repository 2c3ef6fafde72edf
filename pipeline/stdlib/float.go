package stdlib

import (
	"fmt"
	"math"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract"
)

func floatModule() Module {
	is := func(name, what string, test func(float64) bool) Function {
		return unary("is_"+name+"(n: number) -> bool", "Whether the number is "+what+".",
			func(v value.Value) value.Value { return value.Bool(test(v.Float())) })
	}
	return Module{Doc: "Floating-point numbers.", Functions: []Function{
		native("parse(text: string) -> float", "Reads a decimal number, `inf` or `nan`.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				f, valid := extract.ParseFloat(args[0].Str())
				if !valid {
					return value.Value{}, fmt.Errorf("%.40q is not a number", args[0].Str())
				}
				return value.Float(f), nil
			}),
		is("finite", "neither infinite nor NaN", isFinite),
		is("infinite", "infinite", func(f float64) bool { return math.IsInf(f, 0) }),
		is("nan", "NaN", math.IsNaN),
	}}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
