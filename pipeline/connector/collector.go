package connector

import (
	"cmp"
	"errors"

	"temblor/codec/frame"
)

// collector is a Stream as its framer sees it: it gathers frames into batches.
type collector Stream

func (c *collector) Frame(f frame.Frame) {
	c.batchFor(len(f.Data), 1, false).add(f.Data, f.Line, cmp.Or(f.IngestNS, c.now))
}

func (c *collector) Frames(r *frame.Run) {
	c.batchFor(len(r.Data), len(r.Spans), r.JSON).addRun(r, cmp.Or(r.IngestNS, c.now))
}

// batchFor returns the batch that the next frames go in.
func (c *collector) batchFor(size, frames int, json bool) *Batch {
	b := c.batch
	if b == nil || b.Size()+size > c.room || len(b.Frames)+frames > fullFrames && !c.nearlyDone(frames) {
		b = c.nextBatch(size)
	}
	if !c.remarked || b.Remarks[len(b.Remarks)-1].JSON != json {
		b.remark(Remark{Origin: c.origin, JSON: json}, c.note)
		c.remarked = true
	}
	return b
}

// nearlyDone reports whether a batch that is full of short frames should take the rest of the read too.
// Workers finish in turn, so a small batch after each large one would leave all but one of them waiting.
func (c *collector) nearlyDone(frames int) bool {
	return len(c.batch.Frames)+frames <= fullFrames*3/2 && c.expected <= c.batch.Size()*3/2
}

func (c *collector) Reject(f frame.Frame, cause error) {
	if errors.Is(cause, frame.ErrRestSkipped) {
		c.lost.Store(true)
	}
	c.remarked = false
	c.Frame(f)
	c.batch.Remarks[len(c.batch.Remarks)-1].Fault = cause
	c.remarked = false
}

func (c *collector) nextBatch(frameSize int) *Batch {
	s, unbounded := (*Stream)(c), false
	if s.batch != nil {
		s.expected -= s.batch.Size()
		s.handOver()
		// One read can decompress to any size, or be many messages, so it cannot be left to the source to wait.
		if s.overflow++; s.overflow*s.full > 2*ReadSize || !s.credit.account.admitted() {
			s.expected, unbounded = s.full, true
			_ = s.inlet.await(s.inlet.abort, s.credit.Admitted)
		}
	}
	// A read of just over a batch is kept whole: its last few frames would cost a write of their own.
	size := s.expected + frameSize
	if s.room = s.full; !unbounded && size > s.full && size <= s.full+s.full/8 {
		s.room += s.full / 2
	}
	s.batch, s.remarked = s.newBatch(max(frameSize, min(size, s.room))), false
	return s.batch
}
