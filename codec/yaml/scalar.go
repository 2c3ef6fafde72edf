package yaml

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	goyaml "go.yaml.in/yaml/v4"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

func scalar(n *goyaml.Node) (value.Value, error) {
	tag := ""
	if n.Style&goyaml.TaggedStyle != 0 {
		tag = n.ShortTag()
	}
	switch v := resolve(n.Value); {
	case tag == "!!binary":
		b, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(n.Value), ""))
		return value.Bytes(b), err
	case tag == "!!float" && v.IsNumber():
		return value.Float(v.Float()), nil
	case n.Style == 0, tag == "!!int" && v.IsInteger(), tag == "!!bool" && v.Kind() == value.KindBool, tag == "!!null" && v.IsNull():
		return v, nil
	case tag == "!!int" || tag == "!!float" || tag == "!!bool" || tag == "!!null":
		return v, wire.Expected("a "+tag, n.Value)
	default:
		return value.String(n.Value), nil
	}
}

// resolve types a plain scalar. The library would read 0123 as octal and 1_000 as a number, as
// YAML 1.1 did; here both stay strings, so that a postcode keeps its digits.
func resolve(s string) value.Value {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return value.Null()
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return value.Bool(len(s) == len("true"))
	case ".nan", ".NaN", ".NAN":
		return value.Float(math.NaN())
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return value.Float(math.Inf(1))
	case "-.inf", "-.Inf", "-.INF":
		return value.Float(math.Inf(-1))
	}
	if (strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0o")) && !strings.Contains(s, "_") {
		if n, err := strconv.ParseUint(s, 0, 64); err == nil {
			return value.Uint(n)
		}
	}
	digits := strings.TrimLeft(s, "+-")
	padded := len(digits) > 1 && digits[0] == '0' && wire.SkipDigits(digits, 0) == len(digits)
	if v, ok := wire.Number(strings.TrimPrefix(s, "+")); ok && !padded && len(s)-len(digits) <= 1 {
		return v
	}
	return value.String(s)
}
