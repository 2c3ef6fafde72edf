package extract

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"temblor/codec/value"
)

// conversion is the type that a field asks for, as in `size:int`.
type conversion uint8

const (
	asString conversion = iota
	asInt
	asFloat
)

var conversions = map[string]conversion{"": asString, "string": asString, "int": asInt, "long": asInt, "float": asFloat}

func cutConversion(field string) (name string, as conversion, err error) {
	name, typeName, _ := strings.Cut(field, ":")
	as, known := conversions[typeName]
	if !known {
		return "", 0, fmt.Errorf("field `%s` has the unknown type `%s`; the types are int, float and string", name, typeName)
	}
	return name, as, nil
}

// apply converts text, or returns it as it is if it is not of the type.
func (as conversion) apply(text value.Value) (value.Value, bool) {
	switch as {
	case asInt:
		if n, err := strconv.ParseInt(text.Str(), 10, 64); err == nil {
			return value.Int(n), true
		}
	case asFloat:
		if f, valid := ParseFloat(text.Str()); valid && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return value.Float(f), true
		}
	}
	return text, as == asString
}

// ParseFloat reads a decimal number, `inf` or `nan`. One that is too large reads as infinite.
func ParseFloat(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return f, (err == nil || math.IsInf(f, 0)) && !strings.ContainsAny(text, "_xX")
}

var escapes = map[byte]byte{'\\': '\\', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape resolves the escapes in a delimiter of dissect or kv.
func unescape(delimiter string) (string, error) {
	text := make([]byte, 0, len(delimiter))
	for i := 0; i < len(delimiter); i++ {
		c := delimiter[i]
		if c == '\\' {
			if i++; i == len(delimiter) || escapes[delimiter[i]] == 0 {
				return "", fmt.Errorf("unknown escape `%.2s`; the escapes are \\\\, \\n, \\r and \\t", delimiter[i-1:])
			}
			c = escapes[delimiter[i]]
		}
		text = append(text, c)
	}
	return string(text), nil
}
