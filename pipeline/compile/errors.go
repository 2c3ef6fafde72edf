package compile

import (
	"strconv"
	"strings"

	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/syntax"
)

// Errors name types, keys and indexes, but never show a value, which might be a secret.

// fail starts to unwind with an error, and returns false.
func (f *Frame) fail(err *syntax.Error) bool {
	f.signal, f.err = failed, err
	return false
}

func (f *Frame) failf(at syntax.Node, format string, args ...any) bool {
	return f.fail(syntax.Errorf(at, format, args...))
}

// wrongKind fails because what is described should have been something else.
func (f *Frame) wrongKind(at syntax.Node, what, wanted string, got value.Value) bool {
	return f.failf(at, "%s must be %s, not %s", what, wanted, kindOf(got))
}

func (f *Frame) undefined(at syntax.Node, op syntax.Op, left, right value.Value) bool {
	err := syntax.Errorf(at, "`%s` is not defined for %s and %s", op, kindOf(left), kindOf(right))
	if op == syntax.Add && (left.Kind() == value.KindString || right.Kind() == value.KindString) {
		err.Hint = `put other values into a string with "#{...}"`
	}
	return f.fail(err)
}

func kindOf(v value.Value) string {
	switch name := v.Kind().String(); {
	case v.IsNull():
		return name
	case v.IsInteger() || v.Kind() == value.KindArray:
		return "an " + name
	default:
		return "a " + name
	}
}

// quoted shows a key, which an event may have made as long as it likes.
func quoted(key string) string {
	const enough = 80
	if len(key) > enough {
		key = strings.ToValidUTF8(key[:enough], "") + "..."
	}
	return strconv.Quote(key)
}

func (f *Frame) missingKey(at syntax.Node, r *value.Record, key string) bool {
	const worthSearching = 64
	err := syntax.Errorf(at, "the record has no key %s", quoted(key))
	if r.Len() <= worthSearching && len(key) <= worthSearching {
		keys := make([]string, 0, r.Len())
		for _, field := range r.Fields() {
			keys = append(keys, field.Key)
		}
		if closest := spell.Closest(key, keys); closest != "" && len(key) > 1 {
			err.Hint = "did you mean " + quoted(closest) + "?"
		}
	}
	return f.fail(err)
}
