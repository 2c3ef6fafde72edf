package connector

import (
	"slices"

	"github.com/valyala/bytebufferpool"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/pipeline/event"
)

// Format is a codec with the preprocessors before it.
type Format struct {
	Codec    codec.Codec
	Decoding *frame.Decoding
}

// Batch is some frames of one stream, in order. The worker that takes it calls Release.
type Batch struct {
	Stream *Stream
	// Ack is nil unless the source acknowledges. The worker takes it over.
	Ack *event.Ack
	// Credit is charged for all that the batch leads to.
	Credit *Credit
	// Returned means that a sink rejected these frames: if they fail again they go no further.
	Returned bool
	Frames   []Frame
	Remarks  []Remark

	buffer *bytebufferpool.ByteBuffer
	cost   int64
}

// Frame is the place of one event's bytes in its batch.
type Frame struct {
	start, end uint32
	// Remark indexes Batch.Remarks.
	Remark   uint32
	Line     int64
	IngestNS int64
}

// Remark is what a run of frames has in common.
type Remark struct {
	Origin *event.Origin
	// Fault, if set, rejected the frame at Stage, before any worker saw it.
	Fault error
	Stage Stage
	// JSON is frame.Run's.
	JSON       bool
	start, end uint32
}

// Data returns a frame's bytes, which expire with the batch.
func (b *Batch) Data(f *Frame) []byte { return b.buffer.B[f.start:f.end:f.end] }

// Note returns what the source attached with Annotate, which expires with the batch.
func (b *Batch) Note(r *Remark) []byte { return b.buffer.B[r.start:r.end:r.end] }

// Size returns the bytes in the batch.
func (b *Batch) Size() int { return len(b.buffer.B) }

// HalfFull reports whether the batch is at least that, by its bytes or by its frames.
func (b *Batch) HalfFull() bool { return b.Size() >= b.Stream.full/2 || len(b.Frames) >= fullFrames/2 }

func (s *Stream) newBatch(size int) *Batch {
	budget := s.inlet.account.budget
	b, pooled := budget.batches.Get().(*Batch)
	if !pooled {
		b = new(Batch)
	}
	b.Stream, b.Credit, b.buffer = s, &s.credit, budget.buffers.get(size)
	return b
}

func (b *Batch) store(data []byte) (start, end uint32) {
	if cap(b.buffer.B)-len(b.buffer.B) < len(data) {
		b.buffer = b.Credit.account.budget.buffers.grow(b.buffer, len(data))
	}
	start = uint32(len(b.buffer.B))
	b.buffer.B = append(b.buffer.B, data...)
	return start, uint32(len(b.buffer.B))
}

func (b *Batch) remark(r Remark, note []byte) {
	r.start, r.end = b.store(note)
	b.Remarks = append(b.Remarks, r)
}

func (b *Batch) add(data []byte, line, ingestNS int64) {
	// A Frame built aside would be read back, and so wait for the copy of data to reach the cache.
	b.Frames = append(b.Frames, Frame{})
	f := &b.Frames[len(b.Frames)-1]
	f.Remark, f.Line, f.IngestNS = uint32(len(b.Remarks)-1), line, ingestNS
	f.start, f.end = b.store(data)
}

func (b *Batch) addRun(r *frame.Run, ingestNS int64) {
	base, _ := b.store(r.Data)
	had := len(b.Frames)
	b.Frames = slices.Grow(b.Frames, len(r.Spans))[:had+len(r.Spans)]
	frames, remark, line := b.Frames[had:], uint32(len(b.Remarks)-1), r.Line
	for i, span := range r.Spans {
		f := &frames[i]
		f.start, f.end, f.Remark, f.Line, f.IngestNS = base+uint32(span.From), base+uint32(span.To), remark, line, ingestNS
		line += r.Step
	}
}

func (b *Batch) seal() {
	const frameSize = 32
	b.cost = b.Credit.charge(cap(b.buffer.B) + frameSize*len(b.Frames))
}

// Release frees the batch, and every value that borrows from it.
func (b *Batch) Release() {
	credit, cost := b.Credit, b.cost
	budget := credit.account.budget
	budget.buffers.put(b.buffer)
	clear(b.Remarks)
	*b = Batch{Frames: b.Frames[:0], Remarks: b.Remarks[:0]}
	budget.batches.Put(b)
	credit.refund(cost)
}
