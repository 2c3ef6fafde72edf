package window

import (
	"hash/maphash"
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

// cut splits a key after two bytes. The key of one short string is then its kind and length, and
// its text, which can be looked up where it lies.
func cut(key string) (head uint16, tail string) {
	if len(key) < 2 {
		return uint16(key[0]), ""
	}
	return uint16(key[0]) | uint16(key[1])<<8, key[2:]
}

func (x *index) hash(head uint16, tail string) uint32 {
	return uint32(maphash.String(x.seed, tail)) ^ uint32(uint64(head)*0x9e3779b97f4a7c15>>32)
}

func (x *index) mask() uint32 { return uint32(len(x.slots) - 1) }

// find returns the group that has a key, or 0.
func (x *index) find(head uint16, tail string) groupID {
	hash := x.hash(head, tail)
	for i := hash; ; i++ {
		s := x.slots[i&x.mask()]
		if s.id == 0 {
			return 0
		}
		if s.hash == hash {
			if itsHead, itsTail := cut(x.keys[s.id]); itsHead == head && itsTail == tail {
				return s.id
			}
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
	x.place(indexSlot{x.hash(cut(key)), id})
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
	gap := x.hash(cut(x.keys[id])) & mask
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
