package json

import (
	"encoding/binary"
	"slices"

	"temblor/codec/value"
)

// cutter cuts the layout out of a valid document.
type cutter struct {
	scanner
	steps   []step
	members []member
	keys    []string // of the members
	literal int      // where the current one began
	loose   bool
	unfit   bool
}

// learn adds the layout of the valid record at i, unless it is too large or the tree too bushy.
func (l *layouts) learn(s *scanner, i int) {
	c := cutter{scanner: *s, literal: i}
	c.cut(c.object(i, 1), lastStep, 0)
	if c.unfit {
		l.debt += maxDebt / 8 // cutting is dear, and will fail again
		return
	}
	last := &c.steps[len(c.steps)-1]
	last.loose, last.ending = c.loose, uint16(len(l.ends))

	rest := c.steps
	for next, forks := 0, 0; len(l.steps) > 0; {
		known := &l.steps[next]
		if known.literal == rest[0].literal && known.hole == rest[0].hole {
			if known.hole == lastStep {
				return
			}
			next, forks, rest = next+1, 0, rest[1:]
		} else if forks++; forks == maxForks {
			return
		} else if next = int(known.fork); next == 0 {
			known.fork = uint16(len(l.steps))
			break
		}
	}
	slices.Sort(c.keys)
	l.steps, l.ends = append(l.steps, rest...), append(l.ends, ending{members: c.members, distinct: len(slices.Compact(c.keys)) == len(c.members)})
}

// cut ends the current literal at i, in as many steps as it needs.
func (c *cutter) cut(i int, h hole, depth int) {
	for piece := range slices.Chunk(value.View(c.text[c.literal:i]), maxLiteral) {
		if c.unfit = c.unfit || len(c.steps) == maxLayout; c.unfit {
			return
		}
		var literal, mask [maxLiteral]byte
		for n := range copy(literal[:], piece) {
			mask[n] = 0xff
		}
		st := step{size: uint8(len(piece)), endsString: len(c.steps) > 0 && c.steps[len(c.steps)-1].hole == stringHole}
		for half := range st.literal {
			st.literal[half], st.mask[half] = binary.LittleEndian.Uint64(literal[8*half:]), binary.LittleEndian.Uint64(mask[8*half:])
		}
		c.steps = append(c.steps, st)
	}
	last := &c.steps[len(c.steps)-1]
	last.hole, last.depth = h, uint8(depth)
}

// here returns the place of position i, which is in the current literal or just after it.
func (c *cutter) here(i int) place { return place{uint16(len(c.steps)), uint16(i - c.literal)} }

func (c *cutter) space(i int) int {
	end := c.skipSpace(i)
	c.loose = c.loose || end > i
	return end
}

// object returns the end of the record at i, or any position once the layout is unfit.
func (c *cutter) object(i, depth int) int {
	for i = c.space(i + 1); !c.unfit && c.text[i] != '}'; {
		if c.text[i] == ',' {
			i = c.space(i + 1)
		}
		key, afterKey := c.quoted(i, true)
		// A literal is not checked for UTF-8 again, and a member's key is taken from the text, and marks its place there.
		c.unfit = c.unfit || !key.IsPlain() || c.badUTF8 || key.Str() == ""
		m := member{class: value.ClassOf(key.Str()), keySize: len(key.Str()), start: c.here(i)}
		i = c.space(c.space(afterKey) + 1)
		m.value = c.here(i)
		i = c.element(i, depth)
		if m.end = c.here(i); depth == 1 {
			c.members, c.keys = append(c.members, m), append(c.keys, key.Str())
		}
		i = c.space(i)
	}
	return min(i+1, len(c.text))
}

func (c *cutter) element(i, depth int) (end int) {
	switch first := c.text[i]; {
	case first == '{' && depth < maxInlining:
		return c.object(i, depth+1)
	case first == '"':
		_, end = c.quoted(i, false)
		c.cut(i+1, stringHole, depth)
		c.literal = end - 1
	default:
		_, end = c.value(i, depth, false)
		c.cut(i, valueHole, depth)
		c.literal = end
	}
	return end
}
