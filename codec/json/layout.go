package json

import (
	"encoding/binary"
	"unsafe"

	"temblor/codec/value"
)

// layouts speeds up the documents of a stream, most of which differ only in their values.
//
// A layout is a document with its strings, numbers and arrays cut out: runs of literal text with a
// hole after each. It was cut from a valid document, so one that has the same literals and valid
// values in the holes is valid too, and comparing is much quicker than parsing. The known layouts
// form a tree that forks where they differ. Any other document is left to the scanner.
type layouts struct {
	// steps has the tree's branches, each in one piece. The first step is the root.
	steps   []step
	members []member
	// starts has where each step of the current match began.
	starts [maxLayout]uint32
	// Misses run up debt. Too much of it forgets the layouts, and does without for a while.
	debt, rest int
}

const (
	maxLayout   = 512 // steps
	maxSteps    = 2048
	maxForks    = 8
	maxInlining = 6 // deeper records are holes

	missCost = 3
	maxDebt  = 256
	restFor  = 50_000 // documents
)

// step is a piece of literal text and the hole after it.
type step struct {
	literal, mask [2]uint64
	size          uint8
	hole          hole
	depth         uint8  // of the containers round the hole
	endsString    bool   // the literal starts with the closing quote of a string's hole
	loose         bool   // in a last step: the layout has white space
	fork          uint16 // the step to try in this one's place, or 0
	from, to      uint16 // in a last step: the layout's members
}

const maxLiteral = 16

type hole uint8

const (
	noHole     hole = iota
	stringHole      // the literal has the opening quote
	valueHole
	lastStep
)

// member is a top-level member of a layout.
type member struct {
	class             value.KeyClasses
	keySize           int
	start, value, end place
}

// place is an offset from where a layout's nth step began.
type place struct{ n, offset uint16 }

func (st *step) fits(b *[maxLiteral]byte) bool {
	return (binary.LittleEndian.Uint64(b[:])^st.literal[0])&st.mask[0]|(binary.LittleEndian.Uint64(b[8:])^st.literal[1])&st.mask[1] == 0
}

// stride takes steps from i on, the first of them a layout's nth, for as long as they fit and hold
// only the commonest scalars and strings, which it takes to end at their first mark. It is the inner
// loop, and makes no calls so that it stays in registers.
func stride(text string, marks *byte, i int, st *step, n int, starts *[maxLayout]uint32) (reached, end int) {
	// Every branch ends in a last step, so st stays within it.
	for ; i+maxLiteral < len(text); st, n = (*step)(unsafe.Add(unsafe.Pointer(st), unsafe.Sizeof(*st))), n+1 {
		if !st.fits((*[maxLiteral]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))) {
			break
		}
		starts[uint(n)%maxLayout] = uint32(i)
		from := i + int(st.size)
		if st.hole == stringHole {
			i = nextMark(marks, from)
			continue
		} else if st.hole == noHole {
			i = from
			continue
		} else if st.hole == lastStep || from+8 > len(text) {
			break
		}

		const null, isTrue, isFalse = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24, 't' | 'r'<<8 | 'u'<<16 | 'e'<<24, 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
		word := binary.LittleEndian.Uint64(value.View(text)[from:])
		if uint32(word) == null || uint32(word) == isTrue {
			i = from + len("null")
			continue
		} else if word<<24 == isFalse<<24 {
			i = from + len("false")
			continue
		}
		to := skipDigits(text, from)
		if uint(to-from-1) >= sureFloat || byte(word) == '0' && to > from+1 {
			break
		}
		if at(text, to) == '.' && at(text, to+1)-'0' <= 9 {
			to = skipDigits(text, to+2)
		}
		if c := at(text, to); c != ',' && c != '}' {
			break
		}
		i = to
	}
	return n, i
}

// match reads the record at i as members does, if it has a known layout. If not, it adds nothing to r.
func (l *layouts) match(s *scanner, i int, r *value.Record, wanted value.KeyClasses) int {
	if len(l.steps) == 0 {
		return failed
	}
	text, marks, spaces, plain := s.text, &s.marks[0], s.spaces, true
	for next, n := 0, 0; ; {
		from := n
		n, i = stride(text, marks, i, &l.steps[next], n, &l.starts)
		next += n - from
		st := &l.steps[next]
		if st.endsString && at(text, i) != '"' {
			// The string goes on past its first mark; quoted does not look at the byte that it is told is the quote.
			if _, i = s.quoted(i-1, false); i == failed {
				return failed
			}
			i, plain = i-1, false
		}
		if !st.takes(text, i) {
			if next = int(st.fork); next == 0 {
				return failed
			}
			continue
		}
		l.starts[n], next, n, i = uint32(i), next+1, n+1, i+int(st.size)
		switch st.hole {
		case noHole:
		case stringHole:
			i = nextMark(marks, i)
		case valueHole:
			if _, i = s.value(i, int(st.depth), false); i == failed {
				return failed
			}
			plain = plain && text[i-1] != '"'
		case lastStep:
			if l.debt = max(l.debt-1, 0); st.loose {
				s.spaces++
			}
			l.build(s, l.members[st.from:st.to], r, wanted, plain, spaces == s.spaces)
			return i
		}
	}
}

// takes is fits for any position, and leaves a value to a fork if it may be one that goes on into it.
func (st *step) takes(text string, i int) bool {
	if i+maxLiteral >= len(text) {
		var tail [maxLiteral]byte // no literal has a zero byte
		copy(tail[:], text[i:])
		if !st.fits(&tail) {
			return false
		}
	} else if !st.fits((*[maxLiteral]byte)(value.View(text)[i:])) {
		return false
	}
	if st.hole != valueHole || st.fork == 0 {
		return true
	}
	c := at(text, i+int(st.size))
	return c != '"' && c != '{' && c > ' '
}

func (l *layouts) at(p place) int { return int(l.starts[p.n%maxLayout]) + int(p.offset) }

func (l *layouts) build(s *scanner, members []member, r *value.Record, wanted value.KeyClasses, plain, compact bool) {
	text, runs := s.text, compact && s.memory.habits.WantsRuns()
	for i := 0; i < len(members); i++ {
		m := &members[i]
		if m.class&wanted == 0 {
			for i+1 < len(members) && members[i+1].class&wanted == 0 {
				i++
			}
			if start := l.at(m.start); runs {
				r.AddRun(text[start+1:start+1+m.keySize], l.at(members[i].end)-start)
			}
			continue
		}
		start, from, end := l.at(m.start), l.at(m.value), l.at(m.end)
		var v value.Value
		switch c := text[from]; {
		case c == '"' && plain:
			v = value.PlainString(text[from+1 : end-1])
		case c == '{':
			v = s.arena.LazyRecord(value.Source{Text: text[from:end], Format: s.format, Verbatim: compact})
		case c == '[':
			v = s.arena.LazyArray(value.Source{Text: text[from:end], Format: s.format, Verbatim: compact})
		default:
			v, _ = s.value(from, 1, true)
		}
		if !compact {
			end = start
		}
		r.AddMember(text[start+1:start+1+m.keySize], m.class, v, end-start)
	}
}

// missed is told of a valid record at i that match did not take.
func (l *layouts) missed(s *scanner, i int) {
	switch l.debt += missCost; {
	case l.rest > 0:
		l.rest, l.debt = l.rest-1, 0
	case l.debt > maxDebt:
		l.steps, l.members, l.debt, l.rest = l.steps[:0], l.members[:0], 0, restFor
	case len(l.steps) < maxSteps:
		l.learn(s, i)
	}
}
