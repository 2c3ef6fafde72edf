package loki

import (
	"encoding/binary"
	"errors"
	"strconv"
	"sync"
	"time"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/egress/prometheus/labels"
	"temblor/pipeline/event"
)

// An envelope is the entry's time, in timeSize bytes, and then its labels.
const timeSize = 8

const defaultLabels = `{job="temblor"}`

var (
	errMeta      = errors.New("`$loki` must be a record")
	errTimestamp = errors.New("the entry's time must be nanoseconds since 1970, or a string in RFC 3339, from 1678 to 2261")
)

// addresser makes envelopes, and encodes lines.
type addresser struct {
	own, labels, timestamp value.Key
	timeField              *value.Key
	fields                 []value.Key
	static                 []value.Field
	json                   codec.Encoder
	set                    labels.Set

	times *ingestTimes
	// next up to end are the times that this worker may give to events ingested at ingestNS.
	ingestNS, next, end int64
}

func newAddresser(c *Config, limits codec.Limits, times *ingestTimes) *addresser {
	a := &addresser{
		own: value.NewKey("loki"), labels: value.NewKey("labels"), timestamp: value.NewKey("timestamp"),
		json: json.Styled(json.Style{}, limits).NewEncoder(), times: times,
	}
	if c.TimestampField != "" {
		a.timeField = new(value.NewKey(c.TimestampField))
	}
	for _, name := range c.LabelFields {
		a.fields = append(a.fields, value.NewKey(name))
	}
	for name, text := range c.Labels {
		a.static = append(a.static, value.Field{Key: name, Value: value.String(text)})
	}
	return a
}

func member(v value.Value, key *value.Key) (found value.Value) {
	if record := v.Record(); record != nil && key != nil {
		found, _ = record.Find(key)
	}
	return found
}

// Address implements connector.Addresser.
func (a *addresser) Address(dst []byte, _ string, ctx *event.Context, e *event.Event) ([]byte, error) {
	own := member(e.Meta, &a.own)
	if !own.IsNull() && own.Record() == nil {
		return dst, errMeta
	}
	given := member(own, &a.timestamp)
	if given.IsNull() {
		given = member(e.Value, a.timeField)
	}
	ns, err := a.timeOf(given, ctx.IngestNS)
	if err != nil {
		return dst, err
	}
	sorted, err := a.labelsOf(e.Value, member(own, &a.labels))
	return appendLabels(binary.LittleEndian.AppendUint64(dst, uint64(ns)), sorted), err
}

func (a *addresser) timeOf(given value.Value, ingestNS int64) (int64, error) {
	switch given.Kind() {
	case value.KindNull:
		if ingestNS != a.ingestNS || a.next == a.end {
			a.ingestNS, a.next = ingestNS, a.times.claim(ingestNS)
			a.end = a.next + claimed
		}
		a.next++
		return a.next - 1, nil
	case value.KindInt:
		return given.Int(), nil
	case value.KindString:
		if t, err := time.Parse(time.RFC3339Nano, given.Str()); err == nil && t.Equal(time.Unix(0, t.UnixNano())) {
			return t.UnixNano(), nil
		}
	}
	return 0, errTimestamp
}

func (a *addresser) labelsOf(payload, given value.Value) ([]labels.Label, error) {
	a.set.Reset()
	for i := range a.static {
		_ = a.set.Add(a.static[i].Key, a.static[i].Value) // a string cannot fail
	}
	a.set.Override()
	for i := range a.fields {
		if err := a.set.Add(a.fields[i].Name(), member(payload, &a.fields[i])); err != nil {
			return nil, err
		}
	}
	a.set.Override()
	if err := a.set.AddAll("`$loki.labels`", given); err != nil {
		return nil, err
	}
	return a.set.Sorted()
}

func appendLabels(dst []byte, sorted []labels.Label) []byte {
	if len(sorted) == 0 {
		return append(dst, defaultLabels...)
	}
	separator := "{"
	for _, l := range sorted {
		dst, separator = appendQuoted(append(append(append(dst, separator...), l.Name...), '='), l.Value), ", "
	}
	return append(dst, '}')
}

// appendQuoted writes only ASCII, since Loki's parser takes a literal U+FFFD for a fault.
func appendQuoted(dst []byte, text string) []byte {
	for _, c := range value.View(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return strconv.AppendQuoteToASCII(dst, text)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// Encoder implements connector.EncoderPicker.
func (a *addresser) Encoder() codec.Encoder { return a }

// Encode implements codec.Encoder.
func (a *addresser) Encode(dst []byte, v value.Value) ([]byte, error) {
	if v.Kind() == value.KindString {
		return append(dst, v.Str()...), nil
	}
	return a.json.Encode(dst, v)
}

// ingestTimes hands out distinct times to events that were read together. Without it, Loki would
// take the equal lines among them for repeats. It remembers recent reads, which workers may share.
type ingestTimes struct {
	mu     sync.Mutex
	recent [251]struct{ ingestNS, next int64 }
}

// claimed is how many nanoseconds a worker takes at a time.
const claimed = 1024

func (t *ingestTimes) claim(ingestNS int64) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	read := &t.recent[uint64(ingestNS)%uint64(len(t.recent))]
	if read.ingestNS != ingestNS {
		read.ingestNS, read.next = ingestNS, ingestNS
	}
	read.next += claimed
	return read.next - claimed
}
