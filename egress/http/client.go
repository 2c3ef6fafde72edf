package http

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/msgpack"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

const clientKind = "http_client"

// ClientConfig configures an http_client.
type ClientConfig struct {
	URL    deliver.Endpoints[endpoint.URL] `config:"url" doc:"Where to send, or a list of URLs in order of preference. Without it, each event must say."`
	Method string                          `config:"method" doc:"The requests' method."`
	Settings
	Media map[string]config.Named `config:"mime_mapping|custom_codecs" doc:"The codec for each Content-Type, with */* for any other."`
	Batch *ClientBatch            `config:"batch" doc:"Send many events in one request. Without it, each has its own."`
	Fetch bool                    `config:"fetch" doc:"Make one attempt at each request, follow no redirect, and answer every one, whatever its status. Without a response, the event is null and $http_client.error says why."`
}

// ClientBatch is an http_client's `batch` setting.
type ClientBatch struct {
	deliver.Batch
	Array bool `config:"json_array" doc:"Send the events as one JSON array, rather than a line each."`
}

// ClientType returns the http_client connector.
func ClientType() connector.Type {
	return connector.Define(connector.Type{Name: clientKind, DefaultCodec: "json", Doc: "Sends events as HTTP requests, encoded as their Content-Type says. " +
		"`$http_client.request = {method, url, headers}` overrides the settings for one event; its `url` may be just a path. " +
		"A host that an event chose is not sent the configured credentials, client certificate or private headers.\n\n" +
		"The members of a `generic::batch` are one request. With `batch`, consecutive events with the same request share one. They are encoded by `codec` and framed as on a socket: " +
		"JSON is a line an event, and `string` needs the `separate` postprocessor.\n\n" +
		"The final response to each request comes out of `out`, as null if it has no body, with the request's `$correlation` and " +
		"`$http_client = {request: {method, uri, headers, protocol, version}, request_id, response: {status, headers, version}, content-length}`.\n\n" +
		"An event is delivered by a 2xx status. After 400, 409, 412, 413, 414, 416, 422 or 431 the request is split, and only an event that fails alone is rejected. " +
		"Any other status, like a network error, holds the events and is retried, honouring Retry-After for up to five minutes; " +
		"but a 3xx or 4xx that an event's own URL or method explains rejects it. " +
		"301, 307 and 308 are followed within one origin, with the same method and body. " +
		"One request that is retried holds up those behind it, so where events choose hosts, set `max_retries` in `reconnect`.",
	}, ClientConfig{Method: http.MethodPost, Settings: DefaultSettings()}, newClient)
}

// client is the Protocol of an http_client, and its sink.
type client struct {
	ClientConfig
	env    *connector.Env
	sender *Sender
	media  *endpoint.MediaTypes
	// contentType is that of requests whose events give none. It is "" if that is for media to say.
	contentType string
	// correlations carries `$correlation` through an envelope, whatever its type.
	correlations codec.Codec
	// jsonFormat reads the null that stands for an empty response.
	jsonFormat         *connector.Format
	numbered, answered atomic.Uint64
	in                 *connector.Inlet
}

func newClient(settings ClientConfig, env *connector.Env) (*connector.Connector, error) {
	c := &client{ClientConfig: settings, env: env}
	var err error
	if c.sender, err = NewSender(env, c.Settings, c.URL, c); err != nil {
		return nil, err
	}
	if c.media, err = endpoint.NewMediaTypes(c.Media, env); err != nil {
		return nil, config.Under(err, "mime_mapping")
	}
	if c.correlations, err = msgpack.New(value.Null(), env.Limits); err != nil {
		return nil, err
	}
	if !validMethod(c.Method) {
		return nil, config.Invalid("method", `it must be a word such as "PUT"`)
	}
	for _, h := range c.Headers {
		if h.name == "Content-Type" {
			c.contentType = h.text
		}
	}
	if c.sender.WholeReplies, c.sender.stayPut = env.Reads, c.Fetch; c.Fetch && env.Writes && !env.Reads {
		return nil, config.Invalid("fetch", "failures are answered on the `out` port, which is not connected")
	}
	c.sender.Options.OneEnvelope = true
	if len(c.URL) == 0 {
		if c.Auth.Enabled() || c.TLS.Cert != "" || slices.ContainsFunc(c.Headers, header.credential) {
			return nil, &config.Error{Message: "credentials are never sent to a host that an event chose", Hint: "set `url` to the host that they are for"}
		}
		c.sender.Options.Endpoints = []string{"the events' URLs"}
	}
	if c.Batch != nil {
		err = c.prepareBatches()
	}
	return &connector.Connector{
		Sink: c, Resource: c.sender, Responds: true, JoinsBatches: c.Batch == nil,
		ByteStream: c.Batch != nil && !c.Batch.Array, NewAddresser: c.newAddresser,
	}, err
}

func (c *client) prepareBatches() error {
	c.Batch.Apply(&c.sender.Options)
	own := strings.TrimSuffix(cmp.Or(c.env.Codec, "json"), "-sorted")
	if c.Batch.Array && own != "json" {
		return config.Under(config.Invalid("json_array", "it needs the `json` codec"), "batch")
	}
	// Each event is ended as the connector's own codec ends it, so no other can be mixed in.
	if format, _ := c.media.Format(c.contentType); format != nil && strings.TrimSuffix(format.Codec.Traits().Name, "-sorted") != own {
		return &config.Error{Path: []string{"batch"}, Message: "a batch is encoded by `codec`, but the Content-Type or `mime_mapping` asks for another",
			Hint: "set `codec` to the format that is to be sent"}
	}
	_, label, err := c.media.NewEncoders().Pick(c.contentType)
	if c.contentType == "" && own == "json" && !c.Batch.Array {
		label = "application/x-ndjson"
	}
	c.contentType = label
	return err
}

func validMethod(method string) bool {
	return method != "" && method != http.MethodConnect &&
		!strings.ContainsFunc(method, func(r rune) bool { return r != '-' && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') })
}

// Write implements connector.Sink.
func (c *client) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) (err error) {
	if c.in = in; c.env.Reads {
		if c.jsonFormat, err = c.env.NewFormat(config.Named{Name: "json"}); err != nil {
			return err
		}
	}
	deliver.Run(ctx, c.env, out, c, c.sender.Options)
	return nil
}

// Send implements deliver.Transport. It asks for no response that there is no room for.
func (c *client) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if c.env.Reads {
		if err := c.in.Wait(ctx); err != nil {
			return deliver.Failed(err)
		}
	}
	result := c.sender.Send(ctx, r)
	if c.Fetch && result.Verdict != deliver.Delivered && ctx.Err() == nil {
		c.respondFailure(openEnvelope(r.Envelope()), result.Cause)
		return deliver.Result{}
	}
	return result
}

// Build implements Protocol.
func (c *client) Build(r *deliver.Request, call *Call) error {
	e := openEnvelope(r.Envelope())
	if e.url != "" {
		u, err := c.parseURL(e.url)
		if err != nil {
			return err
		}
		c.sender.aim(call, u)
	} else if call.URL == nil {
		return errNoURL
	}
	call.Method = strings.ToUpper(cmp.Or(e.method, c.Method))
	call.borrowed = call.borrowed || !strings.EqualFold(call.Method, c.Method)
	for name, contents := range e.header() {
		if name != "Authorization" || call.foreign || !c.Auth.Enabled() {
			call.Header[name] = contents
		}
	}
	if call.Header["Content-Type"] == nil {
		call.Header.Set("Content-Type", c.contentType)
	}
	if c.Batch != nil && c.Batch.Array {
		separator := byte('[')
		for _, m := range r.Messages() {
			call.Body, separator = append(append(call.Body, separator), m.Payload...), ','
		}
		call.Body = append(call.Body, ']')
	} else {
		call.Runs = r.AppendRuns(call.Runs)
	}
	// Many servers refuse a GET with a body, so null stands for none.
	if (call.Method == http.MethodGet || call.Method == http.MethodHead) && len(call.Runs) == 1 && bytes.Equal(call.Runs[0], []byte("null")) {
		call.Runs = call.Runs[:0]
	}
	return nil
}

// Read implements Protocol.
func (c *client) Read(r *deliver.Request, reply *Reply) deliver.Result {
	if c.Fetch {
		if len(reply.Content) > c.env.Limits.Event {
			reply.Fault = c.env.Limits.EventTooLarge()
		}
		if reply.Result = deliver.Failed(reply.Fault); reply.Fault != nil {
			return reply.Result
		}
	}
	verdict := reply.Result.Verdict
	if final := verdict == deliver.Delivered || verdict == deliver.Reject || verdict != deliver.Retry && r.Len() == 1; final && c.env.Reads {
		c.respond(openEnvelope(r.Envelope()), reply)
	}
	return reply.Result
}
