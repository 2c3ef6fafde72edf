package journal

import "slices"

// Marks is the positions in a slice that have changed. A nil *Marks notes nothing.
type Marks struct {
	marked []bool
	list   []uint32
}

// Mark notes a position.
func (m *Marks) Mark(i uint32) {
	if m != nil {
		m.mark(i)
	}
}

func (m *Marks) mark(i uint32) {
	for int(i) >= len(m.marked) {
		m.marked = append(m.marked, false)
	}
	if !m.marked[i] {
		m.marked[i], m.list = true, append(m.list, i)
	}
}

// Changed reports whether any position is marked.
func (m *Marks) Changed() bool { return m != nil && len(m.list) > 0 }

// Save writes the marked positions, or all those below length, each followed by what write writes.
// It clears the marks.
func (m *Marks) Save(w *Writer, length int, whole bool, write func(i uint32)) {
	if whole {
		w.Count(length)
		for i := range length {
			w.Index(i)
			write(uint32(i))
		}
		return
	}
	w.Count(len(m.list))
	for _, i := range m.list {
		w.Index(int(i))
		write(i)
		m.marked[i] = false
	}
	m.list = m.list[:0]
}

// Spare is a stack of free positions. The order in which they are reused is part of the state.
type Spare[T ~uint32] struct {
	stack []T
	saved int // how many at the bottom are as they were last saved
}

// Push adds a position.
func (s *Spare[T]) Push(i T) { s.stack = append(s.stack, i) }

// Pop removes the newest position, or returns 0.
func (s *Spare[T]) Pop() (i T) {
	if n := len(s.stack) - 1; n >= 0 {
		i, s.stack, s.saved = s.stack[n], s.stack[:n], min(s.saved, n)
	}
	return i
}

// Save writes what has changed in the stack, or all of it.
func (s *Spare[T]) Save(w *Writer, whole bool) {
	if whole {
		s.saved = 0
	}
	w.Index(s.saved)
	w.Count(len(s.stack) - s.saved)
	for _, i := range s.stack[s.saved:] {
		w.Index(int(i))
	}
	s.saved = len(s.stack)
}

// Restore applies what Save wrote. Every position is below limit.
func (s *Spare[T]) Restore(r *Reader, limit int) {
	s.stack = s.stack[:r.Index(len(s.stack)+1)]
	r.Each(func() { s.Push(T(r.Index(limit))) })
	s.saved = len(s.stack)
}

// Numbers returns the Part of a node whose state is a few variables. They are compared when a step
// ends, so changing them costs nothing. restored, if not nil, says whether the ones read are sound.
func Numbers[T int | int64 | float64](restored func() bool, variables ...*T) Part {
	return &numbers[T]{restored: restored, variables: variables}
}

type numbers[T int | int64 | float64] struct {
	restored  func() bool
	variables []*T
	saved     []T
}

func (n *numbers[T]) Journal() {
	n.saved = n.saved[:0]
	for _, v := range n.variables {
		n.saved = append(n.saved, *v)
	}
}

func (n *numbers[T]) Changed() bool {
	return !slices.EqualFunc(n.variables, n.saved, func(v *T, saved T) bool { return *v == saved })
}

func (n *numbers[T]) Save(w *Writer, _ bool) {
	for _, v := range n.variables {
		if f, ok := any(v).(*float64); ok {
			w.Float(*f)
		} else {
			w.Int(int64(*v))
		}
	}
	n.Journal()
}

func (n *numbers[T]) Restore(r *Reader) {
	for _, v := range n.variables {
		if f, ok := any(v).(*float64); ok {
			*f = r.Float()
		} else {
			*v = T(r.Int())
		}
	}
	r.Require(n.restored == nil || n.restored())
}
