package frame

import (
	"bytes"
	"errors"

	"temblor/codec"
)

var errUnsplittable = errors.New("the input ends in an unfinished frame")

// splitting is how a codec's own splitter is run.
type splitting struct {
	traits codec.Traits
	limit  sizeLimit
}

// splitter frames a stream with the codec's Splitter.
type splitter struct {
	link
	*splitting
	lineCounter
	split codec.Splitter
	// skipper finds the end of the frame that is being skipped, if anything can.
	skipper Skipper
	// line is the number of the next byte's line, and step what a line feed adds to it.
	line, step int64
	frames     [2]part
}

// The parts of a splitter.
const (
	unsplit    = iota // the frame whose end has yet to come
	passedOver        // the frame that the codec's splitter refused
)

func (s *splitter) parts() []part { return s.frames[:] }

// firstTopUp is how much of a read is first copied behind an unfinished frame. It doubles until the
// frame ends, and the rest of the read is then split where it lies.
const firstTopUp = 512

// splitSlack lets the splitter see what surrounds a frame of just the greatest size.
const splitSlack = 32

func (s *splitter) put(p piece) {
	if p.extent == whole && s.traits.OneFrame != nil {
		if frame, one := s.traits.OneFrame(p.Data); one {
			p.Data = frame
			s.emit(p)
			return
		}
	}
	if s.traits.NewSplitter == nil {
		if len(p.Data) > 0 || p.extent == whole {
			s.emit(p)
		}
		return
	}
	if s.split == nil {
		s.split = s.traits.NewSplitter()
	}
	s.line, s.step = s.numbering(&p, s.traits.Text && !s.reader.resumed)
	held, from := &s.frames[unsplit], 0
	for {
		if held.open && !held.skipping {
			from = s.continueHeld(&p, from)
		}
		if held.skipping {
			from = s.skip(&p, from)
		}
		if held.open {
			break
		}
		from = s.splitAll(&p, from)
		if from == len(p.Data) {
			break
		}
		held.begin(Frame{Line: s.line, IngestNS: p.IngestNS}, p.origin(from))
		if len(p.Data)-from < s.limit.bytes+splitSlack {
			held.add(s.pool(), p.Data[from:])
			break
		}
		s.overflow(p.Data[from:], s.limit.sampleSize(), s.limit.exceeded)
		from = len(p.Data)
	}
	if s.reached(&p, s.line); p.extent != partial {
		s.split.Reset()
		s.frames[passedOver].end()
	}
}

// splitAll delivers the frames in p.Data[from:], and returns where the rest begins.
func (s *splitter) splitAll(p *piece, from int) int {
	for from < len(p.Data) {
		n := s.splitOne(p, p.Data[from:], p.extent != partial)
		if n == 0 {
			break
		}
		from += n
	}
	return from
}

// splitOne returns the bytes consumed from data, which is the end of p or else what is held.
func (s *splitter) splitOne(p *piece, data []byte, atEnd bool) int {
	n, frame, err := s.split.Split(data, atEnd)
	if n == 0 {
		if !atEnd {
			return 0
		}
		s.split.Reset()
		n, frame, err = len(data), data, errUnsplittable
	}
	f := Frame{frame, s.line, p.IngestNS}
	if s.step != 0 {
		if before := cap(data) - cap(frame); len(frame) > 0 && before > 0 && before < n && &data[before] == &frame[0] {
			f.Line += countLines(data[:before])
		}
		s.line += countLines(data[:n])
	}
	if frame != nil {
		s.frames[passedOver].end()
	}
	switch {
	case len(frame) > s.limit.bytes:
		s.rejectSample(f, s.limit.sampleSize(), s.limit.exceeded)
	case err != nil:
		if frame == nil {
			f.Data = data[:min(n, sampleSize)]
			s.passOver(p, data)
		}
		s.reject(f, err)
	case frame == nil, len(frame) == 0 && s.traits.Text:
	case s.next == nil:
		s.reader.out.Frame(f)
	default:
		s.emit(piece{Frame: f, extent: whole, stream: p.stream, at: p.at, time: p.time})
	}
	return n
}

// passOver keeps the stream from being resumed within a frame that the codec's splitter refused and
// may still be discarding. Only its next frame shows that it is done.
func (s *splitter) passOver(p *piece, data []byte) {
	switch held, refused := &s.frames[unsplit], &s.frames[passedOver]; {
	case refused.open:
	case held.open:
		refused.begin(Frame{}, held.origin)
	default:
		refused.begin(Frame{}, p.origin(len(p.Data)-len(data)))
	}
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }

// continueHeld feeds p.Data[from:] to the unfinished frame, and returns where in p to go on.
func (s *splitter) continueHeld(p *piece, from int) int {
	held := &s.frames[unsplit]
	earlier := len(held.data) // bytes that came before p
	for topUp := firstTopUp; ; topUp *= 2 {
		n := min(topUp, len(p.Data)-from, s.limit.bytes+splitSlack-len(held.data))
		held.add(s.pool(), p.Data[from:from+n])
		from += n
		atEnd := p.extent != partial && from == len(p.Data)
		used := 0
		for used < earlier {
			n := s.splitOne(p, held.data[used:], atEnd)
			if n == 0 {
				break
			}
			used += n
		}
		if used >= earlier {
			held.end()
			return from - (len(held.data) - used)
		}
		if used > 0 {
			held.data, held.line = held.data[:copy(held.data, held.data[used:])], s.line
			earlier -= used
			if p.verbatim {
				held.origin += int64(used)
			}
		}
		if len(held.data) >= s.limit.bytes+splitSlack {
			s.overflow(nil, s.limit.sampleSize(), s.limit.exceeded)
			return from
		}
		if from == len(p.Data) {
			return from
		}
	}
}

func (s *splitter) shed(cause error) bool {
	held := &s.frames[unsplit]
	if !held.open || held.skipping {
		return false
	}
	s.overflow(nil, sampleSize, cause)
	s.passed = s.line - 1
	return true
}

// overflow rejects the unfinished frame, which is what is held, or else more.
func (s *splitter) overflow(more []byte, sample int, cause error) {
	held := &s.frames[unsplit]
	s.split.Reset()
	if s.skipper = newSkipper(s.split, &s.traits); s.skipper == nil {
		cause = restSkipped(cause)
	}
	// The splitter found no end in these bytes, and its word counts for more than the skipper's.
	for _, seen := range [...][]byte{held.data, more} {
		s.line += s.step * countLines(seen)
		for s.skipper != nil && len(seen) > 0 {
			n, ended := s.skipper.Skip(seen)
			if seen = seen[n:]; ended {
				s.split.Reset()
				s.skipper = newSkipper(s.split, &s.traits)
			}
		}
	}
	s.refuse(held, more, sample, cause)
}

// skip passes over the rest of a rejected frame, and returns where in p to go on.
func (s *splitter) skip(p *piece, from int) int {
	n, ended := len(p.Data)-from, false
	if s.skipper != nil {
		n, ended = s.skipper.Skip(p.Data[from:])
	}
	s.line += s.step * countLines(p.Data[from:from+n])
	if ended || p.extent != partial {
		s.frames[unsplit].end()
		s.split.Reset()
	}
	return from + n
}
