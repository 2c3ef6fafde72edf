// Package compression gives seven compressed formats one shape.
//
// Compressed input is a series of members: gzip members, zstd, lz4 and xz frames, zlib and brotli
// streams, snappy chunks. A [Decompressor] reads exactly one member, never a byte more, and writes
// what it decodes before it waits for more input. Its caller therefore knows where each member
// ends, and can stop there with nothing held.
package compression

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"temblor/codec"
	"temblor/codec/config"
)

// Algorithm is a compressed format.
type Algorithm uint8

// The formats. None is data that is not compressed.
const (
	None Algorithm = iota
	Gzip
	Zlib
	Zstd
	Snappy
	LZ4
	XZ
	Brotli
	// Count is one more than the last.
	Count
)

var formats = [Count]struct {
	name, alias                     string
	lowLevel, highLevel, usualLevel int
	signatures                      []string
}{
	None:   {name: "none"},
	Gzip:   {"gzip", "", 0, 9, 5, []string{"\x1f\x8b"}},
	Zlib:   {"zlib", "", 0, 9, 5, []string{"\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"}},
	Zstd:   {"zstd", "", -7, 22, 3, []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}},
	Snappy: {"snappy", "", 0, 0, 0, []string{snappySignature}},
	LZ4:    {"lz4", "", 0, 12, 0, []string{lz4Signature}},
	XZ:     {"xz", "xz2", 0, 9, 3, []string{xzSignature}},
	Brotli: {"brotli", "br", 0, 11, 4, nil},
}

func (a Algorithm) String() string { return formats[a].name }

// Parse returns the algorithm of that name. The error is a *config.Error.
func Parse(name string) (Algorithm, error) {
	var names []string
	for a := Gzip; a < Count; a++ {
		if name == formats[a].name || name != "" && name == formats[a].alias {
			return a, nil
		}
		names = append(names, formats[a].name)
	}
	return None, config.OneOf("algorithm", name, names...)
}

// Level checks a level of compression, or returns the default for nil.
func (a Algorithm) Level(level *int) (int, error) {
	switch f := formats[a]; {
	case level == nil:
		return f.usualLevel, nil
	case f.lowLevel == f.highLevel:
		return 0, fmt.Errorf("%s has no levels", a)
	case *level < f.lowLevel || *level > f.highLevel:
		return 0, fmt.Errorf("the levels of %s are %d to %d", a, f.lowLevel, f.highLevel)
	}
	return *level, nil
}

// LongestSignature is the most bytes that Detect needs.
const LongestSignature = len(snappySignature)

// Detect names a format by its first bytes. It is not sure if head is only the start of a
// signature. Brotli has none.
func Detect(head []byte) (found Algorithm, sure bool) {
	sure = true
	for a := Gzip; a < Count; a++ {
		for _, signature := range formats[a].signatures {
			n := min(len(head), len(signature))
			if string(head[:n]) != signature[:n] {
				continue
			}
			if n == len(signature) {
				return a, true
			}
			sure = false
		}
	}
	return None, sure
}

// memberReader decodes one format.
type memberReader interface {
	// member decodes the member that starts in d.in. It may consume only padding.
	member(d *Decompressor, out io.Writer) error
}

// Decompressor decodes one member at a time. It is reusable, but not safe for concurrent use.
type Decompressor struct {
	algorithm Algorithm
	limits    codec.Limits
	format    memberReader
	in        *bufio.Reader
	message   bytes.Reader
	scratch   []byte
	window    int
}

const (
	inputSize   = 16 << 10
	scratchSize = 32 << 10
)

// NewDecompressor returns a Decompressor that refuses a window larger than limits.Decompressed.
func NewDecompressor(a Algorithm, limits codec.Limits) *Decompressor {
	return &Decompressor{algorithm: a, limits: limits, in: bufio.NewReaderSize(nil, inputSize), scratch: make([]byte, scratchSize)}
}

func (a Algorithm) newMemberReader() memberReader {
	switch a {
	case Gzip:
		return new(gzipReader)
	case Zlib:
		return new(zlibReader)
	case Zstd:
		return new(zstdReader)
	case Snappy:
		return new(snappyReader)
	case LZ4:
		return new(lz4Reader)
	case XZ:
		return new(xzReader)
	default:
		return new(brotliReader)
	}
}

// Reset makes src the input. An error from src, or from a Writer, comes back wrapped.
func (d *Decompressor) Reset(src io.Reader) { d.in.Reset(src) }

// Buffered returns the bytes that were read from the input and are not yet decoded.
func (d *Decompressor) Buffered() int { return d.in.Buffered() }

// Memory estimates the bytes in use, once the current member has made so many.
func (d *Decompressor) Memory(made int64) int {
	return inputSize + scratchSize + int(min(made, int64(d.window)))
}

// Member decodes the next member to out. After an error the input is of no further use.
func (d *Decompressor) Member(out io.Writer) (err error) {
	defer func() {
		// Five libraries read hostile bytes here, and none of them may take the process down.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
		if err != nil {
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				err = errTruncated
			}
			d.format, err = nil, fmt.Errorf("cannot decompress %s: %w", d.algorithm, err)
		}
	}()
	if d.format == nil {
		d.format = d.algorithm.newMemberReader()
	}
	return d.format.member(d, out)
}

// All decodes every member of message to out.
func (d *Decompressor) All(message []byte, out io.Writer) error {
	d.message.Reset(message)
	d.Reset(&d.message)
	defer d.message.Reset(nil)
	for d.message.Len()+d.Buffered() > 0 {
		if err := d.Member(out); err != nil {
			return err
		}
	}
	return nil
}

var (
	errTruncated = errors.New("the data is cut short")
	errSignature = errors.New("the data does not start with its signature")
)

// useWindow refuses a window that is past the limit. The floor lets in the windows that the usual
// tools declare by default, however little they compress.
func (d *Decompressor) useWindow(size uint64) error {
	if limit := d.largestWindow(); size > uint64(limit) {
		return &codec.LimitError{What: "its window is larger", Limit: limit, Unit: "bytes", Setting: codec.DecompressedSetting}
	}
	d.window = int(size)
	return nil
}

func (d *Decompressor) largestWindow() int { return max(d.limits.Decompressed, 8<<20) }

// pump copies to the end of from, writing after each read.
func (d *Decompressor) pump(out io.Writer, from io.Reader) error {
	for {
		n, err := from.Read(d.scratch)
		if n > 0 {
			if _, err := out.Write(d.scratch[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// skipPadding consumes the zeros that may follow a member, and reports whether there were any.
func (d *Decompressor) skipPadding() bool {
	_, _ = d.in.Peek(1)
	ahead, _ := d.in.Peek(d.in.Buffered())
	n, _ := d.in.Discard(len(ahead) - len(bytes.TrimLeft(ahead, "\x00")))
	return n > 0
}
