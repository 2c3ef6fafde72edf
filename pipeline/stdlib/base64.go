package stdlib

import (
	"encoding/base64"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract"
)

func base64Module() Module {
	return Module{Doc: "Base64 in the standard alphabet.", Functions: []Function{
		textual("encode(input: binary) -> string", "The bytes as padded text.",
			func(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
				return base64.StdEncoding.AppendEncode(dst, args[0].Bytes()), nil
			}),
		native("decode(input: string) -> binary", "The bytes that the text stands for. Padding is optional.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				data, err := extract.DecodeBase64(ctx.Arena, args[0].Str())
				return value.Bytes(data), err
			}),
	}}
}
