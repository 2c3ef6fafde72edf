package wal

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/zstd"

	"temblor/codec/exact"
	"temblor/egress/wal/segment"
)

func logFormat() segment.Format { return segment.Format{Magic: "TMBLRWAL", Version: 1} }

// A record's body is one of these, then entries. An entry is twice its payload's size, plus one if
// an envelope comes next (its size, then its bytes), then the payload. Sizes are varints.
const (
	plainBody = iota
	zstdBody
)

// A record is what one flipped bit destroys, so it is small, unless it is to be compressed.
const (
	plainEvents, plainBytes = 8, 16 << 10
	zstdEvents, zstdBytes   = 4096, 128 << 10
)

// messages is what a packer needs of a parcel.
type messages interface {
	Len() int
	Payload(i int) []byte
	Envelope(i int) []byte
}

// packer makes records.
type packer struct {
	events, bytes int
	compressor    *zstd.Encoder // nil for plain records
	scratch       []byte
}

// newPacker makes records of at most about size bytes.
func newPacker(compress bool, size int) *packer {
	if !compress {
		return &packer{events: plainEvents, bytes: min(plainBytes, size)}
	}
	compressor, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // the options are valid
		zstd.WithWindowSize(zstdBytes), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
	return &packer{events: zstdEvents, bytes: min(zstdBytes, size), compressor: compressor}
}

// pack appends the messages from the given one on to dst, as records.
func (p *packer) pack(dst []byte, m messages, from int) []byte {
	for from < m.Len() {
		var to int
		start := len(dst)
		if dst = segment.Begin(dst); p.compressor == nil {
			dst, to = p.appendEntries(append(dst, plainBody), m, from)
		} else {
			p.scratch, to = p.appendEntries(p.scratch[:0], m, from)
			dst = p.compressor.EncodeAll(p.scratch, append(dst, zstdBody))
		}
		segment.End(dst[start:], to-from)
		from = to
	}
	if cap(p.scratch) > 2*zstdBytes {
		p.scratch = nil
	}
	return dst
}

func (p *packer) appendEntries(dst []byte, m messages, from int) (_ []byte, to int) {
	var last []byte
	limit, end := len(dst)+p.bytes, min(m.Len(), from+p.events)
	for to = from; to < end; to++ {
		payload, envelope := m.Payload(to), m.Envelope(to)
		if to > from && len(dst)+len(payload) > limit {
			break
		}
		if to > from && string(envelope) == string(last) {
			dst = binary.AppendUvarint(dst, uint64(len(payload))<<1)
		} else {
			dst = binary.AppendUvarint(dst, uint64(len(payload))<<1|1)
			dst = append(binary.AppendUvarint(dst, uint64(len(envelope))), envelope...)
		}
		dst, last = append(dst, payload...), envelope
	}
	return dst, to
}

// unpacker reads records. The zero unpacker is ready for use.
type unpacker struct {
	decompressor *zstd.Decoder
	scratch      []byte
	payloads     [][]byte
}

// mostUnpacked bounds a compressed record. It does not follow the event limit, which may be lowered.
const mostUnpacked = 1 << 30

var errMalformed = errors.New("the record is malformed")

// unpack passes each run of entries that share an envelope to emit, which borrows them for the call.
func (u *unpacker) unpack(body []byte, emit func(ingestNS int64, meta []byte, payloads [][]byte)) error {
	entries, err := u.entries(body)
	p := exact.Reader{Rest: entries, Err: err}
	var envelope []byte
	flush := func() {
		if len(u.payloads) > 0 {
			ingestNS, meta := exact.Open(envelope)
			emit(ingestNS, meta, u.payloads)
		}
		clear(u.payloads)
		u.payloads = u.payloads[:0]
	}
	for len(p.Rest) > 0 {
		size := p.Number()
		if size&1 != 0 {
			flush()
			envelope = p.Take(p.Number())
		}
		if payload := p.Take(size >> 1); len(envelope) < exact.IngestSize {
			p.Fail(errMalformed)
		} else if p.Err == nil {
			u.payloads = append(u.payloads, payload)
		}
	}
	if flush(); cap(u.scratch) > 2*zstdBytes {
		u.scratch = nil
	}
	return p.Err
}

func (u *unpacker) entries(body []byte) (_ []byte, err error) {
	switch {
	case len(body) == 0 || body[0] > zstdBody:
		return nil, errMalformed
	case body[0] == plainBody:
		return body[1:], nil
	case u.decompressor == nil:
		u.decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(mostUnpacked)) // the options are valid
	}
	if u.scratch, err = u.decompressor.DecodeAll(body[1:], u.scratch[:0]); err != nil {
		return nil, errors.Join(errMalformed, err)
	}
	return u.scratch, nil
}
