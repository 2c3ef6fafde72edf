package prometheus

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/egress/prometheus/labels"
	"temblor/egress/prometheus/snappypb"
	"temblor/pipeline/event"
)

// The field numbers of WriteRequest, TimeSeries, Label and Sample.
const (
	requestSeries                = 1
	seriesLabel, seriesSample    = 1, 2
	labelName, labelValue        = 1, 2
	sampleValue, sampleTimestamp = 1, 2
)

const nameLabel = "__name__"

var (
	errMeasurement = errors.New("a point must be a record whose `measurement` is a string that is not empty")
	errTimestamp   = errors.New("`timestamp` must be an integer, in nanoseconds since 1970")
	errFields      = errors.New("the point has no number in `fields`")
	errNameTag     = errors.New("a tag cannot become the label `__name__`, which is the metric's name")
)

// encoder turns a point into one TimeSeries for each field. As an addresser it only notes the time.
type encoder struct {
	limits                               codec.Limits
	measurement, tags, fields, timestamp value.Key
	ingestNS                             int64

	set     labels.Set
	samples []sample
	// The encoded labels that sort before and after the metric's name.
	before, after []byte
}

type sample struct {
	name   string
	number float64
}

func newEncoder(limits codec.Limits) *encoder {
	return &encoder{
		limits: limits, measurement: value.NewKey("measurement"), tags: value.NewKey("tags"),
		fields: value.NewKey("fields"), timestamp: value.NewKey("timestamp"),
	}
}

// Address implements connector.Addresser.
func (e *encoder) Address(dst []byte, _ string, ctx *event.Context, _ *event.Event) ([]byte, error) {
	e.ingestNS = ctx.IngestNS
	return dst, nil
}

// Encoder implements connector.EncoderPicker.
func (e *encoder) Encoder() codec.Encoder { return e }

// Encode implements codec.Encoder.
func (e *encoder) Encode(dst []byte, v value.Value) ([]byte, error) {
	point := v.Record()
	if point == nil {
		return dst, errMeasurement
	}
	ns := e.ingestNS
	if timestamp, _ := point.Find(&e.timestamp); timestamp.Kind() == value.KindInt {
		ns = timestamp.Int()
	} else if !timestamp.IsNull() {
		return dst, errTimestamp
	}
	e.set.Reset()
	if err := e.readSamples(point); err != nil {
		return dst, err
	}
	if err := e.readLabels(point); err != nil {
		return dst, err
	}
	ms := time.Unix(0, ns).UnixMilli()
	sampleSize := 1 + protowire.SizeFixed64() + snappypb.IntegerSize(ms)
	for _, s := range e.samples {
		dst = snappypb.Begin(dst, requestSeries, len(e.before)+snappypb.Size(labelSize(nameLabel, s.name))+len(e.after)+snappypb.Size(sampleSize))
		dst = append(appendLabel(append(dst, e.before...), nameLabel, s.name), e.after...)
		dst = protowire.AppendTag(snappypb.Begin(dst, seriesSample, sampleSize), sampleValue, protowire.Fixed64Type)
		dst = snappypb.Integer(protowire.AppendFixed64(dst, math.Float64bits(s.number)), sampleTimestamp, ms)
	}
	return dst, nil
}

// checkSize refuses a point whose samples, each with the given bytes of text, are larger than an event may be.
func (e *encoder) checkSize(samples, each int) error {
	if samples*each <= e.limits.Event {
		return nil
	}
	return &codec.LimitError{What: "the point's samples, each with its name and labels, are larger", Limit: e.limits.Event, Unit: "bytes", Setting: codec.EventSetting}
}

func (e *encoder) readSamples(point *value.Record) error {
	measurement, _ := point.Find(&e.measurement)
	if measurement.Kind() != value.KindString || measurement.Str() == "" {
		return errMeasurement
	}
	fields, _ := point.Find(&e.fields)
	if fields.Record() == nil {
		return errFields
	}
	list := fields.Record().Fields()
	if err := e.checkSize(len(list), len(measurement.Str())); err != nil {
		return err
	}
	e.samples = e.samples[:0]
	for _, f := range list {
		var number float64
		switch {
		case f.Value.IsNumber():
			number = f.Value.Float()
		case f.Value.Bool():
			number = 1
		case f.Value.Kind() != value.KindBool:
			continue
		}
		if f.Key == "value" {
			f.Key = ""
		}
		e.samples = append(e.samples, sample{e.set.MetricName(measurement.Str(), f.Key), number})
	}
	if len(e.samples) == 0 {
		return errFields
	}
	slices.SortFunc(e.samples, func(a, b sample) int { return strings.Compare(a.name, b.name) })
	for i, s := range e.samples[1:] {
		if s.name == e.samples[i].name {
			return fmt.Errorf("two fields would both be the metric %.200s", s.name)
		}
	}
	return nil
}

func (e *encoder) readLabels(point *value.Record) error {
	tags, _ := point.Find(&e.tags)
	if err := e.set.AddAll("`tags`", tags); err != nil {
		return err
	}
	sorted, err := e.set.Sorted()
	if err != nil {
		return err
	}
	e.before, e.after = e.before[:0], e.after[:0]
	for _, l := range sorted {
		switch {
		case l.Name > nameLabel:
			e.after = appendLabel(e.after, l.Name, l.Value)
		case l.Name < nameLabel:
			e.before = appendLabel(e.before, l.Name, l.Value)
		default:
			return errNameTag
		}
	}
	return e.checkSize(len(e.samples), len(e.before)+len(e.after))
}

func labelSize(name, text string) int { return snappypb.Size(len(name)) + snappypb.Size(len(text)) }

func appendLabel(dst []byte, name, text string) []byte {
	dst = snappypb.Begin(dst, seriesLabel, labelSize(name, text))
	return snappypb.String(snappypb.String(dst, labelName, name), labelValue, text)
}

// firstSeries shows the labels of the first series that Encode wrote to message.
func firstSeries(message []byte) string {
	next := func(data []byte) (field protowire.Number, content, rest []byte) {
		field, _, tag := protowire.ConsumeTag(data)
		content, size := protowire.ConsumeBytes(data[tag:])
		return field, content, data[tag+size:]
	}
	var pairs []string
	_, series, _ := next(message)
	for field, label, rest := next(series); field == seriesLabel; field, label, rest = next(rest) {
		_, name, tail := next(label)
		_, text, _ := next(tail)
		pairs = append(pairs, fmt.Sprintf("%s=%q", name, text))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
