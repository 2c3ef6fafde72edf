package exact

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/value"
)

func randomValue(random *rand.Rand, arena *value.Arena, depth int) value.Value {
	switch choice := random.IntN(6 + 3*min(depth, 1)); choice {
	case 0:
		return [...]value.Value{value.Null(), value.Bool(true), value.Bool(false)}[random.IntN(3)]
	case 1:
		return [...]value.Value{value.Int(math.MinInt64), value.Int(-1), value.Uint(random.Uint64())}[random.IntN(3)]
	case 2:
		return value.Float([...]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1, 1e300, 5e-324}[random.IntN(6)])
	case 3:
		return value.Float(math.Float64frombits(random.Uint64()))
	case 4:
		return value.String([...]string{"", "é\x00\"\n", "\u2028"}[random.IntN(3)])
	case 5:
		return value.Bytes([]byte("\xff\x00")[:random.IntN(3)])
	case 6:
		array := arena.NewArray(0)
		for range random.IntN(4) {
			array.Append(randomValue(random, arena, depth-1))
		}
		return array.Value()
	default:
		record := arena.NewRecord(0)
		for range random.IntN(4) {
			record.Set(fmt.Sprint("k\"", random.IntN(9)), randomValue(random, arena, depth-1))
		}
		return record.Value()
	}
}

// spelt shows kinds, the bits of floats and the order of keys.
func spelt(v value.Value) string {
	text := v.Kind().String() + "("
	switch v.Kind() {
	case value.KindArray:
		for _, item := range v.Array().Items() {
			text += spelt(item)
		}
	case value.KindRecord:
		for _, f := range v.Record().Fields() {
			text += f.Key + spelt(f.Value)
		}
	case value.KindFloat:
		text += fmt.Sprint(math.Float64bits(v.Float()))
	case value.KindInt, value.KindUint:
		text += fmt.Sprint(v.Kind() == value.KindUint, v.Int())
	default:
		text += fmt.Sprint(v.Bool(), v.Str())
	}
	return text + ")"
}

func TestValuesComeBackExactly(t *testing.T) {
	random, format, arena := rand.New(rand.NewPCG(1, 1)), New(codec.DefaultLimits()), new(value.Arena)
	encoder, tagged := format.NewEncoder(), 0
	for i := range 5000 {
		arena.Reset()
		v := randomValue(random, arena, 3)
		stored, err := encoder.Encode(nil, v)
		if err != nil {
			t.Fatal(err)
		}
		got, err := format.NewDecoder(codec.Demand{Whole: i%2 == 0}).Decode(stored, &codec.Input{Arena: arena})
		if err != nil || spelt(got) != spelt(v) || spelt(format.Meta(arena, stored)) != spelt(v) {
			t.Fatalf("%s came back as %s, %v", spelt(v), spelt(got), err)
		}
		if isTagged(stored) {
			tagged++
		}
	}
	if tagged < 500 || tagged > 4500 {
		t.Errorf("%d of the values were tagged", tagged)
	}
}

func TestAVastSharedValueIsRefused(t *testing.T) {
	limits := codec.DefaultLimits()
	limits.Event = 1 << 16
	var heap *value.Arena
	v := heap.ArrayOf()
	for range 100 {
		v = heap.ArrayOf(v, v)
	}
	if _, err := New(limits).NewEncoder().Encode(nil, v); err == nil || !strings.Contains(err.Error(), codec.EventSetting) {
		t.Fatal(err)
	}
}

func FuzzValuesSurvive(f *testing.F) {
	format := New(codec.DefaultLimits())
	tagged, _ := format.NewEncoder().Encode(nil, new(value.Arena).ArrayOf(value.Bytes(nil), value.Int(1), value.String("a")))
	f.Add(tagged)
	f.Fuzz(func(t *testing.T, stored []byte) {
		arena := new(value.Arena)
		if v, err := format.NewDecoder(codec.Demand{Whole: true}).Decode(stored, &codec.Input{Arena: arena}); err == nil {
			if again, err := format.NewEncoder().Encode(nil, v); err != nil || spelt(format.Meta(arena, again)) != spelt(v) {
				t.Fatalf("%q does not survive: %v", stored, err)
			}
		}
	})
}
