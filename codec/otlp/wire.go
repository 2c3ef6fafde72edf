package otlp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
)

var errMalformed = errors.New("this is not valid protobuf")

// Field is one field of a protobuf message.
type Field struct {
	Number protowire.Number
	Type   protowire.Type
	// Bits is a number of any width, and Bytes is anything else.
	Bits  uint64
	Bytes []byte
}

// Next reads the first field of b into f, and returns the rest.
func (f *Field) Next(b []byte) (rest []byte, err error) {
	n := 1
	if len(b) > 0 && b[0] >= 1<<3 && b[0] < 0x80 {
		f.Number, f.Type = protowire.Number(b[0]>>3), protowire.Type(b[0]&7)
	} else if f.Number, f.Type, n = protowire.ConsumeTag(b); n < 0 {
		return nil, errMalformed
	}
	return f.content(b[n:])
}

func (f *Field) content(b []byte) (rest []byte, err error) {
	n := -1
	switch f.Bits, f.Bytes = 0, nil; f.Type {
	case protowire.VarintType:
		f.Bits, n = protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		f.Bits, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(b)
		f.Bits = uint64(bits)
	case protowire.BytesType:
		f.Bytes, n = protowire.ConsumeBytes(b)
	}
	if n < 0 {
		return nil, errMalformed
	}
	return b[n:], nil
}

// Find returns the last field of a message that has the given number, or a zero Field.
func Find(message []byte, number protowire.Number) (found Field) {
	for f := (Field{}); len(message) > 0; {
		var err error
		if message, err = f.Next(message); err == nil && f.Number == number {
			found = f
		}
	}
	return found
}

// writer appends protobuf.
type writer struct {
	b      []byte
	limits codec.Limits
	// start is where the event begins in b, and depth how many messages are open.
	start, depth int
}

// Beyond this depth a length gets its full width at once, so that no byte is moved more often.
const (
	shallow  = 12
	fullSize = 5
)

// begin opens a message, and returns where its content starts.
func (w *writer) begin(number protowire.Number) int {
	w.tag(number, protowire.BytesType)
	if w.depth++; w.depth > shallow {
		w.b = append(w.b, make([]byte, fullSize)...)
	} else {
		w.b = append(w.b, 0)
	}
	return len(w.b)
}

func (w *writer) end(start int) {
	size := uint64(len(w.b) - start)
	switch w.depth--; {
	case w.depth >= shallow:
		for i := range fullSize {
			w.b[start-fullSize+i] = byte(size>>(7*i)) | 0x80
		}
		w.b[start-1] &^= 0x80
	case size < 0x80:
		w.b[start-1] = byte(size)
	default:
		extra := protowire.SizeVarint(size) - 1
		w.b = append(w.b, make([]byte, extra)...)
		copy(w.b[start+extra:], w.b[start:])
		binary.PutUvarint(w.b[start-1:], size)
	}
}

func (w *writer) tag(number protowire.Number, t protowire.Type) {
	if number < 16 {
		w.b = append(w.b, byte(number)<<3|byte(t))
	} else {
		w.b = protowire.AppendTag(w.b, number, t)
	}
}

func (w *writer) text(number protowire.Number, s string) {
	w.tag(number, protowire.BytesType)
	w.b = protowire.AppendString(w.b, s)
}

func (w *writer) number(number protowire.Number, t protowire.Type, bits uint64) {
	w.tag(number, t)
	w.bare(t, bits)
}

func (w *writer) bare(t protowire.Type, bits uint64) {
	switch t {
	case protowire.Fixed64Type:
		w.b = binary.LittleEndian.AppendUint64(w.b, bits)
	case protowire.Fixed32Type:
		w.b = binary.LittleEndian.AppendUint32(w.b, uint32(bits))
	default:
		w.b = binary.AppendUvarint(w.b, bits)
	}
}

// within checks the limits, at a given level of a value's nesting.
func (w *writer) within(level int) error {
	switch {
	case level > w.limits.Depth:
		return w.limits.TooDeep()
	case len(w.b)-w.start > w.limits.Event:
		return w.limits.EventTooLarge()
	}
	return nil
}

// placed is an error with the path that leads to it.
type placed struct {
	path  string
	cause error
}

func (p *placed) Error() string { return fmt.Sprintf("at %s: %v", p.path[1:], p.cause) }
func (p *placed) Unwrap() error { return p.cause }

// under places err below a key, and below an index too unless that is negative.
func under(err error, key string, index int) error {
	p, known := errors.AsType[*placed](err)
	if !known {
		p = &placed{cause: err}
	}
	if index >= 0 {
		key += "[" + strconv.Itoa(index) + "]"
	}
	p.path = "." + key + p.path
	return p
}
