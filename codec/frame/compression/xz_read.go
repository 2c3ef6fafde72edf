package compression

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"slices"

	"github.com/ulikunitz/xz/lzma"
)

var (
	errXZDamaged  = errors.New("a header or the index is damaged")
	errXZChecksum = errors.New("a block has the wrong checksum")
	errXZFeature  = errors.New("it needs a filter other than LZMA2, or an unknown kind of checksum")
)

// xzReader reads one xz stream. Each block starts by resetting the window, so one LZMA2 decoder
// serves them all: it is never shown the byte that ends a block.
type xzReader struct {
	decoder *lzma.Reader2
	window  int
	source  countingReader
	// blocks and index count the blocks and sum their sizes, as read and as the index lists them.
	blocks, index xzTotals
	sum           []byte
}

type xzTotals struct{ count, stored, decoded uint64 }

type countingReader struct {
	in    *bufio.Reader
	count uint64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.count += uint64(n)
	return n, unexpected(err)
}

// take consumes n bytes, which are valid until the next read.
func take(in *bufio.Reader, n int) ([]byte, error) {
	b, err := in.Peek(n)
	if err == nil {
		_, err = in.Discard(n)
	}
	return b, err
}

func hasCRC(data, crc []byte) bool {
	return crc32.ChecksumIEEE(data) == binary.LittleEndian.Uint32(crc)
}

func (r *xzReader) member(d *Decompressor, out io.Writer) error {
	if d.skipPadding() {
		return nil
	}
	header, err := take(d.in, xzHeaderSize)
	switch {
	case err != nil:
		return err
	case string(header[:6]) != xzSignature:
		return errSignature
	case !hasCRC(header[6:8], header[8:]):
		return errXZDamaged
	}
	checkKind := header[7]
	r.source.in, r.blocks, r.index = d.in, xzTotals{}, xzTotals{}
	for {
		next, err := d.in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] == 0 {
			return r.readTail(d.in, checkKind)
		}
		if err := r.readBlock(d, out, 4*(int(next[0])+1), checkKind); err != nil {
			return err
		}
	}
}

// newCheck returns nil for a block without a checksum.
func newCheck(kind byte) (hash.Hash, error) {
	switch kind {
	case xzCheckNone:
		return nil, nil
	case xzCheckCRC32:
		return crc32.NewIEEE(), nil
	case xzCheckCRC64:
		return crc64.New(crc64.MakeTable(crc64.ECMA)), nil
	case xzCheckSHA256:
		return sha256.New(), nil
	}
	return nil, errXZFeature
}

func (r *xzReader) readBlock(d *Decompressor, out io.Writer, headerSize int, checkKind byte) error {
	check, err := newCheck(checkKind)
	if err != nil {
		return err
	}
	if err := r.readBlockHeader(d, headerSize); err != nil {
		return err
	}
	r.sum = r.sum[:0]
	if check != nil {
		out = io.MultiWriter(check, out)
	}
	r.source.count = uint64(headerSize) + 1 // with the byte that ends it
	if err := r.readChunks(d, out); err != nil {
		return err
	}
	if check != nil {
		if r.sum = check.Sum(r.sum); checkKind != xzCheckSHA256 {
			slices.Reverse(r.sum)
		}
	}
	r.blocks.count++
	r.blocks.stored += r.source.count + uint64(len(r.sum))
	end, err := take(d.in, 1+xzPadding(r.source.count)+len(r.sum))
	if err == nil && !bytes.HasSuffix(end, r.sum) {
		return errXZChecksum
	}
	return err
}

func (r *xzReader) readBlockHeader(d *Decompressor, size int) error {
	const hasStoredSize, hasDecodedSize = 0x40, 0x80
	header, err := take(d.in, size)
	if err != nil {
		return err
	}
	if !hasCRC(header[:size-4], header[size-4:]) {
		return errXZDamaged
	}
	flags, filter := header[1], header[2:size-4]
	for _, flag := range []byte{hasStoredSize, hasDecodedSize} {
		if _, n := binary.Uvarint(filter); flags&flag != 0 && n > 0 {
			filter = filter[n:]
		}
	}
	if flags&^(hasStoredSize|hasDecodedSize) != 0 || len(filter) < 3 || filter[0] != xzLZMA2 || filter[1] != 1 {
		return errXZFeature
	}
	window, err := lzma.DecodeDictCap(filter[2])
	if err != nil {
		return err
	}
	return d.useWindow(uint64(window))
}

// readChunks decodes up to the byte that ends the block. It asks the library for just what each
// chunk holds, so that the library never waits for the next one.
func (r *xzReader) readChunks(d *Decompressor, out io.Writer) error {
	const stored, compressed, compressedAfterReset = 0x01, 0x80, 0xE0
	for first := true; ; first = false {
		header, err := d.in.Peek(3) // After the last chunk there is at least an index.
		if err != nil || header[0] == 0 {
			return err
		}
		if first && header[0] != stored && header[0] < compressedAfterReset {
			return errXZDamaged
		}
		size := int(binary.BigEndian.Uint16(header[1:])) + 1
		if header[0] >= compressed {
			size += int(header[0]&0x1F) << 16
		}
		if r.decoder == nil || r.window < d.window {
			if r.decoder, err = (lzma.Reader2Config{DictCap: d.window}).NewReader2(&r.source); err != nil {
				return err
			}
			r.window = d.window
		}
		for r.blocks.decoded += uint64(size); size > 0; size -= len(d.scratch) {
			n, err := io.ReadFull(r.decoder, d.scratch[:min(size, len(d.scratch))])
			if err == nil {
				_, err = out.Write(d.scratch[:n])
			}
			if err != nil {
				return err
			}
		}
	}
}

// summedReader keeps the size and checksum of what is read through it.
type summedReader struct {
	in   *bufio.Reader
	size uint64
	crc  uint32
}

func (s *summedReader) ReadByte() (byte, error) {
	b, err := take(s.in, 1)
	if err != nil {
		return 0, err
	}
	s.size++
	s.crc = crc32.Update(s.crc, crc32.IEEETable, b)
	return b[0], nil
}

// readTail checks the index and the footer against the blocks that were read.
func (r *xzReader) readTail(in *bufio.Reader, checkKind byte) (err error) {
	index := summedReader{in: in}
	number := func() (n uint64) {
		if err == nil {
			n, err = binary.ReadUvarint(&index)
		}
		return n
	}
	number() // the zero that marks the index
	r.index.count = number()
	for range min(r.index.count, r.blocks.count) {
		r.index.stored += number()
		r.index.decoded += number()
	}
	for range xzPadding(index.size) {
		number()
	}
	if err != nil {
		return err
	}
	tail, err := take(in, crc32.Size+xzHeaderSize)
	if err != nil {
		return err
	}
	footer := tail[crc32.Size:]
	if r.index != r.blocks || binary.LittleEndian.Uint32(tail) != index.crc ||
		!hasCRC(footer[4:10], footer) || footer[9] != checkKind || string(footer[10:]) != xzTrailer {
		return errXZDamaged
	}
	return nil
}
