// Package otlp converts between OpenTelemetry's protocol and events in Tremor's shapes.
//
// One table describes every message. Three walks follow it: protobuf to values (decode.go), values
// to protobuf (encode.go), and OTLP's JSON to protobuf (json.go). Events of other shapes become log
// records and gauges (plain.go), and metrics can be flattened into points (points.go).
//
// A frame is one byte that says what it holds, and then protobuf.
package otlp

import "google.golang.org/protobuf/encoding/protowire"

// Signal is a kind of telemetry.
type Signal uint8

// The signals.
const (
	Logs Signal = iota
	Metrics
	Traces
	Signals // how many there are
)

// Switches are the settings that turn signals off.
type Switches struct {
	Logs    bool `config:"logs" doc:"Take logs."`
	Metrics bool `config:"metrics" doc:"Take metrics."`
	Trace   bool `config:"trace" doc:"Take traces."`
}

// AllSignals returns the default Switches.
func AllSignals() Switches { return Switches{true, true, true} }

// On reports whether a signal is turned on.
func (w Switches) On(s Signal) bool { return [...]bool{w.Logs, w.Metrics, w.Trace}[s] }

// String returns the signal's key in events and settings.
func (s Signal) String() string { return requests[s][0].key }

// HTTPPath returns where OTLP/HTTP takes the signal.
func (s Signal) HTTPPath() string { return [...]string{"/v1/logs", "/v1/metrics", "/v1/traces"}[s] }

// GRPCPath returns the gRPC method that takes the signal.
func (s Signal) GRPCPath() string {
	const prefix = "/opentelemetry.proto.collector."
	return [...]string{prefix + "logs.v1.LogsService/Export", prefix + "metrics.v1.MetricsService/Export", prefix + "trace.v1.TraceService/Export"}[s]
}

// The first byte of a frame is one of these plus its Signal.
const (
	// wholeRequest is followed by an Export request.
	wholeRequest = 0
	// scopeItems is followed by the items of a ScopeLogs or ScopeMetrics, as fields of it.
	scopeItems = byte(Signals)
	// oneValue, which has no signal, is followed by an AnyValue.
	oneValue = 2 * byte(Signals)
)

// AppendRequestHeader starts a frame, to which the caller appends an Export request.
func AppendRequestHeader(dst []byte, s Signal) []byte { return append(dst, wholeRequest+byte(s)) }

// Open takes apart a frame that an Encoder made. If it is whole, content is an Export request.
// Otherwise it is items, any number of which can follow AppendScopeHeader.
func Open(frame []byte) (s Signal, whole bool, content []byte) {
	return Signal(frame[0] % byte(Signals)), frame[0] < scopeItems, frame[1:]
}

type kind uint8

const (
	text kind = iota
	traceID
	spanID
	boolean
	unsigned // a varint
	enum
	zigzag
	fixed32
	fixed64
	sfixed64
	double
	anyValue
	attributes // repeated KeyValue, as one record
	labels     // the same, with strings in place of AnyValues
	nested
)

func (k kind) wireType() protowire.Type {
	switch k {
	case boolean, unsigned, enum, zigzag:
		return protowire.VarintType
	case fixed32:
		return protowire.Fixed32Type
	case fixed64, sfixed64, double:
		return protowire.Fixed64Type
	default:
		return protowire.BytesType
	}
}

type trait uint8

const (
	repeated trait = 1 << iota
	// optional fields are in an event only if they were on the wire, and the other way round. Those
	// that are newer than Tremor's shapes are among them.
	optional
	// variant fields are the choices of a metric's `data`.
	variant
	// formerName fields are other keys for what is on the wire, and are never decoded.
	formerName
	// retired fields come only from senders older than OTLP 1.0, and are never encoded. Each stands
	// for the first field with its key, unless that is sent too.
	retired
)

type field struct {
	number    protowire.Number
	key, json string
	kind      kind
	traits    trait
	of        message
	// names are an enum's, in order of number.
	names []string
}

func (f *field) is(t trait) bool { return f.traits&t != 0 }

// gathers reports whether the field's occurrences make up one record.
func (f *field) gathers() bool { return f.kind == attributes || f.kind == labels }

type message []field

// mostFields is the length of the longest message.
const mostFields = 16

func scalar(number protowire.Number, key, json string, k kind, t trait) field {
	return field{number: number, key: key, json: json, kind: k, traits: t}
}

func child(number protowire.Number, key, json string, of message, t trait) field {
	return field{number: number, key: key, json: json, kind: nested, traits: t, of: of}
}

func choice(number protowire.Number, key, json string, names ...string) field {
	return field{number: number, key: key, json: json, kind: enum, names: names}
}

func attributesAt(number protowire.Number) field {
	return scalar(number, "attributes", "attributes", attributes, 0)
}

func droppedAt(number protowire.Number, t trait) field {
	return scalar(number, "dropped_attributes_count", "droppedAttributesCount", unsigned, t)
}

func timeAt(number protowire.Number) field {
	return scalar(number, "time_unix_nano", "timeUnixNano", fixed64, 0)
}

// formerly returns f as older senders have it.
func formerly(f field, number protowire.Number, json string) field {
	f.number, f.json, f.traits = number, json, f.traits|retired
	return f
}

// request describes the three levels that every signal has above its items.
func request(key, name, jsonName string, items field) message {
	schemaURL := scalar(3, "schema_url", "schemaUrl", text, 0)
	scoped := message{items, schemaURL, child(1, "instrumentation_library", "scope", scope, optional)}
	scoped = append(scoped, formerly(items, 2, name), formerly(scoped[2], 1, "instrumentationLibrary"))
	scopes := child(2, "instrumentation_library_"+name, "scope"+jsonName, scoped, repeated)
	sourced := message{scopes, schemaURL, child(1, "resource", "resource", resource, optional), formerly(scopes, 1000, "instrumentationLibrary"+jsonName)}
	return message{child(1, key, "resource"+jsonName, sourced, repeated)}
}

func dataPoint(attributesNumber, flagsNumber protowire.Number, rest ...field) message {
	if attributesNumber != 1 {
		rest = append(rest, scalar(1, "attributes", "labels", labels, retired))
	}
	return append(message{
		scalar(2, "start_time_unix_nano", "startTimeUnixNano", fixed64, 0), timeAt(3), attributesAt(attributesNumber),
		scalar(attributesNumber, "labels", "", attributes, formerName), scalar(flagsNumber, "flags", "flags", unsigned, optional),
	}, rest...)
}

func exemplarOf(values ...field) message {
	return append(message{
		scalar(4, "span_id", "spanId", spanID, 0), scalar(5, "trace_id", "traceId", traceID, 0),
		scalar(7, "filtered_attributes", "filteredAttributes", attributes, 0), scalar(7, "filtered_labels", "", attributes, formerName), timeAt(2),
		scalar(1, "filtered_attributes", "filteredLabels", labels, retired),
	}, values...)
}

// isMetric reports whether the message has a `data`.
func (m message) isMetric() bool { return m[len(m)-1].is(variant) }

func series(point message, rest ...field) message {
	return append(message{child(1, "data_points", "dataPoints", point, repeated)}, rest...)
}

const (
	gaugeKey       = "double-gauge"
	sumKey         = "double-sum"
	histogramKey   = "double-histogram"
	exponentialKey = "exponential-histogram"
	summaryKey     = "double-summary"
	// unsetStatus is the message that Tremor gives a span without a status.
	unsetStatus = "status code unset"
)

var (
	requests = [Signals]message{
		request("logs", "logs", "Logs", child(2, "logs", "logRecords", logRecord, repeated)),
		request("metrics", "metrics", "Metrics", child(2, "metrics", "metrics", metric, repeated)),
		request("trace", "spans", "Spans", child(2, "spans", "spans", span, repeated)),
	}
	resource = message{attributesAt(1), droppedAt(2, 0), child(3, "entity_refs", "entityRefs", entity, repeated|optional)}
	entity   = message{
		scalar(1, "schema_url", "schemaUrl", text, 0), scalar(2, "type", "type", text, 0),
		scalar(3, "id_keys", "idKeys", text, repeated), scalar(4, "description_keys", "descriptionKeys", text, repeated),
	}
	scope = message{
		scalar(1, "name", "name", text, 0), scalar(2, "version", "version", text, 0),
		scalar(3, "attributes", "attributes", attributes, optional), droppedAt(4, optional),
	}

	severityNames = []string{
		"UNSPECIFIED", "TRACE", "TRACE2", "TRACE3", "TRACE4", "DEBUG", "DEBUG2", "DEBUG3", "DEBUG4", "INFO", "INFO2", "INFO3", "INFO4",
		"WARN", "WARN2", "WARN3", "WARN4", "ERROR", "ERROR2", "ERROR3", "ERROR4", "FATAL", "FATAL2", "FATAL3", "FATAL4",
	}
	logRecord = message{
		scalar(12, "name", "eventName", text, 0), timeAt(1), choice(2, "severity_number", "severityNumber", severityNames...),
		scalar(3, "severity_text", "severityText", text, 0), scalar(8, "flags", "flags", fixed32, 0),
		scalar(10, "span_id", "spanId", spanID, 0), scalar(9, "trace_id", "traceId", traceID, 0), attributesAt(6), droppedAt(7, 0),
		scalar(5, "body", "body", anyValue, 0), scalar(11, "observed_time_unix_nano", "observedTimeUnixNano", fixed64, optional),
		scalar(4, "name", "name", text, retired),
	}

	span = message{
		attributesAt(9), child(11, "events", "events", spanEvent, repeated), child(13, "links", "links", link, repeated),
		scalar(2, "span_id", "spanId", spanID, 0), scalar(4, "parent_span_id", "parentSpanId", spanID, 0), scalar(1, "trace_id", "traceId", traceID, 0),
		scalar(7, "start_time_unix_nano", "startTimeUnixNano", fixed64, 0), scalar(8, "end_time_unix_nano", "endTimeUnixNano", fixed64, 0),
		scalar(3, "trace_state", "traceState", text, 0), droppedAt(10, 0),
		scalar(12, "dropped_events_count", "droppedEventsCount", unsigned, 0), scalar(14, "dropped_links_count", "droppedLinksCount", unsigned, 0),
		child(15, "status", "status", status, 0), choice(6, "kind", "kind", "UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"),
		scalar(5, "name", "name", text, 0), scalar(16, "flags", "flags", fixed32, optional),
	}
	spanEvent = message{timeAt(1), scalar(2, "name", "name", text, 0), attributesAt(3), droppedAt(4, 0)}
	link      = message{
		scalar(1, "trace_id", "traceId", traceID, 0), scalar(2, "span_id", "spanId", spanID, 0), scalar(3, "trace_state", "traceState", text, 0),
		attributesAt(4), droppedAt(5, 0), scalar(6, "flags", "flags", fixed32, optional),
	}
	status = message{choice(3, "code", "code", "UNSET", "OK", "ERROR"), choice(1, "deprecated_code", "deprecatedCode"), scalar(2, "message", "message", text, 0)}

	metric = message{
		scalar(1, "name", "name", text, 0), scalar(2, "description", "description", text, 0), scalar(3, "unit", "unit", text, 0),
		scalar(12, "metadata", "metadata", attributes, optional),
		child(5, gaugeKey, "gauge", gauge, variant), child(7, sumKey, "sum", sum, variant), child(9, histogramKey, "histogram", histogram, variant),
		child(10, exponentialKey, "exponentialHistogram", series(exponentialPoint, temporality), variant),
		child(11, summaryKey, "summary", series(summaryPoint), variant),
		child(5, "int-gauge", "", gauge, variant|formerName), child(7, "int-sum", "", sum, variant|formerName),
		child(9, "int-histogram", "", histogram, variant|formerName),
		child(4, gaugeKey, "intGauge", series(intPoint), variant|retired),
		child(6, sumKey, "intSum", series(intPoint, temporality, monotonic), variant|retired),
		child(8, histogramKey, "intHistogram", series(intHistogramPoint, temporality), variant|retired),
	}
	temporality = choice(2, "aggregation_temporality", "aggregationTemporality", "UNSPECIFIED", "DELTA", "CUMULATIVE")
	monotonic   = scalar(3, "is_monotonic", "isMonotonic", boolean, 0)
	gauge       = series(numberPoint)
	sum         = series(numberPoint, temporality, monotonic)
	histogram   = series(histogramPoint, temporality)
	numberPoint = dataPoint(7, 8,
		child(5, "exemplars", "exemplars", exemplar, repeated),
		scalar(6, "value", "asInt", sfixed64, optional), scalar(4, "value", "asDouble", double, optional))
	histogramPoint = dataPoint(9, 10,
		child(8, "exemplars", "exemplars", exemplar, repeated), scalar(5, "sum", "sum", double, optional), scalar(4, "count", "count", fixed64, 0),
		scalar(7, "explicit_bounds", "explicitBounds", double, repeated), scalar(6, "bucket_counts", "bucketCounts", fixed64, repeated),
		scalar(11, "min", "min", double, optional), scalar(12, "max", "max", double, optional))
	exponentialPoint = dataPoint(1, 10,
		child(11, "exemplars", "exemplars", exemplar, repeated), scalar(5, "sum", "sum", double, optional), scalar(4, "count", "count", fixed64, 0),
		scalar(6, "scale", "scale", zigzag, 0), scalar(7, "zero_count", "zeroCount", fixed64, 0), scalar(14, "zero_threshold", "zeroThreshold", double, 0),
		child(8, "positive", "positive", buckets, optional), child(9, "negative", "negative", buckets, optional),
		scalar(12, "min", "min", double, optional), scalar(13, "max", "max", double, optional))
	buckets      = message{scalar(1, "offset", "offset", zigzag, 0), scalar(2, "bucket_counts", "bucketCounts", unsigned, repeated)}
	summaryPoint = dataPoint(7, 8,
		child(6, "quantile_values", "quantileValues", quantile, repeated), scalar(5, "sum", "sum", double, 0), scalar(4, "count", "count", fixed64, 0))
	quantile = message{scalar(2, "value", "value", double, 0), scalar(1, "quantile", "quantile", double, 0)}
	exemplar = exemplarOf(scalar(6, "value", "asInt", sfixed64, optional), scalar(3, "value", "asDouble", double, optional))

	// The retired kinds of metric have integers where the others have doubles.
	intPoint          = dataPoint(7, 8, child(5, "exemplars", "exemplars", intExemplar, repeated), scalar(4, "value", "value", sfixed64, 0))
	intHistogramPoint = dataPoint(9, 10,
		child(8, "exemplars", "exemplars", intExemplar, repeated), scalar(5, "sum", "sum", sfixed64, 0), scalar(4, "count", "count", fixed64, 0),
		scalar(7, "explicit_bounds", "explicitBounds", double, repeated), scalar(6, "bucket_counts", "bucketCounts", fixed64, repeated))
	intExemplar = exemplarOf(scalar(3, "value", "value", sfixed64, 0))
)

// The fields of AnyValue.
const (
	anyString protowire.Number = 1 + iota
	anyBool
	anyInt
	anyDouble
	anyArray
	anyRecord
	anyBytes
)
