package regex

import (
	"regexp/syntax"
	"strings"
)

type outcome uint8

const (
	failed outcome = iota
	matched
	gaveUp
)

// scanner runs compiled steps.
type scanner struct {
	first        *step
	starts       byteSet
	required     string // every match holds it
	anchored     bool
	optional     bool // a match may leave a group unset
	stepsPerByte int

	budget int
	trail  []choice
}

// choice is a place to go back to. For a fork, pos is where its other branch starts; for a run,
// the next end to try, with the least one in floor; for a save, what the slot held before.
type choice struct {
	step       *step
	pos, floor int
}

// The most choices kept at once.
const maxTrail = 1 << 14

// search looks for the first match that starts at or after from.
func (m *scanner) search(text string, from int, spans []int) outcome {
	m.budget = (len(text) - from + 32) * m.stepsPerByte
	if m.anchored {
		if from > 0 {
			return failed
		}
		return m.try(text, 0, spans)
	}
	for filtered := false; ; filtered = true {
		if from = m.nextStart(text, from); from < 0 {
			return failed
		}
		if result := m.try(text, from, spans); result != failed {
			return result
		}
		if !filtered && !strings.Contains(text[from:], m.required) {
			return failed
		}
		// Starting later within a leading run could reach no end that has not just failed.
		if first := m.first; first.max < 0 {
			from = max(from, first.class.span(text, from)-1)
		}
		from++
	}
}

func (m *scanner) nextStart(text string, from int) int {
	if m.first.op == opLiteral && from <= len(text) {
		if i := strings.Index(text[from:], m.first.then.text); i >= 0 {
			return from + i
		}
		return -1
	}
	if m.first.condition == syntax.EmptyBeginLine && from > 0 && from <= len(text) {
		from = indexByteFrom(text, from-1, '\n') + 1
	}
	for ; from <= len(text); from++ {
		if m.starts.holds(text, from) {
			return from
		}
	}
	return -1
}

// try looks for a match that starts at pos.
func (m *scanner) try(text string, pos int, spans []int) outcome {
	if m.optional {
		for i := range spans {
			spans[i] = -1
		}
	}
	spans[0], m.trail = pos, m.trail[:0]
	for s := m.first; ; {
		// Each case either goes on to another step, or leaves pos where `then` must stand, or at -1.
		switch m.budget--; s.op {
		case opRun:
			spans[s.open] = pos
			if s.max < 0 && s.min <= 1 {
				end := s.class.span(text, pos)
				m.budget -= end - pos
				if end-pos < s.min {
					end = -1
				}
				pos = end
			} else {
				_, pos = m.measure(s, text, pos)
			}
			spans[s.close] = pos
		case opGreedy, opLazy:
			spans[s.open] = pos
			if floor, end := m.measure(s, text, pos); end >= 0 {
				pos = m.chooseEnd(s, text, end, floor)
			} else {
				pos = -1
			}
			spans[s.close] = pos
		case opChar:
			if size := s.class.width(text, pos); size > 0 {
				s, pos = s.next, pos+size
				continue
			}
			pos = -1
		case opFork:
			switch other := s.otherStarts.holds(text, pos); {
			case s.follow.holds(text, pos):
				if other {
					m.remember(s, pos, 0)
				}
				s = s.next
				continue
			case other:
				s = s.other
				continue
			}
			pos = -1
		case opSave:
			if len(m.trail) > 0 {
				m.remember(s, spans[s.open], 0)
			}
			spans[s.open], s = pos, s.next
			continue
		case opAssert:
			if satisfied(s.condition, text, pos) {
				s = s.next
				continue
			}
			pos = -1
		case opMatch:
			spans[1] = pos
			if m.budget < 0 {
				return gaveUp // a choice may have been forgotten
			}
			return matched
		}
		for {
			if then := &s.then; pos >= 0 {
				if len(then.text) <= 8 && pos+8 <= len(text) {
					if load64(text, pos)&then.mask == then.word {
						break
					}
				} else if strings.HasPrefix(text[pos:], then.text) {
					break
				}
			}
			if m.budget < 0 {
				return gaveUp
			}
			if len(m.trail) == 0 {
				return failed
			}
			if s, pos = m.backtrack(text, spans); s.op == opFork {
				break
			}
		}
		if s.op == opFork {
			s = s.other
		} else {
			s, pos = s.next, pos+len(s.then.text)
		}
	}
}

func (m *scanner) remember(s *step, pos, floor int) {
	if len(m.trail) == maxTrail {
		m.budget = -1
		return
	}
	m.trail = append(m.trail, choice{s, pos, floor})
}

// backtrack takes up the latest choice, and returns its step and the position to go on from, or -1.
func (m *scanner) backtrack(text string, spans []int) (*step, int) {
	c := m.trail[len(m.trail)-1]
	m.trail = m.trail[:len(m.trail)-1]
	m.budget--
	switch c.step.op {
	case opFork:
		return c.step, c.pos
	case opSave:
		spans[c.step.open] = c.pos
		return c.step, -1
	default:
		end := m.chooseEnd(c.step, text, c.pos, c.floor)
		spans[c.step.close] = end
		return c.step, end
	}
}

// measure returns the least end of a run from pos and the first end to try, or -1 if it is too short.
func (m *scanner) measure(s *step, text string, pos int) (floor, end int) {
	floor, count := s.class.take(text, pos, s.min)
	switch {
	case count < s.min:
		m.budget -= count
		return -1, -1
	case s.op == opLazy || s.min == s.max:
		end = floor
	case s.max < 0:
		end = s.class.span(text, floor)
	default:
		end, _ = s.class.take(text, floor, s.max-s.min)
	}
	m.budget -= end - pos
	return floor, end
}

// chooseEnd returns the run's next end, from end on, at which the rest could start, or -1.
func (m *scanner) chooseEnd(s *step, text string, end, floor int) int {
	if m.budget < 0 {
		return -1
	}
	if s.op == opLazy {
		return m.extend(s, text, end)
	}
	longest := end
	for end >= floor && !s.follow.holds(text, end) {
		end--
	}
	if m.budget -= longest - end; end < floor {
		return -1
	}
	if end > floor {
		m.remember(s, end-1, floor)
	}
	return end
}

func (m *scanner) extend(s *step, text string, from int) int {
	end := from
	if s.then.text != "" && s.class.stop != manyStops {
		end = indexByteFrom(text, from, s.then.text[0])
		m.budget -= (end - from) / 8
		if s.class.span(text[:end], from) < end {
			return -1
		}
	} else {
		for size := 1; size > 0 && !s.follow.holds(text, end); end += size {
			size = s.class.width(text, end)
		}
		if m.budget -= end - from; !s.follow.holds(text, end) {
			return -1
		}
	}
	if size := s.class.width(text, end); size > 0 {
		m.remember(s, end+size, 0)
	}
	return end
}
