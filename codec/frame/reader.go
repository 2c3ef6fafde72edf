package frame

// Reader runs a Decoding over one stream, which is fed by either Write or Message. It is not safe
// for concurrent use. Times are in nanoseconds, on whichever clock the caller keeps to.
type Reader struct {
	decoding *Decoding
	out      Receiver
	// first is nil until there is input.
	first stage
	now   int64
	// offset is the raw offset of the next input.
	offset int64
	// resumed means that the start of the stream was not seen, so that line numbers are unknown.
	resumed bool
	closed  bool

	held              int
	settled, deadline int64
}

// NewReader returns a Reader for one stream.
func (d *Decoding) NewReader(out Receiver) *Reader { return &Reader{decoding: d, out: out} }

func (r *Reader) start() {
	for i := len(r.decoding.stages) - 1; i >= 0; i-- {
		s := r.decoding.stages[i]()
		s.base().reader, s.base().next = r, r.first
		r.first = s
	}
}

// resumer is a stage that decides something from the first bytes of a stream.
type resumer interface {
	// resume returns head as the next stage would have seen it, or nil if that is unknown.
	resume(head []byte) []byte
}

// Resume says, before the first Write, that the stream starts at offset in a file whose first
// bytes are head. Sixteen of them are enough.
func (r *Reader) Resume(head []byte, offset int64) {
	if offset == 0 || r.first != nil || r.closed {
		return
	}
	r.start()
	r.offset, r.settled, r.resumed = offset, offset, true
	for s := r.first; s != nil; s = s.base().next {
		stage, ok := s.(resumer)
		if !ok {
			return
		}
		head = stage.resume(head)
	}
}

// Write takes the next read of a byte stream. It neither keeps chunk nor writes to it.
func (r *Reader) Write(chunk []byte, now int64) {
	if len(chunk) > 0 {
		r.feed(chunk, partial, now)
	}
}

// Message takes one whole datagram, WebSocket message or request body. Its end ends any line or
// document in it, but what spans messages by design stays.
func (r *Reader) Message(m []byte, now int64) { r.feed(m, whole, now) }

func (r *Reader) feed(data []byte, extent extent, now int64) {
	if r.closed {
		return
	}
	if r.first == nil {
		r.start()
	}
	r.now = now
	r.first.put(piece{Frame: Frame{Data: data}, extent: extent, verbatim: true, at: r.offset})
	r.offset += int64(len(data))
	r.takeStock()
}

// takeStock ends a call: it returns idle buffers, and sums up the parts that stay.
func (r *Reader) takeStock() {
	pool := &r.decoding.buffers
	r.held, r.settled, r.deadline = 0, r.offset, 0
	for s := r.first; s != nil; s = s.base().next {
		s.base().scratch.release(pool)
		parts := s.parts()
		for i := range parts {
			h := &parts[i]
			if !h.open || len(h.data) == 0 {
				h.release(pool)
			}
			if !h.open {
				continue
			}
			r.held += cap(h.data) + h.extra
			r.settled = min(r.settled, h.origin)
			if h.deadline != 0 && (r.deadline == 0 || h.deadline < r.deadline) {
				r.deadline = h.deadline
			}
		}
	}
}

// spanning notes that a record which began at origin has gained a line. Records that began in
// between can no longer be resumed at their own start: that would cut this one in two.
func (r *Reader) spanning(origin int64) {
	for s := r.first; s != nil; s = s.base().next {
		if parts := s.parts(); len(parts) > 1 {
			for i := range parts {
				parts[i].origin = min(parts[i].origin, origin)
			}
		}
	}
}

// Deadline returns when Tick is next due, or 0 for never.
func (r *Reader) Deadline() int64 { return r.deadline }

// Tick delivers or rejects whatever has timed out. Call it only when no input is waiting, as a
// record's next line may be in that input.
func (r *Reader) Tick(now int64) {
	if r.deadline == 0 || now < r.deadline {
		return
	}
	r.now = now
	for s := r.first; s != nil; s = s.base().next {
		s.expire(now)
	}
	r.takeStock()
}

// Held returns the bytes of memory held for unfinished frames. That includes the window of a
// compressed stream that has not reached its end.
func (r *Reader) Held() int { return r.held }

// Shed rejects the unfinished frames, and skips to their ends. If there is none but a compressed
// stream is under way, the rest of that is given up instead.
func (r *Reader) Shed(cause error) {
	found := false
	for s := r.first; s != nil; s = s.base().next {
		found = s.shed(cause) || found
	}
	for s := r.first; s != nil && !found; s = s.base().next {
		if stream, ok := s.(interface{ giveUp(cause error) }); ok {
			stream.giveUp(cause)
		}
	}
	r.takeStock()
}

// Settled returns the raw offset at which a new Reader could resume, losing nothing and cutting no
// frame in two. It stays at the start of an oversized frame until the end of that has come.
func (r *Reader) Settled() int64 { return r.settled }

// Close ends the stream. It delivers the last unterminated line, rejects a truncated frame, and
// frees everything.
func (r *Reader) Close() {
	if r.first != nil {
		r.first.put(piece{extent: final, verbatim: true, at: r.offset})
	}
	for s := r.first; s != nil; s = s.base().next {
		s.finish()
	}
	r.settled = r.offset
	r.Abandon()
}

// Abandon frees everything and delivers nothing. Settled stays as it was.
func (r *Reader) Abandon() {
	pool := &r.decoding.buffers
	for s := r.first; s != nil; s = s.base().next {
		s.stop()
		s.base().scratch.release(pool)
		parts := s.parts()
		for i := range parts {
			parts[i].release(pool)
		}
	}
	r.first, r.held, r.deadline, r.closed = nil, 0, 0, true
}

// lineCounter numbers the lines of a stream or message.
type lineCounter struct {
	// passed is the number of line ends so far.
	passed int64
}

// numbering returns the number of the next line and what each line end adds to it. A piece that
// already has a number lends it to all that is cut from it.
func (c *lineCounter) numbering(p *piece, counts bool) (line, step int64) {
	if p.Line != 0 || !counts {
		return p.Line, 0
	}
	return c.passed + 1, 1
}

// reached records where p ended.
func (c *lineCounter) reached(p *piece, line int64) {
	c.passed = line - 1
	if p.extent != partial {
		c.passed = 0
	}
}
