// Package strftime writes and reads times in the formats of Rust's chrono crate, which add `%.f`,
// `%:z`, `%+` and others to those of C. A format is compiled once into a list of items; neither
// direction allocates.
package strftime

import (
	"fmt"
	"strings"
)

// Layout is a compiled format. It is immutable.
type Layout struct{ items []item }

type field uint8

const (
	literal field = iota
	blank         // white space, which any amount satisfies when reading

	year
	century
	shortYear
	isoYear
	shortISOYear
	month
	day
	yearDay
	sundayWeek
	mondayWeek
	isoWeek
	weekdayFromSunday
	weekdayFromMonday
	hour
	hour12
	minute
	second
	nanosecond
	unix

	monthName
	weekdayName
	meridiem
	fraction
	offset
	zoneName
	fieldCount
)

// item is one piece of a layout.
type item struct {
	field field
	// width is the digits of a number or fraction, the letters of a name or the parts of an offset.
	// It is 0 for as many as there are.
	width int
	pad   byte // 0 for none
	// text is literal text, the mark before a fraction or within an offset, or the word for "am".
	text string
}

var specifiers = map[string]item{
	"Y": {year, 4, '0', ""}, "C": {century, 2, '0', ""}, "y": {shortYear, 2, '0', ""},
	"G": {isoYear, 4, '0', ""}, "g": {shortISOYear, 2, '0', ""},
	"m": {month, 2, '0', ""}, "d": {day, 2, '0', ""}, "e": {day, 2, ' ', ""}, "j": {yearDay, 3, '0', ""},
	"U": {sundayWeek, 2, '0', ""}, "W": {mondayWeek, 2, '0', ""}, "V": {isoWeek, 2, '0', ""},
	"w": {weekdayFromSunday, 1, 0, ""}, "u": {weekdayFromMonday, 1, 0, ""},
	"H": {hour, 2, '0', ""}, "k": {hour, 2, ' ', ""}, "I": {hour12, 2, '0', ""}, "l": {hour12, 2, ' ', ""},
	"M": {minute, 2, '0', ""}, "S": {second, 2, '0', ""}, "f": {nanosecond, 9, '0', ""}, "s": {unix, 12, 0, ""},
	"b": {monthName, 3, 0, ""}, "h": {monthName, 3, 0, ""}, "B": {monthName, 0, 0, ""},
	"a": {weekdayName, 3, 0, ""}, "A": {weekdayName, 0, 0, ""},
	"p": {meridiem, 0, 0, "AMPM"}, "P": {meridiem, 0, 0, "ampm"},
	".f": {fraction, 0, 0, "."}, ".3f": {fraction, 3, 0, "."}, ".6f": {fraction, 6, 0, "."}, ".9f": {fraction, 9, 0, "."},
	"3f": {fraction, 3, 0, ""}, "6f": {fraction, 6, 0, ""}, "9f": {fraction, 9, 0, ""},
	"z": {offset, 2, 0, ""}, "#z": {offset, 2, 0, ""}, ":z": {offset, 2, 0, ":"}, "::z": {offset, 3, 0, ":"}, ":::z": {offset, 1, 0, ""},
	"Z": {zoneName, 0, 0, ""}, "t": {blank, 0, 0, "\t"}, "n": {blank, 0, 0, "\n"}, "%": {literal, 0, 0, "%"},
}

var shorthands = map[string]string{
	"D": "%m/%d/%y", "x": "%m/%d/%y", "F": "%Y-%m-%d", "v": "%e-%b-%Y",
	"R": "%H:%M", "T": "%H:%M:%S", "X": "%H:%M:%S", "r": "%I:%M:%S %p",
	"c": "%a %b %e %H:%M:%S %Y", "+": "%Y-%m-%dT%H:%M:%S%.f%:z",
}

var paddings = map[byte]byte{'-': 0, '0': '0', '_': ' '}

const blanks = " \t\r\n"

// Compile compiles a format, and keeps parts of it.
func Compile(format string) (*Layout, error) {
	l := new(Layout)
	for rest := format; rest != ""; {
		end := strings.IndexAny(rest, "%"+blanks)
		switch {
		case end != 0:
			if end < 0 {
				end = len(rest)
			}
			l.items = append(l.items, item{field: literal, text: rest[:end]})
		case rest[0] != '%':
			end = len(rest) - len(strings.TrimLeft(rest, blanks))
			l.items = append(l.items, item{field: blank, text: rest[:end]})
		default:
			if end = l.addSpecifier(rest); end == 0 {
				return nil, fmt.Errorf("the time format has an unknown specifier at `%.5s`", rest)
			}
		}
		rest = rest[end:]
	}
	return l, nil
}

// addSpecifier adds the specifier that text starts with, and returns its length, or 0.
func (l *Layout) addSpecifier(text string) int {
	if len(text) > 2 {
		if pad, found := paddings[text[1]]; found {
			it := specifiers[text[2:3]]
			if it.field < year || it.field > unix {
				return 0
			}
			it.pad = pad
			l.items = append(l.items, it)
			return 3
		}
	}
	for end := 2; end <= min(len(text), len("%:::z")); end++ {
		if it, found := specifiers[text[1:end]]; found {
			l.items = append(l.items, it)
			return end
		}
		if format, found := shorthands[text[1:end]]; found {
			long, _ := Compile(format)
			if text[1] == '+' {
				long.items[5].pad = ' ' // RFC 3339 allows a space or `t` for the `T`
			}
			l.items = append(l.items, long.items...)
			return end
		}
	}
	return 0
}
