package stdlib

import (
	"cmp"
	"slices"
	"strings"

	"temblor/codec/value"
)

var kindRanks = [...]int{
	value.KindRecord: 0, value.KindArray: 1, value.KindString: 2, value.KindBytes: 2,
	value.KindInt: 3, value.KindUint: 3, value.KindFloat: 3, value.KindBool: 4, value.KindNull: 5,
}

// compare orders any two values.
func compare(a, b value.Value) int {
	switch order := kindRanks[a.Kind()] - kindRanks[b.Kind()]; {
	case order != 0 || a == b:
		return order
	case a.IsNumber():
		return compareNumbers(a, b)
	case a.Kind() == value.KindBool:
		return cmp.Compare(a.Int(), b.Int())
	case a.Kind() == value.KindArray:
		return slices.CompareFunc(itemsOf(a), itemsOf(b), compare)
	case a.Kind() == value.KindRecord:
		return compareRecords(a.Record(), b.Record())
	default:
		return strings.Compare(a.Str(), b.Str())
	}
}

func compareNumbers(a, b value.Value) int {
	switch {
	case !a.IsInteger() || !b.IsInteger():
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind() != b.Kind():
		return cmp.Compare(a.Kind(), b.Kind())
	default:
		return cmp.Compare(a.Int(), b.Int()) // the wrap-around keeps the order of two KindUint
	}
}

// compareRecords goes by size, then sorted keys, then the values of those.
func compareRecords(a, b *value.Record) int {
	if order := a.Len() - b.Len(); order != 0 {
		return order
	}
	byKey := func(x, y value.Field) int { return strings.Compare(x.Key, y.Key) }
	left := slices.SortedFunc(slices.Values(a.Fields()), byKey)
	right := slices.SortedFunc(slices.Values(b.Fields()), byKey)
	if order := slices.CompareFunc(left, right, byKey); order != 0 {
		return order
	}
	return slices.CompareFunc(left, right, func(x, y value.Field) int { return compare(x.Value, y.Value) })
}
