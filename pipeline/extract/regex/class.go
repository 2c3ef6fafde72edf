package regex

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// byteSet holds the first bytes of characters, and endOfText. It never holds a continuation byte,
// so a position whose byte is in a set lies between characters.
type byteSet [5]uint64

const endOfText = 256

var anyStart = byteSet{^uint64(0), ^uint64(0), 0, ^uint64(0), 1}

func (s *byteSet) add(b int) { s[b>>6] |= 1 << (b & 63) }

func (s *byteSet) holds(text string, pos int) bool {
	if uint(pos) >= uint(len(text)) {
		return s[endOfText>>6] != 0
	}
	b := text[pos]
	return s[b>>6]>>(b&63)&1 != 0
}

func (s byteSet) union(other byteSet) byteSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

func (s byteSet) overlaps(other byteSet) bool {
	return s[0]&other[0]|s[1]&other[1]|s[3]&other[3] != 0
}

// class is a set of characters.
type class struct {
	// passes says which bytes are part of a member, whatever their neighbours.
	passes [256]bool
	// wide is the pairs of bounds, if only some of the characters beyond ASCII are members.
	wide []rune
	// stop is the one character that is not a member, or one of the constants below.
	stop   int
	starts byteSet
	// ends is the bytes that do not pass.
	ends *vector.Set
}

const (
	manyStops = -1
	noStop    = -2
)

func newClass(ranges []rune) *class {
	c := &class{stop: noStop}
	for i := 0; i < len(ranges); i += 2 {
		low, high := ranges[i], ranges[i+1]
		for r := low; r <= min(high, unicode.MaxASCII); r++ {
			c.passes[r] = true
			c.starts.add(int(r))
		}
		if high > unicode.MaxASCII {
			c.wide, c.starts[3] = ranges, anyStart[3]
		}
		if low <= utf8.RuneSelf && high == unicode.MaxRune {
			c.wide = nil
			for b := utf8.RuneSelf; b < len(c.passes); b++ {
				c.passes[b] = true
			}
		}
	}
	for b, passes := range c.passes {
		switch {
		case passes:
		case c.stop == noStop:
			c.stop = b
		default:
			c.stop = manyStops
		}
	}
	c.ends = vector.NewSet(func(b byte) bool { return !c.passes[b] })
	return c
}

func inRanges(ranges []rune, r rune) bool {
	i, isBound := slices.BinarySearch(ranges, r)
	return isBound || i%2 == 1
}

// width returns the bytes in the character at pos if it is a member, else 0.
func (c *class) width(text string, pos int) int {
	if uint(pos) >= uint(len(text)) {
		return 0
	}
	if b := text[pos]; b < utf8.RuneSelf {
		if c.passes[b] {
			return 1
		}
		return 0
	}
	if r, size := utf8.DecodeRuneInString(text[pos:]); c.passes[utf8.RuneSelf] || inRanges(c.wide, r) {
		return size
	}
	return 0
}

// take passes at most limit members, and returns where it stopped and how many it passed.
func (c *class) take(text string, pos, limit int) (end, count int) {
	for ; count < limit && pos < len(text); count++ {
		if b := text[pos]; b < utf8.RuneSelf && c.passes[b] {
			pos++
			continue
		}
		size := c.width(text, pos)
		if size == 0 {
			break
		}
		pos += size
	}
	return pos, count
}

// span returns the end of the run of members from pos.
func (c *class) span(text string, pos int) int {
	if c.stop == noStop {
		return len(text)
	}
	for {
		if pos += c.ends.Index(text[pos:]); pos >= len(text) || text[pos] < utf8.RuneSelf {
			return pos
		}
		size := c.width(text, pos)
		if size == 0 {
			return pos
		}
		pos += size
	}
}

func load64(text string, pos int) uint64 {
	return binary.LittleEndian.Uint64(value.View(text)[pos:])
}

// indexByteFrom returns the position of the next b, or the length of the text.
func indexByteFrom(text string, pos int, b byte) int {
	if i := strings.IndexByte(text[pos:], b); i >= 0 {
		return pos + i
	}
	return len(text)
}

// literal is fixed text, which may be empty.
type literal struct {
	word, mask uint64 // its first eight bytes
	text       string
}

func newLiteral(text string) literal {
	l := literal{text: text}
	for i := range min(len(text), 8) {
		l.word |= uint64(text[i]) << (8 * i)
		l.mask |= 0xff << (8 * i)
	}
	return l
}

// satisfied reports whether one condition of no width holds at pos.
func satisfied(condition syntax.EmptyOp, text string, pos int) bool {
	switch condition {
	case syntax.EmptyBeginText:
		return pos == 0
	case syntax.EmptyEndText:
		return pos == len(text)
	case syntax.EmptyBeginLine:
		return pos == 0 || text[pos-1] == '\n'
	case syntax.EmptyEndLine:
		return pos == len(text) || text[pos] == '\n'
	default:
		before, _ := utf8.DecodeLastRuneInString(text[:pos])
		after, _ := utf8.DecodeRuneInString(text[pos:])
		boundary := (pos > 0 && isWord(before)) != (pos < len(text) && isWord(after))
		return boundary == (condition == syntax.EmptyWordBoundary)
	}
}

func isWord(r rune) bool {
	if r < utf8.RuneSelf {
		return syntax.IsWordChar(r)
	}
	return inRanges(wordRanges(), r)
}
