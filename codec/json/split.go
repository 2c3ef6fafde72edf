package json

import (
	"bytes"

	"temblor/codec"
	"temblor/codec/value"
)

// splitter finds documents that follow one another, with or without white space between them.
//
// A document may span lines, so a broken one shows only by what comes after it: a line break
// inside a string, a wrong bracket, or a line that opens a container where none can stand. The
// splitter then cuts at the first line that could begin a document, and leaves the error to the
// decoder. In JSON Lines a malformed line so costs only itself.
type splitter struct {
	limits  codec.Limits
	marks   []byte
	longest int // of the recent documents

	// The document in progress.
	seen     int
	open     []byte // its unclosed brackets
	last     byte   // its last byte outside white space and the inside of strings
	restart  int    // its first later line that starts with a bracket
	newLine  bool
	inString bool
	broken   bool // it ends with its line
}

func (s *splitter) Reset() {
	*s = splitter{limits: s.limits, marks: s.marks, longest: s.longest, open: s.open[:0]}
}

func (s *splitter) Split(data []byte, atEnd bool) (int, []byte, error) {
	if s.seen == 0 {
		if blank := len(data) - len(bytes.TrimLeft(data, " \t\r\n")); blank > 0 {
			return blank, nil, nil
		}
		if end := s.wholeContainer(data); end > 0 {
			return end, data[:end], nil
		}
	}
	end := s.advance(data)
	if end == 0 && atEnd {
		if end = s.restart; end == 0 {
			end = len(data)
		}
	}
	if end == 0 {
		return 0, nil, nil
	}
	s.Reset()
	s.longest = end
	return end, bytes.TrimRight(data[:end], " \t\r\n"), nil
}

// wholeContainer is the quick way: it returns the end of a valid container of the usual size, or 0.
func (s *splitter) wholeContainer(data []byte) int {
	const maxWindow = 16 << 10 // bounds the marks that an idle stream keeps
	if len(data) == 0 || data[0]|0x20 != '{' {
		return 0
	}
	scan := scanner{limits: s.limits, marks: s.marks}
	scan.load(value.Borrow(data[:min(len(data), 2*s.longest+256, maxWindow)]))
	s.marks = scan.marks
	_, end := scan.container(0, 1, false)
	s.longest = max(end, s.longest-s.longest/16)
	return max(end, 0)
}

// advance returns the end of the document, or 0 if it is not in data yet.
func (s *splitter) advance(data []byte) int {
	for text := value.Borrow(data); s.seen < len(data); s.seen++ {
		switch c := data[s.seen]; {
		case s.broken:
			if c == '\n' {
				return s.cut()
			}
		case s.inString:
			if s.seen = nextSpecial(text, s.seen); s.seen == len(data) {
				return 0
			}
			switch data[s.seen] {
			case '\n':
				return s.cut()
			case '\\':
				if s.seen+1 == len(data) {
					return 0
				}
				if data[s.seen+1] != '\n' {
					s.seen++
				}
			case '"':
				if s.inString = false; len(s.open) == 0 {
					return s.seen + 1
				}
			}
		case len(s.open) == 0 && s.seen > 0:
			if isSpace(c) || c == '"' || c|0x20 == '{' {
				if s.broken = !isScalar(text[:s.seen]); !s.broken || c == '\n' {
					return s.seen
				}
			}
		case isSpace(c):
			s.newLine = s.newLine || c == '\n'
		default:
			if end := s.token(c, s.seen > 0 && data[s.seen-1] == '\n'); end > 0 {
				return end
			}
			s.last, s.newLine = c, false
		}
	}
	return 0
}

// token takes a byte between strings, and returns the end of the document if it shows it.
func (s *splitter) token(c byte, startsLine bool) int {
	depth := len(s.open)
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		if startsLine && s.restart == 0 {
			s.restart = s.seen
		}
		allowed := depth == 0 || s.last == ':' || s.open[depth-1] == '[' && (s.last == '[' || s.last == ',')
		if !allowed && s.newLine {
			return s.cut()
		}
		s.open, s.broken = append(s.open, c), !allowed || depth == s.limits.Depth
	case '}', ']':
		if s.broken = depth == 0 || s.open[depth-1] != c-2; s.broken {
			break
		}
		if s.open = s.open[:depth-1]; depth == 1 {
			return s.seen + 1
		}
	}
	return 0
}

// cut ends a broken document.
func (s *splitter) cut() int {
	if s.restart > 0 {
		return s.restart
	}
	return s.seen
}

func isScalar(word string) bool {
	scan := scanner{text: word}
	_, end := scan.value(0, 0, false)
	return end == len(word)
}
