package stdlib

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func chashModule() Module {
	return Module{Doc: "Consistent hashing, with the same results as Tremor's.", Functions: []Function{
		native("jump(key: string, slots: integer) -> integer",
			"The key's slot, from 0. Adding a slot moves keys only into the new one.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				return jump(sipHash13(8_390_880_576_440_238_080, 128_034_676_764_530, args[0].Bytes()), args[1])
			}),
		native("jump_with_keys(k1: integer, k2: integer, key: string, slots: integer) -> integer",
			"`jump` with a hash function that `k1` and `k2` choose.",
			func(_ *event.Context, args []value.Value) (value.Value, error) {
				k1, err1 := natural("`k1`", args[0])
				k2, err2 := natural("`k2`", args[1])
				slot, err := jump(sipHash13(k1, k2, args[2].Bytes()), args[3])
				return slot, errors.Join(err1, err2, err)
			}),
		jsonEncoder("sorted_serialize(value) -> string", "The value as JSON with sorted keys, to use as a key.", json.Style{Sorted: true}).whole(),
	}}
}

// jump is the jump consistent hash of Lamping and Veach.
func jump(hash uint64, slots value.Value) (value.Value, error) {
	if slots.Uint()-1 >= math.MaxUint32 {
		return value.Value{}, errors.New("`slots` must be from 1 to 4294967295")
	}
	slot := int64(0)
	for next := 0.0; next < slots.Float(); {
		slot, hash = int64(next), hash*2862933555777941757+1
		next = float64(slot+1) * (float64(1<<31) / float64(hash>>33+1))
	}
	return value.Int(slot), nil
}

type sipState struct{ v0, v1, v2, v3 uint64 }

// sipHash13 hashes a string as Rust does: its bytes and then 0xff. Go's libraries offer only SipHash-2-4.
func sipHash13(k0, k1 uint64, text []byte) uint64 {
	s := sipState{k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d, k0 ^ 0x6c7967656e657261, k1 ^ 0x7465646279746573}
	length := uint64(len(text)+1) << 56
	for ; len(text) >= 8; text = text[8:] {
		s.absorb(binary.LittleEndian.Uint64(text))
	}
	var tail [8]byte
	tail[copy(tail[:], text)] = 0xff
	last := binary.LittleEndian.Uint64(tail[:])
	if len(text) == 7 {
		s.absorb(last)
		last = 0
	}
	s.absorb(last | length)
	s.v2 ^= 0xff
	for range 3 {
		s.round()
	}
	return s.v0 ^ s.v1 ^ s.v2 ^ s.v3
}

func (s *sipState) absorb(word uint64) {
	s.v3 ^= word
	s.round()
	s.v0 ^= word
}

func (s *sipState) round() {
	s.v0, s.v2 = s.v0+s.v1, s.v2+s.v3
	s.v1, s.v3 = bits.RotateLeft64(s.v1, 13)^s.v0, bits.RotateLeft64(s.v3, 16)^s.v2
	s.v0, s.v2 = bits.RotateLeft64(s.v0, 32)+s.v3, s.v2+s.v1
	s.v1, s.v3 = bits.RotateLeft64(s.v1, 17)^s.v2, bits.RotateLeft64(s.v3, 21)^s.v0
	s.v2 = bits.RotateLeft64(s.v2, 32)
}
