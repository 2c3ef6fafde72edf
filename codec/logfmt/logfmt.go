// Package logfmt is the line `key=value key="quoted value" flag`, as a record. The format has no
// types, so every value is read as a string, and a key on its own as true. It has no settings.
package logfmt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return wire.Fixed(settings, lines.Traits("logfmt"), limits, decode, write)
}

var (
	keyEnds   = wire.NewByteSet(" \t\r\n=\"")
	valueEnds = wire.NewByteSet(" \t\r\n")
	notBare   = wire.ControlsAnd(` ="`)
	escapes   = wire.ControlsAnd(`"\`)
)

func decode(frame []byte, in *codec.Input) (value.Value, error) {
	repaired := in.Repaired
	line := wire.Line(frame, in)
	if line == "" {
		return value.Null(), codec.ErrNoEvent
	}
	pairs := in.Arena.NewRecord(12)
	for rest := line; rest != ""; {
		if rest[0] == '\r' && len(rest) > 1 && !wire.IsSpace(rest[1]) {
			return value.Null(), wire.ErrBareCR
		}
		if rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r' {
			rest = rest[1:]
			continue
		}
		n := keyEnds.Span(rest)
		v, after, err := cutValue(rest[n:], in)
		if n == 0 {
			err = wire.Expected("a key", rest)
		}
		if err != nil {
			return value.Null(), fmt.Errorf("column %d: %w", len(line)-len(rest)+n+1, err)
		}
		pairs.AddDecoded(rest[:n], v)
		rest = after
	}
	in.Repaired = min(in.Repaired, repaired+1)
	return pairs.Value(), nil
}

// cutValue cuts what follows a key.
func cutValue(s string, in *codec.Input) (v value.Value, rest string, err error) {
	s, assigned := strings.CutPrefix(s, "=")
	if !assigned {
		return value.Bool(true), s, nil
	}
	if !strings.HasPrefix(s, `"`) {
		n := valueEnds.Span(s)
		return value.String(s[:n]), s[n:], nil
	}
	text, rest, closed := wire.CutQuoted(s)
	if !closed {
		return v, "", errors.New("the value's quote is never closed")
	}
	if strings.IndexByte(text, '\\') >= 0 {
		text = wire.Text(value.View(unescape(text, in.Arena)), in)
	}
	return value.String(text), rest, nil
}

// unescape reads the escapes of Go and JSON, which loggers use, and leaves any other backslash.
func unescape(s string, arena *value.Arena) string {
	b := arena.Spare()
	for s != "" {
		if high, low := codeUnit(s), codeUnit(s[min(6, len(s)):]); utf16.DecodeRune(high, low) != utf8.RuneError {
			b, s = utf8.AppendRune(b, utf16.DecodeRune(high, low)), s[12:]
			continue
		}
		switch r, isRune, rest, err := strconv.UnquoteChar(s, '"'); {
		case err != nil:
			b, s = append(b, s[0]), s[1:]
		case isRune:
			b, s = utf8.AppendRune(b, r), rest
		default:
			b, s = append(b, byte(r)), rest
		}
	}
	return arena.Commit(b)
}

// codeUnit returns the number in the `\uXXXX` that s begins with, or 0.
func codeUnit(s string) rune {
	if len(s) < 6 || s[:2] != `\u` {
		return 0
	}
	n, _ := strconv.ParseUint(s[2:6], 16, 16) // 0 on an error
	return rune(n)
}

func write(w *wire.Writer, event value.Value) {
	pairs := wire.Fields(event)
	if w.Event(event) && len(pairs) == 0 {
		w.Fail(codec.ErrNoEvent)
	}
	for i := 0; i < len(pairs) && w.OK(); i++ {
		if i > 0 {
			w.Byte(' ')
		}
		key := pairs[i].Key
		if key == "" || key[0] == '#' && i == 0 {
			w.Byte('_')
		}
		w.Replacing(key, notBare, '_')
		w.Byte('=')
		if text := w.AsText(pairs[i].Value); text != "" && notBare.Span(text) == len(text) {
			w.String(text)
		} else {
			w.Byte('"')
			w.Escaping(text, escapes)
			w.Byte('"')
		}
	}
}
