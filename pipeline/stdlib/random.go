package stdlib

import (
	"errors"
	"math/rand/v2"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func randomModule() Module {
	return Module{Doc: "Random values, fresh at each call. They are not for secrets.", Functions: []Function{
		native("bool() -> bool", "True or false.",
			func(*event.Context, []value.Value) (value.Value, error) { return value.Bool(rand.IntN(2) == 0), nil }).impure(),
		native("string(length: integer) -> string", "So many ASCII letters and digits.", randomString).impure(),
		native("integer(...) -> integer",
			"With `(low, high)`, at least `low` and less than `high`. `(high)` starts at 0, and `()` gives any signed integer.",
			randomInteger).impure(),
		native("float(...) -> float",
			"With `(low, high)`, at least `low` and less than `high`. `(high)` starts at 0, and `()` also ends at 1.",
			randomFloat).impure(),
	}}
}

func randomString(ctx *event.Context, args []value.Value) (value.Value, error) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	length, err := natural("`length`", args[0])
	if err == nil {
		err = fits(ctx, length, 1)
	}
	if err != nil {
		return value.Value{}, err
	}
	text := ctx.Arena.Alloc(int(length))
	for i := range text {
		text[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return value.PlainString(value.Borrow(text)), nil
}

// interval reads the arguments (), (high) or (low, high).
func interval(args []value.Value, typeName string, accepts kinds) (low, high value.Value, err error) {
	low, high = value.Int(0), value.Int(1)
	if len(args) > 2 {
		return low, high, errors.New("it takes at most two arguments")
	}
	for i, arg := range args {
		if !accepts.hold(arg) {
			return low, high, wrongType("a bound", typeName, arg)
		}
		if high = arg; i == 1 {
			low = args[0]
		}
	}
	if compareNumbers(low, high) >= 0 || !isFinite(high.Float()-low.Float()) {
		err = errors.New("the upper bound must be greater than the lower, by a finite amount")
	}
	return low, high, err
}

func randomInteger(_ *event.Context, args []value.Value) (value.Value, error) {
	low, high, err := interval(args, "integer", integers)
	if err != nil || len(args) == 0 {
		return value.Int(int64(rand.Uint64())), err
	}
	count, err := distance(low, high)
	if err != nil {
		return value.Value{}, err
	}
	return advance(low, rand.Uint64N(count)), nil
}

func randomFloat(_ *event.Context, args []value.Value) (value.Value, error) {
	low, high, err := interval(args, "number", integers|1<<value.KindFloat)
	f := low.Float() + rand.Float64()*(high.Float()-low.Float())
	if f >= high.Float() { // by rounding
		f = low.Float()
	}
	return value.Float(f), err
}
