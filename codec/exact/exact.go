// Package exact stores values so that they come back as they were, for queues and pipes.
//
// A value that JSON can hold is stored as JSON text, so one that came as JSON is not parsed to be
// stored. Any other, such as one with bytes or a NaN in it, is stored in a tagged binary form.
package exact

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// A stored value is JSON text, or else binaryMark and a tagged value.
const binaryMark = 0

// The tags are part of this format, and of that of saved pipeline state.
const (
	TagNull = iota + 1
	TagFalse
	TagTrue
	TagInt
	TagUint
	TagFloat
	TagString
	TagBytes
	TagArray
	TagRecord
)

// Codec passes for JSON, and gives back exactly what it was given.
type Codec struct {
	json   codec.Codec
	format *value.Format // of unparsed JSON
	limits codec.Limits
}

// New returns the codec.
func New(limits codec.Limits) *Codec {
	return &Codec{json.Styled(json.Style{}, limits), json.Format(), limits}
}

// Traits implements codec.Codec.
func (c *Codec) Traits() codec.Traits { return codec.Traits{Name: c.json.Traits().Name} }

// NewEncoder implements codec.Codec.
func (c *Codec) NewEncoder() codec.Encoder { return &encoder{Codec: c, text: c.json.NewEncoder()} }

// NewDecoder implements codec.Codec.
func (c *Codec) NewDecoder(demand codec.Demand) codec.Decoder {
	return &decoder{c, c.json.NewDecoder(demand), !demand.Whole}
}

type encoder struct {
	*Codec
	text codec.Encoder
	// allowance is how many more values may be looked at: shared ones can make a vast tree.
	allowance int
	limit     int
}

func (e *encoder) Encode(dst []byte, v value.Value) ([]byte, error) {
	if e.allowance = e.limits.Event; e.fitsJSON(v, 1) {
		return e.text.Encode(dst, v)
	}
	e.limit = len(dst) + e.limits.Event
	return e.appendTagged(append(dst, binaryMark), v, 1)
}

func (e *encoder) fitsJSON(v value.Value, depth int) bool {
	switch e.allowance--; v.Kind() {
	case value.KindBytes:
		return false
	case value.KindFloat:
		return v.Digits() != "" || !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case value.KindArray:
		return v.Array().Verbatim(e.format) != "" || depth <= e.limits.Depth && e.itemsFit(v.Array().Items(), depth)
	case value.KindRecord:
		return v.Record().Verbatim(e.format) != "" || depth <= e.limits.Depth && e.fieldsFit(v.Record().Members(), depth)
	default:
		return true
	}
}

func (e *encoder) itemsFit(items []value.Value, depth int) bool {
	for _, item := range items {
		if e.allowance < 0 || !e.fitsJSON(item, depth+1) {
			return false
		}
	}
	return true
}

func (e *encoder) fieldsFit(fields []value.Field, depth int) bool {
	for i := range fields {
		if f := &fields[i]; f.Value.Kind() != value.KindString && f.JSON() == "" && (e.allowance < 0 || !e.fitsJSON(f.Value, depth+1)) {
			return false
		}
	}
	e.allowance -= len(fields) / 2
	return true
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (e *encoder) appendTagged(dst []byte, v value.Value, depth int) (_ []byte, err error) {
	if v.Kind() >= value.KindArray && depth > e.limits.Depth {
		return dst, e.limits.TooDeep()
	}
	switch v.Kind() {
	case value.KindNull:
		dst = append(dst, TagNull)
	case value.KindBool:
		if dst = append(dst, TagFalse); v.Bool() {
			dst[len(dst)-1] = TagTrue
		}
	case value.KindInt:
		dst = binary.AppendVarint(append(dst, TagInt), v.Int())
	case value.KindUint:
		dst = binary.AppendUvarint(append(dst, TagUint), v.Uint())
	case value.KindFloat:
		dst = binary.AppendUvarint(append(dst, TagFloat), math.Float64bits(v.Float()))
	case value.KindString:
		dst = appendText(append(dst, TagString), v.Str())
	case value.KindBytes:
		dst = appendText(append(dst, TagBytes), v.Str())
	case value.KindArray:
		items := v.Array().Items()
		dst = binary.AppendUvarint(append(dst, TagArray), uint64(len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			dst, err = e.appendTagged(dst, items[i], depth+1)
		}
	case value.KindRecord:
		fields := v.Record().Fields()
		dst = binary.AppendUvarint(append(dst, TagRecord), uint64(len(fields)))
		for i := 0; i < len(fields) && err == nil; i++ {
			dst, err = e.appendTagged(appendText(dst, fields[i].Key), fields[i].Value, depth+1)
		}
	}
	if len(dst) > e.limit {
		return dst, e.limits.EventTooLarge()
	}
	return dst, err
}

type decoder struct {
	*Codec
	text codec.Decoder
	lazy bool
}

func isTagged(data []byte) bool { return len(data) > 0 && data[0] == binaryMark }

func (d *decoder) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	if isTagged(frame) {
		return d.parseTagged(frame, in.Arena)
	}
	// The encoder wrote it and the checksum vouches for it, so it needs no second validation.
	if d.lazy && len(frame) > 0 && frame[0] == '{' {
		return in.Arena.LazyRecord(value.Source{Text: value.Borrow(frame), Format: d.format, Verbatim: true}), nil
	}
	return d.text.Decode(frame, in)
}

var errMalformed = errors.New("the stored event is malformed")

func (c *Codec) parseTagged(data []byte, arena *value.Arena) (value.Value, error) {
	p := parser{Reader: Reader{Rest: data[1:]}, arena: arena, limits: &c.limits}
	v := p.value(1)
	if p.Err == nil && len(p.Rest) > 0 {
		p.Err = errMalformed
	}
	return v, p.Err
}

// parser reads a tagged value.
type parser struct {
	Reader
	arena  *value.Arena
	limits *codec.Limits
}

func (p *parser) text() string {
	text := p.Take(p.Number())
	if !utf8.Valid(text) {
		p.Fail(errMalformed)
	}
	return value.Borrow(text)
}

func (p *parser) value(depth int) value.Value {
	switch tag := p.Number(); tag {
	case TagNull:
	case TagFalse, TagTrue:
		return value.Bool(tag == TagTrue)
	case TagInt:
		return value.Int(p.Signed())
	case TagUint:
		return value.Uint(p.Number())
	case TagFloat:
		return value.Float(math.Float64frombits(p.Number()))
	case TagString:
		return value.String(p.text())
	case TagBytes:
		return value.Bytes(p.Take(p.Number()))
	case TagArray, TagRecord:
		return p.container(tag, depth)
	default:
		p.Fail(errMalformed)
	}
	return value.Null()
}

func (p *parser) container(tag uint64, depth int) value.Value {
	const firstRoom = 16
	if depth > p.limits.Depth {
		p.Fail(p.limits.TooDeep())
	}
	count := p.Number()
	if tag == TagArray {
		array := p.arena.NewArray(int(min(count, firstRoom)))
		for ; count > 0 && p.Err == nil; count-- {
			array.AppendDecoded(p.value(depth + 1))
		}
		return array.Value()
	}
	record := p.arena.NewRecord(int(min(count, firstRoom)))
	for ; count > 0 && p.Err == nil; count-- {
		key := p.text()
		record.AddDecoded(key, p.value(depth+1))
	}
	return record.Value()
}
