package stdlib

import (
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func pathModule() Module {
	return Module{Doc: "Paths that are only known at run time.", Functions: []Function{
		native("try_default(base, segments: array, otherwise)",
			"Follows keys and indices from a record, an array or null, and gives `otherwise` if one is missing.", tryDefault),
	}}
}

func tryDefault(_ *event.Context, args []value.Value) (value.Value, error) {
	at, otherwise := args[0], args[2].Share()
	if at.IsNull() {
		return otherwise, nil
	}
	if at.Kind() < value.KindArray {
		return value.Value{}, wrongType("`base`", "record, array or null", at)
	}
	for _, segment := range itemsOf(args[1]) {
		found := false
		if record := at.Record(); record != nil && segment.Kind() == value.KindString {
			at, found = record.Get(segment.Str())
		} else if array := at.Array(); array != nil && segment.IsInteger() && segment.Uint() < uint64(array.Len()) {
			at, found = array.Items()[segment.Uint()], true
		}
		if !found {
			return otherwise, nil
		}
	}
	return at.Share(), nil
}
