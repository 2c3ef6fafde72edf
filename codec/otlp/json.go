package otlp

import (
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// FromJSON appends to dst, as protobuf, an Export request in OTLP's JSON. It uses arena as scratch.
func FromJSON(dst []byte, s Signal, body []byte, arena *value.Arena, limits codec.Limits) ([]byte, error) {
	document, err := json.Parse(value.Borrow(body), arena, limits)
	if err != nil {
		return dst, err
	}
	t := transcoder{writer{b: dst, start: len(dst), limits: limits}, arena}
	err = t.message(requests[s], document)
	return t.b, err
}

type transcoder struct {
	writer
	arena *value.Arena
}

// message passes over unknown keys, as the protocol demands, unless one can only be a metric's data.
func (t *transcoder) message(m message, v value.Value) error {
	if v.Record() == nil {
		return expected("an object", v)
	}
	var (
		sent    trait
		unknown string
	)
	for _, given := range v.Record().Fields() {
		i := slices.IndexFunc(m, func(f field) bool { return !f.is(formerName) && sameName(f.json, given.Key) })
		if i < 0 && given.Value.Record() != nil {
			unknown = given.Key
		}
		if i < 0 || given.Value.IsNull() {
			continue
		}
		sent |= m[i].traits
		if f := &m[i]; f.is(repeated) || f.gathers() {
			if err := t.list(f, f.json, given.Value, func(item value.Value) error { return t.single(f, item) }); err != nil {
				return err
			}
		} else if err := t.single(f, given.Value); err != nil {
			return under(err, f.json, -1)
		}
	}
	if m.isMetric() && sent&variant == 0 && unknown != "" {
		return under(errNoSuchMetric, unknown, -1)
	}
	return affordable(t.arena, t.limits)
}

// sameName also accepts a field's name in the .proto file, as other receivers do.
func sameName(camel, given string) bool {
	return camel == given || len(given) > len(camel) && len(given) < 2*len(camel) && strings.EqualFold(camel, strings.ReplaceAll(given, "_", ""))
}

func (t *transcoder) single(f *field, v value.Value) error {
	switch f.kind {
	case text, traceID, spanID:
		return t.writer.single(f, v)
	case attributes:
		return t.keyValue(f.number, v)
	case labels:
		defer t.end(t.begin(f.number))
		return t.message(stringKeyValue, v)
	case anyValue:
		return t.anyValue(f.number, v)
	case nested:
		defer t.end(t.begin(f.number))
		return t.message(f.of, v)
	default:
		bits, err := f.bits(f.unquote(v))
		if f.is(repeated) {
			t.bare(f.kind.wireType(), bits)
		} else {
			t.number(f.number, f.kind.wireType(), bits)
		}
		return err
	}
}

// unquote returns the number that a string stands for, or else v.
func (f *field) unquote(v value.Value) value.Value {
	if v.Kind() == value.KindFloat && f.kind != double && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < 1<<63 {
		return value.Int(int64(v.Float()))
	}
	if v.Kind() != value.KindString {
		return v
	}
	digits := v.Str()
	if f.kind == double {
		if x, err := strconv.ParseFloat(digits, 64); err == nil {
			return value.Float(x)
		}
	} else if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return value.Int(n)
	} else if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return value.Uint(n)
	} else if i := slices.Index(f.names, digits[strings.LastIndexByte(digits, '_')+1:]); i >= 0 {
		return value.Int(int64(i))
	}
	return v
}

func (t *transcoder) keyValue(number protowire.Number, v value.Value) error {
	key := member(v, "key")
	if v.Record() == nil || key.Kind() != value.KindString && !key.IsNull() {
		return errors.New(`expected {"key": a string, "value": ...}`)
	}
	defer t.end(t.begin(number))
	t.text(1, key.Str())
	return t.anyValue(2, member(v, "value"))
}

var stringKeyValue = message{scalar(1, "key", "key", text, 0), scalar(2, "value", "value", text, 0)}

var anyFields = message{
	scalar(anyString, "", "stringValue", text, 0), scalar(anyBool, "", "boolValue", boolean, 0), scalar(anyInt, "", "intValue", sfixed64, 0),
	scalar(anyDouble, "", "doubleValue", double, 0), scalar(anyArray, "", "arrayValue", nested, 0), scalar(anyRecord, "", "kvlistValue", nested, 0),
	scalar(anyBytes, "", "bytesValue", text, 0),
}

// anyValue recurses no deeper than the JSON parser allowed.
func (t *transcoder) anyValue(number protowire.Number, v value.Value) error {
	defer t.end(t.begin(number))
	if v.IsNull() {
		return nil
	}
	if v.Record() == nil {
		return expected(`an object such as {"stringValue": ...}`, v)
	}
	for _, given := range v.Record().Fields() {
		if i := slices.IndexFunc(anyFields, func(f field) bool { return sameName(f.json, given.Key) }); i >= 0 && !given.Value.IsNull() {
			if err := t.anyChoice(&anyFields[i], given.Value); err != nil {
				return err
			}
		}
	}
	return affordable(t.arena, t.limits)
}

func (t *transcoder) anyChoice(f *field, v value.Value) error {
	switch {
	case f.kind == nested:
		return t.values(f.number, v)
	case f.kind != text:
		bits, err := f.bits(f.unquote(v))
		if f.kind == double {
			t.number(f.number, protowire.Fixed64Type, bits)
		} else {
			t.number(f.number, protowire.VarintType, bits)
		}
		return err
	case v.Kind() != value.KindString:
		return expected("a string", v)
	case f.number == anyString:
		t.text(anyString, v.Str())
		return nil
	default:
		alphabet := base64.RawStdEncoding
		if strings.ContainsAny(v.Str(), "-_") {
			alphabet = base64.RawURLEncoding
		}
		start := t.begin(anyBytes)
		var err error
		t.b, err = alphabet.AppendDecode(t.b, value.View(strings.TrimRight(v.Str(), "=")))
		t.end(start)
		return err
	}
}

func (t *transcoder) values(number protowire.Number, v value.Value) error {
	items := member(v, "values")
	if v.Record() == nil || items.Array() == nil && !items.IsNull() {
		return errors.New(`expected {"values": [...]}`)
	}
	defer t.end(t.begin(number))
	for _, item := range itemsOf(items) {
		write := t.anyValue
		if number == anyRecord {
			write = t.keyValue
		}
		if err := write(1, item); err != nil {
			return err
		}
	}
	return nil
}

func itemsOf(v value.Value) []value.Value {
	if v.Array() == nil {
		return nil
	}
	return v.Array().Items()
}
