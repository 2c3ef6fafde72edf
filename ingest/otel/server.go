// Package otel is the otel_server connector.
//
// One listener takes OTLP over HTTP and over gRPC, whose unary call is an HTTP/2 request with five
// bytes before its body and its status in trailers. A request goes to the workers as protobuf, so
// they do the decoding; only JSON, and metrics that are to be points, are converted on arrival.
package otel

import (
	"errors"
	"mime"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/otlp"
	"temblor/codec/value"
	service "temblor/ingest/http"
	"temblor/pipeline/connector"
)

// Config configures an otel_server.
type Config struct {
	service.ListenerConfig
	otlp.Switches
	AsPoints bool `config:"metrics_as_points" doc:"Give each data point as an event of the shape that every metric sink takes."`
}

const doc = "Takes OpenTelemetry's protocol on one port, 4317 unless set: gRPC, and HTTP with protobuf or JSON at `/v1/logs`, `/v1/metrics` " +
	"and `/v1/traces`. A request is one event in Tremor's shape: `{\"logs\": [...]}`, `{\"metrics\": [...]}` or `{\"trace\": [...]}`. " +
	"Fields that are newer than that shape appear when they are sent. Senders of OTLP 0.5 and later are read: their labels become " +
	"attributes, and their integer metrics the kinds that replaced those. Before 0.8 a double of 0 was not sent, so such a data point has no `value`, " +
	"and `metrics_as_points` leaves it out. A request with a metric of an unknown kind is refused.\n\n" +
	"With `metrics_as_points`, a data point is instead `{\"measurement\", \"tags\", \"fields\", \"timestamp\"}`, tagged with its own and its " +
	"resource's attributes. A gauge or sum has the field `value`. A histogram or summary has `count`, `sum`, `min` and `max`, and further " +
	"points as in Prometheus: `NAME_bucket` with the tag `le`, or `NAME` with the tag `quantile`. Deltas are not added up.\n\n" +
	"A request succeeds once its events are delivered. Otherwise it gets 503 or UNAVAILABLE, which clients retry."

// ServerType returns the `otel_server` connector type.
func ServerType() connector.Type {
	defaults := Config{ListenerConfig: service.DefaultListener(4317), Switches: otlp.AllSignals()}
	return connector.Define(connector.Type{Name: "otel_server", Doc: doc, Structured: true}, defaults, func(c Config, env *connector.Env) (*connector.Connector, error) {
		s := &server{Config: c, limits: env.Limits, converting: make(chan struct{}, conversions)}
		made, err := service.NewService(c.ListenerConfig, env, "tremor-otel-server", s.serve)
		if err == nil {
			made.Codec = otlp.Codec{Limits: env.Limits, Switches: c.Switches}
		}
		return made, err
	})
}

// conversions is how many requests may be held as values at once.
const conversions = 2

type server struct {
	Config
	limits     codec.Limits
	converting chan struct{}
	scratch    sync.Pool
}

type scratch struct {
	arena value.Arena
	frame []byte
}

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
	grpcType     = "application/grpc"
)

func (s *server) serve(x service.Exchange, w http.ResponseWriter, r *http.Request) {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType == grpcType+"+proto" {
		mediaType = grpcType
	}
	status, message := s.export(x, w, r, mediaType)
	switch {
	case mediaType == grpcType:
		answerCall(x, w, status, message)
	case status == 0 && mediaType == jsonType:
		x.Answer(http.StatusOK, jsonType, []byte("{}"))
	case status == 0:
		x.Answer(http.StatusOK, protobufType, nil)
	case mediaType == protobufType: // a google.rpc.Status
		body := protowire.AppendTag(nil, 2, protowire.BytesType)
		x.Answer(status, protobufType, protowire.AppendString(body, strings.ToValidUTF8(message, "?")))
	default:
		x.Answer(status, jsonType, append(json.AppendString([]byte(`{"message":`), message), '}'))
	}
}

// export returns the HTTP status and the message of a refusal, or 0.
func (s *server) export(x service.Exchange, w http.ResponseWriter, r *http.Request, mediaType string) (status int, message string) {
	signal := otlp.Logs
	for signal < otlp.Signals && r.URL.Path != signal.HTTPPath() && r.URL.Path != signal.GRPCPath() {
		signal++
	}
	if status, message = x.Authenticate(); status != 0 {
		return status, message
	}
	switch {
	case signal == otlp.Signals:
		return http.StatusNotFound, "the paths are /v1/logs, /v1/metrics and /v1/traces, and the gRPC services of the same"
	case !s.On(signal):
		return http.StatusNotFound, "`" + signal.String() + "` is turned off"
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "an export must be a POST"
	case mediaType == grpcType:
		if err := unwrapCall(w, r, s.Timeout); err != nil {
			return http.StatusBadRequest, err.Error()
		}
	case mediaType != protobufType && mediaType != jsonType:
		return http.StatusUnsupportedMediaType, "the Content-Type must be " + protobufType + ", " + jsonType + " or " + grpcType
	}
	var fault error
	status, message = x.Deliver(func(stream *connector.Stream, body []byte) {
		fault = s.feed(stream, signal, body, mediaType == jsonType)
	})
	limit, limited := errors.AsType[*codec.LimitError](fault)
	switch {
	case fault == nil:
		return status, message
	case errors.Is(fault, errStopped):
		return http.StatusServiceUnavailable, fault.Error()
	case limited && limit.Setting != codec.DepthSetting:
		return http.StatusRequestEntityTooLarge, fault.Error()
	default:
		return http.StatusBadRequest, "unable to parse the body: " + fault.Error()
	}
}

var errStopped = errors.New("the agent is stopping; send the request again")

func (s *server) feed(stream *connector.Stream, signal otlp.Signal, body []byte, isJSON bool) (err error) {
	if len(body) > s.limits.Event {
		return s.limits.EventTooLarge()
	}
	asPoints := s.AsPoints && signal == otlp.Metrics
	if isJSON || asPoints {
		s.converting <- struct{}{}
		defer func() { <-s.converting }()
	}
	room, pooled := s.scratch.Get().(*scratch)
	if !pooled {
		room = new(scratch)
	}
	defer s.scratch.Put(room)
	defer room.arena.Reset()
	if room.frame = otlp.AppendRequestHeader(room.frame[:0], signal); !isJSON {
		room.frame = append(room.frame, body...)
	} else if room.frame, err = otlp.FromJSON(room.frame, signal, body, &room.arena, s.limits); err != nil {
		return err
	}
	_, _, request := otlp.Open(room.frame)
	if !asPoints {
		if len(request) > 0 {
			stream.Record(room.frame, 0)
		}
		return nil
	}
	room.arena.Reset()
	return otlp.Points(request, &room.arena, s.limits, func(point []byte) error {
		// Every point repeats its resource's attributes, so a request can come to far more than its size.
		if !stream.Admitted() && stream.WaitForRoom() != nil {
			return errStopped
		}
		stream.Record(point, 0)
		return nil
	})
}
