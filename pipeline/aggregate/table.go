package aggregate

import (
	"temblor/codec/value"
	"temblor/pipeline/journal"
)

// Row is the state of every aggregate for one window or pane. The zero Row is none.
type Row uint32

// Table holds rows. It belongs to one goroutine.
type Table struct {
	calls   []Call
	columns []column
	rows    Row
	free    journal.Spare[Row]
	notes   *notes // nil without a journal
	// collected counts the items that were restored into lists, which no sound list is longer than.
	collected int
}

// NewTable returns an empty table with a column for each call.
func NewTable(calls []Call) *Table {
	t := &Table{calls: calls, columns: make([]column, len(calls))}
	t.Clear()
	return t
}

// Clear forgets every row, and gives their memory back. It ends the journal.
func (t *Table) Clear() {
	t.rows, t.free, t.notes = 0, journal.Spare[Row]{}, nil
	for i, call := range t.calls {
		t.columns[i] = call.column(call.quantiles)
		t.columns[i].grow()
	}
}

// New returns an empty row.
func (t *Table) New() Row {
	row := t.free.Pop()
	if row == 0 {
		row = t.grow()
	}
	if t.notes != nil {
		t.notes.rows.Mark(uint32(row))
	}
	return row
}

func (t *Table) grow() Row {
	for _, c := range t.columns {
		c.grow()
	}
	t.rows++
	return t.rows
}

// Free gives a row back.
func (t *Table) Free(row Row) {
	for _, c := range t.columns {
		c.reset(row)
	}
	if t.free.Push(row); t.notes != nil {
		t.note(logFree, row, 0)
	}
}

// Add adds one event: a sample for each call, which the call has accepted. Samples may borrow.
func (t *Table) Add(row Row, samples []value.Value) {
	for i, c := range t.columns {
		c.Add(row, samples[i])
	}
	if t.notes != nil {
		t.noteAdd(row, samples)
	}
}

// Merge adds the events of src, which came later, to dst.
func (t *Table) Merge(dst, src Row) {
	for _, c := range t.columns {
		c.Merge(dst, src)
	}
	if t.notes != nil {
		t.note(logMerge, dst, src)
	}
}

// Roll is Merge for a closed window that enters the next one of a chain.
func (t *Table) Roll(dst, src Row) {
	for _, c := range t.columns {
		roll(c, dst, src)
	}
	if t.notes != nil {
		t.note(logRoll, dst, src)
	}
}

func roll(c column, dst, src Row) {
	if nested, ok := c.(*nestedColumn); ok {
		nested.Add(dst, nested.Result(nil, src))
	} else {
		c.Merge(dst, src)
	}
}

// Results sets results[i] to the value of call i over a row that holds at least one event.
func (t *Table) Results(arena *value.Arena, row Row, results []value.Value) {
	for i, c := range t.columns {
		results[i] = c.Result(arena, row)
	}
}

type column interface {
	grow()
	reset(row Row)
	Save(s *saving, row Row)
	Restore(s *restoring, row Row)
	Add(row Row, sample value.Value)
	Merge(dst, src Row)
	Result(arena *value.Arena, row Row) value.Value
}

// accumulator is a pointer to one aggregate's state, whose zero value is empty.
type accumulator[T any] interface {
	*T
	Add(sample value.Value)
	Merge(later *T)
	Save(s *saving)
	Restore(s *restoring)
}

type cells[T any, P accumulator[T]] struct{ states []T }

func (c *cells[T, P]) grow() {
	var empty T
	c.states = append(c.states, empty)
}

func (c *cells[T, P]) reset(row Row)                   { clear(c.states[row : row+1]) }
func (c *cells[T, P]) Add(row Row, sample value.Value) { P(&c.states[row]).Add(sample) }
func (c *cells[T, P]) Merge(dst, src Row)              { P(&c.states[dst]).Merge(&c.states[src]) }

// reporter is an accumulator whose result depends on nothing else.
type reporter[T any] interface {
	accumulator[T]
	Result(arena *value.Arena) value.Value
}

type plainColumn[T any, P reporter[T]] struct{ cells[T, P] }

func plain[T any, P reporter[T]]([]quantile) column { return new(plainColumn[T, P]) }

func (c *plainColumn[T, P]) Result(arena *value.Arena, row Row) value.Value {
	return P(&c.states[row]).Result(arena)
}
