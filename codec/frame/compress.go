package frame

import (
	"fmt"

	"temblor/codec/config"
	"temblor/codec/frame/compression"
	"temblor/codec/value"
)

type compressConfig struct {
	Algorithm string `config:"algorithm,required" doc:"One of gzip, zlib, zstd, snappy, lz4, xz and brotli."`
	Level     *int   `config:"level" doc:"How hard to try, on the algorithm's own scale."`
}

func planCompress(settings value.Value, streaming bool) (outputStep, error) {
	var c compressConfig
	if err := config.Bind(settings, &c); err != nil {
		return outputStep{}, err
	}
	algorithm, err := compression.Parse(c.Algorithm)
	if err != nil {
		return outputStep{}, config.Under(err, "algorithm")
	}
	level, err := algorithm.Level(c.Level)
	return outputStep{stateful: streaming, make: func(next send) outputStage {
		return &compressor{algorithm: algorithm, level: level, streaming: streaming, next: next}
	}}, config.Under(err, "level")
}

// compressor is the `compress` and `streaming-compress` postprocessors.
type compressor struct {
	algorithm compression.Algorithm
	level     int
	streaming bool
	next      send
	// engine is nil until the first event.
	engine compression.Compressor
	out    []byte
	// open means that a member has begun, and unflushed that some of its input has not left.
	open, unflushed bool
	ingestNS        int64
}

// Write takes the engine's output.
func (c *compressor) Write(p []byte) (int, error) {
	c.out = append(c.out, p...)
	return len(p), nil
}

func (c *compressor) write(message []byte, ingestNS int64) (err error) {
	if c.engine == nil {
		if c.engine, err = compression.NewCompressor(c.algorithm, c.level, c.streaming); err != nil {
			return c.pass(err)
		}
	}
	if !c.open {
		c.engine.Reset(c)
	}
	c.open, c.unflushed, c.ingestNS = true, true, ingestNS
	if _, err = c.engine.Write(message); err != nil {
		return c.pass(err)
	}
	// A stream goes out with each batch, or sooner if a batch is large.
	const largestPiece = 256 << 10
	switch {
	case !c.streaming:
		return c.flush(true)
	case len(c.out) >= largestPiece:
		return c.pass(nil)
	}
	return nil
}

func (c *compressor) holding() bool { return c.unflushed }

func (c *compressor) flush(end bool) error {
	switch {
	case end && c.open:
		c.open, c.unflushed = false, false
		return c.pass(c.engine.Close())
	case c.unflushed:
		c.unflushed = false
		return c.pass(c.engine.Flush())
	}
	return nil
}

// pass sends the output so far, unless the engine failed.
func (c *compressor) pass(err error) error {
	if err != nil {
		c.engine, c.open, c.unflushed = nil, false, false
		err = fmt.Errorf("cannot compress with %s: %w", c.algorithm, err)
	} else if len(c.out) > 0 {
		err = c.next(c.out, c.ingestNS)
	}
	c.out = emptied(c.out)
	return err
}
