package otlp

import (
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// Points flattens an Export request of metrics into frames that decode as {"measurement", "tags",
// "fields", "timestamp"}, the way Prometheus has them. emit borrows each frame, and its error ends
// the walk. A request that cannot be decoded emits nothing. arena is used as scratch.
func Points(request []byte, arena *value.Arena, limits codec.Limits, emit func(frame []byte) error) error {
	d := decoder{limits: limits, arena: arena}
	decoded, err := d.message(requests[Metrics], request)
	if err != nil {
		return err
	}
	f := flattener{writer: writer{limits: limits}, emit: emit}
	for _, sourced := range itemsOf(member(decoded, "metrics")) {
		f.shared = member(member(sourced, "resource"), "attributes")
		for _, scoped := range itemsOf(member(sourced, "instrumentation_library_metrics")) {
			for _, metric := range itemsOf(member(scoped, "metrics")) {
				f.metric(metric)
			}
		}
	}
	return f.err
}

type flattener struct {
	writer
	emit   func(frame []byte) error
	err    error
	shared value.Value // the resource's attributes
	name   string
	point  value.Value
	// label is scratch for the text of a tag.
	label []byte
}

func (f *flattener) metric(metric value.Value) {
	const noRecordedValue = 1
	data := member(metric, "data").Record()
	if data == nil {
		return
	}
	chosen := data.Fields()[0]
	f.name = member(metric, "name").Str()
	for _, f.point = range itemsOf(member(chosen.Value, "data_points")) {
		if flags := f.get("flags"); f.err != nil || flags.IsInteger() && flags.Uint()&noRecordedValue != 0 {
			continue
		}
		if chosen.Key == gaugeKey || chosen.Key == sumKey {
			f.sample("", "", 0, value.Field{Key: "value", Value: f.get("value")})
			continue
		}
		var totals [4]value.Field
		for i, key := range [...]string{"count", "sum", "min", "max"} {
			totals[i] = value.Field{Key: key, Value: f.get(key)}
		}
		switch f.sample("", "", 0, totals[:]...); chosen.Key {
		case histogramKey:
			f.explicitBuckets()
		case exponentialKey:
			f.exponentialBuckets()
		default:
			for _, q := range itemsOf(f.get("quantile_values")) {
				f.sample("", "quantile", member(q, "quantile").Float(), value.Field{Key: "value", Value: member(q, "value")})
			}
		}
	}
}

func (f *flattener) get(key string) value.Value { return member(f.point, key) }

func (f *flattener) bucket(bound float64, total uint64) {
	f.sample("_bucket", "le", bound, value.Field{Key: "value", Value: value.Uint(total)})
}

func (f *flattener) explicitBuckets() {
	bounds, counts, total := itemsOf(f.get("explicit_bounds")), itemsOf(f.get("bucket_counts")), uint64(0)
	for i := range min(len(bounds), len(counts)) {
		total += counts[i].Uint()
		f.bucket(bounds[i].Float(), total)
	}
	f.bucket(math.Inf(1), f.get("count").Uint())
}

func (f *flattener) exponentialBuckets() {
	total := uint64(0)
	// The bucket at index i has the magnitudes from base^i to base^(i+1), and base is 2^2^-scale.
	edge := func(side value.Value, i int) float64 {
		return math.Exp2(math.Ldexp(float64(member(side, "offset").Int()+int64(i)), int(-f.get("scale").Int())))
	}
	negative, positive := f.get("negative"), f.get("positive")
	for i, count := range slices.Backward(itemsOf(member(negative, "bucket_counts"))) {
		total += count.Uint()
		f.bucket(-edge(negative, i), total)
	}
	total += f.get("zero_count").Uint()
	f.bucket(f.get("zero_threshold").Float(), total)
	for i, count := range itemsOf(member(positive, "bucket_counts")) {
		total += count.Uint()
		f.bucket(edge(positive, i+1), total)
	}
	f.bucket(math.Inf(1), f.get("count").Uint())
}

// sample emits one point with the fields that are not null, and one more tag unless that is "".
func (f *flattener) sample(suffix, tag string, at float64, fields ...value.Field) {
	if f.err != nil || fields[0].Value.IsNull() {
		return
	}
	f.b = append(f.b[:0], oneValue)
	point := f.begin(anyRecord)
	f.label = append(append(f.label[:0], f.name...), suffix...)
	f.add("measurement", value.String(value.Borrow(f.label)))
	f.record("tags", func() {
		f.tags(f.shared)
		if f.tags(f.get("attributes")); tag != "" {
			f.label = strconv.AppendFloat(f.label[:0], at, 'g', -1, 64)
			f.add(tag, value.String(value.Borrow(f.label)))
		}
	})
	f.record("fields", func() {
		for _, field := range fields {
			if !field.Value.IsNull() {
				f.add(field.Key, field.Value)
			}
		}
	})
	f.add("timestamp", f.get("time_unix_nano"))
	if f.end(point); f.err == nil {
		f.err = f.emit(f.b)
	}
}

func (f *flattener) add(key string, v value.Value) {
	if err := f.member(1, key, v, 0); err != nil {
		f.err = err
	}
}

func (f *flattener) record(key string, fill func()) {
	const keyValue, keyField, valueField protowire.Number = 1, 1, 2
	defer f.end(f.begin(keyValue))
	f.text(keyField, key)
	defer f.end(f.begin(valueField))
	defer f.end(f.begin(anyRecord))
	fill()
}

// tags writes attributes as text. An empty one is the same as none, to every metric store.
func (f *flattener) tags(attributes value.Value) {
	if attributes.Record() == nil {
		return
	}
	for _, a := range attributes.Record().Fields() {
		text := a.Value.Str()
		if kind := a.Value.Kind(); kind != value.KindString && kind != value.KindNull {
			var err error
			if f.label, err = json.Append(f.label[:0], a.Value, json.Style{}, f.limits); err != nil {
				f.label = strconv.AppendFloat(f.label[:0], math.NaN(), 'g', -1, 64) // all that JSON cannot write
			}
			text = value.Borrow(f.label)
		}
		if text != "" {
			f.add(a.Key, value.String(text))
		}
	}
}
