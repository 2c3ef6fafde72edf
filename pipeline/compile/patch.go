package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/journal"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// edit is one operation of a patch. Every key and value is evaluated before any edit is made,
// but for the value of a `default`, which waits until it is needed.
type edit struct {
	at      *tree.Edit
	key, to *name // either may be nil
	compute eval  // may be nil
	lazy    bool
	// constant means that it was evaluated once and for all.
	constant bool
	make     func(e *edit, f *Frame, r *value.Record) bool

	keyText, toText string
	value           value.Value
	computed        bool
	noted           *journal.Edits // of the record in hand
}

func (c *compiler) patch(e *tree.Patch, in *place) change {
	edits := make([]edit, len(e.Edits))
	rehearse := false
	for i := range edits {
		edits[i] = c.edit(&e.Edits[i], in)
		verb := e.Edits[i].Verb
		// The first edit fails before it alters anything, and these two never fail.
		rehearse = rehearse || in != nil && (edits[i].lazy || i > 0 && verb != syntax.Upsert && verb != syntax.Erase)
	}
	apply := func(f *Frame, record value.Value, noted *journal.Edits) bool {
		r := record.Record()
		for i := range edits {
			e := &edits[i]
			if e.noted = noted; !e.make(e, f, r) {
				return false
			}
		}
		return true
	}
	prepare := func(f *Frame, target value.Value) (result value.Value, done, ok bool) {
		for i := range edits {
			if e := &edits[i]; !e.constant && !e.evaluate(f) {
				return result, false, false
			}
		}
		if target.Kind() != value.KindRecord {
			return result, false, f.wrongKind(e.Target, "the target of `patch`", "a record", target)
		}
		return result, false, !rehearse || apply(f, standIn(f, target.Record(), edits), nil)
	}
	return change{prepare: prepare, apply: apply, growth: len(edits)}
}

// standIn returns a small record on which the edits fail just as they would on r.
func standIn(f *Frame, r *value.Record, edits []edit) value.Value {
	small := f.Context.Arena.NewRecord(2 * len(edits))
	for i := range edits {
		for _, key := range [...]string{edits[i].keyText, edits[i].toText} {
			v, found := r.Get(key)
			switch {
			case v.Kind() == value.KindRecord:
				v = f.Context.Arena.NewRecord(0).Value()
			case v.Kind() == value.KindArray:
				v = f.Context.Arena.ArrayOf()
			}
			if found {
				small.Set(key, v)
			}
		}
	}
	return small.Value()
}

var editors = map[syntax.Verb]func(*edit, *Frame, *value.Record) bool{
	syntax.Insert: (*edit).insert, syntax.Update: (*edit).update, syntax.Upsert: (*edit).upsert, syntax.Erase: (*edit).erase,
	syntax.Move: (*edit).move, syntax.Copy: (*edit).copy, syntax.MergeVerb: (*edit).merge, syntax.DefaultVerb: (*edit).fill,
}

func (c *compiler) edit(source *tree.Edit, in *place) edit {
	e := edit{at: source, make: editors[source.Verb], lazy: source.Verb == syntax.DefaultVerb}
	levels := 0
	if source.Key != nil {
		e.key, levels = new(c.name(source.Key)), 1
	}
	switch source.Verb {
	case syntax.Erase:
	case syntax.Move, syntax.Copy:
		e.to = new(c.name(source.Value))
	default:
		e.compute = c.operand(source.Value, in, levels)
	}
	_, literal := source.Value.(*tree.Constant)
	if e.key != nil && e.key.compute == nil && (e.to == nil || e.to.compute == nil) && (e.compute == nil || literal && in == nil) {
		e.constant = e.evaluate(new(Frame))
	}
	return e
}

func (e *edit) evaluate(f *Frame) bool {
	ok := true
	if e.key != nil {
		e.keyText, ok = e.key.text(f)
	}
	if ok && e.to != nil {
		e.toText, ok = e.to.text(f)
	}
	e.computed = false
	return ok && (e.compute == nil || e.lazy || e.force(f))
}

func (e *edit) force(f *Frame) bool {
	if !e.computed {
		e.value, e.computed = e.compute(f)
	}
	return e.computed
}

// has reports whether r has the key, whose text the caller has.
func (n *name) has(r *value.Record, text string) (found bool) {
	if n.compute == nil {
		_, found = r.Find(&n.constant)
	} else {
		_, found = r.Get(text)
	}
	return found
}

// occupied fails, as the record has the key.
func (e *edit) occupied(f *Frame, key string) bool {
	hint := "erase it first"
	if e.at.Verb == syntax.Insert {
		hint = "`upsert` replaces a value, and `default` leaves it"
	}
	return f.fail(syntax.Errorf(e.at, "cannot `%s`: the record already has the key %s", e.at.Verb, quoted(key)).WithHint(hint))
}

// add is set for a key that r is known to lack.
func (n *name) add(r *value.Record, text string, v value.Value) {
	if n.compute == nil {
		r.Add(&n.constant, v)
	} else {
		r.Set(text, v)
	}
}

func (e *edit) insert(f *Frame, r *value.Record) bool {
	if e.key.has(r, e.keyText) {
		return e.occupied(f, e.keyText)
	}
	e.key.add(r, e.keyText, e.value)
	e.noted.Set(e.keyText)
	return true
}

func (e *edit) update(f *Frame, r *value.Record) bool {
	if !e.key.has(r, e.keyText) {
		return f.fail(syntax.Errorf(e.at, "cannot `update`: the record has no key %s", quoted(e.keyText)).WithHint("`upsert` adds a missing key"))
	}
	return e.upsert(f, r)
}

func (e *edit) upsert(_ *Frame, r *value.Record) bool {
	e.key.set(r, e.keyText, e.value)
	e.noted.Set(e.keyText)
	return true
}

func (e *edit) erase(_ *Frame, r *value.Record) bool {
	e.remove(r)
	return true
}

func (e *edit) remove(r *value.Record) (v value.Value, found bool) {
	if e.key.compute == nil {
		v, found = r.Take(&e.key.constant)
	} else {
		v, found = r.Delete(e.keyText)
	}
	if found && e.noted != nil {
		e.noted.Erase(e.keyText)
	}
	return v, found
}

func (e *edit) read(r *value.Record) (value.Value, bool) { return r.Get(e.keyText) }

func (e *edit) move(f *Frame, r *value.Record) bool { return e.transfer(f, r, (*edit).remove) }

func (e *edit) copy(f *Frame, r *value.Record) bool { return e.transfer(f, r, (*edit).read) }

func (e *edit) transfer(f *Frame, r *value.Record, take func(*edit, *value.Record) (value.Value, bool)) bool {
	if e.to.has(r, e.toText) {
		return e.occupied(f, e.toText)
	}
	if v, found := take(e, r); found {
		e.to.add(r, e.toText, v)
		e.noted.Set(e.toText)
	}
	return true
}

func (e *edit) merge(f *Frame, r *value.Record) bool {
	if e.key == nil {
		return f.isRecordToMerge(e.at, e.value) && f.merge(e.at, r, e.value.Record(), true, 0, e.noted)
	}
	old, found := r.Get(e.keyText)
	switch {
	case !found:
		return e.upsert(f, r)
	case old.Kind() != value.KindRecord:
		return f.wrongKind(e.at, "the value at "+quoted(e.keyText), "a record to merge into", old)
	case !f.isRecordToMerge(e.at, e.value):
		return false
	default:
		old, _ = r.OwnField(e.keyText)
		return f.merge(e.at, old.Record(), e.value.Record(), true, 1, e.noted.Field(e.keyText))
	}
}

func (e *edit) fill(f *Frame, r *value.Record) bool {
	if e.key == nil {
		return e.force(f) && f.isRecordToMerge(e.at, e.value) && f.merge(e.at, r, e.value.Record(), false, 0, e.noted)
	}
	return e.key.has(r, e.keyText) || e.force(f) && e.upsert(f, r)
}
