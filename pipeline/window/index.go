package window

import (
	"hash/maphash"

	"temblor/codec/value"
)

// index finds a group by its key. It is an open-addressed table of numbers, as the keys are in a
// slice already: a Go map would take three times the memory, and the collector would scan it.
type index struct {
	keys  []string // by group; "" for a free one
	slots []indexSlot
	count int
	seed  maphash.Seed
}

type indexSlot struct {
	hash uint32
	id   groupID // 0 if the slot is empty
}

func newIndex() index {
	return index{keys: []string{""}, slots: make([]indexSlot, 8), seed: maphash.MakeSeed()}
}

func (x *index) hash(key string) uint32 { return uint32(maphash.String(x.seed, key)) }

func (x *index) mask() uint32 { return uint32(len(x.slots) - 1) }

// find returns the group that has a key, or 0.
func (x *index) find(key []byte) groupID {
	hash := x.hash(value.Borrow(key))
	for i := hash; ; i++ {
		if s := x.slots[i&x.mask()]; s.id == 0 || s.hash == hash && x.keys[s.id] == string(key) {
			return s.id
		}
	}
}

// crowded keeps a small table sparse, where a second probe costs more than the memory does.
func (x *index) crowded() bool {
	const small = 4096
	if len(x.slots) < small {
		return 4*x.count > len(x.slots)
	}
	return 4*x.count > 3*len(x.slots)
}

// add gives a free group a key.
func (x *index) add(id groupID, key string) {
	if x.count++; x.crowded() {
		old := x.slots
		x.slots = make([]indexSlot, 2*len(old))
		for _, s := range old {
			if s.id != 0 {
				x.place(s)
			}
		}
	}
	x.keys[id] = key
	x.place(indexSlot{x.hash(key), id})
}

func (x *index) place(s indexSlot) {
	i := s.hash
	for x.slots[i&x.mask()].id != 0 {
		i++
	}
	x.slots[i&x.mask()] = s
}

// remove frees a group, and moves back the slots that had to pass over its own.
func (x *index) remove(id groupID) {
	mask := x.mask()
	gap := x.hash(x.keys[id]) & mask
	for x.slots[gap].id != id {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; x.slots[i].id != 0; i = (i + 1) & mask {
		if (i-x.slots[i].hash)&mask >= (i-gap)&mask {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap], x.keys[id] = indexSlot{}, ""
	x.count--
}
