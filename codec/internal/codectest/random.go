package codectest

import (
	"math"
	"math/rand/v2"
	"strings"

	"temblor/codec/value"
)

// Random makes test data from a fixed seed.
type Random struct{ *rand.Rand }

// NewRandom returns the same sequence every time.
func NewRandom() Random { return Random{rand.New(rand.NewPCG(2, 4))} }

// Pick returns one of the choices.
func (r Random) Pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// Word returns letters and digits, which every format carries anywhere.
func (r Random) Word() string {
	word := r.Pick("a", "b", "cpu", "Disk", "x")
	for range r.IntN(4) {
		word += r.Pick("0", "7", "q", "Z", "net", "_")
	}
	return word
}

var awkward = []string{
	"a", "n", "t", "é", "日本", "😀", " ", " ", ",", "=", `"`, `\`, `\`, "'", "#", ":", "|", "@", ";", "[", "]", "{", "}", "-", "<", "%",
	"&", "*", "!", "\n", "\r", "\t", "\x00", "\x7f", "\u0085", "\u2028", "\ufeff", "1", "0", ".", "e", "true", "null", "no", "---", "sep=",
}

// Text returns up to eight pieces that mean something in one format or another, leaving out those
// with any of the given characters.
func (r Random) Text(without string) string {
	text := ""
	for range r.IntN(9) {
		if piece := r.Pick(awkward...); !strings.ContainsAny(piece, without) {
			text += piece
		}
	}
	return text
}

// Controls are the control characters that Text uses.
const Controls = "\n\r\t\x00\x7f"

// Integer returns a signed integer of any size.
func (r Random) Integer() value.Value { return value.Int(int64(r.Uint64()) >> r.IntN(64)) }

// Float returns a finite float of any size, often a whole one.
func (r Random) Float() value.Value {
	if f := math.Float64frombits(r.Uint64()); r.IntN(3) == 0 && math.Abs(f) <= math.MaxFloat64 {
		return value.Float(f)
	}
	return value.Float(float64(r.IntN(2000)-1000) / 4)
}

// Number returns an integer or a float.
func (r Random) Number() value.Value {
	if r.IntN(2) == 0 {
		return r.Float()
	}
	return r.Integer()
}

// Scalar returns a number, a bool or a Text.
func (r Random) Scalar(without string) value.Value {
	switch r.IntN(5) {
	case 0:
		return value.Bool(r.IntN(2) == 0)
	case 1, 2:
		return r.Number()
	default:
		return value.String(r.Text(without))
	}
}

// Value returns a value of any kind, nested up to depth.
func (r Random) Value(depth int) value.Value {
	switch n := r.IntN(10); {
	case n < 2 && depth > 0:
		return r.Array(r.IntN(5), func() value.Value { return r.Value(depth - 1) })
	case n < 5 && depth > 0:
		return r.Record(r.IntN(5), func() string { return r.Text("") }, func() value.Value { return r.Value(depth - 1) })
	case n == 5:
		return [...]value.Value{value.Null(), value.Uint(r.Uint64()), value.Bytes([]byte(r.Text("") + "\xff"))}[r.IntN(3)]
	default:
		return r.Scalar("")
	}
}

// Array returns an array of n items.
func (Random) Array(n int, item func() value.Value) value.Value {
	array := heap.NewArray(n)
	for range n {
		array.Append(item())
	}
	return array.Value()
}

// Record returns a record of up to n fields.
func (Random) Record(n int, key func() string, member func() value.Value) value.Value {
	record := heap.NewRecord(n)
	for range n {
		record.Set(key(), member())
	}
	return record.Value()
}

// Members are the fields of a record.
type Members map[string]value.Value

// Value returns the record.
func (m Members) Value() value.Value {
	record := heap.NewRecord(len(m))
	for key, member := range m {
		record.Set(key, member)
	}
	return record.Value()
}

// Bomb returns a small array that is 2^60 strings when written out.
func Bomb() value.Value {
	v := value.String("laugh")
	for range 60 {
		v = heap.ArrayOf(v, v)
	}
	return v
}

// Nested returns depth arrays, one within the other.
func Nested(depth int) value.Value {
	v := value.Int(1)
	for range depth {
		v = heap.ArrayOf(v)
	}
	return v
}

var heap *value.Arena
