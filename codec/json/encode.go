package json

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"temblor/codec"
	"temblor/codec/value"
)

// Style departs from compact output in insertion order.
type Style struct {
	Sorted bool // keys in byte order
	Pretty bool // one member a line, indented by two spaces
}

type encoder struct {
	style  Style
	limits codec.Limits
	limit  int // the length that dst must not pass
	err    error
	order  []*value.Field // a stack of the records being sorted
}

var errNotFinite = errors.New("JSON has no NaN or infinity")

func (e *encoder) Encode(dst []byte, v value.Value) ([]byte, error) {
	e.limit, e.err = len(dst)+e.limits.Event, nil
	if dst = e.value(dst, v, 1); len(dst) > e.limit {
		return dst, e.limits.EventTooLarge()
	}
	return dst, e.err
}

func (e *encoder) value(dst []byte, v value.Value, depth int) []byte {
	switch v.Kind() {
	case value.KindString:
		if v.IsPlain() {
			return appendPlain(dst, v.Str())
		}
		return AppendString(dst, v.Str())
	case value.KindNull:
		return append(dst, "null"...)
	case value.KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case value.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes()), '"')
	case value.KindArray, value.KindRecord:
		if depth > e.limits.Depth {
			e.err = e.limits.TooDeep()
		}
		if e.err != nil || len(dst) > e.limit {
			return dst
		}
		if a := v.Array(); a != nil {
			return e.array(dst, a, depth)
		}
		if e.style != (Style{}) {
			return e.styledRecord(dst, v.Record(), depth)
		}
		return e.record(dst, v.Record(), depth)
	default:
		return e.number(dst, v)
	}
}

func (e *encoder) number(dst []byte, v value.Value) []byte {
	switch digits := v.Digits(); {
	case digits != "":
		return append(dst, digits...)
	case v.Kind() == value.KindInt && v.Int() < 0:
		return appendUint(append(dst, '-'), -v.Uint())
	case v.IsInteger():
		return appendUint(dst, v.Uint())
	case math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0):
		e.err = errNotFinite
		return dst
	default:
		return AppendFloat(dst, v.Float())
	}
}

// AppendFloat appends the shortest text that reads back as the float f, and not as an integer.
func AppendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-5 || size >= 1e16) {
		dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
		// Go writes 1e+21 and 1e-07 where 1e21 and 1e-7 will do.
		if sign := bytes.LastIndexByte(dst, 'e') + 1; dst[sign] == '+' {
			return slices.Delete(dst, sign, sign+1)
		} else if dst[sign+1] == '0' {
			return slices.Delete(dst, sign+1, sign+2)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		return append(dst, ".0"...)
	}
	return dst
}

func (e *encoder) array(dst []byte, a *value.Array, depth int) []byte {
	if text := a.Verbatim(&source); text != "" && e.style == (Style{}) {
		return append(dst, text...)
	}
	dst = append(dst, '[')
	items := a.Items()
	for i := 0; i < len(items) && len(dst) <= e.limit; i++ {
		dst = e.value(e.separate(dst, i, depth), items[i], depth+1)
	}
	return e.close(dst, ']', len(items), depth)
}

func (e *encoder) record(dst []byte, r *value.Record, depth int) []byte {
	if text := r.Verbatim(&source); text != "" {
		return append(dst, text...)
	}
	fields := r.Members()
	if len(fields) == 0 {
		return append(dst, "{}"...)
	}
	// Every member is written after a comma, and the first comma is then replaced.
	start := len(dst)
	for i := 0; i < len(fields) && len(dst) <= e.limit; i++ {
		f := &fields[i]
		if run := f.JSON(); run != "" {
			for ; i+1 < len(fields) && follows(run, fields[i+1].JSON()); i++ {
				run = unsafe.String(unsafe.StringData(run), len(run)+1+len(fields[i+1].JSON()))
			}
			dst = append(append(dst, ','), run...)
			continue
		}
		if f.Value.Kind() == value.KindString {
			if members, size := putPlainMembers(dst[len(dst):cap(dst)], fields[i:]); members > 0 {
				dst, i = dst[:len(dst)+size], i+members-1
				continue
			}
		}
		dst = e.value(appendKey(dst, f), f.Value, depth+1)
	}
	dst[start] = '{'
	return append(dst, '}')
}

// putPlainMemberPortably is putPlainMembers for one field that is known to be plain.
func putPlainMemberPortably(room []byte, f *value.Field) (members, size int) {
	text := f.Value.Str()
	if size = len(`,"":""`) + len(f.Key) + len(text); !f.Value.IsPlain() || !f.HasPlainKey() || len(room) < size {
		return 0, 0
	}
	room[0], room[1], room[size-1] = ',', '"', '"'
	room = room[2+copy(room[2:], f.Key):]
	room[0], room[1], room[2] = '"', ':', '"'
	copy(room[3:], text)
	return 1, size
}

// follows reports whether next comes after run in memory, with one byte between. That byte is a
// comma: both are members, and nothing else fits between two.
func follows(run, next string) bool {
	return uintptr(unsafe.Pointer(unsafe.StringData(run)))+uintptr(len(run))+1 == uintptr(unsafe.Pointer(unsafe.StringData(next)))
}

func appendKey(dst []byte, f *value.Field) []byte {
	if !f.HasPlainKey() {
		return append(AppendString(append(dst, ','), f.Key), ':')
	}
	return append(append(append(dst, ',', '"'), f.Key...), '"', ':')
}

func (e *encoder) styledRecord(dst []byte, r *value.Record, depth int) []byte {
	base, fields := len(e.order), r.Fields()
	for i := range fields {
		e.order = append(e.order, &fields[i])
	}
	if e.style.Sorted {
		slices.SortFunc(e.order[base:], func(a, b *value.Field) int { return strings.Compare(a.Key, b.Key) })
	}
	dst = append(dst, '{')
	for i := 0; i < len(fields) && len(dst) <= e.limit; i++ {
		f := e.order[base+i]
		dst = append(AppendString(e.separate(dst, i, depth), f.Key), ':')
		if e.style.Pretty {
			dst = append(dst, ' ')
		}
		dst = e.value(dst, f.Value, depth+1)
	}
	e.order = e.order[:base]
	return e.close(dst, '}', len(fields), depth)
}

// separate appends what comes before element i.
func (e *encoder) separate(dst []byte, i, depth int) []byte {
	if i > 0 {
		dst = append(dst, ',')
	}
	if e.style.Pretty {
		return indent(dst, depth)
	}
	return dst
}

func (e *encoder) close(dst []byte, bracket byte, elements, depth int) []byte {
	if e.style.Pretty && elements > 0 {
		dst = indent(dst, depth-1)
	}
	return append(dst, bracket)
}

func indent(dst []byte, depth int) []byte {
	dst = append(dst, '\n')
	for range depth {
		dst = append(dst, "  "...)
	}
	return dst
}
