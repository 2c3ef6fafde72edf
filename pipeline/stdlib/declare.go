package stdlib

import (
	"fmt"
	"strings"
	"unsafe"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

// kinds is a set of value kinds.
type kinds uint16

const integers kinds = 1<<value.KindInt | 1<<value.KindUint

var kindsByType = map[string]kinds{
	"":        ^kinds(0),
	"integer": integers,
	"number":  integers | 1<<value.KindFloat,
	"string":  1 << value.KindString,
	"binary":  1 << value.KindBytes,
	"array":   1 << value.KindArray,
	"record":  1 << value.KindRecord,
	"time":    integers | 1<<value.KindRecord,
}

func (k kinds) hold(v value.Value) bool { return k>>v.Kind()&1 != 0 }

type parameter struct {
	name, typeName string
	accepts        kinds
}

// declare reads a signature such as "split(input: string, separator: string) -> array".
// A parameter with no type takes any value, and a last one called "..." any number of them.
func declare(signature, doc string) (Function, []parameter) {
	name, rest, _ := strings.Cut(signature, "(")
	list, _, _ := strings.Cut(rest, ")")
	f := Function{Name: name, Doc: doc, signature: signature}
	var parameters []parameter
	for item := range strings.SplitSeq(list, ", ") {
		switch name, typeName, _ := strings.Cut(item, ": "); name {
		case "":
		case "...":
			f.Variadic = true
		default:
			f.Params = append(f.Params, name)
			parameters = append(parameters, parameter{name, typeName, kindsByType[typeName]})
		}
	}
	return f, parameters
}

// checked wraps call, which may then rely on the types of its arguments.
func checked(parameters []parameter, call Call) Call {
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		for i := range parameters {
			if p := &parameters[i]; !p.accepts.hold(args[i]) {
				return value.Value{}, wrongType("`"+p.name+"`", p.typeName, args[i])
			}
		}
		return call(ctx, args)
	}
}

func wrongType(what, want string, got value.Value) error {
	return fmt.Errorf("%s must be of type %s, not %s", what, want, got.Kind())
}

// native declares a function that keeps nothing between calls.
func native(signature, doc string, call Call) Function {
	f, parameters := declare(signature, doc)
	f.Call = checked(parameters, call)
	return f
}

// unary declares a function of one argument that cannot fail.
func unary(signature, doc string, apply func(v value.Value) value.Value) Function {
	return native(signature, doc, func(_ *event.Context, args []value.Value) (value.Value, error) {
		return apply(args[0]), nil
	})
}

// prepared declares a function that is set up for each call site.
func prepared(signature, doc string, prepare func(constants []*value.Value) (Call, error)) Function {
	f, parameters := declare(signature, doc)
	f.Prepare = func(constants []*value.Value) (Call, error) {
		call, err := prepare(constants)
		if err != nil {
			return nil, err
		}
		return checked(parameters, call), nil
	}
	return f
}

// writer appends the text of a function's result to dst.
type writer func(dst []byte, ctx *event.Context, args []value.Value) ([]byte, error)

// Scratch that one large result grew past this is not kept for the next.
const maxIdleScratch = 64 << 10

// call collects the text in scratch of its own, as reading a container may use the arena's.
func (write writer) call() Call {
	var scratch []byte
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		text, err := write(scratch[:0], ctx, args)
		if err == nil {
			err = fits(ctx, len(text), 1)
		}
		if err != nil {
			return value.Value{}, err
		}
		if cap(text) <= maxIdleScratch {
			scratch = text
		}
		return value.String(ctx.Arena.Copy(value.Borrow(text))), nil
	}
}

// textual declares a function that builds a string.
func textual(signature, doc string, write writer) Function {
	return prepared(signature, doc, func([]*value.Value) (Call, error) { return write.call(), nil })
}

func (f Function) impure() Function {
	f.Impure = true
	return f
}

func (f Function) whole() Function {
	f.Whole = true
	return f
}

// The bytes that one member of a container takes, and an array of two.
const (
	itemSize  = int(unsafe.Sizeof(value.Value{}))
	fieldSize = int(unsafe.Sizeof(value.Field{}))
	pairSize  = int(unsafe.Sizeof(value.Array{})) + 3*itemSize
)

// fits refuses a result of count things of the given size, if that is past the memory budget.
func fits[N int | uint64](ctx *event.Context, count N, size int) error {
	if count <= N(ctx.Limits.Memory/size) {
		return nil
	}
	return &codec.LimitError{What: "the result is larger", Limit: ctx.Limits.Memory, Unit: "bytes", Setting: codec.MemorySetting}
}

// arrayOf returns the array of item(0) to item(count-1), each of which takes size bytes.
func arrayOf(ctx *event.Context, count, size int, item func(i int) value.Value) (value.Value, error) {
	if err := fits(ctx, count, size); err != nil {
		return value.Value{}, err
	}
	array := ctx.Arena.NewArray(count)
	for i := range count {
		array.Append(item(i))
	}
	return array.Value(), nil
}

func integer(n int) value.Value { return value.Int(int64(n)) }

// natural returns an integer that is not negative.
func natural(what string, v value.Value) (uint64, error) {
	switch {
	case !v.IsInteger():
		return 0, wrongType(what, "integer", v)
	case v.Kind() == value.KindInt && v.Int() < 0:
		return 0, fmt.Errorf("%s must not be negative, but is %d", what, v.Int())
	default:
		return v.Uint(), nil
	}
}

// group builds a module that only holds others.
func group(doc string) func() Module { return func() Module { return Module{Doc: doc} } }

// recordOf returns a record of the given keys and values.
func recordOf(ctx *event.Context, keys []string, values ...value.Value) value.Value {
	record := ctx.Arena.NewRecord(len(keys))
	for i, key := range keys {
		record.Set(key, values[i])
	}
	return record.Value()
}

// nullary declares a function of no arguments that cannot fail.
func nullary(signature, doc string, result func(ctx *event.Context) value.Value) Function {
	return native(signature, doc, func(ctx *event.Context, _ []value.Value) (value.Value, error) { return result(ctx), nil })
}
