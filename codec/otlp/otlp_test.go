package otlp_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/otlp"
	"temblor/codec/value"
)

func newCodec() otlp.Codec {
	return otlp.Codec{Limits: codec.DefaultLimits(), Switches: otlp.AllSignals()}
}

func parse(t testing.TB, text string) value.Value {
	t.Helper()
	v, err := json.Parse(text, nil, codec.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func encode(t testing.TB, text string) ([]byte, error) {
	return (&otlp.Encoder{Codec: newCodec(), IngestNS: 9}).Encode(nil, parse(t, text))
}

func decode(c otlp.Codec, frame []byte) (value.Value, error) {
	return c.NewDecoder(codec.Demand{}).Decode(frame, &codec.Input{Arena: new(value.Arena)})
}

// shown returns a frame's event as JSON, or the error in reading it.
func shown(frame []byte, err error) string {
	var v value.Value
	if err == nil {
		v, err = decode(newCodec(), frame)
	}
	if err == nil {
		frame, err = json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	}
	if err != nil {
		return err.Error()
	}
	return string(frame)
}

func metric(data string) string {
	return `{"metrics":[{"instrumentation_library_metrics":[{"metrics":[{"name":"m","data":` + data + `}]}]}]}`
}

var conversions = []struct{ event, want string }{
	{`"text"`, `"body":"text","observed_time_unix_nano":9`},
	{`{"timestamp":1700000000000000000,"MESSAGE":"m","PRIORITY":"4","UNIT":"u"}`, `"time_unix_nano":1700000000000000000,"severity_number":13,"severity_text":"warning"`},
	{`{"msg":"m","severity":"notice","procid":null,"hostname":"h"}`, `"attributes":{"hostname":"h"},"dropped_attributes_count":0,"body":"m"`},
	{`{"log":"m","time":"1970-01-01T00:00:01.5Z","level":"WARN"}`, `"time_unix_nano":1500000000,"severity_number":13,"severity_text":"WARN"`},
	{`{"message":"m","msg":"n","timestamp":1700000000,"level":3,"span_id":"x"}`, `"attributes":{"msg":"n","timestamp":1700000000,"level":3,"span_id":"x"}`},
	{`{"message":"m","span_id":"00000000000000AB"}`, `"span_id":"00000000000000ab"`},
	{`{"level":"info","logs":[1],"big":18446744073709551615}`, `"attributes":{},"dropped_attributes_count":0,"body":{"level":"info","logs":[1],"big":"18446744073709551615"}`},
	{strings.Repeat("[", 40) + `"` + strings.Repeat("x", 200) + `"` + strings.Repeat("]", 40), strings.Repeat("[", 40) + `"xx`},
	{`{"measurement":"m","fields":{"s":"x","f":0}}`, `"name":"m_f","description":"","unit":"","data":{"double-gauge":{"data_points":[{"start_time_unix_nano":0,"time_unix_nano":9,"attributes":{},"exemplars":[],"value":0}]}}}]`},
	{`{"measurement":"m","fields":{"s":"x"}}`, "no field that is a number"},
	{`{"measurement":"m","fields":{"f":1},"timestamp":-1}`, "at timestamp: expected nanoseconds"},
	{metric(`{"int-sum":{"is_monotonic":true,"data_points":[{"labels":{"a":"b"},"value":4}]}}`), `"attributes":{"a":"b"},"exemplars":[],"value":4}],"aggregation_temporality":0,"is_monotonic":true`},
	{metric(`{"gauge":{}}`), "at metrics[0].instrumentation_library_metrics[0].metrics[0].data.gauge: there is no such kind"},
	{metric(`{"double-histogram":{"data_points":[{"bucket_counts":[1,-1]}]}}`), "bucket_counts[1]: the number is out of range"},
	{`{"trace":[{"instrumentation_library_spans":[{"spans":[{"span_id":[1,2,3,4,5,6,7,8]}]}]}]}`, `"span_id":"0102030405060708"`},
	{`{"trace":[{"instrumentation_library_spans":[{"spans":[{}]}]}]}`, `"status":{"code":0,"deprecated_code":0,"message":"status code unset"}`},
	{`{"logs":[{"instrumentation_library_logs":[]}],"trace":[{"instrumentation_library_spans":[]}]}`, "a request carries one"},
	{`{"logs":[]}`, codec.ErrNoEvent.Error()},
}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		if got := shown(encode(t, c.event)); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngives %s\nwithout %s", c.event, got, c.want)
		}
	}
}

// nest returns a field of protobuf with the given content.
func nest(number protowire.Number, content ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(content, "")))
}

func fixed(number protowire.Number, n int64) string {
	return string(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), uint64(n)))
}

func TestOlderSendersAndUnknownMetrics(t *testing.T) {
	library, label := nest(1, nest(1, "lib")), nest(1, nest(1, "k"), nest(2, "v"))
	const labelJSON = `"labels":[{"key":"k","value":"v"}]`
	data := func(number protowire.Number, point ...string) string {
		return nest(2, nest(2, nest(1, "m"), nest(number, nest(1, point...))))
	}
	dataJSON := func(kind, point string) string {
		return `"scopeMetrics":[{"metrics":[{"name":"m","` + kind + `":{"dataPoints":[{` + point + `}]}}]}]`
	}
	// Each case is the inside of one resource's message, in both encodings.
	for _, c := range []struct {
		signal           otlp.Signal
		wire, json, want string
	}{
		{otlp.Logs, nest(1000, library, nest(2, nest(4, "old"))), `"instrumentationLibraryLogs":[{"instrumentationLibrary":{"name":"lib"},"logs":[{"name":"old"}]}]`,
			`"instrumentation_library_logs":[{"logs":[{"name":"old",`},
		{otlp.Traces, nest(1000, library), `"instrumentation_library_spans":[{"instrumentation_library":{"name":"lib"}}]`, `"instrumentation_library":{"name":"lib"`},
		{otlp.Metrics, nest(1000, nest(2, nest(1, "m"))), `"instrumentationLibraryMetrics":[{"metrics":[{"name":"m"}]}]`, `{"name":"m","description":"","unit":"","data":null}`},
		{otlp.Logs, nest(1000, library) + nest(2), `"instrumentationLibraryLogs":[{"schemaUrl":"twice"}],"scopeLogs":[{}]`, `_logs":[{"logs":[],"schema_url":""}],"schema_url":""}]}`},
		{otlp.Metrics, data(4, label, fixed(4, -3)), dataJSON("intGauge", labelJSON+`,"value":"-3"`), `{"double-gauge":{"data_points":[{"start_time_unix_nano":0,"time_unix_nano":0,"attributes":{"k":"v"},"exemplars":[],"value":-3}]}}`},
		{otlp.Metrics, data(6, nest(5, label, fixed(3, 2))), dataJSON("intSum", `"exemplars":[{"filteredLabels":[{"key":"k","value":"v"}],"value":2}]`),
			`"filtered_attributes":{"k":"v"},"time_unix_nano":0,"value":2}],"value":0}],"aggregation_temporality":0,"is_monotonic":false`},
		{otlp.Metrics, data(8, fixed(4, 2), fixed(5, 7)), dataJSON("intHistogram", `"count":2,"sum":7`), `"sum":7,"count":2,`},
		{otlp.Metrics, data(11, label), dataJSON("summary", labelJSON), `"attributes":{"k":"v"},"quantile_values"`},
		{otlp.Metrics, data(40), dataJSON("sketch", ""), "there is no such kind of metric"},
		{otlp.Metrics, nest(2, nest(2, nest(40), nest(5))), `"scopeMetrics":[{"metrics":[{"novel":{},"gauge":{}}]}]`, `"data":{"double-gauge":`},
	} {
		header := otlp.AppendRequestHeader(nil, c.signal)
		body := `{"` + [...]string{"resourceLogs", "resourceMetrics", "resourceSpans"}[c.signal] + `":[{` + c.json + `}]}`
		for _, got := range []string{
			shown([]byte(string(header)+nest(1, c.wire)), nil),
			shown(otlp.FromJSON(header, c.signal, []byte(body), new(value.Arena), codec.DefaultLimits())),
		} {
			if !strings.Contains(got, c.want) {
				t.Errorf("%s\ngives %s\nwithout %s", c.json, got, c.want)
			}
		}
	}
}

func TestPoints(t *testing.T) {
	for data, want := range map[string]string{
		`{"double-gauge":{"data_points":[{"attributes":{"a":[1],"b":""},"value":1.5},{"flags":1,"value":2},{}]}}`: `m{"a":"[1]"}{"value":1.5}`,
		`{"double-summary":{"data_points":[{"count":2,"sum":3,"quantile_values":[{"quantile":0.5,"value":1}]}]}}`: `m{}{"count":2,"sum":3.0}m{"quantile":"0.5"}{"value":1.0}`,
		`{"exponential-histogram":{"data_points":[{"count":10,"scale":-1,"zero_count":2,"negative":{"offset":1,"bucket_counts":[1]},"positive":{"bucket_counts":[3,4]}}]}}`: `m{}{"count":10}` +
			`m_bucket{"le":"-4"}{"value":1}m_bucket{"le":"0"}{"value":3}m_bucket{"le":"4"}{"value":6}m_bucket{"le":"16"}{"value":10}m_bucket{"le":"+Inf"}{"value":10}`,
	} {
		frame, err := encode(t, metric(data))
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		brief := strings.NewReplacer(`{"measurement":"`, "", `","tags":`, "", `,"fields":`, "", `,"timestamp":0}`, "")
		err = otlp.Points(frame[1:], new(value.Arena), codec.DefaultLimits(), func(point []byte) error {
			_, err := brief.WriteString(&got, shown(point, nil))
			return err
		})
		if err != nil || got.String() != want {
			t.Errorf("%s\ngives %s (%v)\n  not %s", data, &got, err, want)
		}
	}
}

func TestLimitsAreNamed(t *testing.T) {
	deep, _ := encode(t, strings.Repeat("[", 50)+strings.Repeat("]", 50))
	small := newCodec()
	small.Limits.Depth, small.Limits.Memory = 10, 1<<20
	for setting, frame := range map[string][]byte{
		codec.DepthSetting:  deep,
		codec.MemorySetting: append(otlp.AppendRequestHeader(nil, otlp.Traces), bytes.Repeat([]byte{0x0a, 0}, 1<<20)...),
	} {
		_, err := decode(small, frame)
		if limit, _ := errors.AsType[*codec.LimitError](err); limit == nil || limit.Setting != setting {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

const typical = `{"timestamp":1700000000000000000,"MESSAGE":"Accepted publickey for deploy from 192.0.2.7","PRIORITY":"6","_PID":"812","_COMM":"sshd","_SYSTEMD_UNIT":"ssh.service"}`

// work returns the encoding and the decoding of a typical record.
func work(t testing.TB) map[string]func() {
	event, encoder, decoder := parse(t, typical), newCodec().NewEncoder(), newCodec().NewDecoder(codec.Demand{})
	frame, _ := encoder.Encode(nil, event)
	in := &codec.Input{Arena: new(value.Arena)}
	return map[string]func(){
		"encode": func() { frame, _ = encoder.Encode(frame[:0], event) },
		"decode": func() {
			in.Arena.Reset()
			_, _ = decoder.Decode(frame, in)
		},
	}
}

func TestNothingIsAllocated(t *testing.T) {
	for name, step := range work(t) {
		if n := testing.AllocsPerRun(100, step); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkLogRecord(b *testing.B) {
	for name, step := range work(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}

// FuzzDecode holds that a request which is read and written is then read and written unchanged.
func FuzzDecode(f *testing.F) {
	for _, c := range conversions {
		frame, _ := encode(f, c.event)
		f.Add(frame)
	}
	rewrite := func(frame []byte) ([]byte, error) {
		v, err := decode(newCodec(), frame)
		if err != nil {
			return nil, err
		}
		return newCodec().NewEncoder().Encode(nil, v)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		once, err := rewrite(frame)
		if len(frame) > 0 {
			_ = otlp.Points(frame[1:], new(value.Arena), codec.DefaultLimits(), func(point []byte) error {
				if _, err := decode(newCodec(), point); err != nil {
					t.Errorf("a point cannot be read: %v", err)
				}
				return nil
			})
		}
		if err != nil || frame[0] >= byte(otlp.Signals) {
			return
		}
		if twice, err := rewrite(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%x becomes %x (%v)", once, twice, err)
		}
	})
}

// FuzzFromJSON holds that what is accepted is valid protobuf.
func FuzzFromJSON(f *testing.F) {
	f.Add(uint8(0), `{"resource_logs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1","severityNumber":"SEVERITY_NUMBER_INFO","body":{"arrayValue":{"values":[{"bytesValue":"AA=="},{"intValue":"-1"}]}}}]}]}]}`)
	f.Add(uint8(1), `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"histogram":{"dataPoints":[{"sum":"NaN","bucketCounts":["1",2],"attributes":[{"key":"k","value":{"kvlistValue":{}}}]}]}}]}]}]}`)
	f.Add(uint8(2), `{"resourceSpans":[{"scopeSpans":[{"spans":[{"spanId":"0102030405060708","status":{"code":2}}]}]}]}`)
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		signal := otlp.Signal(n) % otlp.Signals
		frame, err := otlp.FromJSON(otlp.AppendRequestHeader(nil, signal), signal, []byte(body), new(value.Arena), codec.DefaultLimits())
		if err == nil {
			if _, err = decode(newCodec(), frame); err != nil {
				t.Errorf("%x: %v", frame, err)
			}
		}
	})
}
