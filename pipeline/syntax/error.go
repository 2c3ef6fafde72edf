package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Error is a fault at a place in a program. Its Error method gives one line, for logs and `err`
// ports; [Error.Report] adds the source line and a caret, for a terminal.
type Error struct {
	Span    Span
	Message string
	// Hint says what to write instead. It may be empty.
	Hint string
	// Cause is the error that Message came from, if any.
	Cause error
	// Via lists the places that led here, innermost first: `use` statements and calls.
	Via []Span
}

// Errorf returns an error at a node or span. A %w operand becomes its cause.
func Errorf(at Node, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Span: at.Where(), Message: err.Error(), Cause: errors.Unwrap(err)}
}

// At gives err a position, unless it has one.
func At(at Node, err error) *Error {
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed
	}
	return Errorf(at, "%w", err)
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(hint string) *Error {
	e.Hint = hint
	return e
}

// From returns a copy of e that was reached by way of the given place.
func (e *Error) From(at Node) *Error {
	const enough = 8
	reached := *e
	if n := len(e.Via); n >= enough {
		reached.Via = e.Via[:n-1] // the outermost place matters most
	}
	reached.Via = append(reached.Via[:len(reached.Via):len(reached.Via)], at.Where())
	return &reached
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Error returns `FILE:LINE:COL: message; hint` on one line.
func (e *Error) Error() string {
	line := e.headline()
	if e.Hint != "" {
		line += "; " + e.Hint
	}
	if len(e.Via) > 0 {
		line += " (reached from " + e.Via[len(e.Via)-1].Position() + ")"
	}
	return strings.ReplaceAll(line, "\n", `\n`)
}

func (e *Error) headline() string {
	if e.Span.Source == nil {
		return e.Message
	}
	return e.Span.Position() + ": " + e.Message
}

// Report returns the message, the source line, a caret and the hint, with no final line break.
func (e *Error) Report() string {
	lines := []string{e.headline()}
	if e.Span.Source != nil {
		lines = append(lines, underline(e.Span)...)
	}
	if e.Hint != "" {
		lines = append(lines, "  hint: "+e.Hint)
	}
	for _, via := range e.Via {
		lines = append(lines, "  reached from "+via.Position())
	}
	return strings.Join(lines, "\n")
}

// Report is [Error.Report] if err is or wraps an Error, and err.Error() otherwise.
func Report(err error) string {
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed.Report()
	}
	return err.Error()
}

// underline shows the first line of s, cut down if it is very long, with carets below s.
func underline(s Span) []string {
	const context = 100
	number, start := s.line()
	before := []rune(s.Source.Text[start:s.Start])
	rest, _, _ := strings.Cut(s.Source.Text[s.Start:], "\n")
	after := []rune(rest)
	if len(before) > context {
		before = append([]rune("..."), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], []rune("...")...)
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(before))
	width := max(1, min(len(after), utf8.RuneCountInString(s.Excerpt())))
	gutter := strconv.Itoa(number)
	return []string{
		"  " + gutter + " | " + string(before) + string(after),
		"  " + strings.Repeat(" ", len(gutter)) + " | " + indent + strings.Repeat("^", width),
	}
}
