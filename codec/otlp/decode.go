package otlp

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/value"
)

// Codec reads and writes frames.
type Codec struct {
	Limits   codec.Limits
	Switches Switches
}

// NewDecoder implements codec.Codec.
func (c Codec) NewDecoder(codec.Demand) codec.Decoder { return &decoder{limits: c.Limits} }

// NewEncoder implements codec.Codec.
func (c Codec) NewEncoder() codec.Encoder { return &Encoder{Codec: c} }

// Traits implements codec.Codec.
func (Codec) Traits() codec.Traits { return codec.Traits{Name: "otlp"} }

type decoder struct {
	limits   codec.Limits
	arena    *value.Arena
	repaired bool
}

var (
	errWrongType    = errors.New("the field has the wrong protobuf type")
	errNoSuchMetric = errors.New("there is no such kind of metric")
)

// Decode implements codec.Decoder.
func (d *decoder) Decode(frame []byte, in *codec.Input) (v value.Value, err error) {
	d.arena, d.repaired = in.Arena, false
	switch {
	case len(frame) == 0 || frame[0] > oneValue:
		return v, errMalformed
	case frame[0] == oneValue:
		v, err = d.anyValue(frame[1:], 0)
	default:
		signal, whole, content := Open(frame)
		m := requests[signal]
		if !whole {
			m = m[0].of[0].of
		}
		v, err = d.message(m, content)
	}
	if d.repaired && err == nil {
		in.Repaired++
	}
	return v, err
}

// affordable refuses a message of very many empty parts, each of which takes memory.
func affordable(arena *value.Arena, limits codec.Limits) error {
	if arena.Used() <= limits.Memory {
		return nil
	}
	return &codec.LimitError{What: "the decoded request is larger", Limit: limits.Memory, Unit: "bytes", Setting: codec.MemorySetting}
}

func (d *decoder) message(m message, b []byte) (_ value.Value, err error) {
	var (
		slots [mostFields]value.Value
		seen  uint32
		sent  trait // of all the fields seen
		wire  Field
	)
	whole := b
	for len(b) > 0 {
		if b, err = wire.Next(b); err != nil {
			return value.Null(), err
		}
		for i := range m {
			if f := &m[i]; f.number == wire.Number && !f.is(formerName) {
				if seen&(1<<i) == 0 {
					seen, sent, slots[i] = seen|1<<i, sent|f.traits, d.container(f)
				}
				if err = d.field(f, &wire, &slots[i]); err != nil {
					return value.Null(), under(err, f.key, lengthOf(slots[i]))
				}
				break
			}
		}
	}
	if sent&retired != 0 {
		seen = m.modernise(&slots, seen)
	}
	if m.isMetric() && sent&variant == 0 {
		if err = m.checkNoData(whole); err != nil {
			return value.Null(), err
		}
	}
	record := d.arena.NewRecord(len(m))
	var data value.Value
	for i := range m {
		switch f, present := &m[i], seen&(1<<i) != 0; {
		case f.is(variant):
			if present {
				chosen := d.arena.NewRecord(1)
				chosen.AddDecoded(f.key, slots[i])
				data = chosen.Value()
			}
			if i == len(m)-1 {
				record.AddDecoded("data", data)
			}
		case present:
			record.AddDecoded(f.key, slots[i])
		case !f.is(optional | formerName | retired):
			record.AddDecoded(f.key, d.absent(f))
		}
	}
	return record.Value(), affordable(d.arena, d.limits)
}

// modernise moves what was seen in retired fields to those that they stand for.
func (m message) modernise(slots *[mostFields]value.Value, seen uint32) uint32 {
	for i := range m {
		if m[i].is(retired) && seen&(1<<i) != 0 {
			current := slices.IndexFunc(m, func(f field) bool { return f.key == m[i].key })
			if seen &^= 1 << i; seen&(1<<current) == 0 {
				seen, slots[current] = seen|1<<current, slots[i]
			}
		}
	}
	return seen
}

// checkNoData refuses a metric of no known kind if it has a field that could be its data.
func (m message) checkNoData(b []byte) error {
	for wire := (Field{}); len(b) > 0; {
		b, _ = wire.Next(b) // it was read once already
		if wire.Type == protowire.BytesType && !slices.ContainsFunc(m, func(f field) bool { return f.number == wire.Number }) {
			return under(errNoSuchMetric, "(field "+strconv.Itoa(int(wire.Number))+")", -1)
		}
	}
	return nil
}

func lengthOf(v value.Value) int {
	if v.Array() == nil {
		return -1
	}
	return v.Array().Len()
}

// container returns what gathers a field that can come many times, and otherwise null.
func (d *decoder) container(f *field) value.Value {
	switch {
	case f.is(repeated):
		return d.arena.NewArray(0).Value()
	case f.gathers():
		return d.arena.NewRecord(0).Value()
	default:
		return value.Null()
	}
}

func (d *decoder) absent(f *field) value.Value {
	switch {
	case f.is(repeated) || f.kind == attributes:
		return d.container(f)
	case f.kind == nested: // only a span's status is required
		unset, _ := d.message(f.of, nil)
		unset.Record().Set("message", value.String(unsetStatus))
		return unset
	default:
		zero, _ := d.single(f, &Field{})
		return zero
	}
}

func (d *decoder) field(f *field, wire *Field, slot *value.Value) (err error) {
	switch expected := f.kind.wireType(); {
	case wire.Type == protowire.BytesType && expected != protowire.BytesType && f.is(repeated):
		return d.packed(f, wire.Bytes, slot.Array())
	case wire.Type != expected:
		return errWrongType
	case f.kind == attributes:
		return d.member(wire.Bytes, slot.Record(), 0)
	case f.kind == labels:
		return d.label(wire.Bytes, slot.Record())
	case f.is(repeated):
		item, err := d.single(f, wire)
		if err != nil {
			return err
		}
		slot.Array().AppendDecoded(item)
		return affordable(d.arena, d.limits)
	default:
		*slot, err = d.single(f, wire)
		return err
	}
}

func (d *decoder) packed(f *field, b []byte, into *value.Array) (err error) {
	for wire := (Field{Type: f.kind.wireType()}); len(b) > 0 && err == nil; {
		if b, err = wire.content(b); err == nil {
			item, _ := d.single(f, &wire)
			into.AppendDecoded(item)
			err = affordable(d.arena, d.limits)
		}
	}
	return err
}

func (d *decoder) single(f *field, wire *Field) (value.Value, error) {
	switch f.kind {
	case text:
		return value.String(d.text(wire.Bytes)), nil
	case traceID, spanID:
		digits := d.arena.Alloc(2 * len(wire.Bytes))
		hex.Encode(digits, wire.Bytes)
		return value.PlainString(value.Borrow(digits)), nil
	case boolean:
		return value.Bool(wire.Bits != 0), nil
	case enum, sfixed64:
		return value.Int(int64(wire.Bits)), nil
	case zigzag:
		return value.Int(protowire.DecodeZigZag(wire.Bits & math.MaxUint32)), nil
	case double:
		return value.Float(math.Float64frombits(wire.Bits)), nil
	case anyValue:
		return d.anyValue(wire.Bytes, 0)
	case nested:
		return d.message(f.of, wire.Bytes)
	default:
		return value.Uint(wire.Bits), nil
	}
}

func (d *decoder) text(b []byte) string {
	valid, repaired := d.arena.ValidUTF8(value.Borrow(b))
	d.repaired = d.repaired || repaired
	return valid
}

// pair takes apart a KeyValue or a StringKeyValue.
func pair(b []byte) (key, content []byte, err error) {
	for wire := (Field{}); len(b) > 0; {
		if b, err = wire.Next(b); err != nil {
			break
		}
		switch wire.Number {
		case 1:
			key = wire.Bytes
		case 2:
			content = wire.Bytes
		}
	}
	return key, content, err
}

// label adds a StringKeyValue to a record.
func (d *decoder) label(b []byte, into *value.Record) error {
	key, content, err := pair(b)
	if err != nil {
		return err
	}
	into.AddDecoded(d.text(key), value.String(d.text(content)))
	return affordable(d.arena, d.limits)
}

// member adds a KeyValue to a record.
func (d *decoder) member(b []byte, into *value.Record, level int) error {
	key, content, err := pair(b)
	if err != nil {
		return err
	}
	v, err := d.anyValue(content, level)
	if err != nil {
		return err
	}
	into.AddDecoded(d.text(key), v)
	return affordable(d.arena, d.limits)
}

func (d *decoder) anyValue(b []byte, level int) (v value.Value, err error) {
	for wire := (Field{}); len(b) > 0 && err == nil; {
		if b, err = wire.Next(b); err != nil {
			break
		}
		switch wire.Number {
		case anyString:
			v = value.String(d.text(wire.Bytes))
		case anyBool:
			v = value.Bool(wire.Bits != 0)
		case anyInt:
			v = value.Int(int64(wire.Bits))
		case anyDouble:
			v = value.Float(math.Float64frombits(wire.Bits))
		case anyBytes:
			v = value.Bytes(wire.Bytes)
		case anyArray:
			v = d.arena.NewArray(0).Value()
			err = d.fill(v, wire.Bytes, level+1)
		case anyRecord:
			v = d.arena.NewRecord(0).Value()
			err = d.fill(v, wire.Bytes, level+1)
		}
	}
	return v, err
}

// fill reads an ArrayValue or a KeyValueList.
func (d *decoder) fill(container value.Value, b []byte, level int) (err error) {
	if level > d.limits.Depth {
		return d.limits.TooDeep()
	}
	err = affordable(d.arena, d.limits)
	for wire := (Field{}); len(b) > 0 && err == nil; {
		if b, err = wire.Next(b); err != nil || wire.Number != 1 {
			continue
		}
		if container.Record() != nil {
			err = d.member(wire.Bytes, container.Record(), level)
			continue
		}
		var item value.Value
		if item, err = d.anyValue(wire.Bytes, level); err == nil {
			container.Array().AppendDecoded(item)
			err = affordable(d.arena, d.limits)
		}
	}
	return err
}
