package compression

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// blockSource ends where a frame of length-prefixed blocks ends. The zstd, lz4 and snappy
// libraries would otherwise read on into the next frame, and wait for it.
type blockSource struct {
	in *bufio.Reader
	// left is what may be read before the next block header, and last means that there is none.
	left int
	last bool
	// headerSize and measure describe a block header: measure returns what follows one.
	headerSize int
	measure    func(header []byte) (size int, last bool)
}

func (s *blockSource) Read(p []byte) (int, error) {
	if s.left == 0 {
		if s.last {
			return 0, io.EOF
		}
		header, err := s.in.Peek(s.headerSize)
		if err != nil {
			return 0, unexpected(err)
		}
		s.left, s.last = s.measure(header)
		s.left += s.headerSize
	}
	n, err := s.in.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// skipSkippable consumes one of the frames of private data that zstd and lz4 share, if one is next.
func (d *Decompressor) skipSkippable() (bool, error) {
	head, err := d.in.Peek(8) // No frame of either format is shorter.
	if err != nil || binary.LittleEndian.Uint32(head)&^0xF != 0x184D2A50 {
		return false, err
	}
	_, err = d.in.Discard(len(head) + int(binary.LittleEndian.Uint32(head[4:])))
	return true, err
}

func sizeIf(present bool, size int) int {
	if present {
		return size
	}
	return 0
}

type zstdReader struct {
	decoder *zstd.Decoder
	source  blockSource
	header  zstd.Header
}

func (r *zstdReader) member(d *Decompressor, out io.Writer) error {
	if skipped, err := d.skipSkippable(); skipped || err != nil {
		return err
	}
	if err := r.readHeader(d); err != nil {
		return err
	}
	if r.decoder == nil {
		// One goroutine, so that an abandoned stream leaves none behind. The memory limit bounds
		// only the window: the Writer bounds the output.
		largest := uint64(d.largestWindow())
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxWindow(largest), zstd.WithDecoderMaxMemory(largest))
		if err != nil {
			return err
		}
		r.decoder, r.source = decoder, blockSource{in: d.in, headerSize: 3, measure: r.measure}
	}
	r.source.left, r.source.last = r.header.HeaderSize, false
	// The source is not a bytes.Buffer, which the library would decode whole.
	if err := r.decoder.Reset(&r.source); err != nil {
		return err
	}
	return d.pump(out, r.decoder)
}

func (r *zstdReader) readHeader(d *Decompressor) error {
	for size := 6; ; size++ {
		head, err := d.in.Peek(size)
		if err != nil {
			return err
		}
		if err = r.header.Decode(head); err == nil {
			break
		} else if err != io.ErrUnexpectedEOF || size == zstd.HeaderMaxSize { //nolint:errorlint // It is never wrapped.
			return err
		}
	}
	if r.header.SingleSegment {
		return d.useWindow(r.header.FrameContentSize)
	}
	return d.useWindow(r.header.WindowSize)
}

func (r *zstdReader) measure(header []byte) (int, bool) {
	const runLength = 1
	fields := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	size, last := fields>>3, fields&1 != 0
	if fields>>1&3 == runLength {
		size = 1
	}
	return size + sizeIf(last && r.header.HasCheckSum, 4), last
}

const lz4Signature = "\x04\x22\x4d\x18"

// The flags of an lz4 frame.
const (
	lz4Dictionary    = 1 << 0
	lz4FrameChecksum = 1 << 2
	lz4ContentSize   = 1 << 3
	lz4BlockChecksum = 1 << 4
)

type lz4Reader struct {
	decoder *lz4.Reader
	source  blockSource
	flags   byte
}

func (r *lz4Reader) member(d *Decompressor, out io.Writer) error {
	if skipped, err := d.skipSkippable(); skipped || err != nil {
		return err
	}
	head, _ := d.in.Peek(7)
	if string(head[:4]) != lz4Signature {
		return errSignature
	}
	if r.decoder == nil {
		r.decoder, r.source = lz4.NewReader(nil), blockSource{in: d.in, headerSize: 4, measure: r.measure}
	}
	r.flags = head[4]
	d.window = 2 << (8 + 2*(head[5]>>4&7)) // a block as it came, and decoded
	r.source.left = len(head) + sizeIf(r.flags&lz4ContentSize != 0, 8) + sizeIf(r.flags&lz4Dictionary != 0, 4)
	r.source.last = false
	r.decoder.Reset(&r.source)
	// Read would wait to fill its buffer; WriteTo writes block by block.
	_, err := r.decoder.WriteTo(out)
	return err
}

func (r *lz4Reader) measure(header []byte) (int, bool) {
	fields := binary.LittleEndian.Uint32(header)
	if fields == 0 {
		return sizeIf(r.flags&lz4FrameChecksum != 0, 4), true
	}
	return int(fields&^(1<<31)) + sizeIf(r.flags&lz4BlockChecksum != 0, 4), false
}
