// Package csv is RFC 4180: a row is an array of strings, or a record if the columns have names.
//
// A quote opens a field only at its start. The splitter lets such a field span lines only if it
// then closes properly; otherwise the row ends at its first line break and is rejected alone.
package csv

import (
	"bytes"
	"fmt"
	"strings"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// Config holds the codec's settings.
type Config struct {
	Delimiter    string      `config:"delimiter" doc:"The character between fields; a comma by default."`
	Header       bool        `config:"header" doc:"The first row names the columns, and each further row is a record."`
	Columns      []string    `config:"columns" doc:"The names of the columns, in place of any that a header gives."`
	MaxMultiline config.Size `config:"max_multiline" doc:"How far to look for the end of a row with quoted line breaks; 1MiB by default."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if len(c.Delimiter) != 1 || !canDelimit(c.Delimiter[0]) {
		return config.Invalid("delimiter", "expected one ASCII character, other than a quote or a line break")
	}
	seen := map[string]bool{}
	for _, name := range c.Columns {
		if seen[name] {
			return config.Invalid("columns", "the name `"+name+"` is there twice")
		}
		seen[name] = true
	}
	return nil
}

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	c := Config{Delimiter: ",", MaxMultiline: 1 << 20}
	if err := config.Bind(settings, &c); err != nil {
		return nil, err
	}
	delimiter := c.Delimiter[0]
	newEncoder := func() *encoder {
		return &encoder{delimiter: delimiter, special: wire.NewByteSet(c.Delimiter + "\"\r\n"), owesHeader: c.Header, columns: keysOf(c.Columns)}
	}
	made := &wire.Codec{
		Format: codec.Traits{
			Name: "csv", Text: true, Records: true, Terminator: "\n",
			StatefulDecoder: true, // even without a header, there may be a `sep=` line
			StatefulEncoder: c.Header,
			NewSplitter: func() codec.Splitter {
				// Half, so that the splitter gives up on a quote before the limit on frames discards what follows it.
				return &splitter{dialect: dialect{delimiter: delimiter}, reach: min(int(c.MaxMultiline), limits.Event/2)}
			},
		},
		Limits: limits,
		Decoder: func(codec.Demand) codec.Decoder {
			return &decoder{dialect: dialect{delimiter: delimiter}, limits: limits, awaitsHeader: c.Header, columns: keysOf(c.Columns)}
		},
		Encoder: func() wire.WriteFunc { return newEncoder().write },
	}
	if c.Header {
		made.Format.Continue = func(head []byte) codec.Encoder {
			e := newEncoder()
			if e.owesHeader = e.columns == nil; e.owesHeader {
				e.inherited = headerOf(head, made.Format.NewSplitter(), &decoder{dialect: dialect{delimiter: delimiter}, limits: limits, awaitsHeader: true})
			}
			return wire.NewWriter(limits, e.write)
		}
	}
	return made, nil
}

// headerOf returns the columns that the start of a file names, or nil if it has no sound header.
func headerOf(head []byte, rows codec.Splitter, d *decoder) []value.Key {
	head = bytes.TrimPrefix(head, []byte("\ufeff"))
	in := codec.Input{Arena: new(value.Arena)}
	for d.awaitsHeader && len(head) > 0 {
		consumed, row, err := rows.Split(head, false)
		if consumed == 0 || err != nil {
			return nil
		}
		_, _ = d.Decode(row, &in) // a bad header leaves no columns
		head = head[consumed:]
	}
	return d.columns
}

func canDelimit(c byte) bool { return c < 0x80 && c != '"' && c != '\r' && c != '\n' }

// dialect is the delimiter of one stream.
type dialect struct {
	delimiter byte
	settled   bool
}

// declares reports whether line is Excel's `sep=;` at the head of the stream, and adopts it.
func (d *dialect) declares(line string) bool {
	if d.settled || line == "" {
		return false
	}
	d.settled = true
	delimiter, found := strings.CutPrefix(line, "sep=")
	if found = found && len(delimiter) == 1 && canDelimit(delimiter[0]); found {
		d.delimiter = delimiter[0]
	}
	return found
}

// keysOf names each column, giving a name of its own to one that is empty or repeated.
func keysOf(names []string) []value.Key {
	var keys []value.Key
	taken := make(map[string]bool, len(names))
	for i, name := range names {
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
		}
		for taken[name] {
			name = fmt.Sprintf("%s_%d", name, i+1)
		}
		taken[name] = true
		keys = append(keys, value.NewKey(name))
	}
	return keys
}
