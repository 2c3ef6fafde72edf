package aggregate

import (
	"slices"

	"temblor/codec/value"
)

type kept struct {
	value value.Value
	seen  bool
}

func (k *kept) Result(*value.Arena) value.Value { return k.value.Share() }

type first struct{ kept }

func (f *first) Add(v value.Value) {
	if !f.seen {
		f.kept = kept{value.Keep(v), true}
	}
}

func (f *first) Merge(later *first) {
	if !f.seen {
		*f = *later
	}
}

type last struct{ kept }

func (l *last) Add(v value.Value) { l.kept = kept{value.Keep(v), true} }

func (l *last) Merge(later *last) {
	if later.seen {
		*l = *later
	}
}

// list is a rope: the lists that were merged into it, then its own items. Merging shares and never
// copies, so the overlapping rows of a sliding window hold each value once.
type list struct {
	merged *[2]list
	items  []value.Value
	length int
}

func (l *list) Add(v value.Value) {
	l.items = append(l.items, value.Keep(v))
	l.length++
}

func (l *list) Merge(later *list) {
	switch {
	case l.length == 0:
		*l = list{later.merged, slices.Clip(later.items), later.length}
	case later.length > 0:
		*l = list{merged: &[2]list{*l, *later}, length: l.length + later.length}
	}
}

func (l *list) Result(arena *value.Arena) value.Value {
	array := arena.NewArray(l.length)
	// A rope is as deep as its window has panes, too deep to recurse into.
	pending := append(make([]list, 0, 8), *l)
	for len(pending) > 0 {
		top := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if top.merged != nil {
			pending = append(pending, list{items: top.items}, top.merged[1], top.merged[0])
			continue
		}
		for _, item := range top.items {
			array.Append(item)
		}
	}
	return array.Value()
}

// nestedColumn is a column of lists that [Table.Roll] treats differently.
type nestedColumn struct{ plainColumn[list, *list] }

func newNestedColumn([]quantile) column { return new(nestedColumn) }
