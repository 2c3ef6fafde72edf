package stdlib

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func integerModule() Module {
	return Module{Doc: "Integers, which span both the signed and the unsigned 64-bit range.", Functions: []Function{
		native("parse(text: string) -> integer", "Reads a decimal integer.", parseInteger),
	}}
}

func signedModule() Module {
	return boundsModule("The bounds of signed 64-bit integers.", value.Int(math.MinInt64), value.Int(math.MaxInt64))
}

func unsignedModule() Module {
	return boundsModule("The bounds of unsigned 64-bit integers.", value.Int(0), value.Uint(math.MaxUint64))
}

func boundsModule(doc string, least, most value.Value) Module {
	return Module{Doc: doc, Constants: []Constant{{Name: "MIN", Value: least}, {Name: "MAX", Value: most}}}.withLowerCase()
}

func parseInteger(_ *event.Context, args []value.Value) (value.Value, error) {
	text := args[0].Str()
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.Int(n), nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return value.Uint(n), nil
	}
	return value.Value{}, fmt.Errorf("%.40q is not a 64-bit integer", text)
}

var errOverflow = errors.New("the result overflows a 64-bit integer")

func magnitude(v value.Value) (size uint64, negative bool) {
	if v.Kind() == value.KindInt && v.Int() < 0 {
		return -v.Uint(), true
	}
	return v.Uint(), false
}

// product returns size times factor as an integer of the given sign.
func product(size, factor uint64, negative bool) (value.Value, error) {
	switch high, low := bits.Mul64(size, factor); {
	case high != 0 || negative && low > 1<<63:
		return value.Value{}, errOverflow
	case negative:
		return value.Int(int64(-low)), nil
	default:
		return value.Uint(low), nil
	}
}

// scaler declares a function that multiplies a number by a constant.
func scaler(signature, doc string, factor uint64) Function {
	return native(signature, doc, func(_ *event.Context, args []value.Value) (value.Value, error) {
		if !args[0].IsInteger() {
			return value.Float(args[0].Float() * float64(factor)), nil
		}
		size, negative := magnitude(args[0])
		return product(size, factor, negative)
	})
}
