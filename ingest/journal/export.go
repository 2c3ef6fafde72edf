package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/value"
)

// In the journal's export format a field is `NAME=text\n`, or `NAME\n`, a 64-bit little-endian
// size, that many bytes and `\n`. An empty line ends an entry, which begins with its cursor.
const (
	sizeBytes   = 8
	cursorField = "__CURSOR="
	// headSize is how much of an oversized entry is kept: enough for its cursor, and to recognise it.
	headSize = 4096
)

type place uint8

const (
	atField place = iota
	inName
	inText
	inSize
	inData
)

// splitter finds the entries in a stream, however it is cut into chunks.
type splitter struct {
	limit int

	place     place
	size      [sizeBytes]byte
	sized     int
	remaining uint64 // of a binary field, with its line break
	pending   []byte // the entry so far, if it began in an earlier chunk
	oversized bool
}

// feed calls found with each entry that chunk completes, or with the head of an oversized one.
func (s *splitter) feed(chunk []byte, found func(entry []byte, oversized bool)) {
	for len(chunk) > 0 {
		n, ended := s.scan(chunk)
		entry := chunk[:n]
		if chunk = chunk[n:]; !ended || len(s.pending) > 0 || n > s.limit {
			entry = s.keep(entry)
		}
		if !ended {
			return
		}
		if len(entry) > 1 {
			found(entry, s.oversized)
		}
		if s.pending, s.oversized = s.pending[:0], false; cap(s.pending) > 16*headSize {
			s.pending = nil
		}
	}
}

func (s *splitter) keep(part []byte) []byte {
	if s.oversized = s.oversized || len(s.pending)+len(part) > s.limit; s.oversized {
		s.pending = s.pending[:min(len(s.pending), headSize)]
		part = part[:min(len(part), headSize-len(s.pending))]
	}
	s.pending = append(s.pending, part...)
	return s.pending
}

// scan returns how much of chunk belongs to the current entry, and whether that ends it.
func (s *splitter) scan(chunk []byte) (n int, ended bool) {
	for n < len(chunk) {
		switch rest := chunk[n:]; s.place {
		case atField:
			if rest[0] == '\n' {
				return n + 1, true
			}
			s.place = inName
		case inName, inText:
			line, _, whole := bytes.Cut(rest, []byte{'\n'})
			if s.place == inName && bytes.IndexByte(line, '=') >= 0 {
				s.place = inText
			}
			if !whole {
				return len(chunk), false
			}
			if n += len(line) + 1; s.place == inText {
				s.place = atField
			} else {
				s.place, s.sized = inSize, 0
			}
		case inSize:
			copied := copy(s.size[s.sized:], rest)
			n += copied
			if s.sized += copied; s.sized == sizeBytes {
				s.place, s.remaining = inData, min(binary.LittleEndian.Uint64(s.size[:]), math.MaxInt64)+1
			}
		case inData:
			skipped := min(uint64(len(rest)), s.remaining)
			n += int(skipped)
			if s.remaining -= skipped; s.remaining == 0 {
				s.place = atField
			}
		}
	}
	return n, false
}

// cursorOf returns an entry's cursor, or nil.
func cursorOf(entry []byte) []byte {
	line, _, whole := bytes.Cut(entry, []byte{'\n'})
	if cursor, found := bytes.CutPrefix(line, []byte(cursorField)); found && whole {
		return cursor
	}
	return nil
}

// entries is the codec that turns one exported entry into a record.
type entries struct{}

func (e entries) NewDecoder(codec.Demand) codec.Decoder { return e }
func (entries) NewEncoder() codec.Encoder               { return nil }
func (entries) Traits() codec.Traits                    { return codec.Traits{Name: "journal"} }

var errTruncated = errors.New("a binary field of the journal entry is cut short")

func (entries) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	record, allText := in.Arena.NewRecord(32), utf8.Valid(frame)
	record.AddDecoded("timestamp", value.Int(in.Now))
	var seen [4]uint64 // a filter that spares most names the search for a repeat
	for rest := value.Borrow(frame); rest != "" && rest[0] != '\n'; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		name, data, isText := strings.Cut(line, "=")
		if !isText {
			if len(rest) <= sizeBytes {
				return value.Null(), errTruncated
			}
			size := binary.LittleEndian.Uint64(value.View(rest))
			if rest = rest[sizeBytes:]; size >= uint64(len(rest)) {
				return value.Null(), errTruncated
			}
			data, rest = rest[:size], rest[size+1:]
		}
		if name == "" || !allText && !utf8.ValidString(name) {
			return value.Null(), errors.New("a field of the journal entry has no valid name")
		}
		if strings.HasPrefix(name, "__") {
			if name == "__REALTIME_TIMESTAMP" {
				setTime(record, data)
			}
			continue
		}
		v := value.String(data)
		if (!allText || !isText) && !utf8.ValidString(data) {
			v = value.Bytes(value.View(data))
		}
		hash := byte(len(name))*37 + name[len(name)/2]*11 + name[len(name)-1]*5 + name[len(name)/4]
		if word, bit := &seen[hash/64], uint64(1)<<(hash%64); *word&bit == 0 {
			*word |= bit
			record.AddDecoded(name, v)
		} else {
			addAgain(in.Arena, record, name, v)
		}
	}
	return record.Value(), nil
}

func setTime(record *value.Record, microseconds string) {
	const unit = int64(time.Microsecond)
	if n, err := strconv.ParseInt(microseconds, 10, 64); err == nil && n >= 0 && n <= math.MaxInt64/unit {
		record.Set("timestamp", value.Int(n*unit))
	}
}

// addAgain adds a field that the record may have already, in which case it becomes an array.
func addAgain(arena *value.Arena, record *value.Record, name string, v value.Value) {
	switch earlier, repeated := record.OwnField(name); {
	case !repeated:
		record.Set(name, v)
	case earlier.Kind() == value.KindArray:
		earlier.Array().Append(v)
	default:
		record.Set(name, arena.ArrayOf(earlier, v))
	}
}

func describe(arena *value.Arena, cursor []byte) value.Value {
	about, meta := arena.NewRecord(1), arena.NewRecord(1)
	about.Set("cursor", value.String(value.Borrow(cursor)))
	meta.Set("journald", about.Value())
	return meta.Value()
}
