package frame

import (
	"sync"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/frame/compression"
	"temblor/codec/value"
)

const autodetect = "autodetect"

type decompressConfig struct {
	Algorithm string `config:"algorithm" doc:"One of gzip, zlib, zstd, snappy, lz4, xz and brotli, or autodetect."`
}

// decompression is what the streams of one `decompress` share.
type decompression struct {
	// configured is None for autodetect.
	configured compression.Algorithm
	limits     codec.Limits
	tooLarge   error
	idle       [compression.Count]sync.Pool
}

func planDecompress(settings value.Value, limits codec.Limits) (step, error) {
	c := decompressConfig{autodetect}
	err := config.Bind(settings, &c)
	shared := &decompression{limits: limits, tooLarge: limits.ExpandsTooFar()}
	if err == nil && c.Algorithm != autodetect {
		shared.configured, err = compression.Parse(c.Algorithm)
		err = config.Under(err, "algorithm")
	}
	return step{role: binaryIn | expands, make: func() stage { return &decompressor{decompression: shared} }}, err
}

func (d *decompression) borrow(a compression.Algorithm) *compression.Decompressor {
	if engine, ok := d.idle[a].Get().(*compression.Decompressor); ok {
		return engine
	}
	return compression.NewDecompressor(a, d.limits)
}

// identify returns the algorithm for data that starts with head.
func (d *decompression) identify(head []byte) (a compression.Algorithm, sure bool) {
	if d.configured != compression.None {
		return d.configured, true
	}
	return compression.Detect(head)
}

// decompressor is the `decompress` preprocessor. A message is decoded whole or not at all. A byte
// stream is decoded as it comes, and its part is open while a member is unfinished.
type decompressor struct {
	link
	*decompression
	// algorithm is that of a byte stream, once decided. Until then head is the start of a signature.
	algorithm compression.Algorithm
	decided   bool
	head      []byte
	running   *inflation
	// size is what a message has decompressed to so far, and room how much of that is kept.
	size, room int
}

// keptUnmeasured is the most output that is kept before its size is known. A message that makes more
// is first only measured, and then decoded again, so that a bomb is refused without being stored.
const keptUnmeasured = 4 << 20

func (d *decompressor) put(p piece) {
	if p.extent == whole {
		d.putMessage(&p)
		return
	}
	held := &d.own[0]
	if !d.decided {
		early := d.head
		d.head = append(d.head, p.Data[:min(len(p.Data), compression.LongestSignature)]...)
		if d.algorithm, d.decided = d.identify(d.head); !d.decided && p.extent == partial {
			held.begin(p.Frame, d.reader.settled)
			return
		}
		d.decided, d.head = true, nil
		if held.end(); len(early) > 0 {
			first := p.derive(early, partial, held.origin)
			first.verbatim = p.verbatim
			d.putStream(&first)
		}
	}
	d.putStream(&p)
}

func (d *decompressor) resume(head []byte) []byte {
	d.algorithm, _ = d.identify(head)
	d.decided = true
	if d.algorithm != compression.None {
		return nil
	}
	return head
}

func (d *decompressor) putMessage(p *piece) {
	algorithm, _ := d.identify(p.Data)
	if algorithm == compression.None {
		d.emit(*p)
		return
	}
	engine := d.borrow(algorithm)
	d.spare(len(p.Data))
	d.size, d.room = 0, keptUnmeasured
	err := engine.All(p.Data, d)
	if err == nil && d.size > d.room {
		d.spare(d.size)
		d.size, d.room = 0, d.size
		err = engine.All(p.Data, d)
	}
	d.idle[algorithm].Put(engine)
	if err != nil {
		d.rejectSample(p.Frame, d.reader.decoding.limit.bytes, err)
		return
	}
	d.emit(p.derive(d.scratch.data, whole, p.at))
}

// Write takes what a message decompresses to.
func (d *decompressor) Write(p []byte) (int, error) {
	if d.size += len(p); d.size > d.limits.Decompressed {
		return 0, d.tooLarge
	}
	if d.size <= d.room {
		d.scratch.add(d.pool(), p)
	}
	return len(p), nil
}

func (d *decompressor) putStream(p *piece) {
	if d.algorithm == compression.None {
		d.emit(*p)
		return
	}
	held := &d.own[0]
	if !held.open && len(p.Data) > 0 {
		// Only the start of a member is a place to resume, and only if no frame spans it.
		held.begin(p.Frame, d.reader.settled)
		d.running = newInflation(d.borrow(d.algorithm))
	}
	if d.running != nil && len(p.Data) > 0 {
		d.feed(p, p.Data)
	}
	if p.extent == final {
		if d.running != nil {
			d.feed(p, nil)
		}
		d.emit(p.derive(nil, final, held.origin))
	}
}

// feed decodes input, or ends the stream if that is nil.
func (d *decompressor) feed(p *piece, input []byte) {
	held, running := &d.own[0], d.running
	for out := running.feed(input); out != nil; out = running.more() {
		d.emit(p.derive(out, partial, held.origin))
	}
	if !running.ended {
		held.extra = running.memory()
		return
	}
	d.running = nil
	d.idle[d.algorithm].Put(running.engine)
	if running.err == nil {
		held.end()
	} else if input == nil {
		d.breakOff(p.Frame, running.err)
	} else {
		d.breakOff(p.Frame, restSkipped(running.err))
	}
}

// breakOff leaves the part open for good: nothing marks where a damaged stream could go on.
func (d *decompressor) breakOff(near Frame, cause error) {
	d.own[0].extra = 0
	d.interrupt(near, cause)
}

func (d *decompressor) giveUp(cause error) {
	if d.running != nil {
		d.stop()
		d.breakOff(Frame{}, restSkipped(cause))
	}
}

func (d *decompressor) stop() {
	if d.running == nil {
		return
	}
	for out := d.running.feed(nil); out != nil; {
		out = d.running.more()
	}
	d.running = nil
}
