// Package regex matches regular expressions, in the syntax of Rust's regex crate, without
// allocating and in time linear in the text.
//
// A pattern is rewritten for regexp/syntax (dialect.go), and its tree is compiled into a scanner
// (compile.go) whose steps are literals and whole runs of one class. Each choice knows which bytes
// can start its branches, so that most are decided by the next byte and most runs never give
// anything back. What choices remain are backtracked (scan.go), within a budget of steps. Past the
// budget, and for loops whose body can be empty, the search is done by simulating the pattern's
// automaton (general.go), which is slow but cannot blow up.
//
// Matches are leftmost-first, as in package regexp, which is the oracle of the tests. That package
// is not the fall-back because it has no Unicode `\b` and cannot resume within a text.
package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"unicode/utf8"
)

// Options say how to compile.
type Options struct {
	// NamedOnly captures only the groups that have a name.
	NamedOnly bool
	// General keeps to the automaton, for tests to compare with.
	General bool
}

// Regex is a compiled pattern. It keeps scratch, so it belongs to one goroutine.
type Regex struct {
	names   []string
	size    int
	spans   []int // a start and an end for each group, then a slot for writes that nobody reads
	tree    *syntax.Regexp
	scanner *scanner   // nil if only the automaton will do
	general *automaton // built when first needed
}

// The most steps in a pattern once its repeats are written out, and the most steps times groups,
// which is what the automaton's memory grows with.
const (
	maxSize         = 50_000
	maxSizeByGroups = 1 << 21
)

// Compile compiles a pattern.
func Compile(pattern string, options Options) (*Regex, error) {
	rewritten, names, err := translate(pattern, options.NamedOnly)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(rewritten, syntax.Perl)
	if err != nil {
		return nil, explain(err, pattern)
	}
	r := &Regex{names: names, size: sizeOf(tree), spans: make([]int, 2*len(names)+1), tree: tree}
	if r.size > maxSize || r.size*len(names) > maxSizeByGroups {
		return nil, errTooLarge
	}
	if !options.General {
		r.scanner = compile(tree, len(r.spans)-1)
	}
	return r, nil
}

var errTooLarge = errors.New("the regular expression is too large; use fewer groups or smaller repeat counts")

// explain quotes the faulty part only if that is short, as it may be rewritten text.
func explain(err error, pattern string) error {
	var fault *syntax.Error
	if !errors.As(err, &fault) {
		return err
	}
	if fault.Code == syntax.ErrMissingParen || fault.Code == syntax.ErrUnexpectedParen || len(fault.Expr) > 20 {
		return fmt.Errorf("invalid regular expression: %s in `%.100s`", fault.Code, pattern)
	}
	return fmt.Errorf("invalid regular expression: %s: `%s`", fault.Code, fault.Expr)
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return min(size, maxSize+1)
}

// Names returns the name of each group, or "". Group 0 is the whole match. Names may repeat.
func (r *Regex) Names() []string { return r.names }

// Size is a measure of the memory that the pattern holds, in steps.
func (r *Regex) Size() int { return r.size }

// Find returns the first match in text, which must be valid UTF-8, or nil. Group i spans bytes
// spans[2*i] to spans[2*i+1], which are -1 if it took no part. They are valid until the next search.
func (r *Regex) Find(text string) (spans []int) { return r.findFrom(text, 0) }

func (r *Regex) findFrom(text string, from int) []int {
	result := gaveUp
	if r.scanner != nil {
		result = r.scanner.search(text, from, r.spans)
	}
	spans := r.spans[:len(r.spans)-1]
	if result == matched || result == gaveUp && r.automaton().search(text, from, spans) {
		return spans
	}
	return nil
}

func (r *Regex) automaton() *automaton {
	if r.general == nil {
		r.general = newAutomaton(r.tree, 2*len(r.names))
	}
	return r.general
}

// Matches steps through the matches in one text.
type Matches struct {
	regex         *Regex
	text          string
	next, lastEnd int
}

// All returns the matches that do not overlap, leaving out an empty one right after another.
func (r *Regex) All(text string) Matches { return Matches{regex: r, text: text, lastEnd: -1} }

// Next returns the spans of the next match, as Find does.
func (m *Matches) Next() []int {
	for m.next <= len(m.text) {
		spans := m.regex.findFrom(m.text, m.next)
		if spans == nil {
			break
		}
		if m.next = spans[1]; spans[0] == spans[1] {
			_, size := utf8.DecodeRuneInString(m.text[m.next:])
			m.next += max(size, 1)
		}
		if spans[1] != m.lastEnd {
			m.lastEnd = spans[1]
			return spans
		}
	}
	m.next = len(m.text) + 1
	return nil
}
