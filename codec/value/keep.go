package value

import (
	"strings"
	"unsafe"
)

// Keep returns v as a value that borrows nothing. It is the one way for a value to outlive its
// event. What is on the heap already is shared, not copied.
func Keep(v Value) Value {
	switch {
	case v.Kind() >= KindArray:
		return keepContainer(v)
	case v.tag.withoutSize() == tag(KindInt)|unparsed:
		return Int(v.Int())
	case v.tag.size() == 0:
		v.ptr = nil
		return v
	case v.tag&onHeap != 0:
		return v
	default:
		return text(strings.Clone(v.text()), v.tag|onHeap)
	}
}

func keepContainer(v Value) Value {
	n := (*node)(v.ptr)
	if n.arena == nil {
		return v.Share()
	}
	if n.twin != nil {
		v.ptr = n.twin
		return v.Share()
	}
	var heap *Arena
	switch source := (Source{Format: n.format, Verbatim: n.verbatim}); {
	case n.pending && !edited(v) || n.verbatim && n.format.ExpandRecord != nil:
		// One copy of the text is far cheaper than one of each member.
		source.Text = strings.Clone(n.text)
		if v.Kind() == KindArray {
			v = heap.LazyArray(source)
		} else {
			v = heap.LazyRecord(source)
		}
	case v.Kind() == KindArray:
		v = v.Array().Clone(heap, 0).Value()
	default:
		v = keepFields(v.Record(), 0).Value()
	}
	if n.shared {
		n.twin = v.ptr
		v.Share()
	}
	return v
}

// edited reports whether a pending container no longer has what its text has.
func edited(v Value) bool {
	return v.Kind() == KindRecord && v.Record().hasRuns && !v.Record().verbatim
}

func keepFields(r *Record, extra int) *Record {
	fields := r.Fields()
	size := 0
	for i := range fields {
		size += len(fields[i].Key)
	}
	keys := make([]byte, 0, size)
	kept := &Record{fields: make([]Field, len(fields), len(fields)+extra), classes: r.classes}
	for i := range fields {
		f := &fields[i]
		keys = append(keys, f.Key...)
		kept.fields[i] = Field{Key: Borrow(keys[len(keys)-len(f.Key):]), Value: Keep(f.Value), detail: f.detail & plainKey}
	}
	return kept
}

// Freeze is Keep for a constant: any number of goroutines may read the result at once.
func Freeze(v Value) Value {
	if v = Keep(v); v.Kind() == KindString && isPlain(v.text()) {
		v.tag |= plain
	}
	freeze(v, map[unsafe.Pointer]struct{}{})
	return v
}

func freeze(v Value, seen map[unsafe.Pointer]struct{}) {
	if v.Kind() < KindArray {
		return
	}
	if _, done := seen[v.ptr]; done {
		return
	}
	seen[v.ptr] = struct{}{}
	v.Share()
	if array := v.Array(); array != nil {
		for _, item := range array.Items() {
			freeze(item, seen)
		}
		return
	}
	record := v.Record()
	for _, f := range record.Fields() {
		freeze(f.Value, seen)
	}
	record.worthIndexing()
}
