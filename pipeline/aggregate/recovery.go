package aggregate

import (
	"temblor/codec/value"
	"temblor/pipeline/journal"
)

// A row that has changed is saved whole in the columns of a fixed size. The others, lists and
// sketches, save what was done to them instead, to be done again.

// The operations of the log are part of the format.
const (
	logEnd = iota
	logAdd
	logMerge
	logRoll
	logFree
)

// notes is what has changed in a table.
type notes struct {
	rows journal.Marks
	log  journal.Writer
	logs bool // some column is logged
}

// Journal starts to note changes. The table's owner notes a Clear, and repeats it before Restore.
func (t *Table) Journal() {
	t.notes = new(notes)
	for _, call := range t.calls {
		t.notes.logs = t.notes.logs || call.logged
	}
}

// note marks a row, and logs an operation on it.
func (t *Table) note(operation uint64, row, src Row) {
	n := t.notes
	if n.rows.Mark(uint32(row)); !n.logs {
		return
	}
	n.log.Uint(operation)
	if n.log.Index(int(row)); src != 0 {
		n.log.Index(int(src))
	}
}

func (t *Table) noteAdd(row Row, samples []value.Value) {
	t.note(logAdd, row, 0)
	for i := range t.calls {
		if t.calls[i].logged {
			t.notes.log.Value(samples[i])
		}
	}
}

// Save writes the changes and forgets them. If whole, there are none, and it writes everything.
func (t *Table) Save(w *journal.Writer, whole bool) {
	n, s := t.notes, &saving{Writer: w}
	if whole {
		n = new(notes)
	}
	w.Bool(whole)
	w.Index(int(t.rows))
	t.free.Save(w, whole)
	n.rows.Save(w, int(t.rows)+1, whole, func(row uint32) {
		for i, c := range t.columns {
			if whole || !t.calls[i].logged {
				c.Save(s, Row(row))
			}
		}
	})
	w.Take(&n.log)
	w.Uint(logEnd)
}

// Restore applies what Save wrote.
func (t *Table) Restore(r *journal.Reader) {
	whole, s := r.Bool(), &restoring{Reader: r, collected: &t.collected}
	for rows := r.Index(int(t.rows) + r.Left()/4 + 1); int(t.rows) < rows; {
		t.grow()
	}
	t.free.Restore(r, int(t.rows)+1)
	r.Each(func() {
		row := t.ReadRow(r)
		for i, c := range t.columns {
			if whole || !t.calls[i].logged {
				c.reset(row)
				c.Restore(s, row)
			}
		}
	})
	for operation := r.Uint(); operation != logEnd; operation = r.Uint() {
		t.replay(r, operation)
	}
}

// ReadRow reads a row of the table, or 0, that was written with Index.
func (t *Table) ReadRow(r *journal.Reader) Row { return Row(r.Index(int(t.rows) + 1)) }

func (t *Table) replay(r *journal.Reader, operation uint64) {
	row, src := t.ReadRow(r), Row(0)
	if operation == logMerge || operation == logRoll {
		src = t.ReadRow(r)
	}
	for i, c := range t.columns {
		if !r.Require(row != src && operation <= logFree) || !t.calls[i].logged {
			continue
		}
		switch operation {
		case logAdd:
			if sample := r.Value(); r.Require(t.calls[i].Accept(sample) == nil) {
				c.Add(row, sample)
			}
		case logMerge:
			c.Merge(row, src)
		case logRoll:
			roll(c, row, src)
		default:
			c.reset(row)
		}
		if operation == logAdd || operation == logRoll {
			t.collected++
		}
		if lists, ok := c.(interface{ state(Row) *list }); ok {
			r.Require(lists.state(row).length <= t.collected)
		}
	}
}

func (c *cells[T, P]) state(row Row) *T              { return &c.states[row] }
func (c *cells[T, P]) Save(s *saving, row Row)       { P(&c.states[row]).Save(s) }
func (c *cells[T, P]) Restore(s *restoring, row Row) { P(&c.states[row]).Restore(s) }

func (c *count) Save(s *saving)       { s.Int(int64(*c)) }
func (c *count) Restore(s *restoring) { *c = count(s.Int()) }

func (s *sum) Save(to *saving)         { to.Float(float64(*s)) }
func (s *sum) Restore(from *restoring) { *s = sum(from.Float()) }

func (m *mean) Save(s *saving)       { s.floats(m.total, m.n) }
func (m *mean) Restore(s *restoring) { *m = mean{s.Float(), s.Float()} }

func (s *variance) Save(to *saving)      { to.floats(s.n, s.origin, s.distances, s.squares) }
func (s *variance) Restore(r *restoring) { *s = variance{r.Float(), r.Float(), r.Float(), r.Float()} }

func (e *extreme) Save(s *saving) {
	if s.Bool(e.seen) {
		s.Float(e.best)
	}
}

func (e *extreme) Restore(s *restoring) {
	if e.seen = s.Bool(); e.seen {
		e.best = s.Float()
	}
}

func (k *kept) Save(s *saving) {
	if s.Bool(k.seen) {
		s.Value(k.value)
	}
}

func (k *kept) Restore(s *restoring) {
	if k.seen = s.Bool(); k.seen {
		k.value = s.Value()
	}
}

func (s *saving) floats(all ...float64) {
	for _, f := range all {
		s.Float(f)
	}
}
