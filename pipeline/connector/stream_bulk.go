package connector

import "temblor/codec/frame"

// Replay is Write for bytes whose events were delivered by an earlier run: it only rebuilds the
// frames that were unfinished. The stream must have been flushed.
func (s *Stream) Replay(chunk []byte) {
	s.begin(0)
	defer s.mu.Unlock()
	s.muted = true
	s.framer().Write(chunk, s.now)
	s.flush()
	s.muted = false
}

// Records is Record for many frames. more is about how many further bytes will come before Flush.
func (s *Stream) Records(frames [][]byte, ingestNS int64, more int) {
	size := 0
	for _, data := range frames {
		size += len(data)
	}
	s.begin(size)
	defer s.mu.Unlock()
	s.expected += more
	for _, data := range frames {
		(*collector)(s).Frame(frame.Frame{Data: data, IngestNS: ingestNS})
	}
}
