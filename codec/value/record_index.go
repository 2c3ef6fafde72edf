package value

const (
	// A record up to this size is always searched from end to end.
	smallRecord = 32
	// One event's record is seldom read often enough to repay an index, unless it is huge.
	smallEventRecord = 512
)

// keyIndex makes a large record constant-time. Deleting leaves a gap, to keep the order.
type keyIndex struct {
	positions map[string]int32
	gaps      int
}

func (x *keyIndex) position(key string) int {
	if i, found := x.positions[key]; found {
		return int(i)
	}
	return -1
}

// worthIndexing reports whether the record has an index, after building it if it is due.
func (r *Record) worthIndexing() bool {
	if r.index == nil && len(r.fields) > smallRecord && (r.arena == nil || len(r.fields) > smallEventRecord) {
		r.buildIndex()
	}
	return r.index != nil
}

// buildIndex also closes the gaps and drops the repeats.
func (r *Record) buildIndex() {
	live := len(r.fields)
	if r.index != nil {
		live -= r.index.gaps
	}
	positions := make(map[string]int32, live)
	kept := r.fields[:0]
	for _, f := range r.fields {
		if f.detail&erased != 0 {
			continue
		}
		if first, repeated := positions[f.Key]; repeated {
			kept[first] = f
			continue
		}
		positions[f.Key] = int32(len(kept))
		kept = append(kept, f)
	}
	clear(r.fields[len(kept):])
	r.fields, r.repeats, r.index = kept, 0, nil
	if len(kept) > smallRecord {
		r.index = &keyIndex{positions: positions}
	}
}

func (r *Record) erase(i int) {
	delete(r.index.positions, r.fields[i].Key)
	r.fields[i] = Field{detail: erased}
	if r.index.gaps++; r.index.gaps > len(r.fields)/2 {
		r.buildIndex()
	}
}

// settle leaves each key in fields exactly once: in its first place, with its last value.
func (r *Record) settle() {
	if r.pending {
		r.expand()
	}
	switch {
	case r.index != nil && r.index.gaps > 0, r.repeats != 0 && len(r.fields) > smallEventRecord:
		r.buildIndex()
	case r.repeats != 0:
		r.dropRepeats()
	}
}

func (r *Record) dropRepeats() {
	var seen [16]uint64 // a Bloom filter, which spares most keys the search
	kept := 0
	for i := range r.fields {
		key := r.fields[i].Key
		h := uint32(len(key))
		if n := len(key); n > 0 {
			h = (h | uint32(key[n-1])<<8 | uint32(key[max(n-2, 0)])<<16 | uint32(key[0]+key[n/2]<<3)<<24) * 0x9e3779b1 >> 22
		}
		place := kept
		if seen[h/64%16]&(1<<(h%64)) != 0 {
			for place = 0; place < kept && r.fields[place].Key != key; place++ {
			}
		}
		seen[h/64%16] |= 1 << (h % 64)
		if place != i {
			r.fields[place] = r.fields[i]
		}
		if place == kept {
			kept++
		}
	}
	r.fields, r.repeats = r.fields[:kept], 0
}
