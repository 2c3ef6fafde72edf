package backends

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	_ "google.golang.org/protobuf/types/known/timestamppb" // for the schema

	. "temblor/agent/apptest"
)

// schema has the published messages of Loki's push API and of remote write, for the reference decoder.
const schema = `name: "backends.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
message_type { name: "PushRequest" field { name: "streams" number: 1 label: LABEL_REPEATED type_name: ".Stream" } }
message_type { name: "Stream"
  field { name: "labels" number: 1 type: TYPE_STRING } field { name: "entries" number: 2 label: LABEL_REPEATED type_name: ".Entry" } }
message_type { name: "Entry"
  field { name: "timestamp" number: 1 type_name: ".google.protobuf.Timestamp" } field { name: "line" number: 2 type: TYPE_STRING } }
message_type { name: "WriteRequest" field { name: "timeseries" number: 1 label: LABEL_REPEATED type_name: ".TimeSeries" } }
message_type { name: "TimeSeries"
  field { name: "labels" number: 1 label: LABEL_REPEATED type_name: ".Label" } field { name: "samples" number: 2 label: LABEL_REPEATED type_name: ".Sample" } }
message_type { name: "Label" field { name: "name" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_STRING } }
message_type { name: "Sample" field { name: "value" number: 1 type: TYPE_DOUBLE } field { name: "timestamp" number: 2 type: TYPE_INT64 } }`

// unpack reads a compressed message into T, by way of its canonical JSON.
func unpack[T any](t testing.TB, name protoreflect.Name, r *http.Request, body []byte) T {
	t.Helper()
	Same(t, r.Header.Get("Content-Type"), "application/x-protobuf")
	var description descriptorpb.FileDescriptorProto
	Must(t, prototext.Unmarshal([]byte(schema), &description))
	file, err := protodesc.NewFile(&description, protoregistry.GlobalFiles)
	Must(t, err)
	body, err = snappy.DecodeStrict(nil, body)
	Must(t, err)
	message := dynamicpb.NewMessage(file.Messages().ByName(name))
	Must(t, proto.Unmarshal(body, message))
	text, err := protojson.Marshal(message)
	Must(t, err)
	return decode[T](t, string(text))
}

// entriesIn returns "labels time line" for each entry of a push.
func entriesIn(t testing.TB, r *http.Request, body []byte) (entries []string) {
	type push struct {
		Streams []struct {
			Labels  string
			Entries []struct{ Timestamp, Line string }
		}
	}
	seen := map[string]bool{}
	for _, stream := range unpack[push](t, "PushRequest", r, body).Streams {
		if seen[stream.Labels] {
			t.Errorf("two streams are %s", stream.Labels)
		}
		seen[stream.Labels] = true
		for _, e := range stream.Entries {
			entries = append(entries, stream.Labels+" "+e.Timestamp+" "+e.Line)
		}
	}
	return entries
}

// samplesIn returns "name=text,... value milliseconds" for each sample of a remote write.
func samplesIn(t testing.TB, r *http.Request, body []byte) (samples []string) {
	type write struct {
		Timeseries []struct {
			Labels  []struct{ Name, Value string }
			Samples []struct {
				Value     float64
				Timestamp int64 `json:",string"`
			}
		}
	}
	for _, series := range unpack[write](t, "WriteRequest", r, body).Timeseries {
		var labels []string
		for _, l := range series.Labels {
			labels = append(labels, l.Name+"="+l.Value)
		}
		for _, s := range series.Samples {
			samples = append(samples, fmt.Sprint(strings.Join(labels, ","), " ", s.Value, " ", s.Timestamp))
		}
	}
	return samples
}
