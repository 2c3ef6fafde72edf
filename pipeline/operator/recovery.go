package operator

import (
	"maps"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

func (b *batch) Holding() bool { return len(b.members) > 0 }

func (b *batch) Journal() { b.saved, b.stale = len(b.members), false }

func (b *batch) Changed() bool { return b.stale || b.saved < len(b.members) }

func (b *batch) Save(w *journal.Writer, whole bool) {
	if whole {
		b.saved = 0
	}
	w.Index(b.saved)
	saveMembers(w, b.members[b.saved:])
	b.Journal()
}

func (b *batch) Restore(r *journal.Reader) {
	b.members = slices.Delete(b.members, r.Index(len(b.members)+1), len(b.members))
	b.members = restoreMembers(r, b.members)
	r.Require(len(b.members) < b.Count)
}

func saveMembers(w *journal.Writer, members []member) {
	w.Count(len(members))
	for _, m := range members {
		w.Value(m.Value)
		w.Value(m.Meta)
		w.Int(m.ingestNS)
		saveMembers(w, m.inner)
	}
}

func restoreMembers(r *journal.Reader, members []member) []member {
	r.Nested(func() {
		r.Each(func() {
			members = append(members, member{event.Event{Value: r.Value().Share(), Meta: r.Value().Share()}, r.Int(), restoreMembers(r, nil)})
		})
	})
	return members
}

// Every request moves a bucket's order of use, so its changes are the requests, to be made again.

func (b *bucket) Journal() { b.log = new(journal.Writer) }

func (b *bucket) Changed() bool { return !b.log.Empty() }

func (b *bucket) note(name string, l limit, now int64) {
	b.log.Bool(true)
	b.log.Text(name)
	b.log.Text(value.Borrow(b.key))
	for _, n := range [...]int64{l.rate, l.period, l.slots, l.cardinality, now} {
		b.log.Int(n)
	}
}

func (b *bucket) Save(w *journal.Writer, whole bool) {
	if !w.Bool(whole) {
		w.Take(b.log)
		w.Bool(false)
		return
	}
	w.Int(int64(b.sweepAt))
	w.Count(len(b.classes))
	for _, name := range slices.Sorted(maps.Keys(b.classes)) {
		c := b.classes[name]
		w.Text(name)
		w.Int(c.expires)
		w.Count(c.recent.Len())
		for element := c.recent.Back(); element != nil; element = element.Prev() {
			element.Value.(*limiter).save(w)
		}
	}
}

func (r *limiter) save(w *journal.Writer) {
	w.Text(r.key)
	w.Count(len(r.slots))
	for _, s := range r.slots {
		w.Int(s.start)
		w.Int(s.passed)
	}
}

func (b *bucket) Restore(r *journal.Reader) {
	if whole := r.Bool(); whole {
		b.sweepAt = int(r.Int())
		r.Each(func() { b.classes[r.Text()] = restoreClass(r) })
		return
	}
	for r.Bool() {
		name := r.Text()
		b.key = append(b.key[:0], r.Text()...)
		if l, now := (limit{r.Int(), r.Int(), r.Int(), r.Int()}), r.Int(); r.Require(l.slots > 0 && l.cardinality > 0) {
			b.request(name, l, now)
		}
	}
}

func restoreClass(r *journal.Reader) *class {
	c := newClass()
	c.expires = r.Int()
	r.Each(func() {
		restored := c.limiter([]byte(r.Text()), int64(len(c.limiters))+1)
		r.Each(func() {
			s := slot{r.Int(), r.Int()}
			restored.slots, restored.passed = append(restored.slots, s), restored.passed+s.passed
		})
	})
	return c
}
