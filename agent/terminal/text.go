// Package terminal makes text safe to show, and fits it to a screen. Events and names come from
// outside, and must not move the cursor or reorder what is around them.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

func acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable returns text as it is if that is harmless, and else quoted.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && acts(r) }) {
		return text
	}
	return strconv.Quote(text)
}

// Line is Printable for where a tab would spoil the layout.
func Line(text string) string { return strings.ReplaceAll(Printable(text), "\t", `\t`) }

// Lines is Printable for each line of text.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// JSON returns the same JSON value, with the harmful characters that JSON allows in strings escaped.
func JSON(text []byte) []byte {
	safe := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r >= ' ' && acts(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

func cells(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

// Width returns the columns that a Line takes.
func Width(line string) (columns int) {
	for _, r := range line {
		columns += cells(r)
	}
	return columns
}

// Cut shortens a Line to at most the given columns, with a mark if it did.
func Cut(line string, columns int) string {
	if Width(line) <= columns {
		return line
	}
	if columns < 1 {
		return ""
	}
	head, _ := split(line, columns-1)
	return head + "…"
}

func split(line string, columns int) (head, rest string) {
	for i, r := range line {
		if columns -= cells(r); columns < 0 {
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// Wrap breaks a Line into some of at most the given columns, at spaces where it can.
func Wrap(line string, columns int) (lines []string) {
	const widestRune = 2
	for {
		head, rest := split(line, max(columns, widestRune))
		if rest == "" {
			return append(lines, head)
		}
		if space := strings.LastIndexByte(head, ' '); space > 0 && rest[0] != ' ' {
			head = head[:space]
		}
		lines, line = append(lines, head), strings.TrimPrefix(line[len(head):], " ")
	}
}

// Count writes a number in at most five columns, such as 0.5, 999 or 12.3k.
func Count(n float64) string {
	return scaled(n, 1000, "", "k", "M", "G", "T", "P", "E")
}

// Bytes writes a size such as 12.3MiB.
func Bytes(n float64) string {
	return scaled(n, 1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
}

func scaled(n, step float64, units ...string) string {
	for n >= 999.5 && len(units) > 1 {
		n, units = n/step, units[1:]
	}
	if n >= 99.95 {
		return fmt.Sprintf("%.0f%s", n, units[0])
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + units[0]
}
