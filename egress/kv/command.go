package kv

import (
	"encoding/binary"
	"errors"
	"fmt"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

type operation byte

const (
	get operation = iota
	put
	swap
	cas
	remove
	scan
)

var operationNames = [...]string{"get", "put", "swap", "cas", "delete", "scan"}

func (o operation) String() string { return operationNames[o] }

// command is a message's envelope. A response's note is one too, with the key that it answers for.
type command struct {
	operation operation
	// bounded means that there is an operand: `old` as JSON for cas, or `end` for scan.
	bounded      bool
	key, operand []byte
	correlation  []byte // MessagePack, which keeps every type
}

const (
	headerSize  = 9
	boundedFlag = 0x80
)

func (c *command) append(dst []byte) []byte {
	first := byte(c.operation)
	if c.bounded {
		first |= boundedFlag
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, first), uint32(len(c.key)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(c.operand)))
	return append(append(append(dst, c.key...), c.operand...), c.correlation...)
}

func readCommand(b []byte) command {
	key := headerSize + int(binary.LittleEndian.Uint32(b[1:]))
	operand := key + int(binary.LittleEndian.Uint32(b[5:]))
	return command{operation(b[0] &^ boundedFlag), b[0]&boundedFlag != 0, b[headerSize:key], b[key:operand], b[operand:]}
}

// addresser turns `$kv` into a command.
type addresser struct {
	values, correlations codec.Encoder
	old, correlation     []byte
	stores               bool
}

func (a *addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	correlation, correlated := e.Meta.Get("correlation")
	c, err := a.parse(e.Meta)
	if err == nil && correlated {
		a.correlation, err = a.correlations.Encode(a.correlation[:0], correlation)
		c.correlation = a.correlation
	}
	if err != nil {
		return dst, refusal(err, value.Null(), correlation)
	}
	a.stores = c.operation == put || c.operation == swap || c.operation == cas
	return c.append(dst), nil
}

// Encoder spares the commands that store nothing the encoding of their event.
func (a *addresser) Encoder() codec.Encoder {
	if a.stores {
		return nil
	}
	return noPayload{}
}

type noPayload struct{}

func (noPayload) Encode(dst []byte, _ value.Value) ([]byte, error) { return dst, nil }

func isKey(v value.Value) bool { return v.Kind() == value.KindString || v.Kind() == value.KindBytes }

func (a *addresser) parse(meta value.Value) (c command, err error) {
	given, _ := meta.Get("kv")
	for op, name := range operationNames {
		key, found := given.Get(name)
		switch {
		case !found:
			continue
		case !isKey(key):
			return c, fmt.Errorf("`$kv.%s` must be a string or binary, not %s", name, key.Kind())
		case len(key.Str()) > longestKey:
			return c, fmt.Errorf("the key in `$kv.%s` is longer than %d bytes", name, longestKey)
		}
		c.operation, c.key = operation(op), key.Bytes()
		if old, found := given.Get("old"); found && c.operation == cas {
			a.old, err = a.values.Encode(a.old[:0], old)
			c.bounded, c.operand = true, a.old
		} else if end, _ := given.Get("end"); !end.IsNull() && c.operation == scan {
			if c.bounded, c.operand = true, end.Bytes(); !isKey(end) {
				err = fmt.Errorf("`$kv.end` must be a string or binary, not %s", end.Kind())
			}
		}
		return c, err
	}
	return c, errors.New("`$kv` must be a record with one of `get`, `put`, `swap`, `cas`, `delete` and `scan`")
}

// refusal is how a failed command leaves by `err`: as null, with the facts in its metadata.
func refusal(cause error, about, correlation value.Value) error {
	var heap *value.Arena
	meta := heap.NewRecord(3)
	message, _ := heap.ValidUTF8(cause.Error())
	meta.Set("error", value.String(message))
	meta.Set("kv", about)
	if !correlation.IsNull() {
		meta.Set("correlation", correlation)
	}
	return &event.Answer{Cause: cause, Event: event.Event{Meta: value.Freeze(meta.Value())}}
}

func (s *sink) correlationOf(c *command, arena *value.Arena) value.Value {
	if len(c.correlation) == 0 {
		return value.Null()
	}
	v, _ := s.correlations.NewDecoder(codec.Demand{}).Decode(c.correlation, &codec.Input{Arena: arena})
	return v
}

func (s *sink) refuse(c *command, cause error) error {
	arena := new(value.Arena)
	key, about := arena.NewArray(len(c.key)), arena.NewRecord(2)
	for _, b := range c.key {
		key.Append(value.Int(int64(b)))
	}
	about.Set("op", value.String(c.operation.String()))
	about.Set("key", key.Value())
	return refusal(cause, about.Value(), s.correlationOf(c, arena))
}

func (s *sink) describe(arena *value.Arena, note []byte) value.Value {
	c := readCommand(note)
	about, meta := arena.NewRecord(2), arena.NewRecord(2)
	about.Set("op", value.String(c.operation.String()))
	about.Set("ok", value.Bytes(c.key))
	meta.Set("kv", about.Value())
	if len(c.correlation) > 0 {
		meta.Set("correlation", s.correlationOf(&c, arena))
	}
	return meta.Value()
}
