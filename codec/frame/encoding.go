package frame

import (
	"errors"
	"slices"
	"strconv"

	"temblor/codec"
	"temblor/codec/config"
)

// EncodeOptions describe a sink's postprocessing.
type EncodeOptions struct {
	Postprocessors []config.Named
	Codec          codec.Traits
	Limits         codec.Limits
	// Stream means that the sink is a byte stream. If no postprocessor frames, the codec's
	// Terminator is then appended to each event before any of them sees it.
	Stream bool
}

// Encoding is a validated chain of postprocessors. It is safe for concurrent use.
type Encoding struct{ steps []outputStep }

// send passes a message on. It is valid only during the call.
type send func(message []byte, ingestNS int64) error

// outputStep is one planned postprocessor.
type outputStep struct {
	make     func(next send) outputStage
	frames   bool
	stateful bool
	// suffix is all that the step does, if it is not empty.
	suffix string
}

type outputStage interface {
	write(message []byte, ingestNS int64) error
}

// holder is an outputStage that keeps events back.
type holder interface {
	holding() bool
	// flush lets go of what need not wait, or at the end of everything.
	flush(end bool) error
}

// NewEncoding validates o. Its errors are *config.Error, with paths that start at a postprocessor's index.
func NewEncoding(o EncodeOptions) (*Encoding, error) {
	var steps []outputStep
	for i, named := range o.Postprocessors {
		s, err := planPostprocessor(named, &o)
		if err != nil {
			return nil, config.Under(err, strconv.Itoa(i))
		}
		steps = append(steps, s)
	}
	if o.Codec.Records && len(steps) > 0 && steps[0].suffix == "\n" {
		// As in a Decoding, the format's own framing stands in for lines, so that it can be read back.
		if steps[0] = suffixStep(o.Codec.Terminator); o.Codec.Terminator == "" {
			steps = steps[1:]
		}
	}
	if o.Stream && o.Codec.Terminator != "" && !slices.ContainsFunc(steps, func(s outputStep) bool { return s.frames }) {
		steps = slices.Insert(steps, 0, suffixStep(o.Codec.Terminator))
	}
	return &Encoding{steps}, nil
}

// Stateful reports whether messages depend on earlier ones, so that a destination needs one Writer.
func (e *Encoding) Stateful() bool {
	return slices.ContainsFunc(e.steps, func(s outputStep) bool { return s.stateful })
}

// Suffix reports whether the whole chain only appends something, which may be nothing, to each event.
func (e *Encoding) Suffix() (suffix string, only bool) {
	for _, s := range e.steps {
		if s.suffix == "" {
			return "", false
		}
		suffix += s.suffix
	}
	return suffix, true
}

// Writer runs an Encoding. It is not safe for concurrent use.
type Writer struct {
	first   send
	holders []holder
}

// NewWriter returns a Writer that passes each message to out. It is valid only during that call.
func (e *Encoding) NewWriter(out func(message []byte)) *Writer {
	w := &Writer{first: func(message []byte, _ int64) error {
		out(message)
		return nil
	}}
	for _, s := range slices.Backward(e.steps) {
		stage := s.make(w.first)
		w.first = stage.write
		if h, ok := stage.(holder); ok {
			w.holders = slices.Insert(w.holders, 0, h)
		}
	}
	return w
}

// Write takes one encoded event, which it neither keeps nor writes to. After an error the Writer goes on.
func (w *Writer) Write(encoded []byte, ingestNS int64) error { return w.first(encoded, ingestNS) }

// Flush ends a batch: it lets go of whatever need not wait.
func (w *Writer) Flush() error { return w.flush(false) }

// Close lets go of everything and ends a compressed stream. A later Write starts a new one.
func (w *Writer) Close() error { return w.flush(true) }

func (w *Writer) flush(end bool) (err error) {
	for _, h := range w.holders {
		if failed := h.flush(end); failed != nil {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// Holding reports whether events are still inside, so that their acknowledgements must wait.
func (w *Writer) Holding() bool { return slices.ContainsFunc(w.holders, holder.holding) }

// emptied returns b for reuse, unless one large event has made it too big to keep.
func emptied(b []byte) []byte {
	const worthKeeping = 1 << 20
	if cap(b) > worthKeeping && len(b) < cap(b)/4 {
		return nil
	}
	return b[:0]
}

// rewriter is a postprocessor that makes one message from each.
type rewriter struct {
	rewrite func(dst, data []byte, ingestNS int64) []byte
	next    send
	out     []byte
}

func (r *rewriter) write(message []byte, ingestNS int64) error {
	r.out = r.rewrite(emptied(r.out), message, ingestNS)
	return r.next(r.out, ingestNS)
}

func rewriteStep(rewrite func(dst, data []byte, ingestNS int64) []byte, frames bool) outputStep {
	return outputStep{frames: frames, make: func(next send) outputStage { return &rewriter{rewrite: rewrite, next: next} }}
}

func suffixStep(suffix string) outputStep {
	s := rewriteStep(func(dst, data []byte, _ int64) []byte { return append(append(dst, data...), suffix...) }, true)
	s.suffix = suffix
	return s
}
