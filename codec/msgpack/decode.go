package msgpack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tinylib/msgp/msgp"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/json"
	"temblor/codec/value"
)

// About what a container, and each item in it, takes once it is decoded.
const bytesPerContainer, bytesPerItem = 96, 28

var (
	keyType = value.NewKey("type")
	keyData = value.NewKey("data")

	errTruncated = errors.New("the document is shorter than its lengths say")
)

type reader struct {
	rest   []byte
	in     *codec.Input
	limits codec.Limits
	owed   int64 // items that are promised and not yet begun
	memory int64
}

func decodeDocument(frame []byte, in *codec.Input, limits codec.Limits) (value.Value, error) {
	if len(frame) == 0 {
		return value.Null(), codec.ErrNoEvent
	}
	r, repaired := reader{rest: frame, in: in, limits: limits, owed: 1}, in.Repaired
	v, err := r.value(0)
	in.Repaired = min(in.Repaired, repaired+1)
	if err == nil && len(r.rest) > 0 {
		err = errors.New("the frame goes on after the document")
	}
	if err != nil {
		return value.Null(), fmt.Errorf("byte %d: %w", len(frame)-len(r.rest)+1, err)
	}
	return v, nil
}

// value needs a byte to be left for each item that is owed, and keeps it so.
func (r *reader) value(depth int) (value.Value, error) {
	size, children := measure(r.rest)
	if r.owed += children - 1; size == 0 || size+r.owed > int64(len(r.rest)) {
		return value.Null(), errTruncated
	}
	item := r.rest[:size]
	kind := typeOf(item)
	if kind != msgp.ArrayType && kind != msgp.MapType {
		v, err := r.scalar(kind, item)
		if err == nil {
			r.rest = r.rest[size:]
		}
		return v, err
	}
	if depth >= r.limits.Depth {
		return value.Null(), r.limits.TooDeep()
	}
	if err := r.charge(children); err != nil {
		return value.Null(), err
	}
	if r.rest = r.rest[size:]; kind == msgp.MapType {
		return r.record(int(children/2), depth+1)
	}
	return r.array(int(children), depth+1)
}

// charge counts a container of so many keys and values against the memory budget.
func (r *reader) charge(children int64) error {
	if r.memory += bytesPerContainer + children*bytesPerItem; r.memory > int64(r.limits.Memory) {
		return wire.TooManyValues(r.limits)
	}
	return nil
}

// typeOf is msgp.NextType without the library's own extensions, which mean nothing to other writers.
func typeOf(item []byte) msgp.Type {
	if first := item[0]; first >= 0xc7 && first <= 0xc9 || first >= 0xd4 && first <= 0xd8 {
		return msgp.ExtensionType
	}
	return msgp.NextType(item)
}

func (r *reader) array(items, depth int) (value.Value, error) {
	array := r.in.Arena.NewArray(items)
	for range items {
		item, err := r.value(depth)
		if err != nil {
			return item, err
		}
		array.AppendDecoded(item)
	}
	return array.Value(), nil
}

func (r *reader) record(pairs, depth int) (value.Value, error) {
	record := r.in.Arena.NewRecord(pairs + 1)
	for range pairs {
		key, err := r.key(depth)
		if err != nil {
			return value.Null(), err
		}
		v, err := r.value(depth)
		if err != nil {
			return v, err
		}
		record.AddDecoded(key, v)
	}
	return record.Value(), nil
}

// key gives a key that is no string the text that JSON has for it.
func (r *reader) key(depth int) (string, error) {
	key, err := r.value(depth)
	switch {
	case err != nil || key.Kind() == value.KindString:
		return key.Str(), err
	case key.Kind() == value.KindBytes:
		return wire.Text(key.Bytes(), r.in), nil
	case key.Kind() >= value.KindArray:
		return "", fmt.Errorf("a key cannot be of type %s", key.Kind())
	}
	text, err := json.Append(r.in.Arena.Spare(), key, json.Style{}, r.limits)
	return r.in.Arena.Commit(text), err
}

func (r *reader) scalar(kind msgp.Type, item []byte) (value.Value, error) {
	switch kind {
	case msgp.StrType:
		b, _, err := msgp.ReadStringZC(item)
		return value.String(wire.Text(b, r.in)), err
	case msgp.BinType:
		b, _, err := msgp.ReadBytesZC(item)
		return value.Bytes(b), err
	case msgp.IntType:
		n, _, err := msgp.ReadInt64Bytes(item)
		return value.Int(n), err
	case msgp.UintType:
		n, _, err := msgp.ReadUint64Bytes(item)
		return value.Uint(n), err
	case msgp.Float32Type, msgp.Float64Type:
		f, _, err := msgp.ReadFloat64Bytes(item)
		return value.Float(f), err
	case msgp.BoolType:
		b, _, err := msgp.ReadBoolBytes(item)
		return value.Bool(b), err
	case msgp.NilType:
		return value.Null(), nil
	case msgp.ExtensionType:
		return r.extension(item[1+layouts[item[0]-0xc0].lengthBytes:])
	default:
		return value.Null(), fmt.Errorf("%#x begins no MessagePack value", item[0])
	}
}

// extension returns a timestamp as nanoseconds, and anything else as {type, data}.
func (r *reader) extension(typed []byte) (value.Value, error) {
	const timestampType = -1
	kind, data := int8(typed[0]), typed[1:]
	if kind == timestampType {
		if nanoseconds, ok := readTimestamp(data); ok {
			return value.Int(nanoseconds), nil
		}
	}
	record := r.in.Arena.NewRecord(2)
	record.AddOwned(&keyType, value.Int(int64(kind)))
	record.AddOwned(&keyData, value.Bytes(data))
	return record.Value(), r.charge(4)
}

func readTimestamp(data []byte) (nanoseconds int64, ok bool) {
	var seconds int64
	switch len(data) {
	case 4:
		seconds = int64(binary.BigEndian.Uint32(data))
	case 8:
		both := binary.BigEndian.Uint64(data)
		seconds, nanoseconds = int64(both&(1<<34-1)), int64(both>>34)
	case 12:
		seconds, nanoseconds = int64(binary.BigEndian.Uint64(data[4:])), int64(binary.BigEndian.Uint32(data))
	default:
		return 0, false
	}
	const reach = math.MaxInt64 / 1_000_000_000
	return seconds*1e9 + nanoseconds, -reach < seconds && seconds < reach && nanoseconds < 1e9
}
