package influx

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// The sizes of the buffer that lines are copied to. A longer line is read where it is.
const smallestBuffer, largestBuffer = 512, 64 << 10

// Decoder decodes one line at a time, for one goroutine. The zero Decoder is ready for use.
type Decoder struct {
	// Precision may be changed between lines.
	Precision Precision
	// Eager gives every line to the library, which builds its fields at once.
	Eager bool

	// The library's decoder allocates and cannot be reset, and over a reader its buffer grows
	// without end. So each line is copied to buffer, and read by a copy of fresh: an unused decoder
	// of that buffer. Between lines the buffer is all zeros, in which no quote can close.
	tokens, fresh lineprotocol.Decoder
	buffer        []byte

	arena *value.Arena
	// line is the line while its tokens can be borrowed from it, and at is where the next begins.
	line string
	at   int
}

// Decode implements codec.Decoder. It needs in.Arena, and in.Now for a line without a timestamp.
func (d *Decoder) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	if !d.Eager && d.Precision == Nanosecond {
		if point, ok := ordinaryPoint(value.Borrow(frame), in); ok {
			return point, nil
		}
	}
	line := wire.Line(frame, in)
	if line == "" {
		return value.Null(), codec.ErrNoEvent
	}
	d.arena, d.line, d.at = in.Arena, line, 0
	if strings.IndexByte(line, '\\') >= 0 {
		d.line, line = "", d.arena.Commit(protectBackslashes(d.arena.Spare(), line))
	}
	if len(line) >= largestBuffer || strings.IndexByte(line, '\n') >= 0 {
		return d.decodeInPlace(line, in.Now)
	}
	if len(line) >= len(d.buffer) {
		d.buffer = make([]byte, min(max(smallestBuffer, 2*len(line)), largestBuffer))
		d.fresh = *lineprotocol.NewDecoderWithBytes(d.buffer)
	}
	d.tokens, d.buffer[copy(d.buffer, line)] = d.fresh, '\n'
	point, err := d.point(in.Now)
	clear(d.buffer[:len(line)+1])
	if d.line = ""; err != nil {
		return value.Null(), describe(err)
	}
	return point, nil
}

// decodeInPlace takes what is huge, or has line breaks, which are allowed only within strings.
func (d *Decoder) decodeInPlace(text string, now int64) (value.Value, error) {
	d.line, d.tokens = "", *lineprotocol.NewDecoderWithBytes(value.View(text))
	point, err := d.point(now)
	if err == nil && d.tokens.Next() {
		err = errors.New("the frame holds more than one line")
	}
	d.tokens = d.fresh
	return point, describe(err)
}

// protectBackslashes doubles those of `\n`, `\r` and `\t` in string fields, which the library
// takes for escapes and InfluxDB does not.
func protectBackslashes(dst []byte, line string) []byte {
	inFields, quoted := false, false
	for i := 0; i < len(line); i++ {
		c := line[i]
		dst = append(dst, c)
		switch {
		case c == '\\' && i+1 < len(line):
			next := line[i+1]
			if quoted && (next == 'n' || next == 'r' || next == 't') {
				dst = append(dst, c)
			}
			if quoted || next == ' ' || next == '=' {
				dst = append(dst, next)
				i++
			}
		case quoted:
			quoted = c != '"'
		case c == ' ':
			inFields = true
		case c == '=' && inFields && strings.HasPrefix(line[i+1:], `"`):
			dst, quoted = append(dst, '"'), true
			i++
		}
	}
	return dst
}

// describe drops the library's line number, which is not that of the stream.
func describe(err error) error {
	const longest = 200 // the library quotes whole tokens
	if syntax, ok := errors.AsType[*lineprotocol.DecodeError](err); ok {
		return fmt.Errorf("column %d: %.*s", syntax.Column, longest, syntax.Err.Error())
	}
	return err
}

// take returns the next token as text that outlives the library's buffer, and steps over the
// given number of bytes after it.
func (d *Decoder) take(token []byte, after int) string {
	if d.line == "" {
		return d.arena.Copy(value.Borrow(token))
	}
	start := d.at
	d.at += len(token) + after
	return d.line[start : start+len(token)]
}

func (d *Decoder) skipSpaces() {
	for d.at < len(d.line) && d.line[d.at] == ' ' {
		d.at++
	}
}

// finishSet records the text of the set that began at start, if the encoder would write the same.
func (d *Decoder) finishSet(set *value.Record, format *value.Format, start int, copyable bool) {
	if copyable && d.line != "" && d.at > start {
		set.SetSource(value.Source{Text: d.line[start : d.at-1], Format: format, Verbatim: true})
	}
	d.skipSpaces()
}

func (d *Decoder) point(now int64) (value.Value, error) {
	d.tokens.Next()
	token, err := d.tokens.Measurement()
	if err != nil {
		return value.Null(), err
	}
	measurement := d.take(token, 1)
	tags, err := d.tags()
	if err != nil {
		return value.Null(), err
	}
	fields, err := d.fields()
	if err != nil {
		return value.Null(), err
	}
	timestamp, err := d.timestamp(now)
	if err != nil {
		return value.Null(), err
	}
	return Point(d.arena, measurement, tags, fields, timestamp), nil
}

func (d *Decoder) tags() (*value.Record, error) {
	tags, start, previous, copyable := d.arena.NewRecord(8), d.at, "", true
	for {
		keyToken, valueToken, err := d.tokens.NextTag()
		if keyToken == nil {
			d.finishSet(tags, &tagSet, start, copyable)
			return tags, err
		}
		key := d.take(keyToken, 1)
		tags.AddDecoded(key, value.String(d.take(valueToken, 1)))
		copyable, previous = copyable && precedes(previous, key) && !isReservedTag(key), key
	}
}

// precedes is a < b, without a call when the first bytes differ.
func precedes(a, b string) bool {
	if a != "" && b != "" && a[0] != b[0] {
		return a[0] < b[0]
	}
	return a < b
}

func (d *Decoder) fields() (*value.Record, error) {
	fields, start, copyable := d.arena.NewRecord(8), d.at, true
	for {
		keyToken, kind, token, err := d.tokens.NextFieldBytes()
		if keyToken == nil {
			d.finishSet(fields, &fieldSet, start, copyable)
			return fields, err
		}
		key := d.take(keyToken, 1)
		v, ok := d.fieldValue(kind, token)
		if !ok {
			return nil, fmt.Errorf("field %s: %w", wire.Excerpt(key), wire.Expected(expectations[kind], value.Borrow(token)))
		}
		fields.AddDecoded(key, v)
		copyable = copyable && kind != lineprotocol.Uint && !isReservedField(key) &&
			(kind != lineprotocol.String || strings.IndexByte(v.Str(), '\r') < 0)
	}
}

var expectations = [...]string{
	lineprotocol.Int:   "a signed 64-bit integer",
	lineprotocol.Uint:  "an unsigned 64-bit integer",
	lineprotocol.Float: "a finite decimal number",
	lineprotocol.Bool:  "true or false",
}

func (d *Decoder) fieldValue(kind lineprotocol.ValueKind, token []byte) (v value.Value, ok bool) {
	switch kind {
	case lineprotocol.Float:
		return wire.Float(d.take(token, 1))
	case lineprotocol.Int:
		return wire.Int(d.take(token, len("i,")))
	case lineprotocol.Uint:
		n, err := strconv.ParseUint(d.take(token, len("u,")), 10, 64)
		return value.Unsigned(n), err == nil
	case lineprotocol.String:
		d.at++
		return value.String(d.take(token, len(`",`))), true
	}
	switch d.take(token, 1) {
	case "t", "T", "true", "True", "TRUE":
		return value.Bool(true), true
	case "f", "F", "false", "False", "FALSE":
		return value.Bool(false), true
	}
	return v, false
}

func (d *Decoder) timestamp(now int64) (value.Value, error) {
	if d.Precision == Nanosecond && d.at < len(d.line) && d.line[d.at-1] == ' ' {
		// Where the rest of the line is one integer, there is nothing left to cut.
		if timestamp, ok := wire.Int(d.line[d.at:]); ok {
			return timestamp, nil
		}
	}
	token, err := d.tokens.TimeBytes()
	if token == nil {
		return value.Int(now), err
	}
	digits := d.take(token, 0)
	timestamp, ok := wire.Int(digits)
	if unit := d.Precision.nanoseconds(); ok && unit > 1 {
		n := timestamp.Int()
		timestamp, ok = value.Int(n*unit), n <= math.MaxInt64/unit && n >= math.MinInt64/unit
	}
	if !ok {
		return value.Null(), wire.Expected("a timestamp in "+d.Precision.Name(2)+" (`precision`) within the years 1677 to 2262", digits)
	}
	return timestamp, nil
}
