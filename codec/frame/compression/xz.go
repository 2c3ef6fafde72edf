package compression

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz/lzma"
)

// The xz container is read and written here, around the library's LZMA2. The library's own reader
// allocates whatever window a header claims, up to 4 GiB, and its writer cannot flush.
const (
	xzSignature  = "\xfd7zXZ\x00"
	xzTrailer    = "YZ"
	xzHeaderSize = 12
	xzLZMA2      = 0x21

	xzCheckNone   = 0
	xzCheckCRC32  = 1
	xzCheckCRC64  = 4
	xzCheckSHA256 = 10
)

// xzPadding returns the zeros that bring size to a multiple of four.
func xzPadding(size uint64) int { return int(-size & 3) }

func appendCRC(b []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b[from:]))
}

// xzWriter writes a stream of one block.
type xzWriter struct {
	window    int
	streaming bool
	out       countingWriter
	// block is nil until there is input.
	block   *lzma.Writer2
	size    uint64
	crc     uint32
	scratch []byte
}

type countingWriter struct {
	io.Writer
	count uint64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.count += uint64(len(p))
	return c.Writer.Write(p)
}

func newXZWriter(level int, streaming bool) *xzWriter {
	// A level only sets the window, from 64 KiB to 8 MiB: the library has one usable search.
	return &xzWriter{window: 64 << 10 << min(level, 7), streaming: streaming}
}

func (w *xzWriter) Reset(out io.Writer) {
	w.out, w.block, w.size, w.crc = countingWriter{Writer: out}, nil, 0, 0
}

func (w *xzWriter) streamHeader() []byte {
	return appendCRC(append(append(w.scratch[:0], xzSignature...), 0, xzCheckCRC32), len(xzSignature))
}

func (w *xzWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if w.block == nil {
		window := w.window
		if !w.streaming {
			// The library cannot be reset, so a small message gets a small encoder.
			window = min(window, max(len(p), lzma.MinDictCap))
		}
		w.scratch = appendCRC(append(w.streamHeader(), 2, 0, xzLZMA2, 1, lzma.EncodeDictCap(int64(window)), 0, 0, 0), xzHeaderSize)
		_, err := w.out.Write(w.scratch)
		if err == nil {
			w.block, err = lzma.Writer2Config{DictCap: window}.NewWriter2(&w.out)
		}
		if err != nil {
			return 0, err
		}
	}
	w.size += uint64(len(p))
	w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
	return w.block.Write(p)
}

func (w *xzWriter) Flush() error {
	if w.block == nil {
		return nil
	}
	return w.block.Flush()
}

func (w *xzWriter) Close() error {
	var zeros [3]byte
	b, blockSize := w.streamHeader(), uint64(0)
	if w.block != nil {
		// The library's Close hides an error in its flush.
		if err := w.block.Flush(); err != nil {
			return err
		}
		if err := w.block.Close(); err != nil {
			return err
		}
		blockSize = w.out.count - xzHeaderSize + crc32.Size
		b = binary.LittleEndian.AppendUint32(append(b[:0], zeros[:xzPadding(blockSize)]...), w.crc)
	}
	index := len(b)
	if b = append(b, 0, 0); w.block != nil {
		b[index+1] = 1
		b = binary.AppendUvarint(binary.AppendUvarint(b, blockSize), w.size)
	}
	b = appendCRC(append(b, zeros[:xzPadding(uint64(len(b)-index))]...), index)
	footer := len(b)
	b = append(binary.LittleEndian.AppendUint32(append(b, 0, 0, 0, 0), uint32((footer-index)/4-1)), 0, xzCheckCRC32)
	binary.LittleEndian.PutUint32(b[footer:], crc32.ChecksumIEEE(b[footer+4:]))
	w.scratch, w.block = append(b, xzTrailer...), nil
	_, err := w.out.Write(w.scratch)
	return err
}
