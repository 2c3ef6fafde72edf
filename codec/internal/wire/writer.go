package wire

import (
	"fmt"
	"strconv"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// Writer builds one message at a time. It keeps the first error, so that a format's code need not
// check each step; a loop or a recursion asks OK, which also enforces the size limit.
type Writer struct {
	// Out is the caller's buffer with the message so far.
	Out     []byte
	start   int
	err     error
	limits  codec.Limits
	write   WriteFunc
	scratch []byte
}

const maxIdleScratch = 64 << 10

// NewWriter returns an encoder whose messages write makes.
func NewWriter(limits codec.Limits, write WriteFunc) *Writer {
	return &Writer{limits: limits, write: write}
}

// Encode implements codec.Encoder.
func (w *Writer) Encode(dst []byte, v value.Value) ([]byte, error) {
	w.Out, w.start, w.err = dst, len(dst), nil
	w.write(w, v)
	if w.OK() {
		dst = w.Out
	}
	w.Out = nil
	return dst, w.err
}

// OK reports whether the message is still sound and within the size limit.
func (w *Writer) OK() bool {
	if len(w.Out)-w.start > w.limits.Event {
		w.Fail(w.limits.EventTooLarge())
	}
	return w.err == nil
}

// Enter is OK for going into a container that has depth others around it.
func (w *Writer) Enter(depth int) bool {
	if depth >= w.limits.Depth {
		w.Fail(w.limits.TooDeep())
	}
	return w.OK()
}

// Message returns what has been written of this message.
func (w *Writer) Message() []byte { return w.Out[w.start:] }

// Fail rejects the event, unless err is nil or the event is rejected already.
func (w *Writer) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Refuse rejects the event for what is under key.
func (w *Writer) Refuse(key, why string) {
	if w.err == nil {
		w.err = fmt.Errorf("%s %s", Excerpt(key), why)
	}
}

// Mismatch rejects the event because v, under key, is not what it must be.
func (w *Writer) Mismatch(key, expected string, v value.Value) {
	switch {
	case v.IsNull():
		w.Refuse(key, "is missing: it must be "+expected)
	case v.IsNumber() && !IsFinite(v):
		w.Refuse(key, "must be "+expected+", not NaN or an infinity")
	default:
		w.Refuse(key, "must be "+expected+", found "+v.Kind().String())
	}
}

// Byte writes c.
func (w *Writer) Byte(c byte) { w.Out = append(w.Out, c) }

// String writes s as it is.
func (w *Writer) String(s string) { w.Out = append(w.Out, s...) }

// Int writes n in decimal.
func (w *Writer) Int(n int64) { w.Out = strconv.AppendInt(w.Out, n, 10) }

// JSON writes v as compact JSON.
func (w *Writer) JSON(v value.Value) {
	if digits := v.Digits(); digits != "" {
		w.String(digits)
		return
	}
	out, err := json.Append(w.Out, v, json.Style{}, w.limits)
	if w.Fail(err); err == nil {
		w.Out = out
	}
}

// AsText returns a string as it is, and any other value as JSON, without the quotes that binary
// has there. The text is valid until the next call.
func (w *Writer) AsText(v value.Value) string {
	if v.Kind() == value.KindString {
		return v.Str()
	}
	out, err := json.Append(w.scratch[:0], v, json.Style{}, w.limits)
	if w.Fail(err); err != nil {
		return ""
	}
	if cap(out) <= maxIdleScratch {
		w.scratch = out
	}
	if v.Kind() == value.KindBytes {
		out = out[1 : len(out)-1]
	}
	return value.Borrow(out)
}

// Number writes v, which is under key and must be a finite number.
func (w *Writer) Number(key string, v value.Value) {
	if !IsFinite(v) {
		w.Mismatch(key, "a number", v)
		return
	}
	w.JSON(v)
}

// Replacing writes s with a stand-in for each byte of the set.
func (w *Writer) Replacing(s string, set *ByteSet, standIn byte) {
	for {
		n := set.Span(s)
		w.String(s[:n])
		if n == len(s) {
			return
		}
		w.Byte(standIn)
		s = s[n+1:]
	}
}

// Escaping writes s with a backslash before each byte of the set. A control character of the set
// becomes `\n`, `\r`, `\t` or `\u00XX`.
func (w *Writer) Escaping(s string, set *ByteSet) {
	const hex = "0123456789abcdef"
	for {
		n := set.Span(s)
		w.String(s[:n])
		if n == len(s) {
			return
		}
		switch c := s[n]; {
		case c == '\n':
			w.String(`\n`)
		case c == '\r':
			w.String(`\r`)
		case c == '\t':
			w.String(`\t`)
		case c < ' ' || c == 0x7f:
			w.Out = append(w.Out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			w.Out = append(w.Out, '\\', c)
		}
		s = s[n+1:]
	}
}

// Event reports whether v is a record, and rejects it otherwise.
func (w *Writer) Event(v value.Value) bool {
	if v.Record() == nil {
		w.Fail(fmt.Errorf("the event must be a record, found %s", v.Kind()))
	}
	return w.err == nil
}

// Member returns the value of key in v: null if it is absent, or if v is no record.
func Member(v value.Value, key string) (member value.Value) {
	if record := v.Record(); record != nil {
		member, _ = record.Get(key)
	}
	return member
}

// Optional returns the member of v under key, which must be absent, null or of the given kind.
func (w *Writer) Optional(v value.Value, key string, kind value.Kind) value.Value {
	member := Member(v, key)
	if member.Kind() == kind || member.IsNull() {
		return member
	}
	w.Mismatch(key, "of type "+kind.String(), member)
	return value.Null()
}

// Required is Optional for a member that must be there.
func (w *Writer) Required(v value.Value, key string, kind value.Kind) value.Value {
	member := w.Optional(v, key, kind)
	if member.IsNull() {
		w.Mismatch(key, "of type "+kind.String(), member)
	}
	return member
}

// Name returns the string under key in v, which must not be empty.
func (w *Writer) Name(v value.Value, key string) string {
	name := w.Required(v, key, value.KindString).Str()
	if name == "" {
		w.Refuse(key, "is empty")
	}
	return name
}

// Fields returns the fields of v, or none if it is no record.
func Fields(v value.Value) []value.Field {
	if v.Record() == nil {
		return nil
	}
	return v.Record().Fields()
}

// Items returns the items of v, or none if it is no array.
func Items(v value.Value) []value.Value {
	if v.Array() == nil {
		return nil
	}
	return v.Array().Items()
}
