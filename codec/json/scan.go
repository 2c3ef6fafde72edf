package json

import (
	"fmt"
	"math"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/codec/vector"
)

// SyntaxError says why a text is not JSON.
type SyntaxError struct {
	Message string
	Offset  int // in bytes, from 0
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset+1, e.Message)
}

// scanner is the span index. Its methods take the position of what they read and return the
// position after it, or failed.
type scanner struct {
	text   string
	marks  []byte
	arena  *value.Arena
	limits codec.Limits
	format *value.Format
	deep   bool    // build every level, not only the first
	memory *memory // nil for a scanner of one document

	spaces     int  // runs of white space so far: a span is compact if this did not change within it
	badUTF8    bool // some string needs repair
	fault      string
	faultAt    int
	lastFields int // of the last document, as a guess at the next one's
}

// memory is what a decoder has learned from the documents so far.
type memory struct {
	habits  value.Habits
	layouts layouts
}

const (
	failed  = -1
	tooDeep = "too deep"
)

// source is the format of containers that wait as JSON text. Its functions cannot name it, which
// would be an initialisation cycle, so they take it from the container.
var source = value.Format{ExpandRecord: expandRecord, ExpandArray: expandArray}

// Format returns the format of containers that are JSON text.
func Format() *value.Format { return &source }

// expansion returns a scanner for validated text. It builds all levels at once, so that no byte
// is scanned more than twice however deep the document is.
func expansion(arena *value.Arena, format *value.Format, text string) scanner {
	marks := arena.Alloc(vector.MarksSize(len(text)))
	mark(marks, text)
	return scanner{text: text, marks: marks, arena: arena, format: format, deep: true, limits: codec.Limits{Depth: math.MaxInt}}
}

func expandRecord(r *value.Record, text string) {
	s := expansion(r.Arena(), r.Format(), text)
	s.members(0, 1, r, value.AllKeys)
}

func expandArray(a *value.Array, text string) {
	s := expansion(a.Arena(), a.Format(), text)
	s.items(0, 1, a)
}

func (s *scanner) load(text string) {
	if size := vector.MarksSize(len(text)); size > len(s.marks) {
		s.marks = make([]byte, size+size/4)
	}
	mark(s.marks, text)
	s.text, s.format, s.badUTF8, s.fault = text, &source, false, ""
}

// document decodes a text that holds one value, or only white space.
func (s *scanner) document(text string) (v value.Value, repaired bool, err error) {
	s.load(text)
	i := s.skipSpace(0)
	if i == len(text) {
		return v, false, codec.ErrNoEvent
	}
	if v, i = s.value(i, 0, true); i != failed && i < len(text) {
		if i = s.skipSpace(i); i < len(text) {
			i = s.fail(i, "the end of the document")
		}
	}
	switch {
	case i == failed:
		return value.Value{}, false, s.explain()
	case s.badUTF8:
		text, _ = s.arena.ValidUTF8(text)
		v, _, err = s.document(text)
		return v, true, err
	default:
		return v, false, nil
	}
}

func (s *scanner) fail(i int, expected string) int {
	s.fault, s.faultAt = expected, i
	return failed
}

func (s *scanner) explain() error {
	if s.fault == tooDeep {
		return s.limits.TooDeep()
	}
	found := "the end"
	if s.faultAt < len(s.text) {
		r, _ := utf8.DecodeRuneInString(s.text[s.faultAt:])
		found = fmt.Sprintf("%q", r)
	}
	return &SyntaxError{Message: "expected " + s.fault + ", found " + found, Offset: s.faultAt}
}

// at returns the byte at i, or 0 past the end.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func (s *scanner) skipSpace(i int) int {
	for isSpace(at(s.text, i)) {
		i++
		s.spaces++
	}
	return i
}

// value reads any value inside depth containers. Unless build is set it only validates.
func (s *scanner) value(i, depth int, build bool) (value.Value, int) {
	text := s.text
	switch at(text, i) {
	case '"':
		return s.quoted(i, build)
	case '{', '[':
		return s.container(i, depth+1, build)
	case 't':
		if len(text)-i >= 4 && text[i:i+4] == "true" {
			return value.Bool(true), i + 4
		}
	case 'f':
		if len(text)-i >= 5 && text[i:i+5] == "false" {
			return value.Bool(false), i + 5
		}
	case 'n':
		if len(text)-i >= 4 && text[i:i+4] == "null" {
			return value.Null(), i + 4
		}
	default:
		return s.number(i)
	}
	return value.Value{}, s.fail(i, "a value")
}

func (s *scanner) container(start, depth int, build bool) (v value.Value, end int) {
	if depth > s.limits.Depth {
		return v, s.fail(start, tooDeep)
	}
	isRecord, spaces := s.text[start] == '{', s.spaces
	switch now := build && (s.deep || depth == 1); {
	case now && isRecord:
		return s.record(start, depth)
	case now:
		array := s.arena.NewArray(0)
		if end = s.items(start, depth, array); end != failed {
			array.SetSource(s.source(start, end, spaces))
		}
		return array.Value(), end
	case isRecord:
		if end = s.members(start, depth, nil, 0); build && end != failed {
			v = s.arena.LazyRecord(s.source(start, end, spaces))
		}
	default:
		if end = s.items(start, depth, nil); build && end != failed {
			v = s.arena.LazyArray(s.source(start, end, spaces))
		}
	}
	return v, end
}

// source returns the text of a container, before which there had been the given white space.
func (s *scanner) source(start, end, spaces int) value.Source {
	return value.Source{Text: s.text[start:end], Format: s.format, Verbatim: spaces == s.spaces}
}

func (s *scanner) record(start, depth int) (value.Value, int) {
	room, wanted, spaces, end := 0, value.AllKeys, s.spaces, failed
	if depth == 1 {
		room = min(s.lastFields, len(s.text)/4) + 4
	}
	r := s.arena.NewRecord(room)
	memory := s.memory
	if depth > 1 {
		memory = nil
	}
	if memory != nil {
		wanted = memory.habits.Wanted()
		end = memory.layouts.match(s, start, r, wanted)
	}
	if end == failed {
		s.spaces = spaces
		if end = s.members(start, depth, r, wanted); end == failed {
			return value.Value{}, failed
		}
		if memory != nil {
			memory.layouts.missed(s, start)
		}
	}
	if depth == 1 {
		s.lastFields = len(r.Members())
	}
	if r.SetSource(s.source(start, end, spaces)); wanted != value.AllKeys {
		r.SetGlimpsed(&memory.habits, wanted)
	}
	return r.Value(), end
}

// members reads the object at i, and adds the members of the wanted classes to r. It handles
// compact text and plain strings without a call.
func (s *scanner) members(i, depth int, r *value.Record, wanted value.KeyClasses) int {
	text, marks := s.text, vector.MarksIn(s.marks)
	if i = s.skipSpace(i + 1); at(text, i) == '}' {
		return i + 1
	}
	for {
		if at(text, i) != '"' {
			if i = s.skipSpace(i); at(text, i) != '"' {
				return s.fail(i, "a key in double quotes")
			}
		}
		start, spaces, plainKey := i, s.spaces, true
		var key string
		if i = marks.Next(i + 1); at(text, i) == '"' {
			key = text[start+1 : i]
			i++
		} else {
			var k value.Value
			if k, i = s.quoted(start, wanted != 0); i == failed {
				return failed
			}
			key, plainKey = k.Str(), k.IsPlain()
		}
		if at(text, i) != ':' {
			if i = s.skipSpace(i); at(text, i) != ':' {
				return s.fail(i, "`:`")
			}
		}
		i++
		c := at(text, i)
		if c <= ' ' {
			i = s.skipSpace(i)
			c = at(text, i)
		}

		var v value.Value
		end, class := len(text), wanted
		if wanted != 0 {
			class &= value.ClassOf(key)
		}
		if c == '"' {
			end = marks.Next(i + 1)
		}
		if at(text, end) == '"' {
			v, i = value.PlainString(text[i+1:end]), end+1
		} else if v, i = s.value(i, depth, class != 0); i == failed {
			return failed
		}
		switch {
		case class == 0:
		case !plainKey:
			r.AddDecoded(key, v)
		case spaces == s.spaces:
			r.AddMember(key, class, v, i-start)
		default:
			r.AddMember(key, class, v, 0)
		}

		if at(text, i) != ',' {
			if i = s.skipSpace(i); at(text, i) == '}' {
				return i + 1
			} else if at(text, i) != ',' {
				return s.fail(i, "`,` or `}`")
			}
		}
		i++
	}
}

// items reads the array at i into a, which is nil to only validate.
func (s *scanner) items(i, depth int, a *value.Array) int {
	if i = s.skipSpace(i + 1); at(s.text, i) == ']' {
		return i + 1
	}
	for {
		var v value.Value
		end := len(s.text)
		if at(s.text, i) == '"' {
			end = vector.MarksIn(s.marks).Next(i + 1)
		}
		if at(s.text, end) == '"' {
			v, i = value.PlainString(s.text[i+1:end]), end+1
		} else if v, i = s.value(i, depth, a != nil); i == failed {
			return failed
		}
		if a != nil {
			a.AppendDecoded(v)
		}
		switch i = s.skipSpace(i); at(s.text, i) {
		case ',':
			i = s.skipSpace(i + 1)
		case ']':
			return i + 1
		default:
			return s.fail(i, "`,` or `]`")
		}
	}
}
