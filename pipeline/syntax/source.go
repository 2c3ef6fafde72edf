// Package syntax reads the three languages (scripts, queries and flows) and their modules.
//
// The lexer turns a whole file into tokens, keeping a stack of the strings that it is inside. The
// parser descends recursively, and refuses nesting past a limit. Operator chains, paths and blocks
// are flat lists, so the height of a tree never exceeds that limit and later phases may recurse.
//
// [Error] is the one diagnostic of the language, at compile time and at run time.
package syntax

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Source is the text of one file, as UTF-8 with LF line ends.
type Source struct {
	Name       string
	Text       string
	lineStarts []int
}

// NewSource decodes data as its byte-order mark says, else as UTF-8.
func NewSource(name string, data []byte) *Source {
	// These decoders replace what they cannot read, so they never fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := strings.ReplaceAll(strings.ToValidUTF8(string(decoded), "\uFFFD"), "\r\n", "\n")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // or else a comment would run to the end of the file
	}
	s := &Source{Name: name, Text: text, lineStarts: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' {
			s.lineStarts = append(s.lineStarts, i+1)
		}
	}
	return s
}

// ReadSource reads a file.
func ReadSource(path string) (*Source, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return NewSource(path, data), nil
}

// Span is a stretch of a source, in bytes. The zero Span is nowhere.
type Span struct {
	Source     *Source
	Start, End int
}

// Where returns s. Nodes embed a Span, which makes each a [Node].
func (s Span) Where() Span { return s }

// To returns the span from the start of s to the end of last.
func (s Span) To(last Node) Span { return Span{s.Source, s.Start, last.Where().End} }

// Excerpt returns the source text of the span.
func (s Span) Excerpt() string {
	if s.Source == nil {
		return ""
	}
	return s.Source.Text[s.Start:s.End]
}

// LineColumn returns where the span starts. Both count from 1, and columns count characters.
func (s Span) LineColumn() (line, column int) {
	if s.Source == nil {
		return 0, 0
	}
	line, start := s.line()
	return line, utf8.RuneCountInString(s.Source.Text[start:s.Start]) + 1
}

// line returns the number of the span's first line, and the offset where that line starts.
func (s Span) line() (number, start int) {
	number, _ = slices.BinarySearch(s.Source.lineStarts, s.Start+1)
	return number, s.Source.lineStarts[number-1]
}

// Position returns FILE:LINE:COL.
func (s Span) Position() string {
	if s.Source == nil {
		return ""
	}
	line, column := s.LineColumn()
	return fmt.Sprintf("%s:%d:%d", s.Source.Name, line, column)
}
