package compile

import (
	"math/bits"
	"unsafe"

	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

func (c *compiler) array(exprs []tree.Expr) eval {
	items := each(exprs, c.expr)
	return func(f *Frame) (value.Value, bool) {
		array := f.Context.Arena.NewArray(len(items))
		for _, item := range items {
			v, ok := item(f)
			if !ok {
				return v, false
			}
			array.Append(v)
		}
		return array.Value(), true
	}
}

func (c *compiler) record(e *tree.Record) eval {
	values, keys := each(e.Values, c.expr), make([]name, len(e.Keys))
	distinct := map[string]bool{}
	for i, key := range e.Keys {
		if keys[i] = c.name(key); keys[i].compute == nil {
			distinct[keys[i].constant.Name()] = true
		}
	}
	known := len(distinct) == len(keys) // so that no key need be searched for
	return func(f *Frame) (value.Value, bool) {
		record := f.Context.Arena.NewRecord(len(keys))
		for i := range keys {
			v, ok := values[i](f)
			if !ok {
				return v, false
			}
			if known {
				record.Add(&keys[i].constant, v)
				continue
			}
			text, ok := keys[i].text(f)
			if !ok {
				return v, false
			}
			keys[i].set(record, text, v)
		}
		return record.Value(), true
	}
}

func (c *compiler) text(e *tree.Text) eval {
	parts, texts := each(e.Parts, c.expr), make([]string, len(e.Parts))
	return func(f *Frame) (value.Value, bool) {
		for i, part := range parts {
			v, ok := part(f)
			if texts[i] = v.Str(); ok && v.Kind() != value.KindString {
				texts[i], ok = f.encode(e.Parts[i], v)
			}
			if !ok {
				return v, false
			}
		}
		return f.join(e, texts...)
	}
}

// encode returns v as JSON.
func (f *Frame) encode(at syntax.Node, v value.Value) (string, bool) {
	const worthKeeping = 64 << 10
	encoded, err := json.Append(f.scratch[:0], v, json.Style{}, f.Context.Limits)
	if err != nil {
		return "", f.fail(syntax.At(at, err))
	}
	if cap(encoded) > worthKeeping {
		f.spent.kept += len(encoded)
		return value.Borrow(encoded), f.affords(at, 0)
	}
	f.scratch = encoded
	return f.Context.Arena.Copy(value.Borrow(encoded)), true
}

// join concatenates strings. A long result gets room to grow and is remembered as a rope, so that
// a loop that keeps appending to it copies it only now and then. No string covers that room.
func (f *Frame) join(at syntax.Node, texts ...string) (value.Value, bool) {
	const long = 256
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	var rope *[]byte
	var joined []byte
	switch {
	case size < long:
		joined = f.Context.Arena.Alloc(size)[:0]
	case size > f.Context.Limits.Memory:
		return value.Null(), f.tooLarge(at)
	default:
		room := size
		if rope = f.ropeOf(texts[0]); rope == nil {
			rope = &f.ropes[f.spent.ropes%len(f.ropes)]
			f.spent.ropes++
		} else if cap(*rope) >= size {
			joined, texts = *rope, texts[1:]
			break
		} else {
			room = min(2*size, f.Context.Limits.Memory)
		}
		if !f.affords(at, room) {
			return value.Null(), false
		}
		joined = f.Context.Arena.Alloc(room)[:0]
	}
	for _, text := range texts {
		joined = append(joined, text...)
	}
	if rope != nil {
		*rope = joined
	}
	return value.String(value.Borrow(joined)), true
}

// ropeOf returns the rope of this run whose whole content is the very string text, or nil.
func (f *Frame) ropeOf(text string) *[]byte {
	for i := range min(f.spent.ropes, len(f.ropes)) {
		if rope := f.ropes[i]; len(rope) == len(text) && unsafe.SliceData(rope) == unsafe.StringData(text) {
			return &f.ropes[i]
		}
	}
	return nil
}

func (c *compiler) bytes(e *tree.Bytes) eval {
	parts, values := make([]eval, len(e.Parts)), make([]value.Value, len(e.Parts))
	for i, part := range e.Parts {
		parts[i] = c.expr(part.Value)
	}
	return func(f *Frame) (value.Value, bool) {
		if !evaluate(f, parts, values) {
			return value.Null(), false
		}
		room := 1
		for _, v := range values {
			room += max(8, len(v.Str()))
		}
		if !f.affords(e, room) {
			return value.Null(), false
		}
		w := bitWriter{bytes: f.Context.Arena.Alloc(room)[:0]}
		for i, v := range values {
			if !w.part(f, &e.Parts[i], v) {
				return value.Null(), false
			}
		}
		if w.pendingBits > 0 {
			w.bytes = append(w.bytes, w.pending) // bits left over are the low ones of a last byte
		}
		return value.Bytes(w.bytes), true
	}
}

type bitWriter struct {
	bytes       []byte
	pending     byte
	pendingBits int
}

func (w *bitWriter) part(f *Frame, part *tree.BytesPart, v value.Value) bool {
	switch {
	case part.Binary && v.Kind() != value.KindBytes && v.Kind() != value.KindString:
		return f.wrongKind(part, "this part", "a binary or a string", v)
	case part.Binary && len(v.Str()) < part.Size:
		return f.failf(part, "this part needs %d bytes, but the binary has %d", part.Size, len(v.Str()))
	case part.Binary:
		data := v.Bytes()
		if part.Size > 0 {
			data = data[:part.Size]
		}
		w.writeBytes(data)
	case !v.IsInteger():
		return f.wrongKind(part, "this part", "an integer", v)
	case part.Signed && v.Kind() == value.KindUint:
		return f.failf(part, "this part is too large for a signed integer")
	case !part.Signed && isNegative(v):
		return f.fail(syntax.Errorf(part, "this part is negative").WithHint("add `/signed_integer`"))
	case part.LittleEndian:
		w.write(bits.ReverseBytes64(v.Uint())>>(64-(part.Size+7)/8*8), part.Size)
	default:
		w.write(v.Uint(), part.Size)
	}
	return true
}

func (w *bitWriter) writeBytes(data []byte) {
	if w.pendingBits == 0 {
		w.bytes = append(w.bytes, data...)
		return
	}
	for _, b := range data {
		w.write(uint64(b), 8)
	}
}

// write appends the low size bits of n, the highest first.
func (w *bitWriter) write(n uint64, size int) {
	for size > 0 {
		take := min(size, 8-w.pendingBits)
		size -= take
		w.pending = w.pending<<take | byte(n>>size)&byte(1<<take-1)
		if w.pendingBits += take; w.pendingBits == 8 {
			w.bytes, w.pending, w.pendingBits = append(w.bytes, w.pending), 0, 0
		}
	}
}
