package wal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"temblor/codec"
	"temblor/codec/exact"
	"temblor/codec/value"
	"temblor/egress/wal/segment"
	"temblor/pipeline/event"
)

type entries struct{ payloads, envelopes [][]byte }

func (e *entries) Len() int              { return len(e.payloads) }
func (e *entries) Payload(i int) []byte  { return e.payloads[i] }
func (e *entries) Envelope(i int) []byte { return e.envelopes[i] }

func sampleEntries(random *rand.Rand, count, longest int) *entries {
	e := new(entries)
	for i := range count {
		e.payloads = append(e.payloads, bytes.Repeat([]byte{byte(i)}, 1+random.IntN(longest)))
		e.envelopes = append(e.envelopes, fmt.Append(make([]byte, exact.IngestSize), i/5))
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
				got.payloads, got.envelopes = append(got.payloads, slices.Clone(payload)), append(got.envelopes, append(make([]byte, exact.IngestSize), meta...))
			}
		})
		if !slices.EqualFunc(got.payloads, want.payloads[3:], bytes.Equal) || !slices.EqualFunc(got.envelopes, want.envelopes[3:], bytes.Equal) {
			t.Fatalf("round %d differs", i)
		}
	}
}

func TestTheHotPathAllocatesNothing(t *testing.T) {
	format, arena, ctx := exact.New(codec.DefaultLimits()), new(value.Arena), new(event.Context)
	decoder, encoder, address := format.NewDecoder(codec.Demand{}), format.NewEncoder(), addresser{format.NewEnveloper()}
	line, input := []byte(`{"a":1.50,"b":{"c":[1,2]}}`), &codec.Input{Arena: arena}
	meta := value.Freeze(format.Meta(nil, []byte(`{"tail":{"path":"/a"}}`)))
	many, p, u := sampleEntries(rand.New(rand.NewPCG(3, 3)), 100, 100), newPacker(false, 1<<20), new(unpacker)
	var stored, envelope, records []byte
	allocations := testing.AllocsPerRun(50, func() {
		arena.Reset()
		v, _ := decoder.Decode(line, input)
		stored, _ = encoder.Encode(stored[:0], v)
		envelope, _ = address.Address(envelope[:0], "in", ctx, &event.Event{Value: v, Meta: meta})
		records = p.pack(records[:0], many, 0)
		unpackAll(t, u, records, func(int64, []byte, [][]byte) {})
	})
	if allocations != 0 || !bytes.Equal(stored, line) || string(envelope[exact.IngestSize:]) != `{"tail":{"path":"/a"}}` {
		t.Fatalf("%v allocations; stored %s with %q", allocations, stored, envelope)
	}
}

func FuzzUnpack(f *testing.F) {
	format := exact.New(codec.DefaultLimits())
	tagged, _ := format.NewEncoder().Encode(nil, new(value.Arena).ArrayOf(value.Bytes(nil), value.Int(1), value.String("a")))
	f.Add(newPacker(false, 1<<20).pack(nil, &entries{[][]byte{tagged}, [][]byte{make([]byte, exact.IngestSize)}}, 0)[segment.RecordOverhead+1:])
	f.Fuzz(func(t *testing.T, entries []byte) {
		arena := new(value.Arena)
		_ = new(unpacker).unpack(append([]byte{plainBody}, entries...), func(_ int64, _ []byte, payloads [][]byte) {
			for _, payload := range payloads {
				if v, err := format.NewDecoder(codec.Demand{Whole: true}).Decode(payload, &codec.Input{Arena: arena}); err == nil {
					if again, err := format.NewEncoder().Encode(nil, v); err != nil || format.Meta(arena, again).Kind() != v.Kind() {
						t.Fatalf("%q does not survive: %v", payload, err)
					}
				}
			}
		})
	})
}
