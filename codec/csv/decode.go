package csv

import (
	"errors"
	"fmt"
	"strings"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

const (
	// The delimiters that a file may have in place of the configured one.
	commonDelimiters = ",;\t|"
	// About what one field takes once it is decoded.
	bytesPerField = 80
)

type decoder struct {
	dialect
	limits       codec.Limits
	columns      []value.Key
	awaitsHeader bool
	// badHeader rejects every row after it: taking the next for the header would misname them all.
	badHeader error
}

func (d *decoder) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	row := wire.Text(lines.Chomp(frame), in)
	if d.declares(row) || d.isBlank(row) {
		return value.Null(), codec.ErrNoEvent
	}
	if d.badHeader != nil {
		return value.Null(), d.badHeader
	}
	fields, err := d.fields(row, in.Arena)
	switch {
	case d.awaitsHeader:
		return value.Null(), d.readHeader(row, fields, err)
	case err != nil:
		return value.Null(), err
	case d.columns == nil:
		return fields.Value(), nil
	case fields.Len() != len(d.columns):
		return value.Null(), errors.Join(d.otherDelimiter(row, fields),
			fmt.Errorf("the row has %d fields for %d columns", fields.Len(), len(d.columns)))
	}
	record := in.Arena.NewRecord(len(d.columns) + 2)
	for i, field := range fields.Items() {
		record.AddOwned(&d.columns[i], field)
	}
	return record.Value(), nil
}

func (d *decoder) isBlank(row string) bool {
	for i := range len(row) {
		if !wire.IsSpace(row[i]) || row[i] == d.delimiter {
			return false
		}
	}
	return true
}

// readHeader returns codec.ErrNoEvent if the header is sound.
func (d *decoder) readHeader(row string, fields *value.Array, err error) error {
	d.awaitsHeader = false
	if hasBareCR(row) {
		d.badHeader = wire.ErrBareCR // the whole file would be taken for the header
		return d.badHeader
	}
	if d.columns != nil {
		return codec.ErrNoEvent
	}
	if err == nil {
		err = d.otherDelimiter(row, fields)
	}
	if err != nil {
		d.badHeader = fmt.Errorf("the header row: %w", err)
		return d.badHeader
	}
	names := make([]string, fields.Len())
	for i, field := range fields.Items() {
		names[i] = field.Str()
	}
	d.columns = keysOf(names)
	return codec.ErrNoEvent
}

// hasBareCR reports whether a row has a carriage return outside quotes.
func hasBareCR(row string) bool {
	quoted := false
	for part := range strings.SplitSeq(strings.TrimRight(row, "\r"), `"`) {
		if !quoted && strings.Contains(part, "\r") {
			return true
		}
		quoted = !quoted
	}
	return false
}

// otherDelimiter objects to a row that is one unquoted field, and holds just one common delimiter.
func (d *decoder) otherDelimiter(row string, fields *value.Array) error {
	at := strings.IndexAny(row, commonDelimiters)
	if fields.Len() > 1 || row[0] == '"' || at < 0 || strings.ContainsAny(row, strings.ReplaceAll(commonDelimiters, row[at:at+1], "")) {
		return nil
	}
	return d.wrongDelimiter(row[at])
}

func (d *decoder) wrongDelimiter(found byte) error {
	return fmt.Errorf("the fields are separated by %q, not %q: set the codec's `delimiter`", found, d.delimiter)
}

func (d *decoder) fields(row string, arena *value.Arena) (*value.Array, error) {
	most := strings.Count(row, string(rune(d.delimiter))) + 1
	if most > d.limits.Memory/bytesPerField {
		return nil, wire.TooManyValues(d.limits)
	}
	fields, hasBreaks := arena.NewArray(most), strings.IndexByte(row, '\n') >= 0
	for {
		field, rest, err := d.cutField(row, arena)
		if err == nil && hasBreaks && !strings.HasPrefix(row, `"`) && strings.IndexByte(field, '\n') >= 0 {
			err = errors.New("the frame holds more than one row")
		}
		if err != nil {
			return nil, fmt.Errorf("field %d: %w", fields.Len()+1, err)
		}
		if fields.AppendDecoded(value.String(field)); rest == "" {
			return fields, nil
		}
		row = rest[1:]
	}
}

// cutField cuts the first field of s. The rest is empty, or begins with the delimiter.
func (d *decoder) cutField(s string, arena *value.Arena) (field, rest string, err error) {
	if !strings.HasPrefix(s, `"`) {
		end := strings.IndexByte(s, d.delimiter)
		if end < 0 {
			end = len(s)
		}
		return s[:end], s[end:], nil
	}
	for rest = s; strings.HasPrefix(rest, `"`); {
		var closed bool
		if _, rest, closed = strings.Cut(rest[1:], `"`); !closed {
			return "", "", errors.New("the quote is not closed, on this line or properly within `max_multiline` of it")
		}
	}
	switch {
	case rest == "" || rest[0] == d.delimiter:
		return unquote(s[1:len(s)-len(rest)-1], arena), rest, nil
	case strings.IndexByte(commonDelimiters, rest[0]) >= 0:
		return "", "", d.wrongDelimiter(rest[0])
	default:
		return "", "", wire.Expected("the field to end at its closing quote", rest)
	}
}

// unquote halves the quotes, and makes CRLF an LF, so that a file reads the same however it was saved.
func unquote(s string, arena *value.Arena) string {
	if strings.IndexByte(s, '"') < 0 && strings.IndexByte(s, '\r') < 0 {
		return s
	}
	b := arena.Spare()
	for i := 0; i < len(s); i++ {
		if s[i] == '"' || strings.HasPrefix(s[i:], "\r\n") {
			i++
		}
		b = append(b, s[i])
	}
	return arena.Commit(b)
}
