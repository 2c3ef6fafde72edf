package window

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"temblor/codec/value"
)

// AppendKey appends bytes that are equal exactly for equal values, whatever the order of their keys.
func AppendKey(dst []byte, v value.Value) []byte {
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case value.KindNull:
	case value.KindBool, value.KindInt, value.KindUint:
		dst = binary.AppendUvarint(dst, v.Uint())
	case value.KindFloat:
		dst = binary.AppendUvarint(dst, math.Float64bits(v.Float()+0)) // -0 is 0
	case value.KindString, value.KindBytes:
		dst = appendText(dst, v.Str())
	case value.KindArray:
		dst = binary.AppendUvarint(dst, uint64(v.Array().Len()))
		for _, item := range v.Array().Items() {
			dst = AppendKey(dst, item)
		}
	case value.KindRecord:
		dst = appendRecordKey(dst, v.Record().Fields())
	}
	return dst
}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendRecordKey(dst []byte, fields []value.Field) []byte {
	order := make([]int, 0, 32)
	for i := range fields {
		order = append(order, i)
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(fields[a].Key, fields[b].Key) })
	dst = binary.AppendUvarint(dst, uint64(len(fields)))
	for _, i := range order {
		dst = AppendKey(appendText(dst, fields[i].Key), fields[i].Value)
	}
	return dst
}

// keyReader turns a key back into values, so that a group need keep nothing else.
type keyReader struct {
	rest  string
	arena *value.Arena
}

func (r *keyReader) number() uint64 {
	n, size := binary.Uvarint(value.View(r.rest))
	r.rest = r.rest[size:]
	return n
}

func (r *keyReader) text() string {
	n := r.number()
	s := r.rest[:n]
	r.rest = r.rest[n:]
	return s
}

func (r *keyReader) value() value.Value {
	switch value.Kind(r.number()) {
	case value.KindBool:
		return value.Bool(r.number() != 0)
	case value.KindInt:
		return value.Int(int64(r.number()))
	case value.KindUint:
		return value.Uint(r.number())
	case value.KindFloat:
		return value.Float(math.Float64frombits(r.number()))
	case value.KindString:
		return value.String(r.text())
	case value.KindBytes:
		return value.Bytes(value.View(r.text()))
	case value.KindArray:
		n := int(r.number())
		array := r.arena.NewArray(n)
		for range n {
			array.Append(r.value())
		}
		return array.Value()
	case value.KindRecord:
		n := int(r.number())
		record := r.arena.NewRecord(n)
		for range n {
			record.AddDecoded(r.text(), r.value())
		}
		return record.Value()
	default:
		return value.Null()
	}
}
