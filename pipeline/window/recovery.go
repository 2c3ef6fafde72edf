package window

import (
	"temblor/pipeline/journal"
)

// A chain is saved with the very numbers of its groups and the links of its timers, since they
// decide the order in which windows are emitted.

// Holding reports whether some event has been in no emitted window yet.
func (c *Chain) Holding() bool { return c.unemitted > 0 }

// Journal implements journal.Part.
func (c *Chain) Journal() {
	c.touched, c.idle.touched = new(journal.Marks), new(journal.Marks)
	c.table.Journal()
	for i := range c.levels {
		l := &c.levels[i]
		if l.timers.touched = new(journal.Marks); l.measure == byState {
			l.edits = map[groupID]*journal.Edits{}
		}
	}
}

// Changed implements journal.Part.
func (c *Chain) Changed() bool { return c.cleared || c.touched.Changed() || c.idle.touched.Changed() }

// Save implements journal.Part.
func (c *Chain) Save(w *journal.Writer, whole bool) {
	w.Bool(c.cleared)
	c.cleared = false
	c.table.Save(w, whole)
	w.Index(len(c.keys) - 1)
	w.Index(c.unemitted)
	c.free.Save(w, whole)
	c.touched.Save(w, len(c.keys), whole, func(id uint32) {
		if w.Text(c.keys[id]); c.keys[id] == "" {
			return
		}
		if c.idleTimeout > 0 {
			w.Int(c.lastEvent[id])
		}
		for i := range c.levels {
			c.levels[i].save(w, groupID(id), whole)
		}
	})
	c.idle.save(w, whole)
	for i := range c.levels {
		c.levels[i].timers.save(w, whole)
	}
}

// Restore implements journal.Part.
func (c *Chain) Restore(r *journal.Reader) {
	if r.Bool() {
		c.clear()
	}
	c.table.Restore(r)
	for last := r.Index(len(c.keys) + r.Left()/4); len(c.keys) <= last; {
		c.grow()
	}
	c.unemitted = r.Index(len(c.keys) * len(c.levels))
	c.free.Restore(r, len(c.keys))
	r.Each(func() { c.restoreGroup(r, groupID(r.Index(len(c.keys))), r.Text()) })
	c.idle.restore(r, len(c.keys))
	for i := range c.levels {
		c.levels[i].timers.restore(r, len(c.keys))
	}
}

func (c *Chain) restoreGroup(r *journal.Reader, id groupID, key string) {
	if old := c.keys[id]; key != old && r.Require(id != 0) {
		if old != "" {
			c.remove(id)
		}
		if key != "" {
			c.add(id, key)
		}
	}
	if key != "" && c.idleTimeout > 0 {
		c.lastEvent[id] = r.Int()
	}
	for i := range c.levels {
		if key == "" {
			c.levels[i].empty(id)
		} else {
			c.levels[i].restore(r, id)
		}
	}
}

// editsOf returns where to note changes to a group's state.
func (l *level) editsOf(id groupID) *journal.Edits {
	if l.edits == nil {
		return nil
	}
	if l.edits[id] == nil {
		l.edits[id] = new(journal.Edits)
	}
	return l.edits[id]
}

func (l *level) save(w *journal.Writer, id groupID, whole bool) {
	f := &l.frames[id]
	w.Int(f.end)
	w.Index(int(f.row))
	w.Bool(f.running)
	if l.measure == byState {
		l.edits[id].Save(w, l.states[id], whole)
		delete(l.edits, id)
	}
	if !l.Sliding {
		return
	}
	s := &l.slides[id]
	w.Int(s.seen)
	w.Int(s.open)
	w.Bool(s.fresh)
	w.Index(int(s.recent))
	// Panes only join at the back and leave at the front.
	old := max(0, len(s.queue)-int(s.unsaved))
	if s.unsaved = 0; whole {
		old = 0
	}
	w.Index(old)
	w.Count(len(s.queue) - old)
	for _, p := range s.queue[old:] {
		w.Int(p.start)
		w.Index(int(p.row))
	}
	w.Index(s.folded)
}

func (l *level) restore(r *journal.Reader, id groupID) {
	table := l.chain.table
	l.frames[id] = frame{end: r.Int(), row: table.ReadRow(r), running: r.Bool()}
	if l.measure == byState {
		l.states[id] = r.Edit(l.states[id])
	}
	if !l.Sliding {
		return
	}
	s := &l.slides[id]
	s.seen, s.open, s.fresh, s.recent = r.Int(), r.Int(), r.Bool(), table.ReadRow(r)
	s.queue = s.queue[len(s.queue)-r.Index(len(s.queue)+1):]
	r.Each(func() { s.queue = append(s.queue, pane{r.Int(), table.ReadRow(r)}) })
	s.folded = r.Index(len(s.queue) + 1)
}

func (t *timers) save(w *journal.Writer, whole bool) {
	t.touched.Save(w, len(t.entries), whole, func(id uint32) {
		entry := t.entries[id]
		w.Int(entry.due)
		w.Index(int(entry.prev))
		w.Index(int(entry.next))
	})
}

func (t *timers) restore(r *journal.Reader, groups int) {
	r.Each(func() {
		id, entry := groupID(r.Index(groups)), timer{r.Int(), groupID(r.Index(groups)), groupID(r.Index(groups))}
		t.reach(max(id, entry.prev, entry.next))
		t.entries[id] = entry
	})
}
