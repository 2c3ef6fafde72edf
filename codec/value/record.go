package value

import (
	"strings"
	"unicode/utf8"
	"unique"
	"unsafe"
)

// Record maps keys to values, in insertion order. A decoder need not look for repeated keys: the
// last one wins, and the others go when the key is edited or the record is listed.
// Only a new record, or one returned by Own or Clone, may be changed.
type Record struct {
	node
	fields []Field
	index  *keyIndex // only in large records
	// classes has those of all its keys, and repeats those in which a key may occur twice.
	classes, repeats KeyClasses
	// While the record is pending, fields has the members of the classes in glimpsed; see Habits.
	glimpsed KeyClasses
	habits   *Habits
	hasRuns  bool // fields has the other members too, as runs
}

// KeyClasses is a set of the 64 classes that keys are hashed to.
type KeyClasses uint64

// AllKeys is the set of every class.
const AllKeys = ^KeyClasses(0)

// ClassOf returns the set of just a key's class.
func ClassOf(key string) KeyClasses {
	if key == "" {
		return 1
	}
	return 1 << ((uint(len(key))*9 + uint(key[0]) + uint(key[len(key)-1])*5) % 64)
}

// Field is one member of a record.
type Field struct {
	Key    string
	Value  Value
	detail detail
}

// detail is a span (see JSON) in the low half, and flags. Like tag, it is one word so that it is quick to copy.
type detail uint64

const (
	plainKey detail = 1 << (32 + iota)
	erased          // only in records with an index
	run             // it stands for all the members in its span, and has only the first one's key
)

func (d detail) span() uint32 { return uint32(d) }

// HasPlainKey reports whether the key is known to need no escapes in JSON.
func (f *Field) HasPlainKey() bool { return f.detail&plainKey != 0 }

// JSON returns the compact text `"key":value` that the field was decoded from, or "" if it has none.
func (f *Field) JSON() string {
	if f.detail.span() == 0 || f.Key == "" { // an empty string need not point into its text
		return ""
	}
	return unsafe.String((*byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(f.Key)), -1)), f.detail.span())
}

// Key is a constant key, prepared once. It remembers where it was last found, so it belongs to one
// goroutine; Add and Put only read it.
type Key struct {
	name   string
	detail detail
	class  KeyClasses
	last   int
	// While interned lives, all keys of this name share its text, and so can be compared by address.
	interned unique.Handle[string]
}

// NewKey prepares a key, with a copy of name.
func NewKey(name string) Key {
	interned := unique.Make(name)
	k := Key{name: interned.Value(), class: ClassOf(name), interned: interned}
	if isPlain(name) {
		k.detail = plainKey
	}
	return k
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError })
}

// Name returns the key's text.
func (k *Key) Name() string { return k.name }

// NewRecord returns an empty record with room for the given number of fields.
func (a *Arena) NewRecord(room int) *Record {
	if a == nil || !a.records.has(1) || !a.fields.has(room) {
		r := a.emptyRecord()
		r.fields = a.takeFields(room)
		return r
	}
	r := &a.records.cut(1)[0]
	*r = Record{}
	r.arena, r.fields = a, a.fields.cut(room)[:0]
	return r
}

// LazyRecord returns a record that is expanded from its source when first read.
func (a *Arena) LazyRecord(s Source) Value {
	r := a.emptyRecord()
	r.SetSource(s)
	r.pending = true
	return r.Value()
}

func (a *Arena) emptyRecord() *Record {
	if a == nil {
		return new(Record)
	}
	r := &a.records.take(a, 1)[0]
	*r = Record{}
	r.arena = a
	return r
}

// Value returns the record as a value.
func (r *Record) Value() Value { return Value{ptr: unsafe.Pointer(r), tag: tag(KindRecord)} }

func (r *Record) expand() {
	r.pending = false
	if r.habits != nil {
		r.complete()
		return
	}
	r.format.ExpandRecord(r, r.text)
}

// Fields returns each key once, in order, to be read only, until the record is next changed.
func (r *Record) Fields() []Field {
	if r.pending || r.repeats != 0 || r.index != nil {
		r.settle()
	}
	return r.fields
}

// FieldsWithRepeats is Fields for an encoder whose format lets the last of repeated keys win.
func (r *Record) FieldsWithRepeats() []Field {
	if r.pending {
		r.expand()
	}
	if r.index != nil {
		r.settle()
	}
	return r.fields
}

// Len returns the number of keys.
func (r *Record) Len() int {
	if r.index != nil && !r.pending {
		return len(r.index.positions)
	}
	return len(r.Fields())
}

// Get returns the value of a key.
func (r *Record) Get(key string) (Value, bool) {
	if i := r.position(key, ClassOf(key)); i >= 0 {
		return r.fields[i].Value, true
	}
	return Value{}, false
}

// Find is Get for a constant key.
func (r *Record) Find(k *Key) (Value, bool) {
	if !r.isAtLast(k) {
		i := r.position(k.name, k.class)
		if i < 0 {
			return Value{}, false
		}
		k.last = i
	}
	return r.fields[k.last].Value, true
}

// isAtLast reports whether a key is where it was last found, and nowhere else.
func (r *Record) isAtLast(k *Key) bool {
	if uint(k.last) >= uint(len(r.fields)) || r.repeats&k.class != 0 {
		return false
	}
	f := &r.fields[k.last]
	return len(f.Key) == len(k.name) && f.detail&(erased|run) == 0 && (unsafe.StringData(f.Key) == unsafe.StringData(k.name) || f.Key == k.name)
}

// position returns where the last occurrence of key is, or -1.
func (r *Record) position(key string, class KeyClasses) int {
	if r.pending && (r.glimpsed&class == 0 || len(r.fields) > smallEventRecord) {
		if r.habits != nil {
			r.habits.read |= class
		}
		r.expand()
	}
	if r.classes&class == 0 {
		return -1
	}
	if len(r.fields) > smallRecord && !r.pending && r.worthIndexing() {
		return r.index.position(key)
	}
	fields := r.fields
	for i := len(fields) - 1; i >= 0; i-- {
		// Keys of one length mostly differ in their first byte, which saves a call.
		if k := fields[i].Key; len(k) == len(key) && (len(k) == 0 || k[0] == key[0] && k == key) {
			return i
		}
	}
	return -1
}
