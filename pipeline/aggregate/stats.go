package aggregate

import (
	"math"

	"temblor/codec/value"
)

type count int64

func (c *count) add(value.Value)                 { *c++ }
func (c *count) merge(later *count)              { *c += *later }
func (c *count) result(*value.Arena) value.Value { return value.Int(int64(*c)) }

type sum float64

func (s *sum) add(v value.Value)               { *s += sum(v.Float()) }
func (s *sum) merge(later *sum)                { *s += *later }
func (s *sum) result(*value.Arena) value.Value { return value.Float(float64(*s)) }

type mean struct{ total, n float64 }

func (m *mean) add(v value.Value)               { m.merge(&mean{v.Float(), 1}) }
func (m *mean) merge(later *mean)               { m.total, m.n = m.total+later.total, m.n+later.n }
func (m *mean) result(*value.Arena) value.Value { return value.Float(m.total / m.n) }

type extreme struct {
	best float64
	seen bool
}

func (e *extreme) result(*value.Arena) value.Value { return value.Float(e.best) }

type least struct{ extreme }

func (l *least) add(v value.Value) { l.merge(&least{extreme{v.Float(), true}}) }

func (l *least) merge(later *least) {
	if later.seen && (!l.seen || later.best < l.best) {
		*l = *later
	}
}

type greatest struct{ extreme }

func (g *greatest) add(v value.Value) { g.merge(&greatest{extreme{v.Float(), true}}) }

func (g *greatest) merge(later *greatest) {
	if later.seen && (!g.seen || later.best > g.best) {
		*g = *later
	}
}

// variance sums the distances from its first sample, which keeps large, close values precise.
type variance struct{ n, origin, distances, squares float64 }

func (s *variance) add(v value.Value) { s.merge(&variance{n: 1, origin: v.Float()}) }

func (s *variance) merge(later *variance) {
	if s.n == 0 {
		*s = *later
		return
	}
	shift := later.origin - s.origin
	s.squares += later.squares + shift*(2*later.distances+later.n*shift)
	s.distances += later.distances + later.n*shift
	s.n += later.n
}

func (s *variance) result(*value.Arena) value.Value {
	if s.n < 2 {
		return value.Float(0)
	}
	return value.Float(max(0, (s.squares-s.distances*s.distances/s.n)/(s.n-1)))
}

type deviation struct{ variance }

func (d *deviation) merge(later *deviation) { d.variance.merge(&later.variance) }

func (d *deviation) result(arena *value.Arena) value.Value {
	return value.Float(math.Sqrt(d.variance.result(arena).Float()))
}
