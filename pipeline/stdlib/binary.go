package stdlib

import (
	"fmt"
	"math"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func binaryModule() Module {
	return Module{Doc: "Binary values.", Functions: []Function{
		unary("len(input: binary) -> integer", "The number of bytes.", byteCount),
		native("from_bytes(bytes: array) -> binary", "A binary made of integers from 0 to 255.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				data, err := packBytes(ctx, itemsOf(args[0]))
				return value.Bytes(data), err
			}),
		native("into_bytes(input: binary) -> array", "Each byte as an integer.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				return unpackBytes(ctx, args[0].Bytes())
			}),
	}}
}

func packBytes(ctx *event.Context, items []value.Value) ([]byte, error) {
	data := ctx.Arena.Alloc(len(items))
	for i, item := range items {
		if !item.IsInteger() || item.Uint() > math.MaxUint8 {
			return nil, fmt.Errorf("item %d is not an integer from 0 to 255", i)
		}
		data[i] = byte(item.Uint())
	}
	return data, nil
}

func unpackBytes(ctx *event.Context, data []byte) (value.Value, error) {
	return arrayOf(ctx, len(data), itemSize, func(i int) value.Value { return value.Int(int64(data[i])) })
}
