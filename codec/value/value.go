// Package value is the data model of events: null, booleans, numbers, strings, bytes, arrays
// and records that keep their insertion order.
//
// Values borrow. A string points into the batch it was decoded from, and a container's nodes come
// from an [Arena] that is reset after each event. Whatever outlives the event goes through [Keep].
// A nil *Arena stands for the heap: containers made with it copy whatever is put into them, so
// they never borrow.
//
// Containers are copied on write. Whoever makes a second reference to one calls [Value.Share];
// storing a value in a container does so by itself. Whoever wants to change one first calls Own,
// on each container from the root down, and puts the result where the old one was.
//
// A decoder may leave a container unparsed, as text in a [Format]. It is expanded when first read,
// and an encoder of the same format copies the text while the container is unchanged.
//
// A value belongs to one goroutine at a time, unless it went through [Freeze].
package value

import (
	"math"
	"unsafe"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. An integer is KindUint only if it does not fit an int64.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindUint
	KindFloat
	KindString
	KindBytes
	KindArray
	KindRecord
)

// String names the kind as the language does.
func (k Kind) String() string {
	return [...]string{"null", "bool", "integer", "integer", "float", "string", "binary", "array", "record"}[k]
}

// tag is a Kind in the low byte, flags above it, and the size of the text in the high half. Were
// they fields, the CPU would stall each time that a value just stored is copied.
type tag uint64

func (t tag) size() int { return int(t >> 32) }

func (t tag) withoutSize() tag { return tag(uint32(t)) }

const (
	unparsed tag = 1 << (8 + iota) // a number that is only its digits
	plain                          // a string that JSON carries without escapes
	onHeap                         // text that is not borrowed
)

// Value is one datum, passed by value. The zero Value is null.
type Value struct {
	ptr  unsafe.Pointer // text, *Array or *Record
	bits uint64
	tag  tag
}

// Null returns the null value.
func Null() Value { return Value{} }

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Value{bits: 1, tag: tag(KindBool)}
	}
	return Value{tag: tag(KindBool)}
}

// Int returns an integer.
func Int(n int64) Value { return Value{bits: uint64(n), tag: tag(KindInt)} }

// Uint returns an integer, of KindInt if it fits.
func Uint(n uint64) Value {
	if n <= math.MaxInt64 {
		return Int(int64(n))
	}
	return Value{bits: n, tag: tag(KindUint)}
}

// Float returns a float.
func Float(f float64) Value { return Value{bits: math.Float64bits(f), tag: tag(KindFloat)} }

// String returns a string that borrows s, which must be valid UTF-8 and under 4 GiB.
func String(s string) Value { return text(s, tag(KindString)) }

// PlainString is String for text known to hold no quote, backslash or control character.
func PlainString(s string) Value { return text(s, tag(KindString)|plain) }

// Bytes returns a binary value that borrows b.
func Bytes(b []byte) Value { return text(Borrow(b), tag(KindBytes)) }

func text(s string, t tag) Value {
	return Value{ptr: unsafe.Pointer(unsafe.StringData(s)), tag: t | tag(len(s))<<32}
}

// Borrow views b as a string, which is valid only while b is unchanged.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// View views s as bytes, which must not be written to.
func View(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Kind returns the value's type.
func (v Value) Kind() Kind { return Kind(v.tag) }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.Kind() == KindNull }

// IsInteger reports whether v is of KindInt or KindUint.
func (v Value) IsInteger() bool { return v.Kind()-KindInt <= KindUint-KindInt }

// IsNumber reports whether v is an integer or a float.
func (v Value) IsNumber() bool { return v.Kind()-KindInt <= KindFloat-KindInt }

// IsPlain reports whether v is a string known to need no escapes in JSON.
func (v Value) IsPlain() bool { return v.tag&plain != 0 }

// Bool reports whether v is the boolean true.
func (v Value) Bool() bool { return v.tag == tag(KindBool) && v.bits != 0 }

// Str returns the text of a string or binary value, and "" for any other. It expires with v.
func (v Value) Str() string {
	if v.Kind()-KindString > KindBytes-KindString {
		return ""
	}
	return v.text()
}

// Bytes is Str as bytes, which must not be written to.
func (v Value) Bytes() []byte { return View(v.Str()) }

// Slice returns bytes from..to of a string or binary value, without copying.
func (v Value) Slice(from, to int) Value { return text(v.Str()[from:to], v.tag.withoutSize()&^onHeap) }

func (v Value) text() string { return unsafe.String((*byte)(v.ptr), uint32(v.tag.size())) }

// Array returns v's array, or nil if it is not one.
func (v Value) Array() *Array {
	if v.Kind() != KindArray {
		return nil
	}
	return (*Array)(v.ptr)
}

// Record returns v's record, or nil if it is not one.
func (v Value) Record() *Record {
	if v.Kind() != KindRecord {
		return nil
	}
	return (*Record)(v.ptr)
}

// Get follows record keys from v. It is for cold paths; hot ones use [Record.Find].
func (v Value) Get(keys ...string) (Value, bool) {
	for _, key := range keys {
		var found bool
		if record := v.Record(); record != nil {
			v, found = record.Get(key)
		}
		if !found {
			return Value{}, false
		}
	}
	return v, true
}

// Share notes that v has a second holder, so that the next writer copies it, and returns v.
func (v Value) Share() Value {
	// The test keeps frozen values free of writes.
	if v.Kind() >= KindArray && !(*node)(v.ptr).shared {
		(*node)(v.ptr).shared = true
	}
	return v
}
