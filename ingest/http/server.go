package http

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

const serverKind = "http_server"

type serverConfig struct {
	ListenerConfig
	Mapping         map[string]config.Named `config:"mime_mapping|custom_codecs" doc:"The codec for each media type, with */* for any other."`
	ResponseTimeout time.Duration           `config:"response_timeout" doc:"With in connected: how long a request waits for a response that the flow has not made at once, before it gets 504."`
}

// ServerType returns the `http_server` connector type.
func ServerType() connector.Type {
	return connector.Define(connector.Type{
		Name: serverKind, DefaultCodec: "json",
		Doc: "Takes events from the bodies of HTTP/1.1 requests, plain or compressed with gzip, zstd or deflate; an empty body is " +
			"the event `null`. The codec is the one that `mime_mapping` gives the Content-Type, else `codec` if that is set, " +
			"else the usual one for the type, else JSON. The metadata is `$http_server = {\"request\": {\"method\", \"uri\", " +
			"\"headers\", \"protocol\", \"version\"}, \"request_id\": number}`.\n\n" +
			"With `in` unconnected, the answer is 200 once every event is delivered. It is 400 with the cause if any could not " +
			"be decoded, though the rest were delivered, and 503 if the request should be sent again.\n\n" +
			"With `in` connected, the events sent there with the request's `request_id` are the body of the response, and the " +
			"first one's `$http_server.response = {\"status\", \"headers\"}` is its head. It is sent once all else that the " +
			"request led to at once has left the agent; it does not wait for windows.",
	}, serverConfig{ListenerConfig: DefaultListener(listen.NoPort), ResponseTimeout: 30 * time.Second}, newServer)
}

type server struct {
	*listener
	media     *endpoint.MediaTypes
	blank     *connector.Format // for the event that stands for an empty body
	responses *responses
	requests  atomic.Uint64
}

func newServer(c serverConfig, env *connector.Env) (*connector.Connector, error) {
	l, err := newListener(c.ListenerConfig, env)
	if err != nil {
		return nil, err
	}
	s := &server{listener: l, responses: newResponses(c.ResponseTimeout, env.Limits)}
	if s.media, err = endpoint.NewMediaTypes(c.Mapping, env); err != nil {
		return nil, config.Under(err, "mime_mapping")
	}
	s.blank = &connector.Format{Codec: json.Styled(json.Style{}, env.Limits)}
	l.handler = s
	return &connector.Connector{
		Source: l, Resource: l, Sink: s.responses, Acknowledges: c.AwaitDelivery && !env.Writes,
		NewAddresser: func() connector.Addresser { return &addresser{responses: s.responses, encoders: s.media.NewEncoders()} },
	}, listen.Positive("response_timeout", c.ResponseTimeout)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := s.begin(w, r, "http-server")
	if refused := s.serve(x); refused != nil {
		x.answer(refused.status, "text/plain; charset=utf-8", []byte(refused.message+"\n"))
	}
}

func (s *server) serve(x *exchange) *refusal {
	if refused := x.authenticate(x.r.Header.Get("Authorization")); refused != nil {
		return refused
	}
	format, err := s.media.Format(x.r.Header.Get("Content-Type"))
	if err != nil {
		return &refusal{http.StatusUnsupportedMediaType, err.Error()}
	}
	id, r := s.requests.Add(1), x.r
	options := connector.StreamOptions{Format: format, Meta: func() value.Value { return s.describe(r, id) }}
	if s.env.Writes {
		pending := s.responses.expect(id, x.origin)
		defer s.responses.forget(id, x.origin)
		if refused := x.ingest(options, s.blank, nil); refused != nil {
			return refused
		}
		return s.responses.relay(x, id, pending)
	}
	refused := x.deliver(options, s.blank)
	if refused == nil && s.AwaitDelivery {
		x.answer(http.StatusOK, "", nil)
	} else if refused == nil {
		x.answer(http.StatusAccepted, "", nil)
	}
	return refused
}

func (s *server) describe(r *http.Request, id uint64) value.Value {
	var heap *value.Arena
	all := http.Header{"Host": {r.Host}}
	if maps.Copy(all, r.Header); len(r.TransferEncoding) > 0 {
		all["Transfer-Encoding"] = r.TransferEncoding
	}
	if s.Auth.Enabled() {
		delete(all, "Authorization") // it is our own secret
	}
	headers := heap.NewRecord(len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		values := heap.NewArray(len(all[name]))
		for _, v := range all[name] {
			values.Append(text(v))
		}
		headers.Set(strings.ToLower(name), values.Value())
	}
	protocol := "http"
	if s.TLS.Enabled() {
		protocol = "https"
	}
	request := heap.NewRecord(5)
	request.Set("headers", headers.Value())
	request.Set("method", text(r.Method))
	request.Set("protocol", text(protocol))
	request.Set("uri", text(r.RequestURI))
	request.Set("version", text(r.Proto))
	fields := heap.NewRecord(2)
	fields.Set("request", request.Value())
	fields.Set("request_id", value.Uint(id))
	return listen.Meta(heap, serverKind, fields)
}

// text makes a string of what a client sent.
func text(s string) value.Value { return value.String(strings.ToValidUTF8(s, "\uFFFD")) }
