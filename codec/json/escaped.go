package json

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"temblor/codec/value"
)

// EscapedLength returns how much of s is the inside of a string as AppendString spells it.
func EscapedLength(s string) int {
	for i := 0; ; {
		i += quotingLength(s[i:])
		switch rest := s[i:]; {
		case rest != "" && rest[0] >= utf8.RuneSelf:
			_, size := utf8.DecodeRuneInString(rest)
			if size == 1 {
				return i
			}
			i += size
		case len(rest) > 1 && rest[0] == '\\' && strings.IndexByte(`\nrtbf`, rest[1]) >= 0:
			i += 2
		default:
			return i
		}
	}
}

// quotingLength returns how much of s has no specials but escaped quotes. A string that holds JSON
// has too many of those to branch on each, so whole blocks are checked for a quote after each
// backslash and nowhere else.
func quotingLength(s string) int {
	n := firstMisfit(s)
	if n > 0 && s[n-1] == '\\' {
		n--
	}
	return n
}

// firstMisfitPortably returns the position of the first control character, byte beyond ASCII, quote
// that no backslash precedes, or other byte that one does. It is len(s) if there is none.
func firstMisfitPortably(s string) int {
	i, carried := 0, uint64(0)
	for b := value.View(s); i <= len(b)-8; i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		low := w &^ highBits
		quotes, backslashes := ^((low^'"'*lowBits)+0x7f*lowBits)&highBits, ^((low^'\\'*lowBits)+0x7f*lowBits)&highBits
		if misfits := (w|^(low+(0x80-' ')*lowBits))&highBits | (quotes ^ (backslashes<<8 | carried)); misfits != 0 {
			return i + bits.TrailingZeros64(misfits)/8
		}
		carried = backslashes >> 56
	}
	for escaped := carried != 0; i < len(s) && s[i]-' ' < utf8.RuneSelf-' ' && (s[i] == '"') == escaped; i++ {
		escaped = s[i] == '\\'
	}
	return i
}
