package otlp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/value"
)

// Encoder turns events into frames.
type Encoder struct {
	Codec
	// IngestNS is when the next event arrived: a log record's observed time, and that of a point that has none.
	IngestNS int64
}

// Encode implements codec.Encoder.
func (e *Encoder) Encode(dst []byte, v value.Value) ([]byte, error) {
	w := writer{b: dst, start: len(dst), limits: e.Limits}
	signal, entries, err := shapeOf(v)
	switch {
	case err != nil:
	case !e.Switches.On(signal):
		err = fmt.Errorf("the event is for `%s`, which is turned off", signal)
	case entries != nil && entries.Len() == 0:
		err = codec.ErrNoEvent
	case entries != nil:
		w.b = AppendRequestHeader(w.b, signal)
		err = w.field(&requests[signal][0], entries.Value())
	case signal == Metrics:
		w.b = append(w.b, scopeItems+byte(Metrics))
		err = w.gauges(v.Record(), e.IngestNS)
	default:
		w.b = append(w.b, scopeItems+byte(Logs))
		err = w.logRecord(v, e.IngestNS)
	}
	if err == nil {
		err = w.within(0)
	}
	return w.b, err
}

// shapeOf returns an event's signal, and the entries of one that is a request in Tremor's shape.
func shapeOf(v value.Value) (signal Signal, entries *value.Array, err error) {
	record := v.Record()
	if record == nil {
		return Logs, nil, nil
	}
	for s := range Signals {
		found, _ := record.Get(s.String())
		list := found.Array()
		if list == nil || list.Len() == 0 && record.Len() > 1 {
			continue
		}
		if list.Len() > 0 && member(list.Items()[0], requests[s][0].of[0].key).IsNull() {
			continue
		}
		if entries != nil {
			return 0, nil, fmt.Errorf("the event has both `%s` and `%s`; a request carries one", signal, s)
		}
		signal, entries = s, list
	}
	if entries == nil && member(v, "measurement").Kind() == value.KindString && member(v, "fields").Record() != nil {
		signal = Metrics
	}
	return signal, entries, nil
}

// member returns the value of a key, or null.
func member(v value.Value, key string) value.Value {
	if v.Record() == nil {
		return value.Null()
	}
	found, _ := v.Record().Get(key)
	return found
}

func expected(what string, v value.Value) error {
	return fmt.Errorf("expected %s, not %s", what, v.Kind())
}

// message writes the keys that m knows. As in Tremor, others are left out.
func (w *writer) message(m message, v value.Value, inData bool) error {
	if v.Record() == nil {
		return expected("a record", v)
	}
	for _, given := range v.Record().Fields() {
		var err error
		switch f := m.find(given.Key, given.Value); {
		case given.Value.IsNull():
		case f != nil && f.is(variant) == inData:
			err = w.field(f, given.Value)
		case inData:
			err = under(errNoSuchMetric, given.Key, -1)
		case given.Key == "data" && m.isMetric():
			if err = w.message(m, given.Value, true); err != nil {
				err = under(err, given.Key, -1)
			}
		}
		if err != nil {
			return err
		}
	}
	return w.within(0)
}

// find returns the field for a key. A `value` has two, of which the first is for integers.
func (m message) find(key string, v value.Value) *field {
	for i := range m {
		if m[i].key == key && (m[i].kind != sfixed64 || v.Kind() == value.KindInt) {
			return &m[i]
		}
	}
	return nil
}

func (w *writer) field(f *field, v value.Value) error {
	if !f.is(repeated) {
		if err := w.single(f, v); err != nil {
			return under(err, f.key, -1)
		}
		return nil
	}
	return w.list(f, f.key, v, func(item value.Value) error {
		if t := f.kind.wireType(); t != protowire.BytesType {
			bits, err := f.bits(item)
			w.bare(t, bits)
			return err
		}
		return w.single(f, item)
	})
}

// list writes a repeated field, packed if it is of numbers.
func (w *writer) list(f *field, key string, v value.Value, write func(item value.Value) error) error {
	if v.Array() == nil {
		return under(expected("an array", v), key, -1)
	}
	if f.kind.wireType() != protowire.BytesType && v.Array().Len() > 0 {
		defer w.end(w.begin(f.number))
	}
	for i, item := range v.Array().Items() {
		if err := write(item); err != nil {
			return under(err, key, i)
		}
	}
	return nil
}

func (w *writer) single(f *field, v value.Value) error {
	switch f.kind {
	case text:
		if v.Kind() != value.KindString {
			return expected("a string", v)
		}
		if v.Str() != "" || f.is(repeated) {
			w.text(f.number, v.Str())
		}
		return nil
	case traceID, spanID:
		return w.id(f.number, f.kind, v)
	case attributes:
		if v.Record() == nil {
			return expected("a record", v)
		}
		return w.members(f.number, v.Record(), 0)
	case anyValue:
		return w.anyValue(f.number, v, 0)
	case nested:
		if f.key == "status" && member(v, "message").Str() == unsetStatus && value.Equal(member(v, "code"), value.Int(0)) {
			return nil
		}
		defer w.end(w.begin(f.number))
		return w.message(f.of, v, false)
	default:
		bits, err := f.bits(v)
		if bits != 0 || f.is(optional) {
			w.number(f.number, f.kind.wireType(), bits)
		}
		return err
	}
}

// bits returns a number or a boolean as it goes on the wire.
func (f *field) bits(v value.Value) (uint64, error) {
	small := v.Kind() == value.KindInt && v.Int() == int64(int32(v.Int()))
	switch {
	case f.kind == boolean && v.Kind() == value.KindBool:
		return protowire.EncodeBool(v.Bool()), nil
	case f.kind == boolean:
		return 0, expected("a boolean", v)
	case f.kind == double && v.IsNumber():
		return math.Float64bits(v.Float()), nil
	case f.kind == double:
		return 0, expected("a number", v)
	case !v.IsInteger():
		return 0, expected("an integer", v)
	case f.kind == zigzag && small:
		return protowire.EncodeZigZag(v.Int()), nil
	case f.kind == enum && small, f.kind == sfixed64 && v.Kind() == value.KindInt:
		return uint64(v.Int()), nil
	case v.Kind() == value.KindInt && v.Int() < 0:
	case f.kind == fixed64, f.kind == unsigned, f.kind == fixed32 && v.Uint() <= math.MaxUint32:
		return v.Uint(), nil
	}
	return 0, errors.New("the number is out of range")
}

// id takes hexadecimal text, bytes, or an array of them. After an error it has written nothing.
func (w *writer) id(number protowire.Number, k kind, v value.Value) error {
	var room [16]byte
	id, size, valid := room[:0], 8, true
	if k == traceID {
		size = 16
	}
	switch v.Kind() {
	case value.KindString:
		var err error
		id, err = hex.AppendDecode(id, v.Bytes())
		valid = err == nil
	case value.KindBytes:
		id = v.Bytes()
	case value.KindArray:
		for _, item := range v.Array().Items() {
			if valid = valid && item.Kind() == value.KindInt && item.Int() == int64(byte(item.Int())); valid {
				id = append(id, byte(item.Int()))
			}
		}
	default:
		valid = false
	}
	if !valid || len(id) != size && len(id) != 0 {
		return fmt.Errorf("expected an id of %d hexadecimal digits", 2*size)
	}
	if len(id) > 0 {
		w.tag(number, protowire.BytesType)
		w.b = protowire.AppendBytes(w.b, id)
	}
	return nil
}

// members writes each field of a record as a KeyValue.
func (w *writer) members(number protowire.Number, record *value.Record, level int) error {
	for _, f := range record.Fields() {
		if err := w.member(number, f.Key, f.Value, level); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) member(number protowire.Number, key string, v value.Value, level int) error {
	start := w.begin(number)
	w.text(1, key)
	err := w.anyValue(2, v, level)
	w.end(start)
	return err
}

func (w *writer) anyValue(number protowire.Number, v value.Value, level int) error {
	start := w.begin(number)
	err := w.anyContent(v, level)
	w.end(start)
	return err
}

func (w *writer) anyContent(v value.Value, level int) error {
	if err := w.within(level); err != nil {
		return err
	}
	switch v.Kind() {
	case value.KindString:
		w.text(anyString, v.Str())
	case value.KindBytes:
		w.text(anyBytes, v.Str())
	case value.KindBool:
		w.number(anyBool, protowire.VarintType, protowire.EncodeBool(v.Bool()))
	case value.KindInt:
		w.number(anyInt, protowire.VarintType, uint64(v.Int()))
	case value.KindUint: // too large for OTLP's integers, and text keeps every digit
		w.text(anyString, fmt.Sprint(v.Uint()))
	case value.KindFloat:
		w.number(anyDouble, protowire.Fixed64Type, math.Float64bits(v.Float()))
	case value.KindRecord:
		defer w.end(w.begin(anyRecord))
		return w.members(1, v.Record(), level+1)
	case value.KindArray:
		defer w.end(w.begin(anyArray))
		for _, item := range v.Array().Items() {
			if err := w.anyValue(1, item, level+1); err != nil {
				return err
			}
		}
	}
	return nil
}
