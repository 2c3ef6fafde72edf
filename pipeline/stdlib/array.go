package stdlib

import (
	"fmt"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func arrayModule() Module {
	return Module{Doc: "Arrays. Each function returns a new array and leaves its argument as it was.", Functions: []Function{
		unary("len(array: array) -> integer", "The number of items.",
			func(v value.Value) value.Value { return integer(v.Array().Len()) }),
		unary("is_empty(array: array) -> bool", "Whether there are no items.",
			func(v value.Value) value.Value { return value.Bool(v.Array().Len() == 0) }),
		native("contains(array: array, item) -> bool", "Whether an item has the same type and value.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				same := func(item value.Value) bool { return value.Equal(item, args[1]) }
				return value.Bool(slices.ContainsFunc(itemsOf(args[0]), same)), nil
			}).whole(),
		native("push(array: array, item) -> array", "The array with one more item at the end.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				return concatenate(ctx, itemsOf(args[0]), args[1:])
			}),
		native("concatenate(left: array, right: array) -> array", "The items of `left`, then those of `right`.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				return concatenate(ctx, itemsOf(args[0]), itemsOf(args[1]))
			}),
		native("zip(left: array, right: array) -> array", "Pairs up the items of two arrays of one length.", zip),
		native("unzip(pairs: array) -> array", "The two arrays that `zip` would make the pairs from.", unzip).whole(),
		native("flatten(array) -> array", "The items of nested arrays, at any depth, in one array.", flatten).whole(),
		native("coalesce(array: array) -> array", "The items that are not null.", coalesce),
		textual("join(array: array, separator: string) -> string",
			"The items with the separator between them: strings as they are, other values as JSON.", join).whole(),
		prepared("sort(array: array) -> array",
			"The items in ascending order. Mixed types go records, arrays, strings and binaries, numbers, booleans, null.",
			prepareSort).whole(),
		native("reverse(array: array) -> array", "The items in reverse order.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				items := itemsOf(args[0])
				return arrayOf(ctx, len(items), itemSize, func(i int) value.Value { return items[len(items)-1-i] })
			}),
	}}
}

func itemsOf(array value.Value) []value.Value { return array.Array().Items() }

func concatenate(ctx *event.Context, left, right []value.Value) (value.Value, error) {
	return arrayOf(ctx, len(left)+len(right), itemSize, func(i int) value.Value {
		if i < len(left) {
			return left[i]
		}
		return right[i-len(left)]
	})
}

func zip(ctx *event.Context, args []value.Value) (value.Value, error) {
	left, right := itemsOf(args[0]), itemsOf(args[1])
	if len(left) != len(right) {
		return value.Value{}, fmt.Errorf("the arrays must have one length, but have %d and %d items", len(left), len(right))
	}
	return arrayOf(ctx, len(left), pairSize, func(i int) value.Value { return ctx.Arena.ArrayOf(left[i], right[i]) })
}

// pairAt returns the two members of item i.
func pairAt(items []value.Value, i int) (first, second value.Value, err error) {
	if pair := items[i].Array(); pair != nil && pair.Len() == 2 {
		return pair.Items()[0], pair.Items()[1], nil
	}
	return first, second, fmt.Errorf("item %d is not an array of two values", i)
}

func unzip(ctx *event.Context, args []value.Value) (value.Value, error) {
	pairs := itemsOf(args[0])
	if err := fits(ctx, len(pairs), 2*itemSize); err != nil {
		return value.Value{}, err
	}
	left, right := ctx.Arena.NewArray(len(pairs)), ctx.Arena.NewArray(len(pairs))
	for i := range pairs {
		first, second, err := pairAt(pairs, i)
		if err != nil {
			return value.Value{}, err
		}
		left.Append(first)
		right.Append(second)
	}
	return ctx.Arena.ArrayOf(left.Value(), right.Value()), nil
}

func flatten(ctx *event.Context, args []value.Value) (value.Value, error) {
	// Nested arrays count too, since shared empty ones could take for ever and add nothing.
	visited := 0
	if err := countNested(ctx, args[0], 0, &visited); err != nil {
		return value.Value{}, err
	}
	flat := ctx.Arena.NewArray(visited)
	appendLeaves(flat, args[0])
	return flat.Value(), nil
}

func countNested(ctx *event.Context, v value.Value, depth int, visited *int) error {
	*visited++
	if v.Kind() != value.KindArray {
		return nil
	}
	if depth >= ctx.Limits.Depth {
		return ctx.Limits.TooDeep()
	}
	for _, item := range itemsOf(v) {
		if err := countNested(ctx, item, depth+1, visited); err != nil {
			return err
		}
	}
	return fits(ctx, *visited, itemSize)
}

func appendLeaves(flat *value.Array, v value.Value) {
	if v.Kind() != value.KindArray {
		flat.Append(v)
		return
	}
	for _, item := range itemsOf(v) {
		appendLeaves(flat, item)
	}
}

func coalesce(ctx *event.Context, args []value.Value) (value.Value, error) {
	items := itemsOf(args[0])
	kept := ctx.Arena.NewArray(len(items))
	for _, item := range items {
		if !item.IsNull() {
			kept.Append(item)
		}
	}
	return kept.Value(), nil
}

func join(dst []byte, ctx *event.Context, args []value.Value) (_ []byte, err error) {
	for i, item := range itemsOf(args[0]) {
		if i > 0 {
			dst = append(dst, args[1].Str()...)
		}
		if dst, err = appendText(dst, ctx, item); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func prepareSort([]*value.Value) (Call, error) {
	var scratch []value.Value
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		items := append(scratch[:0], itemsOf(args[0])...)
		slices.SortStableFunc(items, compare)
		sorted := ctx.Arena.ArrayOf(items...)
		if clear(items); cap(items)*itemSize <= maxIdleScratch {
			scratch = items
		}
		return sorted, nil
	}, nil
}
