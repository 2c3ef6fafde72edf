package wal

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/egress/wal/segment"
	"temblor/pipeline/event"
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
	random, format, arena := rand.New(rand.NewPCG(1, 1)), newExact(codec.DefaultLimits()), new(value.Arena)
	encoder, tagged := format.NewEncoder(), 0
	for i := range 5000 {
		arena.Reset()
		v := randomValue(random, arena, 3)
		stored, err := encoder.Encode(nil, v)
		if err != nil {
			t.Fatal(err)
		}
		got, err := format.NewDecoder(codec.Demand{Whole: i%2 == 0}).Decode(stored, &codec.Input{Arena: arena})
		if err != nil || spelt(got) != spelt(v) || spelt(format.describe(arena, stored)) != spelt(v) {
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
	if _, err := newExact(limits).NewEncoder().Encode(nil, v); err == nil || !strings.Contains(err.Error(), codec.EventSetting) {
		t.Fatal(err)
	}
}

type entries struct{ payloads, envelopes [][]byte }

func (e *entries) Len() int              { return len(e.payloads) }
func (e *entries) Payload(i int) []byte  { return e.payloads[i] }
func (e *entries) Envelope(i int) []byte { return e.envelopes[i] }

func sampleEntries(random *rand.Rand, count, longest int) *entries {
	e := new(entries)
	for i := range count {
		e.payloads = append(e.payloads, bytes.Repeat([]byte{byte(i)}, 1+random.IntN(longest)))
		e.envelopes = append(e.envelopes, fmt.Append(make([]byte, ingestSize), i/5))
	}
	return e
}

func unpackAll(t testing.TB, u *unpacker, records []byte, emit func(int64, []byte, [][]byte)) {
	for len(records) > 0 {
		size := segment.Fit(records, 0)
		if err := u.unpack(records[segment.RecordOverhead:size], emit); err != nil {
			t.Fatal(err)
		}
		records = records[size:]
	}
}

func TestRecordsHoldWhatWasPacked(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for i := range 40 {
		want, got := sampleEntries(random, 60, 1<<(i/2)), new(entries)
		unpackAll(t, new(unpacker), newPacker(i%2 == 0, 1<<20).pack(nil, want, 3), func(_ int64, meta []byte, payloads [][]byte) {
			for _, payload := range payloads {
				got.payloads, got.envelopes = append(got.payloads, slices.Clone(payload)), append(got.envelopes, append(make([]byte, ingestSize), meta...))
			}
		})
		if !slices.EqualFunc(got.payloads, want.payloads[3:], bytes.Equal) || !slices.EqualFunc(got.envelopes, want.envelopes[3:], bytes.Equal) {
			t.Fatalf("round %d differs", i)
		}
	}
}

func TestTheHotPathAllocatesNothing(t *testing.T) {
	format, arena, ctx := newExact(codec.DefaultLimits()), new(value.Arena), new(event.Context)
	decoder, encoder, address := format.NewDecoder(codec.Demand{}), format.NewEncoder(), &addresser{encoder: format.NewEncoder()}
	line, input := []byte(`{"a":1.50,"b":{"c":[1,2]}}`), &codec.Input{Arena: arena}
	meta := value.Freeze(format.describe(nil, []byte(`{"tail":{"path":"/a"}}`)))
	many, p, u := sampleEntries(rand.New(rand.NewPCG(3, 3)), 100, 100), newPacker(false, 1<<20), new(unpacker)
	var stored, envelope, records []byte
	allocations := testing.AllocsPerRun(50, func() {
		arena.Reset()
		v, _ := decoder.Decode(line, input)
		stored, _ = encoder.Encode(stored[:0], v)
		envelope, _ = address.Address(envelope[:0], "in", ctx, event.Event{Value: v, Meta: meta})
		records = p.pack(records[:0], many, 0)
		unpackAll(t, u, records, func(int64, []byte, [][]byte) {})
	})
	if allocations != 0 || !bytes.Equal(stored, line) || string(envelope[ingestSize:]) != `{"tail":{"path":"/a"}}` {
		t.Fatalf("%v allocations; stored %s with %q", allocations, stored, envelope)
	}
}

func FuzzUnpack(f *testing.F) {
	format := newExact(codec.DefaultLimits())
	tagged, _ := format.NewEncoder().Encode(nil, new(value.Arena).ArrayOf(value.Bytes(nil), value.Int(1), value.String("a")))
	f.Add(newPacker(false, 1<<20).pack(nil, &entries{[][]byte{tagged}, [][]byte{make([]byte, ingestSize)}}, 0)[segment.RecordOverhead+1:])
	f.Fuzz(func(t *testing.T, entries []byte) {
		arena := new(value.Arena)
		_ = new(unpacker).unpack(append([]byte{plainBody}, entries...), func(_ int64, _ []byte, payloads [][]byte) {
			for _, payload := range payloads {
				if v, err := format.NewDecoder(codec.Demand{Whole: true}).Decode(payload, &codec.Input{Arena: arena}); err == nil {
					if again, err := format.NewEncoder().Encode(nil, v); err != nil || spelt(format.describe(arena, again)) != spelt(v) {
						t.Fatalf("%q does not survive: %v", payload, err)
					}
				}
			}
		})
	})
}
