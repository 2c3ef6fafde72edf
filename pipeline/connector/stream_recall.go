package connector

import (
	"errors"
	"iter"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/codec/value"
)

// Recall follows Resume. start yields the bytes before the offset, from the first on. A codec that
// learns from them, as CSV does from its header, is shown them up to its first event. None is sent.
func (s *Stream) Recall(start iter.Seq[[]byte]) {
	if !s.Format.Codec.Traits().StatefulDecoder {
		return
	}
	p := &primer{decoder: s.Format.Codec.NewDecoder(codec.Demand{})}
	reader := s.Format.Decoding.NewReader(p)
	for chunk := range start {
		if reader.Write(chunk, 0); p.primed {
			break
		}
	}
	s.framer().Succeed(reader)
	s.Decoder = p.decoder
}

// primer decodes frames only for what the decoder keeps of them.
type primer struct {
	decoder codec.Decoder
	primed  bool
}

func (p *primer) Frame(f frame.Frame) {
	if !p.primed {
		_, err := p.decoder.Decode(f.Data, &codec.Input{Arena: new(value.Arena)})
		p.primed = !errors.Is(err, codec.ErrNoEvent)
	}
}

func (p *primer) Frames(r *frame.Run) {
	for i := range r.Spans {
		p.Frame(r.Frame(i))
	}
}

func (*primer) Reject(frame.Frame, error) {}
