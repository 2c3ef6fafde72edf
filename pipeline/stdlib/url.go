package stdlib

import (
	"cmp"
	"encoding/hex"
	"errors"
	"net/url"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func urlModule() Module {
	return Module{Doc: "URLs and percent-encoding.", Functions: []Function{
		textual("encode(text: string) -> string", "Encodes every byte but ASCII letters and digits.", percentEncode),
		textual("decode(text: string) -> string", "Decodes each `%XX`. A `+`, and any other `%`, stay as they are.", percentDecode),
		native("resolve(base: string, reference: string) -> record", "Where a link leads, as `{url, scheme, host, path, query, fragment}`, or null if that is not an absolute URL. "+
			"`url` has no fragment, and one spelling: a lower-case host, no default port, no `.` or `..`. `host` includes any other port.", resolveURL),
	}}
}

func resolveURL(ctx *event.Context, args []value.Value) (value.Value, error) {
	base, err := url.Parse(args[0].Str())
	if err != nil {
		return value.Null(), nil
	}
	u, err := base.Parse(strings.TrimSpace(args[1].Str()))
	if err != nil || !u.IsAbs() {
		return value.Null(), nil
	}
	u.Host = strings.ToLower(u.Host)
	if port := u.Port(); port == "" || port == "80" && u.Scheme == "http" || port == "443" && u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":"+port)
	}
	if u.Host != "" && u.Path == "" {
		u.Path = "/"
	}
	fragment := u.EscapedFragment()
	u.Fragment, u.RawFragment, u.RawQuery = "", "", strings.ReplaceAll(u.RawQuery, " ", "%20")
	parts := ctx.Arena.NewRecord(6)
	for _, part := range [...][2]string{
		{"url", u.String()}, {"scheme", u.Scheme}, {"host", u.Host}, {"path", cmp.Or(u.Opaque, u.EscapedPath())}, {"query", u.RawQuery}, {"fragment", fragment},
	} {
		parts.Set(part[0], value.String(ctx.Arena.Copy(strings.ToValidUTF8(part[1], "\uFFFD"))))
	}
	return parts.Value(), nil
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
