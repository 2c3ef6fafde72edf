package compile

import (
	"errors"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/syntax"
)

// A run may take one step for each byte of the memory budget, and a few times the budget in
// scratch, as the arena frees nothing before the event ends: twice, and up to four times if what it
// works on is large. Sharing lets a value stand for far more than it occupies, so a value is
// measured before anything else walks all of it: when it goes into state, the event or its
// metadata, into a function that reads it whole, or out of a program that could have inflated it.

// WorkingMemory is the most bytes that one run may allocate under a memory budget.
func WorkingMemory(budget int) int { return 4 * budget }

// The weight of a member of a container, beside its text, and the bytes that an item occupies.
const (
	memberWeight = 4
	itemBytes    = 24
	// What a key occupies in the index of a large record, and in all in a record on the heap.
	indexedKeyBytes = 64
	heapKeyBytes    = 192
	fewKeys         = 512 // need no index in an arena
	// scratchPerByte is how much more a run may allocate for each byte that it was given.
	scratchPerByte = 32
)

type spending struct {
	steps int
	kept  int // bytes put into state, which count half: much of a value is often there already
	grown int // bytes that new members take outside the arena
	// extra is what the size of its input adds to its allowance. It is found when first needed.
	extra int
	// base is one more than what the arena held at the first look, or 0 before that.
	base  int
	ropes int // how many were started
}

func (f *Frame) exceeds(at syntax.Node, what string, limit int, unit string) bool {
	return f.fail(syntax.At(at, &codec.LimitError{What: what, Limit: limit, Unit: unit, Setting: codec.MemorySetting}))
}

func (f *Frame) tooLarge(at syntax.Node) bool {
	return f.exceeds(at, "the value is larger", f.Context.Limits.Memory, "bytes")
}

func (f *Frame) tooDeep(at syntax.Node) bool {
	return f.fail(syntax.At(at, f.Context.Limits.TooDeep()))
}

// ErrCancelled is the cause of the error of a run whose context was cancelled.
var ErrCancelled = errors.New("the script was cancelled")

// work counts steps that allocate little or nothing.
func (f *Frame) work(at syntax.Node, steps int) bool {
	if cancelled := f.Context.Cancelled; cancelled != nil && cancelled.Load() {
		return f.fail(syntax.At(at, ErrCancelled))
	}
	f.spent.steps += steps
	return f.spent.steps <= f.Context.Limits.Memory || f.exceeds(at, "the script runs for longer", f.Context.Limits.Memory, "steps")
}

// step counts a turn of a loop or a call.
func (f *Frame) step(at syntax.Node) bool { return f.work(at, 1) && f.affords(at, 0) }

// affords checks the memory used so far, and that a value of size more bytes may be built.
func (f *Frame) affords(at syntax.Node, size int) bool {
	used, budget := f.Context.Arena.Used(), f.Context.Limits.Memory
	if f.spent.base == 0 {
		f.spent.base = used + 1
	}
	switch needed := used - f.spent.base + f.spent.kept/2 + f.spent.grown + size; {
	case size > budget:
		return f.tooLarge(at)
	case needed > 2*budget:
		return needed <= f.allowance() || f.exceeds(at, "the script needs more", f.allowance(), "bytes")
	default:
		return true
	}
}

// allowance returns the most bytes that this run may allocate.
func (f *Frame) allowance() int {
	budget := f.Context.Limits.Memory
	if f.spent.extra == 0 {
		// The members that the run has itself added to state earn it nothing.
		m := measurement{room: budget + f.spent.grown}
		m.add(f.State, f.deepest())
		m.room, m.tooDeep = min(m.room, budget), false
		for _, v := range append([]value.Value{f.Event, f.Meta, f.Group}, f.Aggregates...) {
			m.add(v, f.deepest())
		}
		f.spent.extra = scratchPerByte * (budget - m.room)
	}
	return min(2*budget+f.spent.extra, WorkingMemory(budget))
}

// grew accounts for the members that a container has gained, which the arena does not see in full.
func (f *Frame) grew(container value.Value, from int, onHeap bool) {
	switch gained := max(0, length(container)-from); {
	case container.Kind() == value.KindRecord && onHeap:
		f.spent.grown += gained * heapKeyBytes
	case onHeap:
		f.spent.grown += gained * 2 * itemBytes
	case container.Kind() == value.KindRecord && from > fewKeys:
		f.spent.grown += gained * indexedKeyBytes
	}
}

// bounded checks that v is neither too deep nor too large.
func (f *Frame) bounded(at syntax.Node, v value.Value) bool {
	// The envelope of an `err` event may wrap one that is as deep as allowed.
	const slack = 2
	_, ok := f.measure(at, v, -slack)
	return ok
}

// measure is bounded for a value that will lie depth levels down, and also returns its size.
func (f *Frame) measure(at syntax.Node, v value.Value, depth int) (size int, ok bool) {
	limits := &f.Context.Limits
	m := measurement{room: limits.Memory}
	if m.add(v, f.deepest()-depth); m.tooDeep {
		return 0, f.tooDeep(at)
	}
	return limits.Memory - m.room, m.room >= 0 || f.tooLarge(at)
}

type measurement struct {
	room    int
	tooDeep bool
}

func (m *measurement) add(v value.Value, levels int) {
	m.room -= memberWeight + len(v.Str())
	if v.Kind() < value.KindArray || m.room < 0 || m.tooDeep {
		return
	}
	if m.tooDeep = levels <= 0; m.tooDeep {
		return
	}
	// Text that a decoder checked need not be expanded to be measured.
	if array := v.Array(); array != nil {
		text := array.Verbatim(array.Format())
		if m.room -= len(text); text == "" {
			for _, item := range array.Items() {
				m.add(item, levels-1)
			}
		}
		return
	}
	record := v.Record()
	text := record.Verbatim(record.Format())
	if m.room -= len(text); text == "" {
		fields := record.FieldsWithRepeats()
		for i := range fields {
			m.room -= len(fields[i].Key)
			m.add(fields[i].Value, levels-1)
		}
	}
}

// deepest is the limit on the nesting of values. A low limit on recursion should not refuse ordinary ones.
func (f *Frame) deepest() int { return max(f.Context.Limits.Depth, codec.DefaultLimits().Depth) }

// descend accounts for visiting the members of a container that lies depth levels down.
func (f *Frame) descend(at syntax.Node, depth, members int) bool {
	return (depth <= f.deepest() || f.tooDeep(at)) && f.work(at, members)
}
