package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// filler gives every field of a message a value of its own, and takes the choices of a oneof in turn.
type filler struct {
	count int64
	turns map[protoreflect.FullName]int
}

func (f *filler) fill(m protoreflect.Message, depth int) {
	fields := m.Descriptor().Fields()
	turn := f.turns[m.Descriptor().FullName()]
	f.turns[m.Descriptor().FullName()]++
	for i := range fields.Len() {
		field := fields.Get(i)
		choice := field.ContainingOneof()
		switch {
		case strings.Contains(string(field.Name()), "strindex"): // these are for profiles
		case choice != nil && choice.Fields().Get(turn%choice.Fields().Len()) != field:
		case field.IsList() && depth < 12:
			items := 2
			if field.Name() == "metrics" {
				items = 5
			}
			for list := m.Mutable(field).List(); list.Len() < items; {
				list.Append(f.value(field, list.NewElement(), depth))
			}
		case !field.IsList():
			m.Set(field, f.value(field, m.NewField(field), depth))
		}
	}
}

func (f *filler) value(field protoreflect.FieldDescriptor, blank protoreflect.Value, depth int) protoreflect.Value {
	f.count++
	switch blank.Interface().(type) {
	case protoreflect.Message:
		f.fill(blank.Message(), depth+1)
		// An empty AnyValue is a null, which is the same as an absent one.
		if field.Name() == "body" && proto.Size(blank.Message().Interface()) == 0 {
			f.fill(blank.Message(), depth+1)
		}
		return blank
	case string:
		return protoreflect.ValueOf(fmt.Sprint("é", f.count))
	case []byte:
		if field.Name() == "trace_id" {
			return protoreflect.ValueOf(fmt.Appendf(nil, "%016d", f.count))
		}
		return protoreflect.ValueOf(fmt.Appendf(nil, "%08d", f.count))
	case bool:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumNumber:
		values := field.Enum().Values()
		return protoreflect.ValueOf(values.Get(int(f.count) % values.Len()).Number())
	case int32:
		return protoreflect.ValueOf(int32(-f.count))
	case uint32:
		return protoreflect.ValueOf(uint32(f.count))
	case int64:
		return protoreflect.ValueOf(-f.count << 40)
	case uint64:
		return protoreflect.ValueOf(uint64(f.count) | 1<<63)
	default:
		return protoreflect.ValueOf(float64(f.count))
	}
}

func sendFull(protocol, address string) {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	for _, s := range signals() {
		(&filler{turns: map[protoreflect.FullName]int{}}).fill(s.request.ProtoReflect(), 0)
		switch show(s.request); protocol {
		case "grpc":
			check(conn.Invoke(context.Background(), "/"+s.method+"/Export", s.request, s.response))
		case "http":
			post(address+s.path, "application/x-protobuf", must(proto.Marshal(s.request)))
		default:
			post(address+s.path, "application/json", withHexIDs(must(protojson.Marshal(s.request))))
		}
	}
}

// withHexIDs makes the one change that OTLP demands of protobuf's JSON.
func withHexIDs(text []byte) []byte {
	id := regexp.MustCompile(`("(?:traceId|spanId|parentSpanId)": ?")([^"]*)`)
	return id.ReplaceAllFunc(text, func(found []byte) []byte {
		parts := id.FindSubmatch(found)
		return hex.AppendEncode(bytes.Clone(parts[1]), must(base64.StdEncoding.DecodeString(string(parts[2]))))
	})
}

func post(url, mediaType string, body []byte) {
	response := must(http.Post("http://"+url, mediaType, bytes.NewReader(body)))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", response.Status, must(io.ReadAll(response.Body)))
	}
}
