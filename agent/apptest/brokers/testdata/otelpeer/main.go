// Otelpeer is the other end of OTLP for the integration tests, made of the official libraries. It is
// a module of its own so that the product does not depend on them.
//
//	otelpeer collect                 prints its gRPC and HTTP addresses, then each request as JSON
//	otelpeer full PROTOCOL ADDRESS   sends and prints requests in which every field is set
//	otelpeer sdk PROTOCOL ADDRESS    sends what an instrumented program would
package main

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	logs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	metrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

func main() {
	switch os.Args[1] {
	case "collect":
		collect()
	case "full":
		sendFull(os.Args[2], os.Args[3])
	case "sdk":
		sendFromSDK(os.Args[2], os.Args[3])
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(m proto.Message) { fmt.Println(string(must(protojson.Marshal(m)))) }

type (
	logService struct {
		logs.UnimplementedLogsServiceServer
		throttled atomic.Bool
	}
	metricService struct {
		metrics.UnimplementedMetricsServiceServer
	}
	traceService struct {
		traces.UnimplementedTraceServiceServer
	}
)

// Export does what the words in the records ask for.
func (s *logService) Export(_ context.Context, r *logs.ExportLogsServiceRequest) (*logs.ExportLogsServiceResponse, error) {
	switch text := r.String(); {
	case strings.Contains(text, "invalid"):
		return nil, status.Error(codes.InvalidArgument, "100% wrong")
	case strings.Contains(text, "throttle") && !s.throttled.Swap(true):
		return nil, must(status.New(codes.ResourceExhausted, "too large a rate").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Millisecond)})).Err()
	case strings.Contains(text, "partly"):
		return &logs.ExportLogsServiceResponse{PartialSuccess: &logs.ExportLogsPartialSuccess{RejectedLogRecords: 1, ErrorMessage: "too old"}}, nil
	}
	show(r)
	return &logs.ExportLogsServiceResponse{}, nil
}

func (metricService) Export(_ context.Context, r *metrics.ExportMetricsServiceRequest) (*metrics.ExportMetricsServiceResponse, error) {
	show(r)
	return &metrics.ExportMetricsServiceResponse{}, nil
}

func (traceService) Export(_ context.Context, r *traces.ExportTraceServiceRequest) (*traces.ExportTraceServiceResponse, error) {
	show(r)
	return &traces.ExportTraceServiceResponse{}, nil
}

type signal struct {
	path, method      string
	request, response proto.Message
}

func signals() []signal {
	return []signal{
		{"/v1/logs", logs.LogsService_ServiceDesc.ServiceName, &logs.ExportLogsServiceRequest{}, &logs.ExportLogsServiceResponse{}},
		{"/v1/metrics", metrics.MetricsService_ServiceDesc.ServiceName, &metrics.ExportMetricsServiceRequest{}, &metrics.ExportMetricsServiceResponse{}},
		{"/v1/traces", traces.TraceService_ServiceDesc.ServiceName, &traces.ExportTraceServiceRequest{}, &traces.ExportTraceServiceResponse{}},
	}
}

func collect() {
	calls, posts := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(calls.Addr(), posts.Addr())
	server := grpc.NewServer()
	logs.RegisterLogsServiceServer(server, &logService{})
	metrics.RegisterMetricsServiceServer(server, metricService{})
	traces.RegisterTraceServiceServer(server, traceService{})
	go func() { check(server.Serve(calls)) }()
	for _, s := range signals() {
		http.HandleFunc("POST "+s.path, func(w http.ResponseWriter, r *http.Request) {
			body := r.Body
			if r.Header.Get("Content-Encoding") == "gzip" {
				body = must(gzip.NewReader(body))
			}
			request := proto.Clone(s.request)
			check(proto.Unmarshal(must(io.ReadAll(body)), request))
			show(request)
			w.Header().Set("Content-Type", "application/x-protobuf")
		})
	}
	check(http.Serve(posts, nil))
}
