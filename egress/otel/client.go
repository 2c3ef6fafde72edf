// Package otel is the otel_client connector.
//
// Workers encode each event as protobuf. One that is a request already is exported as it is; the
// others are log records and metrics, and those of a batch go together under one resource. So one
// request of package deliver can be several exports, each of which settles its own messages.
package otel

import (
	"context"
	"fmt"
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/otlp"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/http"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// Config configures an otel_client.
type Config struct {
	URL      deliver.Endpoints[endpoint.URL] `config:"url" doc:"The collector, or a list of them in order of preference. Loopback unless set. The port is 4317 for gRPC and 4318 for HTTP, unless it is given or the URL is https://. Over HTTP, /v1/logs and the like are added to the path."`
	Protocol string                          `config:"protocol" doc:"grpc, or http for protobuf over HTTP."`
	otlp.Switches
	Resource    value.Value        `config:"resource" doc:"The resource attributes of events that are not OTLP already, such as service.name."`
	Auth        endpoint.Auth      `config:"auth" doc:"The credentials to send."`
	Headers     Headers            `config:"headers" doc:"Headers for every request. Each is a string or a secret."`
	TLS         endpoint.ClientTLS `config:"tls" doc:"TLS settings for an https:// URL."`
	Timeout     time.Duration      `config:"timeout" doc:"How long one attempt may take."`
	Concurrency int                `config:"concurrency" doc:"How many requests may be under way. Only 1 keeps events in order."`
	Compression string             `config:"compression" doc:"The compression of requests: none, gzip or zstd."`
	Batch       deliver.Batch      `config:"batch" doc:"How many events go in one request."`
}

// Headers is the `headers` setting, in the forms that the two protocols take.
type Headers struct {
	http    http.Headers
	secrets map[string]endpoint.Secret
}

// Bind implements config.Binder.
func (h *Headers) Bind(v value.Value) error {
	if err := h.http.Bind(v); err != nil {
		return err
	}
	return config.Bind(v, &h.secrets)
}

const doc = "Sends OpenTelemetry's protocol over gRPC or HTTP. An event in Tremor's shape, `{\"logs\": [...]}`, `{\"metrics\": [...]}` or " +
	"`{\"trace\": [...]}`, is one request. Other events are converted, and sent many to a request.\n\n" +
	"A point, `{\"measurement\", \"tags\", \"fields\", \"timestamp\"}`, gives a gauge for each field that is a number or a boolean, named " +
	"`measurement_field`, or just `measurement` for the field `value`. OTLP has no place for its other fields.\n\n" +
	"Anything else is a log record. The body is `message`, `msg`, `MESSAGE`, `log` or `body`; the time is `timestamp`, `time` or `@timestamp` " +
	"(nanoseconds or RFC 3339), or the journal's; the severity is `severity`, `level`, `priority` or `PRIORITY`; `trace_id` and `span_id` are " +
	"taken as such; and the other keys are attributes. An event without a message is the body as a whole.\n\n" +
	"Events are acknowledged once the collector has accepted them. Those that it calls invalid or too large are found and rejected, and after " +
	"any other failure they are sent again. A partial success does not say which records failed: they are logged and counted as dropped."

// ClientType returns the `otel_client` connector type.
func ClientType() connector.Type {
	defaults := Config{Protocol: "grpc", Switches: otlp.AllSignals(), Timeout: time.Minute, Concurrency: 1, Compression: "none"}
	return connector.Define(connector.Type{Name: "otel_client", Doc: doc, Structured: true}, defaults, newClient)
}

type client struct {
	// Sender carries OTLP/HTTP. For gRPC too it checks the settings, and keeps secrets out of errors.
	*http.Sender
	grpc     *caller // nil over HTTP
	env      *connector.Env
	resource []byte
	slots    []slot
	partial  partialLog
}

func newClient(c Config, env *connector.Env) (*connector.Connector, error) {
	if err := config.OneOf("protocol", c.Protocol, "grpc", "http", "http/protobuf"); err != nil {
		return nil, config.Under(err, "protocol")
	}
	made := &client{env: env}
	var err error
	if c.URL, err = c.completeURLs(); err != nil {
		return nil, config.Under(err, "url")
	}
	if made.resource, err = otlp.EncodeResource(c.Resource, env.Limits); err != nil {
		return nil, config.Invalid("resource", err.Error())
	}
	settings := http.Settings{Auth: c.Auth, Headers: c.Headers.http, TLS: c.TLS, Timeout: c.Timeout, Concurrency: c.Concurrency, Compression: c.Compression}
	if made.Sender, err = http.NewSender(env, settings, c.URL, made); err != nil {
		return nil, err
	}
	c.Batch.Apply(&made.Options)
	if made.slots = make([]slot, c.Concurrency); c.Protocol == "grpc" {
		made.grpc = &caller{Config: c, quote: made.Quote}
	}
	wire := otlp.Codec{Limits: env.Limits, Switches: c.Switches}
	return &connector.Connector{
		Sink: made, Resource: made, Codec: wire,
		NewAddresser: func() connector.Addresser { return &stamper{otlp.Encoder{Codec: wire}} },
	}, nil
}

// completeURLs supplies the default URL and the default ports.
func (c Config) completeURLs() (urls deliver.Endpoints[endpoint.URL], err error) {
	if urls = append(urls, c.URL...); len(urls) == 0 {
		urls = make([]endpoint.URL, 1)
		urls[0], err = endpoint.ParseURL("127.0.0.1")
	}
	port := ":4318"
	if c.Protocol == "grpc" {
		port = ":4317"
	}
	for i := 0; i < len(urls) && err == nil; i++ {
		if u := urls[i].Reveal(); u.Port() == "" && u.Scheme == "http" {
			u.Host += port
			urls[i], err = endpoint.ParseURL(u.String())
		}
	}
	return urls, err
}

// stamper tells a worker's encoder when each event arrived.
type stamper struct{ encoder otlp.Encoder }

func (s *stamper) Address(dst []byte, _ string, ctx *event.Context, _ *event.Event) ([]byte, error) {
	s.encoder.IngestNS = ctx.IngestNS
	return dst, nil
}

func (s *stamper) Encoder() codec.Encoder { return &s.encoder }

// Open implements connector.Resource.
func (c *client) Open() error {
	if err := c.Sender.Open(); err != nil || c.grpc == nil {
		return err
	}
	if err := c.grpc.open(); err != nil {
		return fmt.Errorf("preparing gRPC: %w", err)
	}
	return nil
}

// Close implements connector.Resource.
func (c *client) Close() error {
	if c.grpc != nil && c.grpc.transport != nil {
		c.grpc.transport.CloseIdleConnections()
	}
	return c.Sender.Close()
}

// Write implements connector.Sink.
func (c *client) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	deliver.Run(ctx, c.env, out, c, c.Options)
	return nil
}
