package compression

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	snappySignature = "\xff\x06\x00\x00sNaPpY"
	snappyBlock     = 64 << 10
)

// snappyReader reads the framed format, which has no end: each of its chunks is a member.
type snappyReader struct {
	decoder *s2.Reader
	source  blockSource
}

func (r *snappyReader) member(d *Decompressor, out io.Writer) error {
	if r.decoder == nil {
		// The block limit is checked before a block's claimed size is allocated.
		r.decoder = s2.NewReader(nil, s2.ReaderMaxBlockSize(snappyBlock), s2.ReaderAllocBlock(snappyBlock), s2.ReaderIgnoreStreamIdentifier())
		r.source = blockSource{in: d.in, headerSize: 4, measure: func(header []byte) (int, bool) {
			return int(binary.LittleEndian.Uint32(header) >> 8), true
		}}
	}
	d.window = 2 * snappyBlock
	r.source.left, r.source.last = 0, false
	r.decoder.Reset(&r.source)
	return d.pump(out, r.decoder)
}

// snappyWriter frames the library's blocks. The library's own writer allocates for each member,
// and writes nothing at all for an empty one.
type snappyWriter struct {
	out            io.Writer
	block, encoded []byte
}

func (w *snappyWriter) Reset(out io.Writer) {
	w.out, w.block, w.encoded = out, w.block[:0], append(w.encoded[:0], snappySignature...)
}

func (w *snappyWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), snappyBlock-len(w.block))
		if w.block, rest = append(w.block, rest[:n]...), rest[n:]; len(w.block) < snappyBlock {
			break
		}
		if err := w.Flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *snappyWriter) Flush() error {
	const compressed, stored, headerSize, checksumMask = 0, 1, 8, 0xa282ead8
	out := w.encoded
	if len(w.block) > 0 {
		out = slices.Grow(out, headerSize+s2.MaxEncodedLen(len(w.block)))
		kind, body := compressed, s2.EncodeSnappy(out[len(out)+headerSize:cap(out)], w.block)
		if len(body) >= len(w.block) {
			kind, body = stored, w.block
		}
		checksum := bits.RotateLeft32(crc32.Checksum(w.block, crc32.MakeTable(crc32.Castagnoli)), -15) + checksumMask
		out = binary.LittleEndian.AppendUint32(out, uint32((crc32.Size+len(body))<<8|kind))
		out = append(binary.LittleEndian.AppendUint32(out, checksum), body...)
	}
	w.block, w.encoded = w.block[:0], out[:0]
	_, err := w.out.Write(out)
	return err
}

// Close only flushes, as the format has no end.
func (w *snappyWriter) Close() error { return w.Flush() }
