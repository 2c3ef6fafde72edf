package aggregate

import (
	"math"

	"temblor/codec/value"
)

type count int64

func (c *count) Add(value.Value)                 { *c++ }
func (c *count) Merge(later *count)              { *c += *later }
func (c *count) Result(*value.Arena) value.Value { return value.Int(int64(*c)) }

type sum float64

func (s *sum) Add(v value.Value)               { *s += sum(v.Float()) }
func (s *sum) Merge(later *sum)                { *s += *later }
func (s *sum) Result(*value.Arena) value.Value { return value.Float(float64(*s)) }

type mean struct{ total, n float64 }

func (m *mean) Add(v value.Value)               { m.Merge(&mean{v.Float(), 1}) }
func (m *mean) Merge(later *mean)               { m.total, m.n = m.total+later.total, m.n+later.n }
func (m *mean) Result(*value.Arena) value.Value { return value.Float(m.total / m.n) }

type extreme struct {
	best float64
	seen bool
}

func (e *extreme) Result(*value.Arena) value.Value { return value.Float(e.best) }

type least struct{ extreme }

func (l *least) Add(v value.Value) { l.Merge(&least{extreme{v.Float(), true}}) }

func (l *least) Merge(later *least) {
	if later.seen && (!l.seen || later.best < l.best) {
		*l = *later
	}
}

type greatest struct{ extreme }

func (g *greatest) Add(v value.Value) { g.Merge(&greatest{extreme{v.Float(), true}}) }

func (g *greatest) Merge(later *greatest) {
	if later.seen && (!g.seen || later.best > g.best) {
		*g = *later
	}
}

// variance sums the distances from its first sample, which keeps large, close values precise.
type variance struct{ n, origin, distances, squares float64 }

func (s *variance) Add(v value.Value) { s.Merge(&variance{n: 1, origin: v.Float()}) }

func (s *variance) Merge(later *variance) {
	if s.n == 0 {
		*s = *later
		return
	}
	shift := later.origin - s.origin
	s.squares += later.squares + shift*(2*later.distances+later.n*shift)
	s.distances += later.distances + later.n*shift
	s.n += later.n
}

func (s *variance) Result(*value.Arena) value.Value {
	if s.n < 2 {
		return value.Float(0)
	}
	return value.Float(max(0, (s.squares-s.distances*s.distances/s.n)/(s.n-1)))
}

type deviation struct{ variance }

func (d *deviation) Merge(later *deviation) { d.variance.Merge(&later.variance) }

func (d *deviation) Result(arena *value.Arena) value.Value {
	return value.Float(math.Sqrt(d.variance.Result(arena).Float()))
}
