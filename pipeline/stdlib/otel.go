package stdlib

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

// identifier is a kind of OpenTelemetry id.
type identifier struct {
	name string
	size int
}

var spanID, traceID = identifier{"span", 8}, identifier{"trace", 16}

func otelModule() Module {
	return Module{Doc: "OpenTelemetry.", Functions: slices.Concat(spanID.generators(), traceID.generators())}
}

func (id identifier) random(ctx *event.Context) []byte {
	data := ctx.Arena.Alloc(id.size)
	for i := 0; i < id.size; i += 8 {
		binary.BigEndian.PutUint64(data[i:], max(rand.Uint64(), 1))
	}
	return data
}

func (id identifier) generators() []Function {
	name, doc := "gen_"+id.name+"_id_", "A random "+id.name+" id, "
	return []Function{
		id.textGenerator(),
		nullary(name+"bytes() -> binary", doc+"as bytes.", func(ctx *event.Context) value.Value { return value.Bytes(id.random(ctx)) }).impure(),
		native(name+"array() -> array", doc+"as an integer for each byte.",
			func(ctx *event.Context, _ []value.Value) (value.Value, error) {
				return unpackBytes(ctx, id.random(ctx))
			}).impure(),
	}
}

func (id identifier) textGenerator() Function {
	return textual("gen_"+id.name+"_id_string() -> string", "A random "+id.name+" id, in hexadecimal.",
		func(dst []byte, ctx *event.Context, _ []value.Value) ([]byte, error) {
			return hex.AppendEncode(dst, id.random(ctx)), nil
		}).impure()
}

// valid reports whether v, in any of the three forms, has the right size and is not all zeros.
func (id identifier) valid(ctx *event.Context, v value.Value) value.Value {
	data, err := v.Bytes(), error(nil)
	switch v.Kind() {
	case value.KindString:
		data, err = hex.AppendDecode(ctx.Arena.Alloc(id.size)[:0], data)
	case value.KindArray:
		data, err = packBytes(ctx, itemsOf(v))
	}
	return value.Bool(err == nil && len(data) == id.size && strings.Trim(value.Borrow(data), "\x00") != "")
}

const idForms kinds = 1<<value.KindString | 1<<value.KindBytes | 1<<value.KindArray

func spanIDModule() Module {
	return Module{Doc: "Span ids.", Functions: []Function{
		native("is_valid(id) -> record",
			"`{FORM: valid, \"value\": id}`, where FORM is `string`, `binary` or `array`; `{}` for any other type.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				if !idForms.hold(args[0]) {
					return recordOf(ctx, nil), nil
				}
				return recordOf(ctx, []string{args[0].Kind().String(), "value"}, spanID.valid(ctx, args[0]), args[0]), nil
			}),
	}}
}

func traceIDModule() Module {
	return Module{Doc: "Trace ids.", Functions: []Function{
		native("is_valid(id)",
			"`{\"kind\": FORM, \"valid\": …, \"value\": id}`, where FORM is `string`, `binary` or `array`; `false` for any other type.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				if !idForms.hold(args[0]) {
					return value.Bool(false), nil
				}
				form := value.String(args[0].Kind().String())
				return recordOf(ctx, []string{"kind", "valid", "value"}, form, traceID.valid(ctx, args[0]), args[0]), nil
			}),
	}}
}

func makeDefault(doc string, n int) Function {
	return nullary("make_default() -> integer", doc, func(*event.Context) value.Value { return integer(n) })
}
