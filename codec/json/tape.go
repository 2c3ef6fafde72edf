package json

import (
	"strings"
	"unicode/utf8"

	"github.com/minio/simdjson-go"

	"temblor/codec/value"
)

// tape decodes with simdjson-go. It declines whatever that library fails on or is known to get
// wrong, which leaves the verdict, and the error message, to the span index.
type tape struct {
	// reusable is a by-value copy of a successful result: a failed parse would lose the original's buffers.
	reusable simdjson.ParsedJson
	borrow   simdjson.ParserOption

	words   []uint64
	decoded string // the strings that had escapes
	cursor  int    // follows the tape through the text, to find the digits of numbers
	scanner *scanner
}

func newTape() *tape {
	if !simdjson.SupportedCPU() {
		return nil
	}
	return &tape{borrow: simdjson.WithCopyStrings(false)}
}

// suitsTape leaves small documents to the span index: the library's fixed cost alone exceeds its time.
func suitsTape(text string) bool { return len(text) >= 1024 }

func (t *tape) decode(text string, s *scanner) (v value.Value, ok bool) {
	// The library takes Unicode space around a document, junk after a NUL, and bad UTF-8 and \u escapes.
	if len(text) < 2 || text[0]|0x20 != '{' || text[len(text)-1]|0x20 != '}' ||
		strings.IndexByte(text, 0) >= 0 || strings.Contains(text, `\u`) || !utf8.ValidString(text) {
		return v, false
	}
	parsed, err := simdjson.Parse(value.View(text), &t.reusable, t.borrow)
	if err != nil {
		return v, false
	}
	t.reusable = *parsed
	s.text = text
	t.words, t.decoded, t.cursor, t.scanner = parsed.Tape, s.arena.Copy(value.Borrow(parsed.Strings.B)), 0, s
	v, next := t.value(1, 1)
	return v, next == len(t.words)-1
}

// value builds the value at word i and returns the word after it, or failed.
func (t *tape) value(i, depth int) (value.Value, int) {
	s := t.scanner
	switch tag := t.tag(i); tag {
	case simdjson.TagString:
		return t.text(i), i + 2
	case simdjson.TagInteger, simdjson.TagUint, simdjson.TagFloat:
		// The tape has lost the digits, and the library lets leading zeros through.
		for c := s.text[t.cursor]; c != '-' && c-'0' > 9; c = s.text[t.cursor] {
			t.cursor++
		}
		v, end := s.number(t.cursor)
		if c := at(s.text, end); !isSpace(c) && c != ',' && c|0x20 != '}' {
			return v, failed
		}
		t.cursor = end
		return v, i + 2
	case simdjson.TagBoolTrue, simdjson.TagBoolFalse:
		return value.Bool(tag == simdjson.TagBoolTrue), i + 1
	case simdjson.TagNull:
		return value.Null(), i + 1
	case simdjson.TagObjectStart, simdjson.TagArrayStart:
		if depth > s.limits.Depth {
			return value.Value{}, failed
		}
		if tag == simdjson.TagArrayStart {
			return t.array(i+1, depth)
		}
		return t.record(i+1, depth)
	default:
		return value.Value{}, failed
	}
}

func (t *tape) tag(i int) simdjson.Tag { return simdjson.Tag(t.words[i] >> simdjson.JSONTAGOFFSET) }

func (t *tape) record(i, depth int) (value.Value, int) {
	r := t.scanner.arena.NewRecord(0)
	for t.tag(i) != simdjson.TagObjectEnd {
		key := t.text(i)
		var v value.Value
		if v, i = t.value(i+2, depth+1); i == failed {
			return v, failed
		}
		r.AddDecoded(key.Str(), v)
	}
	return r.Value(), i + 1
}

func (t *tape) array(i, depth int) (value.Value, int) {
	a := t.scanner.arena.NewArray(0)
	for t.tag(i) != simdjson.TagArrayEnd {
		var v value.Value
		if v, i = t.value(i, depth+1); i == failed {
			return v, failed
		}
		a.AppendDecoded(v)
	}
	return a.Value(), i + 1
}

func (t *tape) text(i int) value.Value {
	offset, size := int(t.words[i]&simdjson.STRINGBUFMASK), int(t.words[i+1])
	text := t.scanner.text
	if t.words[i]&simdjson.STRINGBUFBIT == 0 {
		t.cursor = offset + size + 1
		return value.PlainString(text[offset : offset+size])
	}
	decoded := t.decoded[offset : offset+size]
	// Each escape but \u stands for one byte, so the string is at least as long in the text.
	t.cursor += strings.IndexByte(text[t.cursor:], '"') + size + 1
	for {
		t.cursor += strings.IndexByte(text[t.cursor:], '"') + 1
		if before := text[:t.cursor-1]; (len(before)-len(strings.TrimRight(before, `\`)))%2 == 0 {
			return value.String(decoded)
		}
	}
}
