package stdlib

import (
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func rangeModule() Module {
	return Module{Doc: "Runs of integers.", Functions: []Function{
		native("range(start: integer, end: integer) -> array", "The integers from `start` up to, but without, `end`.", integerRange),
		native("contains(range: array, n: number) -> bool", "Whether `n` lies between the first and the last item.", rangeContains),
	}}
}

func integerRange(ctx *event.Context, args []value.Value) (value.Value, error) {
	count, err := distance(args[0], args[1])
	if err == nil {
		err = fits(ctx, count, itemSize)
	}
	if err != nil {
		return value.Value{}, err
	}
	return arrayOf(ctx, int(count), itemSize, func(i int) value.Value { return advance(args[0], uint64(i)) })
}

// distance counts the integers from low up to high.
func distance(low, high value.Value) (uint64, error) {
	if compareNumbers(low, high) >= 0 {
		return 0, nil
	}
	count := high.Uint() - low.Uint()
	if _, negative := magnitude(low); negative && high.Kind() == value.KindUint && count < high.Uint() {
		return 0, errOverflow
	}
	return count, nil
}

// advance adds to an integer an amount that cannot overflow.
func advance(start value.Value, amount uint64) value.Value {
	if size, negative := magnitude(start); negative && amount < size {
		return value.Int(start.Int() + int64(amount))
	}
	return value.Uint(start.Uint() + amount)
}

func rangeContains(_ *event.Context, args []value.Value) (value.Value, error) {
	items := itemsOf(args[0])
	if len(items) == 0 {
		return value.Bool(false), nil
	}
	first, last := items[0], items[len(items)-1]
	for _, end := range [...]value.Value{first, last} {
		if !end.IsNumber() {
			return value.Value{}, wrongType("each end of `range`", "number", end)
		}
	}
	return value.Bool(compareNumbers(first, args[1]) <= 0 && compareNumbers(args[1], last) <= 0), nil
}
