package json

import (
	"encoding/binary"
	"unsafe"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// layouts speeds up the documents of a stream, most of which differ only in their values.
//
// A layout is a document with its strings, numbers and arrays cut out: runs of literal text with a
// hole after each. It was cut from a valid document, so one that has the same literals and valid
// values in the holes is valid too, and comparing is much quicker than parsing. The known layouts
// form a tree that forks where they differ. Any other document is left to the scanner.
type layouts struct {
	// steps has the tree's branches, each in one piece. The first step is the root.
	steps []step
	ends  []ending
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
	ending        uint16 // in a last step: its place in layouts.ends
}

const maxLiteral = 16

type hole uint8

const (
	noHole     hole = iota
	stringHole      // the literal has the opening quote
	valueHole
	lastStep
)

func (st *step) fits(b *[maxLiteral]byte) bool {
	return (binary.LittleEndian.Uint64(b[:])^st.literal[0])&st.mask[0]|(binary.LittleEndian.Uint64(b[8:])^st.literal[1])&st.mask[1] == 0
}

// stride takes steps from i on, the first of them a layout's nth, for as long as they fit and hold
// only the commonest scalars, arrays of plain strings, and strings, which it takes to end at their first mark. It is the inner
// loop, and makes no calls so that it stays in registers.
//
//go:noinline
func stride(text string, marks vector.Marks, i int, st *step, n, maxDepth int, starts *[maxLayout]uint32) (reached, end int) {
	// Every branch ends in a last step, so st stays within it.
	for ; i+maxLiteral < len(text); st, n = (*step)(unsafe.Add(unsafe.Pointer(st), unsafe.Sizeof(*st))), n+1 {
		if !st.fits((*[maxLiteral]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))) {
			break
		}
		starts[uint(n)%maxLayout] = uint32(i)
		from := i + int(st.size)
		if st.hole == stringHole {
			i = marks.Next(from)
			continue
		} else if st.hole == noHole {
			i = from
			continue
		} else if st.hole == lastStep || from+8 > len(text) {
			break
		}

		const null, isTrue, isFalse = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24, 't' | 'r'<<8 | 'u'<<16 | 'e'<<24, 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
		word := binary.LittleEndian.Uint64(value.View(text)[from:])
		if byte(word) >= 'f' {
			// Which of true and false comes is not to be predicted.
			size := len("true")*(oneIf(uint32(word) == null)|oneIf(uint32(word) == isTrue)) | len("false")*oneIf(word<<24 == isFalse<<24)
			if size == 0 {
				break
			}
			i = from + size
			continue
		}
		if uint16(word) == '['|'"'<<8 && int(st.depth) < maxDepth {
			to := marks.Next(from + 2)
			for to+3 < len(text) && text[to:to+3] == `","` {
				to = marks.Next(to + 3)
			}
			if to+2 > len(text) || text[to:to+2] != `"]` {
				break
			}
			i = to + 2
			continue
		}
		to := from + vector.LeadingDigits(word)
		if to == from+8 {
			to = skipDigits(text, to)
		}
		if uint(to-from-1) >= sureFloat || byte(word) == '0' && to > from+1 {
			break
		}
		if to+9 <= len(text) && text[to] == '.' {
			places := vector.LeadingDigits(binary.LittleEndian.Uint64(value.View(text)[to+1:]))
			if places == 0 {
				break
			}
			if to += 1 + places; places == 8 {
				to = skipDigits(text, to)
			}
		}
		if c := at(text, to); c != ',' && c != '}' {
			break
		}
		i = to
	}
	return n, i
}

func oneIf(holds bool) (n int) {
	if holds {
		n = 1
	}
	return n
}

// match reads the record at i as members does, if it has a known layout. If not, it adds nothing to r.
func (l *layouts) match(s *scanner, i int, r *value.Record, wanted value.KeyClasses) int {
	if len(l.steps) == 0 {
		return failed
	}
	text, marks, spaces, plain := s.text, vector.MarksIn(s.marks), s.spaces, true
	for next, n := 0, 0; ; {
		from := n
		n, i = stride(text, marks, i, &l.steps[next], n, s.limits.Depth, &l.starts)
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
			i = marks.Next(i)
		case valueHole:
			if _, i = s.value(i, int(st.depth), false); i == failed {
				return failed
			}
			plain = plain && text[i-1] != '"'
		case lastStep:
			if l.debt = max(l.debt-1, 0); st.loose {
				s.spaces++
			}
			l.build(s, &l.ends[st.ending], r, wanted, plain, spaces == s.spaces)
			return i
		}
	}
}

// takes is fits for any position, and leaves a value to a fork if it may be one that goes on into it.
func (st *step) takes(text string, i int) bool {
	if (wordAt(text, i)^st.literal[0])&st.mask[0] != 0 || st.size > 8 && (wordAt(text, i+8)^st.literal[1])&st.mask[1] != 0 {
		return false
	}
	if st.hole != valueHole || st.fork == 0 {
		return true
	}
	c := at(text, i+int(st.size))
	return c != '"' && c != '{' && c > ' '
}

// wordAt returns the eight bytes from i on, with zeros past the end of text. No literal has a zero.
func wordAt(text string, i int) uint64 {
	if len(text) < 8 {
		return 0 // too short to be worth a layout
	}
	from := min(i, len(text)-8)
	return binary.LittleEndian.Uint64(value.View(text)[from:]) >> (8 * uint(i-from))
}

// missed is told of a valid record at i that match did not take.
func (l *layouts) missed(s *scanner, i int) {
	switch l.debt += missCost; {
	case l.rest > 0:
		l.rest, l.debt = l.rest-1, 0
	case l.debt > maxDebt:
		l.steps, l.ends, l.debt, l.rest = l.steps[:0], nil, 0, restFor
	case len(l.steps) < maxSteps:
		l.learn(s, i)
	}
}
