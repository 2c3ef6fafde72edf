package stdlib

import (
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func appendLower(dst []byte, s string) []byte { return appendCased(dst, s, 'A', cases.Lower) }

func appendUpper(dst []byte, s string) []byte { return appendCased(dst, s, 'a', cases.Upper) }

// appendCased flips the 26 letters from first. Text beyond ASCII gets Unicode's full mapping, in
// which one character may become several.
func appendCased(dst []byte, s string, first byte, caser func(language.Tag, ...cases.Option) cases.Caser) []byte {
	start := len(dst)
	dst = append(dst, s...)
	text := dst[start:]
	for i, c := range text {
		switch {
		case c-first < 26:
			text[i] = c ^ 0x20
		case c >= utf8.RuneSelf:
			return append(dst[:start], caser(language.Und).String(s)...)
		}
	}
	return dst
}
