package journal

import (
	"unicode/utf8"

	"temblor/codec/exact"
	"temblor/codec/json"
	"temblor/codec/value"
)

// Values have the tags of package exact, but not its encoding: they are written as a stream of any
// size, and floats take eight bytes. tagJSON is for a container or float that still has its text.
const tagJSON = 0

func jsonText(v value.Value) string {
	switch v.Kind() {
	case value.KindFloat:
		return v.Digits()
	case value.KindArray:
		return v.Array().Verbatim(json.Format())
	case value.KindRecord:
		return v.Record().Verbatim(json.Format())
	default:
		return ""
	}
}

func (w *Writer) tagged(tag uint64) *Writer {
	w.Uint(tag)
	return w
}

// Value writes a value, which may borrow.
func (w *Writer) Value(v value.Value) {
	if text := jsonText(v); text != "" {
		w.tagged(tagJSON).Text(text)
		return
	}
	switch v.Kind() {
	case value.KindNull:
		w.Uint(exact.TagNull)
	case value.KindBool:
		w.Uint(exact.TagFalse + v.Uint())
	case value.KindInt:
		w.tagged(exact.TagInt).Int(v.Int())
	case value.KindUint:
		w.tagged(exact.TagUint).Uint(v.Uint())
	case value.KindFloat:
		w.tagged(exact.TagFloat).Float(v.Float())
	case value.KindString:
		w.tagged(exact.TagString).Text(v.Str())
	case value.KindBytes:
		w.tagged(exact.TagBytes).Text(v.Str())
	case value.KindArray:
		w.tagged(exact.TagArray).Values(v.Array().Items())
	case value.KindRecord:
		fields := v.Record().Fields()
		w.tagged(exact.TagRecord).Count(len(fields))
		for i := range fields {
			w.Text(fields[i].Key)
			w.Value(fields[i].Value)
		}
	}
}

// Values writes a count and the values.
func (w *Writer) Values(values []value.Value) {
	w.Count(len(values))
	for _, v := range values {
		w.Value(v)
	}
}

// Value reads a value, which borrows nothing and has no other holder.
func (r *Reader) Value() (v value.Value) {
	var heap *value.Arena
	switch tag := r.Uint(); tag {
	case tagJSON:
		defer r.arena.Reset()
		if parsed, err := json.Parse(r.borrow(), &r.arena, r.limits); r.Require(err == nil) {
			v = value.Keep(parsed)
		}
	case exact.TagNull:
	case exact.TagFalse, exact.TagTrue:
		v = value.Bool(tag == exact.TagTrue)
	case exact.TagInt:
		v = value.Int(r.Int())
	case exact.TagUint:
		v = value.Uint(r.Uint())
	case exact.TagFloat:
		v = value.Float(r.Float())
	case exact.TagString:
		v = value.Keep(value.String(r.string()))
	case exact.TagBytes:
		v = value.Keep(value.Bytes(value.View(r.borrow())))
	case exact.TagArray:
		array := heap.NewArray(r.room())
		r.items(array)
		v = array.Value()
	case exact.TagRecord:
		record := heap.NewRecord(r.room())
		r.Nested(func() {
			r.Each(func() { record.AddDecoded(heap.Copy(r.string()), r.Value()) })
		})
		v = record.Value()
		record.Fields() // settles it now, and not under the first event
	default:
		r.Require(false)
	}
	return v
}

// room peeks at a count. Counts nest, so a large one is not taken on trust.
func (r *Reader) room() int {
	const trusted = 64
	if len(r.in.Rest) == 0 {
		return 0
	}
	return min(int(r.in.Rest[0]), trusted)
}

func (r *Reader) items(into *value.Array) {
	r.Nested(func() {
		r.Each(func() { into.AppendDecoded(r.Value()) })
	})
}

func (r *Reader) string() string {
	s := r.borrow()
	r.Require(utf8.ValidString(s))
	return s
}
