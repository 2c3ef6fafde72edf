package exact

import (
	"encoding/binary"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// IngestSize is the start of an envelope: the ingest time. The rest is the metadata, if there is any.
const IngestSize = 8

// Enveloper stores what goes with a value. It belongs to one goroutine.
type Enveloper struct {
	encoder codec.Encoder
	// known is metadata on the heap, such as a stream's, and encoded what it came to.
	known   *value.Record
	encoded []byte
}

// NewEnveloper returns an Enveloper.
func (c *Codec) NewEnveloper() *Enveloper { return &Enveloper{encoder: c.NewEncoder()} }

// Append appends an envelope to dst.
func (e *Enveloper) Append(dst []byte, ingestNS int64, meta value.Value) (_ []byte, err error) {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(ingestNS))
	switch record := meta.Record(); {
	case meta.IsNull():
		return dst, nil
	case record == nil || record.Arena() != nil:
		return e.encoder.Encode(dst, meta)
	case record != e.known:
		// Once shared it is copied on write, so the same address means the same content.
		e.known = nil
		if e.encoded, err = e.encoder.Encode(e.encoded[:0], meta.Share()); err != nil {
			return dst, err
		}
		e.known = record
	}
	return append(dst, e.encoded...), nil
}

// Open splits an envelope of at least IngestSize bytes.
func Open(envelope []byte) (ingestNS int64, meta []byte) {
	return int64(binary.LittleEndian.Uint64(envelope)), envelope[IngestSize:]
}

// Meta returns the metadata that Open found.
func (c *Codec) Meta(arena *value.Arena, stored []byte) (meta value.Value) {
	var err error
	if isTagged(stored) {
		meta, err = c.parseTagged(stored, arena)
	} else if len(stored) > 0 {
		meta, err = json.Parse(value.Borrow(stored), arena, c.limits)
	}
	if err != nil { // the limits have been lowered since it was stored
		return value.Null()
	}
	return meta
}
