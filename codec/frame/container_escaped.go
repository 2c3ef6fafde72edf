package frame

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"temblor/codec/value"
)

// cutEscaped finds the parts of a full line that is laid out as Docker does it, and leaves them
// escaped. It takes only strings that would be written again just as they are.
func cutEscaped(data []byte) (line containerLine, ok bool) {
	const afterStream, lineFeed = `","time":"`, `\n`
	rest, ok := strings.CutPrefix(value.Borrow(data), `{"log":"`)
	if !ok {
		return line, false
	}
	n := escapedLength(rest)
	message, complete := strings.CutSuffix(rest[:n], lineFeed)
	rest, ok = strings.CutPrefix(rest[n:], `","stream":"`)
	name := len(streamNames[stdout])
	if !ok || !complete || len(rest) < name || strings.HasSuffix(message, `\`) || strings.HasSuffix(message, `\r`) {
		return line, false
	}
	stream, known := streamNamed(rest[:name])
	rest, ok = strings.CutPrefix(rest[name:], afterStream)
	n = escapedLength(rest)
	return containerLine{value.View(rest[:n]), value.View(message), stream, true}, ok && known && rest[n:] == `"}`
}

// escapedLength returns how much of s is the inside of a JSON string as json.AppendString spells it.
func escapedLength(s string) int {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	b := value.View(s)
	for i := 0; ; {
		// Logs that are JSON have too many escaped quotes to branch on, so whole words are checked
		// for a quote after each backslash and nowhere else.
		var carried uint64
		for ; i <= len(b)-8; i += 8 {
			w := binary.LittleEndian.Uint64(b[i:])
			low := w &^ high
			quotes, backslashes := ^((low^'"'*ones)+0x7f*ones)&high, ^((low^'\\'*ones)+0x7f*ones)&high
			if (w|^(low+(0x80-' ')*ones))&high != 0 || quotes != backslashes<<8|carried {
				break
			}
			carried = backslashes >> 56
		}
		end := i + 8
		for i -= int(carried >> 7); i < end; {
			size := escapedSize(s[i:])
			if size == 0 {
				return i
			}
			i += size
		}
	}
}

// escapedSize is escapedLength for the first character alone.
func escapedSize(s string) int {
	switch {
	case s == "" || s[0] < ' ' || s[0] == '"':
	case s[0] >= utf8.RuneSelf:
		if _, size := utf8.DecodeRuneInString(s); size > 1 {
			return size
		}
	case s[0] != '\\':
		return 1
	case len(s) > 1 && strings.IndexByte(`"\nrtbf`, s[1]) >= 0:
		return 2
	}
	return 0
}
