package value

import "unsafe"

// Array is a list of values. Only a new array, or one returned by Own, may be changed.
type Array struct {
	node
	items []Value
}

// NewArray returns an empty array with room for the given number of items.
func (a *Arena) NewArray(room int) *Array {
	array := a.emptyArray()
	array.items = a.takeItems(room)
	return array
}

// ArrayOf returns an array of the given items.
func (a *Arena) ArrayOf(items ...Value) Value {
	array := a.NewArray(len(items))
	for _, item := range items {
		array.Append(item)
	}
	return array.Value()
}

// LazyArray returns an array that is expanded from its source when first read.
func (a *Arena) LazyArray(s Source) Value {
	array := a.emptyArray()
	array.SetSource(s)
	array.pending = true
	return array.Value()
}

func (a *Arena) emptyArray() *Array {
	if a == nil {
		return new(Array)
	}
	array := &a.arrays.take(a, 1)[0]
	*array = Array{}
	array.arena = a
	return array
}

// Value returns the array as a value.
func (a *Array) Value() Value { return Value{ptr: unsafe.Pointer(a), tag: tag(KindArray)} }

// Items returns the items, to be read only, until the array is next changed.
func (a *Array) Items() []Value {
	if a.pending {
		a.expand()
	}
	return a.items
}

func (a *Array) expand() {
	a.pending = false
	a.format.ExpandArray(a, a.text)
}

// Len returns the number of items.
func (a *Array) Len() int { return len(a.Items()) }

// Own returns an array with the same items that the caller may change: a itself if it is unshared
// and lives in arena, else a shallow copy there.
func (a *Array) Own(arena *Arena) *Array {
	if a.shared || a.arena != arena {
		return a.Clone(arena, 1)
	}
	a.Items()
	a.verbatim = false
	return a
}

// Clone returns a shallow copy that the caller may change, with room for extra more items.
func (a *Array) Clone(arena *Arena, extra int) *Array {
	items := a.Items()
	clone := arena.NewArray(len(items) + extra)
	for _, item := range items {
		clone.items = append(clone.items, clone.adopt(item))
	}
	return clone
}

// Append adds v at the end.
func (a *Array) Append(v Value) { a.AppendDecoded(a.adopt(v)) }

// AppendDecoded is Append for a decoder: v has no other holder, and lives as long as the array.
func (a *Array) AppendDecoded(v Value) {
	if len(a.items) == cap(a.items) {
		a.items = append(a.arena.takeItems(max(4, 2*len(a.items))), a.items...)
	}
	a.items = append(a.items, v)
}

// Set replaces item i.
func (a *Array) Set(i int, v Value) { a.items[i] = a.adopt(v) }

// OwnItem makes item i changeable in place, if it is a container, and returns it.
func (a *Array) OwnItem(i int) Value {
	a.items[i] = a.items[i].Own(a.arena)
	return a.items[i]
}

// Own is [Record.Own] or [Array.Own] for a container, and returns any other value as it is.
func (v Value) Own(arena *Arena) Value {
	switch v.Kind() {
	case KindRecord:
		return v.Record().Own(arena).Value()
	case KindArray:
		return v.Array().Own(arena).Value()
	default:
		return v
	}
}
