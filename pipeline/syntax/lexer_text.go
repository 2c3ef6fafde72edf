package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const heredocQuote = `"""`

type openString struct {
	quote         Span
	interpolation Span // the latest `#{`
	braces        int  // opened since then, and not yet closed
}

func (l *lexer) openString() *Error {
	start := l.at
	if !l.accept(heredocQuote) {
		l.at++
	}
	s := openString{quote: l.since(start)}
	l.add(stringOpen, start, "")
	if s.quote.Excerpt() == heredocQuote && !l.accept("\n") {
		return l.unclosed(s, "text follows the opening of a heredoc", "start the text on the next line")
	}
	return l.stringBody(s)
}

// stringBody reads up to the end of a string or the start of an interpolation.
func (l *lexer) stringBody(s openString) *Error {
	var text []byte
	quote, from := s.quote.Excerpt(), l.at
	for !l.sees(quote) && !l.sees("#{") {
		switch {
		case l.at == len(l.text) && quote == heredocQuote:
			return l.unclosed(s, "this heredoc is never closed", "end it with `\"\"\"`")
		case l.at == len(l.text) || l.sees("\n") && quote != heredocQuote:
			return l.unclosed(s, "this string is never closed", "end it with `\"` on the same line, or use a `\"\"\"` heredoc")
		case l.sees(`\`):
			r, err := l.escape()
			if err != nil {
				return err
			}
			text = utf8.AppendRune(text, r)
		default:
			text = append(text, l.text[l.at])
			l.at++
		}
	}
	if len(text) > 0 {
		l.add(stringText, from, string(text))
	}
	start := l.at
	if l.accept(quote) {
		l.add(stringClose, start, "")
		return nil
	}
	l.at += len("#{")
	l.add(interpolationOpen, start, "")
	l.open = append(l.open, openString{quote: s.quote, interpolation: l.since(start)})
	return nil
}

func (l *lexer) closeInterpolation() *Error {
	s := l.open[len(l.open)-1]
	l.open = l.open[:len(l.open)-1]
	l.at++
	if l.tokens[len(l.tokens)-1].kind == interpolationOpen {
		return Errorf(l.since(s.interpolation.Start), "this interpolation is empty").WithHint("write `\\#{` for the text `#{`")
	}
	l.add(interpolationClose, l.at-1, "")
	return l.stringBody(s)
}

// unclosed blames an enclosing interpolation, if there is one: this quote was meant to end its string.
func (l *lexer) unclosed(s openString, message, hint string) *Error {
	if len(l.open) > 0 {
		return l.unclosedInterpolation()
	}
	return Errorf(s.quote, "%s", message).WithHint(hint)
}

func (l *lexer) unclosedInterpolation() *Error {
	return Errorf(l.open[len(l.open)-1].interpolation, "this interpolation is never closed").
		WithHint("end it with `}`, or write `\\#{` for the text `#{`")
}

func (l *lexer) escape() (rune, *Error) {
	const letters, meanings = `"\#/bfnrt`, "\"\\#/\b\f\n\r\t"
	start := l.at
	if r, ok := l.codeUnit(); ok {
		if !utf16.IsSurrogate(r) {
			return r, nil
		}
		low, _ := l.codeUnit()
		if r = utf16.DecodeRune(r, low); r != unicode.ReplacementChar {
			return r, nil
		}
		return 0, Errorf(l.since(start), "this escape is half of a surrogate pair").WithHint("write both halves, or the character itself")
	}
	l.at++
	r, size := utf8.DecodeRuneInString(l.text[l.at:])
	l.at += size
	if i := strings.IndexRune(letters, r); i >= 0 {
		return rune(meanings[i]), nil
	}
	return 0, Errorf(l.since(start), "unknown escape").
		WithHint("write `\\\\` for a backslash; the escapes are \\\" \\\\ \\# \\b \\f \\n \\r \\t, and \\u with four hexadecimal digits")
}

// codeUnit reads `\uXXXX`, if that comes next.
func (l *lexer) codeUnit() (rune, bool) {
	const length = len(`\u0000`)
	if !l.sees(`\u`) || len(l.text)-l.at < length {
		return 0, false
	}
	n, err := strconv.ParseUint(l.text[l.at+2:l.at+length], 16, 16)
	if err != nil {
		return 0, false
	}
	l.at += length
	return rune(n), true
}

// extractor reads `|text|`. A backslash escapes a bar, a backslash or a line break, and is
// otherwise left for the extractor, so `\d` and `\\d` mean the same.
func (l *lexer) extractor() *Error {
	start := l.at
	l.at++
	var lines []string
	var line []byte
	for !l.accept("|") {
		switch {
		case l.at == len(l.text) || l.sees("\n"):
			return Errorf(l.since(start), "this extractor is never closed").
				WithHint("end it with `|`, or continue its line with `\\`; logical or is written `or`")
		case l.accept("\\\n"):
			lines, line = append(lines, string(line)), nil
			continue
		case l.sees(`\\`) || l.sees(`\|`):
			l.at++
		}
		line = append(line, l.text[l.at])
		l.at++
	}
	l.add(extractorText, start, joinUnindented(append(lines, string(line))))
	return nil
}

// joinUnindented removes the indentation that all lines have, empty ones aside.
func joinUnindented(lines []string) string {
	indent := -1
	for _, line := range lines {
		if n := len(line) - len(strings.TrimLeft(line, " \t")); line != "" && (indent < 0 || n < indent) {
			indent = n
		}
	}
	var joined strings.Builder
	for _, line := range lines {
		if line != "" {
			joined.WriteString(line[indent:])
		}
	}
	return joined.String()
}
