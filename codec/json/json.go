// Package json is the JSON codec: two decoders that accept the same inputs and give the same
// values, and one encoder.
//
// The span index (scan.go) validates a whole document but builds only the top-level members that
// the pipeline is in the habit of reading; the rest stays text until it is read. A document laid
// out like an earlier one (layout.go) is validated by comparison. The tape decoder (tape.go) has simdjson-go build
// everything, for pipelines that read everything. The encoder copies what was not changed.
package json

import (
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/codec/vector"
)

// Config is the codec's settings.
type Config struct {
	Mode   string `config:"mode" doc:"\"sorted\" writes the keys of records in byte order."`
	Indent bool   `config:"indent" doc:"Writes each member on a line of its own, for people to read."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	return config.Under(config.OneOf("mode", c.Mode, "unsorted", "sorted"), "mode")
}

type format struct {
	style  Style
	limits codec.Limits
}

// New returns the `json` codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return configure(Config{Mode: "unsorted"}, settings, limits)
}

// NewSorted returns the `json-sorted` codec.
func NewSorted(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return configure(Config{Mode: "sorted"}, settings, limits)
}

func configure(c Config, settings value.Value, limits codec.Limits) (codec.Codec, error) {
	if err := config.Bind(settings, &c); err != nil {
		return nil, err
	}
	return Styled(Style{Sorted: c.Mode == "sorted", Pretty: c.Indent}, limits), nil
}

// Styled returns the codec that writes in the given style.
func Styled(style Style, limits codec.Limits) codec.Codec { return format{style, limits} }

func (f format) Traits() codec.Traits {
	name := "json"
	if f.style != (Style{}) {
		name = "json-restyled"
	}
	return codec.Traits{
		Name: name, Text: true, Terminator: "\n",
		NewSplitter: func() codec.Splitter { return &splitter{limits: f.limits} },
	}
}

func (f format) NewEncoder() codec.Encoder { return &encoder{style: f.style, limits: f.limits} }

func (f format) NewDecoder(demand codec.Demand) codec.Decoder {
	d := &decoder{scanner: scanner{limits: f.limits, deep: demand.Whole}}
	if demand.Whole {
		d.tape = newTape()
	} else {
		d.scanner.memory = new(memory)
	}
	return d
}

type decoder struct {
	scanner scanner
	tape    *tape // nil unless it is wanted and the CPU runs it
}

func (d *decoder) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	text := value.Borrow(frame)
	d.scanner.arena = in.Arena
	if m := d.scanner.memory; in.JSON && m != nil && m.habits.Unread() {
		r := in.Arena.LazyRecord(value.Source{Text: text, Format: &source, Verbatim: true})
		r.Record().SetGlimpsed(&m.habits, m.habits.Wanted())
		return r, nil
	}
	if d.tape != nil && suitsTape(text) {
		if v, ok := d.tape.decode(text, &d.scanner); ok {
			return v, nil
		}
	}
	v, repaired, err := d.scanner.document(text)
	if repaired {
		in.Repaired++
	}
	return v, err
}

// Parse decodes one document. The value borrows from text and arena; with a nil arena, from nothing.
func Parse(text string, arena *value.Arena, limits codec.Limits) (value.Value, error) {
	if arena == nil {
		text = arena.Copy(text)
	}
	s := scanner{limits: limits, arena: arena, marks: arena.Alloc(vector.MarksSize(len(text)))}
	v, _, err := s.document(text)
	if err != nil && s.fault == "" {
		err = &SyntaxError{Message: "there is no JSON document"}
	}
	return v, err
}

// Append appends v to dst as JSON. After an error, what was appended is incomplete.
func Append(dst []byte, v value.Value, style Style, limits codec.Limits) ([]byte, error) {
	e := encoder{style: style, limits: limits}
	return e.Encode(dst, v)
}
