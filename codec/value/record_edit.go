package value

import (
	"math"
	"strings"
)

// Own returns a record with the same fields that the caller may change: r itself if it is unshared
// and lives in arena, else a shallow copy there.
func (r *Record) Own(arena *Arena) *Record {
	if r.shared || r.arena != arena {
		return r.Clone(arena, 2)
	}
	r.readyToEdit()
	r.verbatim = false
	return r
}

// Clone returns a shallow copy that the caller may change, with room for extra more fields.
func (r *Record) Clone(arena *Arena, extra int) *Record {
	if arena == nil && r.arena != nil {
		return keepFields(r, extra)
	}
	r.readyToEdit()
	if arena != r.arena {
		r.FieldsWithRepeats() // the runs must not outlive their habits
	}
	fields := r.Members()
	clone := arena.NewRecord(len(fields) + extra)
	copies := clone.fields[:len(fields)]
	clone.fields, clone.classes, clone.repeats = copies, r.classes, r.repeats
	if r.hasRuns {
		clone.pending, clone.format, clone.habits, clone.glimpsed, clone.hasRuns = true, r.format, r.habits, r.glimpsed, true
	}
	for i := range fields {
		f, c := &fields[i], &copies[i]
		c.Key, c.Value, c.detail = f.Key, f.Value.Share(), f.detail
	}
	return clone
}

// Set gives a key a value, in its old place if it has one.
func (r *Record) Set(key string, v Value) {
	class := ClassOf(key)
	if i := r.positionToEdit(key, class); i >= 0 {
		r.fields[i].Value = r.adopt(v)
		return
	}
	if r.arena == nil {
		key = strings.Clone(key)
	}
	r.AddOwned(&Key{name: key, class: class}, r.adopt(v))
}

// Put is Set for a constant key.
func (r *Record) Put(k *Key, v Value) {
	if i := r.positionToEdit(k.name, k.class); i >= 0 {
		r.fields[i].Value = r.adopt(v)
		return
	}
	r.Add(k, v)
}

// Add is Put for a key that the record is known not to have.
func (r *Record) Add(k *Key, v Value) { r.AddOwned(k, r.adopt(v)) }

// OwnField makes a key's value changeable in place, if it is a container, and returns it.
func (r *Record) OwnField(key string) (Value, bool) {
	i := r.positionToEdit(key, ClassOf(key))
	if i < 0 {
		return Value{}, false
	}
	r.fields[i].Value = r.fields[i].Value.Own(r.arena)
	return r.fields[i].Value, true
}

// Delete removes a key and returns the value it had.
func (r *Record) Delete(key string) (Value, bool) {
	return r.remove(r.positionToEdit(key, ClassOf(key)))
}

// Take is Delete for a constant key.
func (r *Record) Take(k *Key) (Value, bool) {
	if !r.isAtLast(k) {
		k.last = r.positionToEdit(k.name, k.class)
	}
	return r.remove(k.last)
}

func (r *Record) remove(i int) (Value, bool) {
	if i < 0 {
		return Value{}, false
	}
	old := r.fields[i].Value
	if r.index != nil {
		r.erase(i)
	} else {
		r.removeAt(i)
	}
	return old, true
}

// AddDecoded adds a field for a decoder: v has no other holder, key and v live as long as the
// record, and the key may be a repeat. A decoder reads no key until it has added them all.
func (r *Record) AddDecoded(key string, v Value) {
	class := ClassOf(key)
	r.repeats, r.classes = r.repeats|r.classes&class, r.classes|class
	f := r.extend()
	f.Key, f.Value, f.detail = key, v, 0
}

// AddMember is AddDecoded for a JSON key without escapes, and its class. If span is not 0, it is the length of
// the compact member whose opening quote is the byte before key.
func (r *Record) AddMember(key string, class KeyClasses, v Value, span int) {
	r.repeats, r.classes = r.repeats|r.classes&class, r.classes|class
	f := r.extend()
	f.Key, f.Value, f.detail = key, v, detail(uint32(span))|plainKey
}

// SetDistinct says that none of the keys that a decoder has added was a repeat.
func (r *Record) SetDistinct() { r.repeats = 0 }

// AddOwned is Add for a value that has no other holder and lives as long as the record.
func (r *Record) AddOwned(k *Key, v Value) {
	n := len(r.fields)
	if r.index != nil || n >= cap(r.fields) {
		r.addSlowly(k, v) // apart, so that the usual case keeps to registers
		return
	}
	r.fields, r.classes = r.fields[:n+1], r.classes|k.class
	f := &r.fields[n]
	f.Key, f.Value, f.detail = k.name, v, k.detail
}

//go:noinline
func (r *Record) addSlowly(k *Key, v Value) {
	if r.index != nil {
		r.index.positions[k.name] = int32(len(r.fields))
	}
	r.classes |= k.class
	*r.extend() = Field{k.name, v, k.detail}
}

// extend returns a new last field, all of which the caller sets.
func (r *Record) extend() *Field {
	if len(r.fields) == cap(r.fields) {
		r.grow()
	}
	r.fields = r.fields[:len(r.fields)+1]
	return &r.fields[len(r.fields)-1]
}

//go:noinline
func (r *Record) grow() {
	r.fields = append(r.arena.takeFields(max(8, 2*len(r.fields))), r.fields...)
}

func (r *Record) removeAt(i int) {
	// Fields have often just been written, and a wider read than that, as copy makes, would stall.
	fields := r.fields
	for ; i+1 < len(fields); i++ {
		to, from := &fields[i], &fields[i+1]
		to.Key, to.Value, to.detail = from.Key, from.Value, from.detail
	}
	fields[i], r.fields = Field{}, fields[:i]
}

// positionToEdit is position for a field that is about to change: it loses its source text and its repeats.
func (r *Record) positionToEdit(key string, class KeyClasses) int {
	last := r.position(key, class)
	if last < 0 {
		return -1
	}
	if r.repeats&class != 0 {
		for i := range last {
			if r.fields[i].Key == key {
				r.settle()
				last = r.position(key, class)
				break
			}
		}
	}
	r.fields[last].detail &^= math.MaxUint32
	return last
}
