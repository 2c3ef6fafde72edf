package statsd

import (
	"encoding/binary"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/codec/vector"
)

var (
	nameEnds = vector.NewSet(func(c byte) bool { return c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' || c == ':' })
	// numericTypes has, by its last letter, the end of a line as a little-endian word.
	numericTypes = [256]uint64{'c': '|' | 'c'<<8, 'g': '|' | 'g'<<8, 'h': '|' | 'h'<<8, 'd': '|' | 'd'<<8, 's': '|' | 'm'<<8 | 's'<<16}
)

// cutBare cuts the commonest line: a plain name, a small whole number, a numeric type and no more.
// For any other line the type is "". Neither the type nor the number of digits is to be predicted,
// so it takes them from the line's last word without a branch.
func cutBare(line string) (name string, n int64, metricType string) {
	colon := nameEnds.Index(line)
	rest := len(line) - colon - 1
	if len(line) < 8 || colon == 0 || rest < len("0|c") || rest > 8 || line[colon] != ':' || line[0] == '#' || line[0] == ' ' {
		return "", 0, ""
	}
	word := binary.LittleEndian.Uint64(value.View(line)[len(line)-8:]) >> (64 - 8*rest)
	digits, ending := vector.LeadingDigits(word), numericTypes[line[len(line)-1]]
	leadingZero := (uint64(byte(word)^'0') - 1) >> 8 & uint64(digits-1)
	if digits == 0 || ending == 0 || leadingZero != 0 || word>>(8*digits) != ending {
		return "", 0, ""
	}
	return line[:colon], int64(vector.ParseDigits(word, digits)), line[colon+digits+2:]
}
