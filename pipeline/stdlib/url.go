package stdlib

import (
	"encoding/hex"
	"errors"
	"regexp/syntax"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func urlModule() Module {
	return Module{Doc: "Percent-encoding.", Functions: []Function{
		textual("encode(text: string) -> string", "Encodes every byte but ASCII letters and digits.", percentEncode),
		textual("decode(text: string) -> string", "Decodes each `%XX`. A `+`, and any other `%`, stay as they are.", percentDecode),
	}}
}

func percentEncode(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
	const digits = "0123456789ABCDEF"
	for _, c := range args[0].Bytes() {
		if c != '_' && syntax.IsWordChar(rune(c)) {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst, nil
}

func percentDecode(dst []byte, _ *event.Context, args []value.Value) ([]byte, error) {
	for text := args[0].Bytes(); len(text) > 0; text = text[1:] {
		if dst = append(dst, text[0]); text[0] == '%' && len(text) > 2 {
			if _, err := hex.Decode(dst[len(dst)-1:], text[1:3]); err == nil {
				text = text[2:]
			}
		}
	}
	if !utf8.Valid(dst) {
		return nil, errors.New("the decoded text is not UTF-8")
	}
	return dst, nil
}
