package extract

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/influx"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract/strftime"
)

// patternless compiles an extractor that ignores what stands between the bars.
func patternless(build func(Options) Extractor) compiler {
	return func(_ string, options Options) (Extractor, error) { return build(options), nil }
}

var (
	padded       = base64.StdEncoding.Strict()
	unpadded     = base64.RawStdEncoding.Strict()
	errLineBreak = errors.New("base64 text must not hold a line break")
)

// DecodeBase64 decodes the standard alphabet, with or without padding, into the arena.
func DecodeBase64(arena *value.Arena, text string) ([]byte, error) {
	if strings.IndexByte(text, '\n') >= 0 || strings.IndexByte(text, '\r') >= 0 {
		return nil, errLineBreak
	}
	encoding := unpadded
	if strings.HasSuffix(text, "=") {
		encoding = padded
	}
	data := arena.Alloc(unpadded.DecodedLen(len(text)))
	n, err := encoding.Decode(data, value.View(text))
	return data[:n], err
}

type base64Text struct{}

func (base64Text) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	data, err := DecodeBase64(ctx.Arena, v.Str())
	return value.String(value.Borrow(data)), err == nil && (!wanted || utf8.Valid(data))
}

type jsonText struct{ limits codec.Limits }

func (x jsonText) Extract(ctx *event.Context, v value.Value, _ bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	document, err := json.Parse(v.Str(), ctx.Arena, x.limits)
	return document, err == nil
}

type influxLine struct {
	decoder codec.Decoder
	input   codec.Input
}

func newInflux(options Options) Extractor {
	return &influxLine{decoder: influx.Config{}.Codec(options.Limits).NewDecoder(codec.Demand{Whole: true})}
}

func (x *influxLine) Extract(ctx *event.Context, v value.Value, _ bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	if x.input = (codec.Input{Arena: ctx.Arena, Now: ctx.IngestNS}); ctx.Arena == nil {
		x.input.Arena = new(value.Arena)
	}
	point, err := x.decoder.Decode(v.Bytes(), &x.input)
	return point, err == nil
}

type datetime struct{ layout *strftime.Layout }

func compileDatetime(pattern string, _ Options) (Extractor, error) {
	layout, err := strftime.Compile(pattern)
	return datetime{layout}, err
}

func (x datetime) Extract(_ *event.Context, v value.Value, _ bool) (value.Value, bool) {
	nanos, fault := x.layout.Parse(v.Str())
	return value.Int(nanos), fault.Reason == "" && v.Kind() == value.KindString
}
