package binflux

import (
	"encoding/binary"
	"fmt"
	"math"

	"temblor/codec"
	"temblor/codec/influx"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// reader reads zeros after its first error.
type reader struct {
	frame []byte
	at    int
	in    *codec.Input
	err   error
}

func decode(frame []byte, in *codec.Input) (value.Value, error) {
	if len(frame) == 0 {
		return value.Null(), codec.ErrNoEvent
	}
	r, repaired := reader{frame: frame, in: in}, in.Repaired
	if r.number(2) != 0 {
		r.fail("the version is not 0")
	}
	measurement, timestamp := r.text(), value.Int(int64(r.number(8)))
	tags, fields := in.Arena.NewRecord(8), in.Arena.NewRecord(8)
	for n := r.number(2); n > 0 && r.err == nil; n-- {
		tags.AddDecoded(r.text(), value.String(r.text()))
	}
	for n := r.number(2); n > 0 && r.err == nil; n-- {
		fields.AddDecoded(r.text(), r.fieldValue())
	}
	if r.at < len(frame) {
		r.fail("the frame goes on after the point")
	}
	in.Repaired = min(in.Repaired, repaired+1)
	return influx.Point(in.Arena, measurement, tags, fields, timestamp), r.err
}

func (r *reader) fail(why string) {
	if r.err == nil {
		r.err = fmt.Errorf("after byte %d: %s", r.at, why)
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.frame)-r.at {
		r.fail("the point is shorter than its lengths say")
	}
	if r.err != nil {
		return nil
	}
	r.at += n
	return r.frame[r.at-n : r.at]
}

func (r *reader) number(size int) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) text() string { return wire.Text(r.take(int(r.number(2))), r.in) }

func (r *reader) fieldValue() value.Value {
	switch fieldType := r.number(1); fieldType {
	case typeInt:
		return value.Int(int64(r.number(8)))
	case typeFloat:
		return value.Float(math.Float64frombits(r.number(8)))
	case typeString:
		return value.String(r.text())
	case typeTrue, typeFalse:
		return value.Bool(fieldType == typeTrue)
	default:
		r.fail("unknown type of field")
		return value.Null()
	}
}

// part is what a walker meets next.
type part uint8

const (
	head part = iota // version, measurement and timestamp
	tagCount
	tagText
	fieldCount
	fieldKey
	fieldContent
	end
)

// walker is a wire.Walker over a point.
type walker struct {
	next part
	left int // tag strings, or fields
}

func (w *walker) Owed() int64 { return int64(min(end-w.next, 1)) }

// counted returns the size of data[:at], a string after it, and extra more bytes; or 0 if its length is not there.
func counted(data []byte, at, extra int) int64 {
	if len(data) < at+2 {
		return 0
	}
	return int64(at + 2 + int(binary.BigEndian.Uint16(data[at:])) + extra)
}

func (w *walker) Step(data []byte) (size int64) {
	after := *w
	switch w.next {
	case head:
		size, after.next = counted(data, 2, 8), tagCount
	case tagCount, fieldCount:
		if len(data) < 2 {
			return 0
		}
		size, after = 2, walker{w.next + 1, int(binary.BigEndian.Uint16(data))}
		if w.next == tagCount {
			after.left *= 2
		}
	case tagText:
		size, after.left = counted(data, 0, 0), w.left-1
	case fieldKey:
		size, after.next = counted(data, 0, 0), fieldContent
	default:
		size, after = 1, walker{fieldKey, w.left - 1}
		if data[0] == typeString {
			size = counted(data, 1, 0)
		} else if data[0] < typeString {
			size += 8
		}
	}
	if after.left == 0 && after.next == tagText {
		after.next = fieldCount
	} else if after.left == 0 && after.next == fieldKey {
		after.next = end
	}
	if size > 0 {
		*w = after
	}
	return size
}
