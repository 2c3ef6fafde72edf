package stdlib

import (
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func jsonModule() Module {
	return Module{Doc: "JSON text.", Functions: []Function{
		native("decode(text: string)", "The value that the text holds.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				return json.Parse(args[0].Str(), ctx.Arena, ctx.Limits)
			}),
		jsonEncoder("encode(value) -> string", "The value as compact JSON.", json.Style{}),
		jsonEncoder("encode_pretty(value) -> string", "The value as indented JSON.", json.Style{Pretty: true}).whole(),
	}}
}

func jsonEncoder(signature, doc string, style json.Style) Function {
	return textual(signature, doc, func(dst []byte, ctx *event.Context, args []value.Value) ([]byte, error) {
		return json.Append(dst, args[0], style, ctx.Limits)
	})
}

// appendText appends a string as it is, and any other value as JSON.
func appendText(dst []byte, ctx *event.Context, v value.Value) ([]byte, error) {
	if err := fits(ctx, len(dst)+len(v.Str()), 1); err != nil {
		return nil, err
	}
	if v.Kind() == value.KindString {
		return append(dst, v.Str()...), nil
	}
	return json.Append(dst, v, json.Style{}, ctx.Limits)
}
