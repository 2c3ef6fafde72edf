// Package yaml is YAML, one document an event. It has no settings.
//
// The go-yaml library parses a document into a tree of nodes, and writes one out. This package
// types the scalars by YAML 1.2's core schema, and resolves aliases by sharing, while it adds up the
// size that they would expand to.
package yaml

import (
	"bytes"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// About what one node of the library's tree takes, with its tokens.
const bytesPerNode = 256

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	traits := codec.Traits{
		Name: "yaml", Text: true, Records: true, Terminator: "---\n",
		NewSplitter: func() codec.Splitter { return new(splitter) },
	}
	return wire.Fixed(settings, traits, limits,
		func(frame []byte, in *codec.Input) (value.Value, error) { return decode(frame, in, limits) },
		func(w *wire.Writer, v value.Value) { write(w, v, limits) })
}

// splitter ends a document at `---` or `...`, which YAML allows at the start of no other line.
// So that a file of one `{...}` a line reads too, such a line is a document if it begins one.
type splitter struct {
	lines   lines.Splitter
	scanned int
	// begun is set by the first line that is more than a comment or a directive, and filled by the
	// first that is also more than a bare marker.
	begun, filled bool
}

func (s *splitter) Split(data []byte, atEnd bool) (consumed int, frame []byte, err error) {
	for {
		n, line, _ := s.lines.Split(data[s.scanned:], atEnd)
		content := bytes.TrimLeft(line, " \t")
		switch {
		case n == 0 && !atEnd:
			return 0, nil, nil
		case n == 0, s.begun && isMarker(line, "---"):
			return s.cut(data, s.scanned, 0)
		case isMarker(line, "..."):
			return s.cut(data, s.scanned, n)
		case !s.filled && isWholeMapping(line):
			return s.cut(data, s.scanned+n, 0)
		case len(content) > 0 && content[0] != '#' && (s.begun || line[0] != '%'):
			s.begun, s.filled = true, s.filled || string(bytes.TrimRight(line, " \t")) != "---"
		}
		s.scanned += n
	}
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || wire.IsSpace(rest[0]))
}

func isWholeMapping(line []byte) bool {
	return len(line) > 1 && line[0] == '{' && line[len(line)-1] == '}' && bytes.Count(line, []byte("{")) == bytes.Count(line, []byte("}"))
}

func (s *splitter) cut(data []byte, end, skip int) (consumed int, frame []byte, err error) {
	if s.filled || end > s.scanned {
		frame = data[:end]
	}
	s.Reset()
	return end + skip, frame, nil
}

func (s *splitter) Reset() { *s = splitter{} }
