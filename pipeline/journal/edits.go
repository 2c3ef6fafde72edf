package journal

import (
	"strings"

	"temblor/codec/value"
)

// Edits notes where a value on the heap has changed, as a tree of the paths that were written to.
// It holds no values: they are read when it is saved, so what is overwritten costs nothing. A nil
// *Edits stands for a place where nothing need be noted.
type Edits struct {
	kind editKind
	key  string
	from int // the first item that was appended
	// fields are in the order in which a record gained them, which it must have again.
	fields []*Edits
	byKey  map[string]*Edits // those that are not erased
}

// The kinds are part of the format.
type editKind uint64

const (
	untouched editKind = iota
	replaced
	appended
	fieldsEdited
	erased
)

// Changed reports whether anything has been noted.
func (e *Edits) Changed() bool { return e != nil && e.kind != untouched }

// Replace notes that the value is a new one.
func (e *Edits) Replace() {
	if e != nil {
		e.kind, e.fields, e.byKey = replaced, nil, nil
	}
}

// Field returns the edits of a key that the record has.
func (e *Edits) Field(key string) *Edits {
	if e == nil {
		return nil
	}
	return e.field(key)
}

// Set notes that a key has been given a value.
func (e *Edits) Set(key string) {
	if e != nil {
		e.set(key)
	}
}

func (e *Edits) set(key string) { e.field(key).Replace() }

func (e *Edits) field(key string) *Edits {
	if e.kind == replaced {
		return nil
	}
	field := e.byKey[key]
	if field == nil {
		if e.byKey == nil {
			e.byKey = map[string]*Edits{}
		}
		field = &Edits{key: strings.Clone(key)}
		e.kind, e.fields, e.byKey[field.key] = fieldsEdited, append(e.fields, field), field
	}
	return field
}

// Erase notes that a key has been removed.
func (e *Edits) Erase(key string) {
	if field := e.Field(key); field != nil {
		*field = Edits{kind: erased, key: field.key}
		delete(e.byKey, key)
	}
}

// Extend notes that items are about to be appended to an array.
func (e *Edits) Extend(array *value.Array) {
	if e != nil && e.kind == untouched {
		e.kind, e.from = appended, array.Len()
	}
}

// Save writes how v has changed, or all of it, and forgets the edits.
func (e *Edits) Save(w *Writer, v value.Value, whole bool) {
	switch {
	case whole:
		w.tagged(uint64(replaced)).Value(v)
	case e == nil:
		w.Uint(uint64(untouched))
	default:
		e.write(w, v)
		*e = Edits{}
	}
}

func (e *Edits) write(w *Writer, v value.Value) {
	switch w.Uint(uint64(e.kind)); e.kind {
	case replaced:
		w.Value(v)
	case appended:
		w.Values(v.Array().Items()[e.from:])
	case fieldsEdited:
		w.Count(len(e.fields))
		for _, field := range e.fields {
			w.Text(field.key)
			inner, _ := v.Get(field.key)
			field.write(w, inner)
		}
	}
}

// Edit applies what [Edits.Save] wrote to v, which it changes in place where it may.
func (r *Reader) Edit(v value.Value) value.Value {
	kind := editKind(r.Uint())
	switch kind {
	case untouched:
	case replaced:
		v = r.Value()
	default:
		v = v.Own(nil)
		r.alter(kind, v)
	}
	return v
}

func (r *Reader) alter(kind editKind, container value.Value) {
	if kind == appended && container.Array() != nil {
		r.items(container.Array())
	} else if r.Require(kind == fieldsEdited && container.Record() != nil) {
		r.Nested(func() {
			r.Each(func() { r.alterField(container.Record()) })
		})
	}
}

func (r *Reader) alterField(record *value.Record) {
	switch key, kind := r.string(), editKind(r.Uint()); kind {
	case untouched:
	case replaced:
		record.Set(key, r.Value())
	case erased:
		record.Delete(key)
	default:
		inner, _ := record.OwnField(key)
		r.alter(kind, inner)
	}
}
