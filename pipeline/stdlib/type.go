package stdlib

import "temblor/codec/value"

func typeModule() Module {
	is := func(name, what string, set kinds) Function {
		return unary("is_"+name+"(value) -> bool", "Whether the value is "+what+".",
			func(v value.Value) value.Value { return value.Bool(set.hold(v)) })
	}
	return Module{Doc: "Tests on the type of a value.", Functions: []Function{
		unary("as_string(value) -> string",
			"The name of the type: `null`, `bool`, `integer`, `float`, `string`, `bytes`, `array` or `record`.", typeName),
		is("null", "null", 1<<value.KindNull),
		is("bool", "true or false", 1<<value.KindBool),
		is("integer", "an integer", integers),
		is("float", "a float", 1<<value.KindFloat),
		is("number", "an integer or a float", kindsByType["number"]),
		is("string", "a string", 1<<value.KindString),
		is("binary", "binary", 1<<value.KindBytes),
		is("array", "an array", 1<<value.KindArray),
		is("record", "a record", 1<<value.KindRecord),
	}}
}

func typeName(v value.Value) value.Value {
	if v.Kind() == value.KindBytes {
		return value.PlainString("bytes")
	}
	return value.PlainString(v.Kind().String())
}
