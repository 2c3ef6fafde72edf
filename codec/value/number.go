package value

import (
	"math"
	"strconv"
)

// IntDigits returns an integer that is converted only when read, and encoded as it came.
// digits must be a JSON integer that fits an int64.
func IntDigits(digits string) Value { return text(digits, tag(KindInt)|unparsed) }

// FloatDigits is IntDigits for a JSON number within the range of a float64.
func FloatDigits(digits string) Value { return text(digits, tag(KindFloat)|unparsed) }

// Digits returns the JSON text that a number came as, or "".
func (v Value) Digits() string {
	if v.tag&unparsed == 0 {
		return ""
	}
	return v.text()
}

// Int returns a value of KindInt.
func (v Value) Int() int64 {
	if v.tag&unparsed != 0 {
		return parseInt(v.text())
	}
	return int64(v.bits)
}

// Uint returns an integer that is not negative.
func (v Value) Uint() uint64 { return uint64(v.Int()) }

// Float returns any number as a float64.
func (v Value) Float() float64 {
	if v.tag == tag(KindFloat) {
		return math.Float64frombits(v.bits)
	}
	return v.convertToFloat()
}

func (v Value) convertToFloat() float64 {
	switch v.Kind() {
	case KindInt:
		return float64(v.Int())
	case KindUint:
		return float64(v.bits)
	case KindFloat:
		f, _ := strconv.ParseFloat(v.text(), 64) // FloatDigits promises the syntax and range
		return f
	default:
		return 0
	}
}

func parseInt(digits string) int64 {
	sign, n := int64(1), int64(0)
	if digits[0] == '-' {
		sign, digits = -1, digits[1:]
	}
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return sign * n
}
