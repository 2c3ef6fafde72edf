package frame

import (
	"slices"
	"strconv"
	"sync"

	"golang.org/x/text/encoding"

	"temblor/codec"
	"temblor/codec/config"
)

// DecodeOptions describe a source's preprocessing.
type DecodeOptions struct {
	Preprocessors []config.Named
	Codec         codec.Traits
	Limits        codec.Limits
	// Encoding is that of text without a byte-order mark. "" is UTF-8.
	Encoding string
	// Lines means that the source always wants lines: unless a framer is configured, `separate`
	// comes first, or straight after a leading `decompress`.
	Lines bool
}

// Decoding is a validated chain of preprocessors. It is safe for concurrent use.
type Decoding struct {
	stages []func() stage
	// limit bounds the frames that leave the chain.
	limit sizeLimit
	// interleaved means that the records of two streams may overlap in the input.
	interleaved bool
	buffers     bufferPool
	cutters     sync.Pool
}

// role is what a step means for the steps around it.
type role uint16

const (
	framer     role = 1 << iota // makes whole frames out of a byte stream
	binaryIn                    // its input is not text
	asciiIn                     // its input is text, whatever its output is
	wantsLines                  // needs a framer before it
	wantsGELF                   // the same, and on a byte stream that is NUL
	expands                     // may come before the lines that a source asks for
	joinsLines                  // wants to see blank lines
	unwraps                     // is `container`
	onlyDrops                   // is `remove-empty`
)

// step is one planned stage.
type step struct {
	role role
	make func() stage
	// separation is set for `separate`, whose details depend on the steps after it.
	separation *separation
	// limit is the step's own size limit, if it has one.
	limit sizeLimit
	// last is a stage that the step wants at the end of the chain, or nil.
	last func() stage
}

func (s step) is(r role) bool { return s.role&r != 0 }

// NewDecoding validates o. Its errors are *config.Error, with paths that start at a preprocessor's
// index; one about the encoding has no path.
func NewDecoding(o DecodeOptions) (*Decoding, error) {
	charset, err := lookUpEncoding(o.Encoding)
	if err != nil {
		return nil, err
	}
	var steps []step
	for i, named := range o.Preprocessors {
		s, err := planPreprocessor(named, &o)
		if err != nil {
			return nil, config.Under(err, strconv.Itoa(i))
		}
		steps = append(steps, s)
	}
	steps = withText(withFramers(steps, &o), &o, charset)
	d := &Decoding{limit: eventLimit(o.Limits)}
	var last []func() stage
	for _, s := range steps {
		d.stages = append(d.stages, s.make)
		if s.last != nil {
			last, d.interleaved = []func() stage{s.last}, true
		}
		if s.limit.bytes > d.limit.bytes {
			d.limit = s.limit
		}
	}
	d.stages = append(d.stages, last...)
	return d, nil
}

// withFramers adds the framers that the configuration leaves unsaid.
func withFramers(steps []step, o *DecodeOptions) []step {
	limit := eventLimit(o.Limits)
	lines := func() step { return separateStep(&separation{separator: []byte{'\n'}, limit: limit, buffered: true}) }
	first := slices.IndexFunc(steps, func(s step) bool { return s.is(framer | wantsLines | wantsGELF) })
	switch {
	case first >= 0 && steps[first].is(framer):
	case o.Lines:
		at := 0
		for at < len(steps) && steps[at].is(expands) {
			at++
		}
		steps = slices.Insert(steps, at, lines())
	case first < 0:
		return append(steps, splitStep(&splitting{o.Codec, limit}))
	case steps[first].is(wantsLines):
		steps = slices.Insert(steps, first, lines())
	default:
		nul := &separation{separator: []byte{0}, limit: limit, buffered: true, streamsOnly: true}
		steps = slices.Insert(steps, first, separateStep(nul))
	}
	last := len(steps) - 1
	for steps[last].is(onlyDrops) {
		last--
	}
	if s := steps[last].separation; s != nil && s.lines && o.Codec.Records && o.Codec.NewSplitter != nil {
		steps[last] = splitStep(&splitting{traits: o.Codec, limit: s.limit})
	}
	return steps
}

// withText works back from the codec to find which steps read text. It tells them so, and puts a
// text decoder before each run of them.
func withText(steps []step, o *DecodeOptions, charset encoding.Encoding) []step {
	text, keepBlank := o.Codec.Text, !o.Codec.Text
	decodeAt := func(i int) {
		if configured := charset; text {
			steps = slices.Insert(steps, i, step{make: func() stage { return &textDecoder{configured: configured} }})
		}
	}
	for i := len(steps) - 1; i >= 0; i-- {
		switch s := steps[i]; {
		case s.is(binaryIn | asciiIn):
			decodeAt(i + 1)
			text, charset = s.is(asciiIn), nil
			keepBlank = !o.Codec.Text
		case s.is(joinsLines):
			keepBlank = true
		case s.is(unwraps):
			keepBlank = false
		case s.separation != nil:
			s.separation.trimCR = text && s.separation.lines
			s.separation.keepBlank = !s.separation.streamsOnly && (s.separation.keepBlank || keepBlank)
		}
	}
	decodeAt(0)
	return steps
}

func separateStep(how *separation) step {
	how.lines = string(how.separator) == "\n"
	return step{role: framer, separation: how, limit: how.limit, make: func() stage { return &separator{separation: how} }}
}

func splitStep(how *splitting) step {
	return step{role: framer, limit: how.limit, make: func() stage { return &splitter{splitting: how} }}
}
