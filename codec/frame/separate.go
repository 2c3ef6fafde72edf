package frame

import (
	"bytes"

	"temblor/codec/config"
	"temblor/codec/vector"
)

type separatorConfig struct {
	Separator string `config:"separator" doc:"What ends each frame: one or more bytes."`
}

func (c *separatorConfig) Validate() error {
	if c.Separator == "" {
		return config.Invalid("separator", "the separator is empty")
	}
	return nil
}

type separateConfig struct {
	separatorConfig
	MaxLength config.Size `config:"max_length" doc:"The most bytes in a frame."`
	Buffered  bool        `config:"buffered" doc:"If false, the end of each read also ends a frame."`
	KeepBlank bool        `config:"keep_blank" doc:"Whether an empty line of text is an event."`
}

// separation is how a separator cuts.
type separation struct {
	separator []byte
	limit     sizeLimit
	buffered  bool
	// lines means that the separator is a line feed.
	lines     bool
	trimCR    bool
	keepBlank bool
	// streamsOnly leaves whole messages uncut.
	streamsOnly bool
}

// separator is the `separate` preprocessor.
type separator struct {
	link
	*separation
	lineCounter
	// edge is the end of the unfinished frame, in which a long separator may have begun.
	edge []byte
}

func (s *separator) put(p piece) {
	if s.streamsOnly && p.extent == whole {
		s.emit(p)
		return
	}
	held := &s.own[0]
	line, step := s.numbering(&p, s.lines && !s.reader.resumed)
	from := 0
	if held.open {
		var ended bool
		if from, ended = s.continueHeld(&p); ended {
			line += step
		}
	}
	if !held.open {
		from, line = s.cut(&p, from, line, step)
	}
	ends := p.extent != partial || !s.buffered
	switch rest := (Frame{p.Data[from:], line, p.IngestNS}); {
	case held.open && ends:
		s.endHeld(&p, 0)
	case len(rest.Data) == 0:
	case ends:
		s.deliver(&p, rest, p.origin(from))
	default:
		held.begin(rest, p.origin(from))
		s.keep(rest.Data)
	}
	s.reached(&p, line)
}

// cut delivers the frames that lie wholly in p.Data[from:], and returns where the rest begins.
func (s *separator) cut(p *piece, from int, line, step int64) (int, int64) {
	for {
		if len(s.separator) == 1 && len(p.Data)-from >= worthCutting {
			from, line = s.cutMany(p, from, line, step)
		}
		n := bytes.Index(p.Data[from:], s.separator)
		if n < 0 {
			return from, line
		}
		s.deliver(p, Frame{p.Data[from : from+n], line, p.IngestNS}, p.origin(from))
		from += n + len(s.separator)
		line += step
	}
}

const worthCutting = 1024 // bytes

// cutter is the scratch of cutMany, which is too large for each stream to have.
type cutter struct {
	ends  vector.Positions
	spans [vector.Stretch / 2]Span
	run   Run
}

// runTaker is a stage that can take many frames at once.
type runTaker interface {
	// takeRun returns how many of the first frames it took. It may change r.
	takeRun(r *Run) int
}

// cutMany is cut, a stretch at a time, for as long as each stretch has a separator.
func (s *separator) cutMany(p *piece, from int, line, step int64) (int, int64) {
	pool := &s.reader.decoding.cutters
	c, pooled := pool.Get().(*cutter)
	if !pooled {
		c = new(cutter)
	}
	taker, _ := s.next.(runTaker)
	for {
		data := p.Data[from:min(from+vector.Stretch, len(p.Data))]
		ends := c.ends.Find(data, s.separator[0])
		if len(ends) == 0 {
			break
		}
		for start := 0; len(ends) > 0; {
			c.run.Line, c.run.Step, c.run.IngestNS, c.run.JSON = line, step, p.IngestNS, false
			n := 0
			if s.next == nil {
				if n = c.gather(s, data, start, ends); n > 0 {
					s.reader.out.Frames(&c.run)
				}
			} else if taker != nil && c.gather(s, data, start, ends) > 0 {
				n = taker.takeRun(&c.run)
			}
			if n == 0 {
				n = 1
				s.deliver(p, Frame{data[start:ends[0]], line, p.IngestNS}, p.origin(from+start))
			}
			if start, ends, line = int(ends[n-1])+1, ends[n:], line+int64(n)*step; len(ends) == 0 {
				from += start
			}
		}
		if len(data) < vector.Stretch {
			break
		}
	}
	c.run.Data = nil
	pool.Put(c)
	return from, line
}

// gather makes a run of the first frames that are neither blank nor too long, and returns how many.
func (c *cutter) gather(s *separator, data []byte, start int, ends []uint16) (n int) {
	data, base, limit := data[start:], start, min(s.limit.bytes, s.reader.decoding.limit.bytes)
	for start = 0; n < len(ends); n++ {
		end := int(ends[n]) - base
		to := end
		if s.trimCR && end > start && data[end-1] == '\r' {
			to--
		}
		if to == start || to-start > limit {
			break
		}
		c.spans[n], start = Span{uint16(start), uint16(to)}, end+1
	}
	c.run.Data, c.run.Spans = data[:start], c.spans[:n]
	return n
}

func (s *separator) deliver(p *piece, f Frame, origin int64) {
	if n := len(f.Data); s.trimCR && n > 0 && f.Data[n-1] == '\r' {
		f.Data = f.Data[:n-1]
	}
	switch {
	case len(f.Data) > s.limit.bytes:
		s.rejectSample(f, s.limit.sampleSize(), s.limit.exceeded)
	case len(f.Data) > 0 || s.keepBlank:
		s.emit(piece{Frame: f, extent: whole, stream: p.stream, at: origin, time: p.time})
	}
}

// continueHeld adds to the unfinished frame. It returns the bytes used, and whether they ended it.
func (s *separator) continueHeld(p *piece) (int, bool) {
	if len(s.edge) > 0 {
		seam := append(s.edge, p.Data[:min(len(p.Data), len(s.separator)-1)]...)
		if i := bytes.Index(seam, s.separator); i >= 0 {
			begun := len(s.edge) - i
			s.endHeld(p, begun)
			return len(s.separator) - begun, true
		}
	}
	n := bytes.Index(p.Data, s.separator)
	if n < 0 {
		s.keep(p.Data)
		return len(p.Data), false
	}
	s.keep(p.Data[:n])
	s.endHeld(p, 0)
	return n + len(s.separator), true
}

func (s *separator) keep(data []byte) {
	// The slack is for a carriage return, or for the start of a long separator.
	s.hold(&s.own[0], data, s.limit, len(s.separator))
	if width := len(s.separator) - 1; width > 0 {
		s.edge = append(s.edge, data[max(0, len(data)-width):]...)
		s.edge = append(s.edge[:0], s.edge[max(0, len(s.edge)-width):]...)
	}
}

// endHeld delivers the unfinished frame, less the start of a separator at its end.
func (s *separator) endHeld(p *piece, begun int) {
	held := &s.own[0]
	if !held.skipping {
		held.data = held.data[:len(held.data)-begun]
		s.deliver(p, held.frame(), held.origin)
	}
	held.end()
	s.edge = s.edge[:0]
}

// emptyRemover is the `remove-empty` preprocessor.
type emptyRemover struct{ link }

func (e *emptyRemover) put(p piece) {
	if len(p.Data) > 0 || p.extent == final {
		e.emit(p)
	}
}

func (e *emptyRemover) resume(head []byte) []byte { return head }
