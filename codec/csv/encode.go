package csv

import (
	"fmt"
	"slices"
	"strings"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

type encoder struct {
	delimiter  byte
	special    *wire.ByteSet
	columns    []value.Key
	owesHeader bool
	// inherited is the header that the output already has. Records follow it, whatever their order of keys.
	inherited []value.Key
}

func (e *encoder) write(w *wire.Writer, event value.Value) {
	columns, owesHeader := e.columns, e.owesHeader
	if owesHeader && e.inherited != nil && event.Record() != nil {
		columns, owesHeader = e.inherited, false
	}
	if owesHeader && columns == nil {
		for _, f := range wire.Fields(event) {
			columns = append(columns, value.NewKey(f.Key))
		}
	}
	if owesHeader && columns != nil {
		e.writeRow(w, len(columns), func(i int) value.Value { return value.String(columns[i].Name()) })
		w.Byte('\n')
	}
	switch items := wire.Items(event); {
	case event.Record() != nil && columns != nil:
		e.writeRecord(w, event.Record(), columns)
	case event.Array() == nil:
		w.Fail(fmt.Errorf("the event must be an array, or a record if the codec has `header` or `columns`; found %s", event.Kind()))
	case columns != nil && len(items) != len(columns):
		w.Fail(fmt.Errorf("the event has %d fields for %d columns", len(items), len(columns)))
	default:
		e.writeRow(w, len(items), func(i int) value.Value { return items[i] })
	}
	// A rejected event takes its header with it, and must not name the columns.
	if w.OK() {
		e.columns, e.owesHeader = columns, false
	}
}

func (e *encoder) writeRecord(w *wire.Writer, record *value.Record, columns []value.Key) {
	written := 0
	e.writeRow(w, len(columns), func(i int) value.Value {
		v, found := record.Find(&columns[i])
		if found {
			written++
		}
		return v
	})
	if !w.OK() || written == record.Len() {
		return
	}
	for _, f := range record.Fields() {
		if !slices.ContainsFunc(columns, func(column value.Key) bool { return column.Name() == f.Key }) {
			w.Refuse(f.Key, "is not among the columns, and would be lost (`columns`)")
			return
		}
	}
}

func (e *encoder) writeRow(w *wire.Writer, fields int, field func(i int) value.Value) {
	if fields == 0 {
		w.String(`""`)
	}
	for i := 0; i < fields && w.OK(); i++ {
		if i > 0 {
			w.Byte(e.delimiter)
		}
		text := ""
		if v := field(i); !v.IsNull() {
			text = w.AsText(v)
		}
		if e.special.Span(text) == len(text) && (i > 0 || !misleadsAtStart(text, fields == 1)) {
			w.String(text)
			continue
		}
		for piece := range strings.SplitSeq(text, `"`) {
			w.Byte('"')
			w.String(piece)
			w.Byte('"')
		}
	}
}

// misleadsAtStart reports whether a row that begins with this text, unquoted, could be taken for a
// byte-order mark, a `sep=` line, a blank line or a row with another delimiter.
func misleadsAtStart(text string, alone bool) bool {
	return strings.HasPrefix(text, "\ufeff") || strings.HasPrefix(text, "sep=") ||
		alone && (strings.TrimSpace(text) == "" || strings.ContainsAny(text, commonDelimiters))
}
