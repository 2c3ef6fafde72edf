package wire

import (
	"encoding/binary"
	"math"
	"strconv"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// Any integer of this many digits fits an int64.
const safeDigits = 18

// numeral is the shape of a decimal number. It leaves out what strconv would also take: a plus
// sign, underscores, hexadecimal, NaN and the infinities.
type numeral struct {
	valid    bool
	integral bool // has no point and no exponent
	keepable bool // is JSON, and certainly in range
}

func scanNumeral(s string) numeral {
	first := 0
	if s != "" && s[0] == '-' {
		first = 1
	}
	i := SkipDigits(s, first)
	whole := i - first
	keepable := whole == 1 || whole > 1 && whole <= safeDigits && s[first] != '0'
	if i == len(s) {
		return numeral{valid: whole > 0, integral: true, keepable: keepable && s != "-0"}
	}
	fraction := 0
	if s[i] == '.' {
		fraction = SkipDigits(s, i+1) - i - 1
		i += 1 + fraction
		keepable = keepable && fraction > 0
	}
	if i+1 < len(s) && s[i]|0x20 == 'e' {
		if i++; i+1 < len(s) && (s[i] == '+' || s[i] == '-') {
			i++
		}
		keepable = keepable && len(s)-i <= 2
		i = SkipDigits(s, i)
	}
	return numeral{valid: i == len(s) && whole+fraction > 0, keepable: keepable}
}

// SkipDigits returns the first position from i on that does not hold a digit.
func SkipDigits(s string, i int) int {
	if i+8 <= len(s) {
		n := vector.LeadingDigits(binary.LittleEndian.Uint64(value.View(s)[i:]))
		if i += n; n < 8 {
			return i
		}
	}
	for i < len(s) && IsDigit(s[i]) {
		i++
	}
	return i
}

// allDigits reports whether the first eight bytes of s are digits.
func allDigits(s string) bool {
	return vector.LeadingDigits(binary.LittleEndian.Uint64(value.View(s))) == 8
}

// Int reads a decimal int64, and keeps its digits if it can.
func Int(s string) (v value.Value, ok bool) {
	if len(s) == safeDigits+1 && s[0] >= '1' && s[0] <= '8' && allDigits(s) && allDigits(s[8:]) && allDigits(s[11:]) {
		return value.IntDigits(s), true // a time in nanoseconds
	}
	n := scanNumeral(s)
	if !n.valid || !n.integral {
		return v, false
	}
	if n.keepable {
		return value.IntDigits(s), true
	}
	i, err := strconv.ParseInt(s, 10, 64)
	return value.Int(i), err == nil
}

// Float reads a finite decimal number as a float, and keeps its digits if they show that it is one.
func Float(s string) (v value.Value, ok bool) {
	switch n := scanNumeral(s); {
	case !n.valid:
		return v, false
	case n.keepable && n.integral:
		return value.Float(value.IntDigits(s).Float()), true
	case n.keepable:
		return value.FloatDigits(s), true
	}
	f, err := strconv.ParseFloat(s, 64)
	return value.Float(f), err == nil
}

// Number reads an integer if s is one of 64 bits, else a float.
func Number(s string) (v value.Value, ok bool) {
	if v, ok = Int(s); ok {
		return v, true
	}
	if len(s) > safeDigits && SkipDigits(s, 0) == len(s) {
		if n, err := strconv.ParseUint(s, 10, 64); err == nil {
			return value.Uint(n), true
		}
	}
	return Float(s)
}

// IsFinite reports whether v is a number other than NaN and the infinities.
func IsFinite(v value.Value) bool {
	return v.IsInteger() || v.IsNumber() && (v.Digits() != "" || math.Abs(v.Float()) <= math.MaxFloat64)
}

// FloorDiv divides n by a positive unit, rounding down, as times before 1970 need.
func FloorDiv(n, unit int64) int64 {
	if n%unit < 0 {
		return n/unit - 1
	}
	return n / unit
}
