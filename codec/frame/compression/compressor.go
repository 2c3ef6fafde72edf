package compression

import (
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Compressor writes one member between Reset and Close. It starts no goroutine.
type Compressor interface {
	io.WriteCloser
	// Flush writes enough for all input so far to be decoded.
	Flush() error
	Reset(out io.Writer)
}

// NewCompressor returns a Compressor at a level that [Algorithm.Level] gave. Unless it is for
// streaming, each member is one Write.
func NewCompressor(a Algorithm, level int, streaming bool) (Compressor, error) {
	const windowBits = 20
	switch a {
	case Gzip:
		return gzip.NewWriterLevel(nil, level)
	case Zlib:
		return zlib.NewWriterLevel(nil, level)
	case Zstd:
		if level == 0 {
			level = formats[Zstd].usualLevel
		}
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<windowBits), zstd.WithZeroFrames(true))
	case Snappy:
		return new(snappyWriter), nil
	case LZ4:
		effort := lz4.Fast
		if level > 2 { // as in the lz4 tool, where high compression starts at 3
			effort = lz4.Level1 << (min(level, 9) - 1)
		}
		w := lz4.NewWriter(nil)
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.CompressionLevelOption(effort), lz4.ConcurrencyOption(1))
	case XZ:
		return newXZWriter(level, streaming), nil
	default:
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: level, LGWin: windowBits}), nil
	}
}
