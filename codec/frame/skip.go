package frame

import (
	"bytes"

	"temblor/codec"
)

// Skipper finds the end of a frame that is too large to keep. A codec.Splitter may also be a
// Skipper. Without one, JSON and YAML are skipped to the end of the document, other text to the
// end of the line, and anything else to the end of the stream.
type Skipper interface {
	// Skip follows a Reset, and is given the frame from its first byte on, a piece at a time and
	// none of it twice. It returns how much of data belongs to the frame, and whether that ends it.
	// Another Reset follows the end.
	Skip(data []byte) (consumed int, ended bool)
}

// newSkipper returns nil if the end of a frame cannot be found.
func newSkipper(split codec.Splitter, traits *codec.Traits) Skipper {
	switch own, ok := split.(Skipper); {
	case ok:
		return own
	case traits.Name == "json":
		return new(jsonSkipper)
	case traits.Name == "yaml":
		return &yamlSkipper{matched: -1}
	case traits.Text:
		return lineSkipper{}
	}
	return nil
}

type lineSkipper struct{}

func (lineSkipper) Skip(data []byte) (int, bool) {
	if n := bytes.IndexByte(data, '\n'); n >= 0 {
		return n + 1, true
	}
	return len(data), false
}

// jsonSkipper ends a document where its brackets balance. A broken one ends at a line break in a
// string, or before a line that opens a record which cannot belong to it.
type jsonSkipper struct {
	depth             int
	inString, escaped bool
	startsLine        bool
	// last is the last byte outside strings and white space.
	last byte
}

func (j *jsonSkipper) Skip(data []byte) (int, bool) {
	for i, c := range data {
		switch {
		case c == '\n' && (j.inString || j.depth == 0):
			return i + 1, true
		case j.escaped:
			j.escaped = false
		case j.inString:
			j.inString, j.escaped = c != '"', c == '\\'
			if !j.inString && j.depth == 0 {
				return i + 1, true
			}
		case c <= ' ':
		case c == '{' && j.startsLine && j.last != ',' && j.last != '[' && j.last != ':':
			return i, true
		default:
			j.last, j.inString = c, c == '"'
			if c == '{' || c == '[' {
				j.depth++
			} else if (c == '}' || c == ']') && j.depth > 0 {
				if j.depth--; j.depth == 0 {
					return i + 1, true
				}
			}
		}
		j.startsLine = c == '\n'
	}
	return len(data), false
}

// yamlSkipper ends a document after `---` or `...`, or before a record, at the start of a line.
type yamlSkipper struct {
	// matched is how much of a marker the line starts with, or -1 if it is no marker.
	matched int
	marker  byte
}

func (y *yamlSkipper) Skip(data []byte) (int, bool) {
	for i, c := range data {
		switch {
		case y.matched == len("---") && c <= ' ':
			return i + 1, true
		case y.matched == 0 && c == '{':
			return i, true
		case c == '\n':
			y.matched = 0
		case y.matched == 0 && (c == '-' || c == '.'), y.matched > 0 && c == y.marker:
			y.matched, y.marker = y.matched+1, c
		default:
			y.matched = -1
		}
	}
	return len(data), false
}
