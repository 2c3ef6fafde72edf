package stdlib

import (
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func spanKindModule() Module {
	return Module{
		Doc:       "Kinds of span.",
		Constants: numbered(1, "UNSPECIFIED INTERNAL SERVER CLIENT PRODUCER CONSUMER"),
		Functions: []Function{makeDefault("`INTERNAL`.", 1)},
	}.withLowerCase()
}

func spanStatusModule() Module {
	keys := []string{"code", "deprecated_code", "message"}
	return Module{Doc: "The status of a span.", Functions: []Function{
		nullary("ok() -> record", "The status of a span that succeeded.", func(ctx *event.Context) value.Value {
			return recordOf(ctx, keys, integer(1), integer(0), value.String("Ok"))
		}),
		native("error(message) -> record", "The status of a span that failed.", func(ctx *event.Context, args []value.Value) (value.Value, error) {
			return recordOf(ctx, keys, integer(2), integer(2), args[0]), nil
		}),
	}}
}

func statusCodeModule() Module {
	return Module{Doc: "A status's `code`.", Constants: numbered(1, "UNSET OK ERROR")}.withLowerCase()
}

func deprecatedCodeModule() Module {
	codes := numbered(1, `OK CANCELLED UNKNOWN_ERROR INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
		RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL_ERROR UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)
	misspelt := Constant{"UNVAILABLE", "Tremor's spelling.", integer(14)}
	return Module{Doc: "A status's `deprecated_code`.", Constants: append(codes, misspelt)}.withLowerCase()
}
