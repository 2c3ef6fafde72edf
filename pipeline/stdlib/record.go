package stdlib

import (
	"fmt"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func recordModule() Module {
	list := func(signature, doc string, size int, item func(*value.Arena, *value.Field) value.Value) Function {
		return native(signature, doc, func(ctx *event.Context, args []value.Value) (value.Value, error) {
			fields := args[0].Record().Fields()
			return arrayOf(ctx, len(fields), size, func(i int) value.Value { return item(ctx.Arena, &fields[i]) })
		})
	}
	return Module{Doc: "Records. Each function returns a new value and leaves its argument as it was.", Functions: []Function{
		unary("len(record: record) -> integer", "The number of keys.",
			func(v value.Value) value.Value { return integer(v.Record().Len()) }),
		unary("is_empty(record: record) -> bool", "Whether there are no keys.",
			func(v value.Value) value.Value { return value.Bool(v.Record().Len() == 0) }),
		native("contains(record: record, key: string) -> bool", "Whether the record has the key.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				_, found := args[0].Record().Get(args[1].Str())
				return value.Bool(found), nil
			}),
		list("keys(record: record) -> array", "The keys, in order.", itemSize,
			func(_ *value.Arena, f *value.Field) value.Value { return value.String(f.Key) }),
		list("values(record: record) -> array", "The values, in order.", itemSize,
			func(_ *value.Arena, f *value.Field) value.Value { return f.Value }),
		list("to_array(record: record) -> array", "A `[key, value]` pair for each field.", pairSize,
			func(a *value.Arena, f *value.Field) value.Value { return a.ArrayOf(value.String(f.Key), f.Value) }),
		native("from_array(pairs: array) -> record", "A record made of `[key, value]` pairs.", recordFromPairs).whole(),
		native("extract(record: record, keys: array) -> record", "Only the fields with the given keys, in the record's order.", pickFields),
		native("combine(left: record, right: record) -> record", "The fields of both; `right` wins where they share a key.", combine),
		native("rename(record: record, names: record) -> record", "Renames each key to the string that `names` has for it.", rename),
	}}
}

func recordFromPairs(ctx *event.Context, args []value.Value) (value.Value, error) {
	pairs := itemsOf(args[0])
	if err := fits(ctx, len(pairs), fieldSize); err != nil {
		return value.Value{}, err
	}
	record := ctx.Arena.NewRecord(len(pairs))
	for i := range pairs {
		key, v, err := pairAt(pairs, i)
		if err != nil {
			return value.Value{}, err
		}
		if key.Kind() != value.KindString {
			return value.Value{}, wrongType(fmt.Sprintf("the key in item %d", i), "string", key)
		}
		record.Set(key.Str(), v)
	}
	return record.Value(), nil
}

func pickFields(ctx *event.Context, args []value.Value) (value.Value, error) {
	fields, keys := args[0].Record().Fields(), itemsOf(args[1])
	wanted := ctx.Arena.NewRecord(len(keys)) // a set, which stays quick when it is large
	for _, key := range keys {
		if key.Kind() == value.KindString {
			wanted.Set(key.Str(), value.Null())
		}
	}
	picked := ctx.Arena.NewRecord(min(len(keys), len(fields)))
	for i := range fields {
		if _, found := wanted.Get(fields[i].Key); found {
			picked.Set(fields[i].Key, fields[i].Value)
		}
	}
	return picked.Value(), nil
}

func combine(ctx *event.Context, args []value.Value) (value.Value, error) {
	left, right := args[0].Record(), args[1].Record().Fields()
	if err := fits(ctx, left.Len()+len(right), fieldSize); err != nil {
		return value.Value{}, err
	}
	both := left.Clone(ctx.Arena, len(right))
	for i := range right {
		both.Set(right[i].Key, right[i].Value)
	}
	return both.Value(), nil
}

func rename(ctx *event.Context, args []value.Value) (value.Value, error) {
	fields, names := args[0].Record().Fields(), args[1].Record()
	renamed := ctx.Arena.NewRecord(len(fields))
	for i := range fields {
		key := fields[i].Key
		if name, _ := names.Get(key); name.Kind() == value.KindString {
			key = name.Str()
		}
		renamed.Set(key, fields[i].Value)
	}
	return renamed.Value(), nil
}
