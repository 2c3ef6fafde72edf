// Package elastic writes documents to the bulk API of Elasticsearch and OpenSearch.
//
// A worker encodes each document, and an envelope with its action line; a request lays them out in
// turn. A reply that begins by saying that there were no errors is read no further, unless a pipeline
// wants the responses. Otherwise each item settles its own event, or leaves it to be sent again.
package elastic

import (
	"context"
	"errors"
	"net/url"
	"path"
	"strings"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/msgpack"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/http"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

const kind = "elastic"

// Config is the connector's settings.
type Config struct {
	Nodes          deliver.Endpoints[endpoint.URL] `config:"nodes,required" doc:"The URLs of the cluster's nodes, in order of preference."`
	Index          string                          `config:"index" doc:"The index or data stream, for events that name none."`
	Action         string                          `config:"action" doc:"The action, for events that name none. A data stream needs create."`
	Pipeline       string                          `config:"pipeline" doc:"The ingest pipeline, for events that name none."`
	IncludePayload bool                            `config:"include_payload_in_response" doc:"Add the document to its event on out or err, as payload."`
	Batch          deliver.Batch                   `config:"batch" doc:"How documents are gathered into requests."`
	http.Settings
}

const doc = "Writes each event, which must be a record, to Elasticsearch or OpenSearch by the bulk API. " +
	"`$elastic` may hold `action` (`index`, `create`, `update` or `delete`), `_index`, `_id`, `_type`, `pipeline`, `routing`, `version`, " +
	"`version_type`, `if_seq_no`, `if_primary_term` and `retry_on_conflict`. An update sends the event as `doc`, or as it is with `raw_payload`. " +
	"`refresh` and `timeout` apply to the whole request that the event is in.\n\n" +
	"Each document that succeeds leads to `{ACTION: result}` on `out`, with its `$correlation` and `$elastic = {_id, _index, version, action, success}`. " +
	"One that is rejected goes to `err` as `{error, event}` like any other, with the server's reason in `error`, and with its `$correlation` and `$elastic.success` false. " +
	"If the server gave a result for it, the event also has `{ACTION: result}`, and `$elastic` has `_id`, `_index` and `action`.\n\n" +
	"Delivery is at least once; give an `_id` to make repeats harmless. An item that meets overload (429) or an unavailable shard is sent again without " +
	"its neighbours. So is one whose index is forbidden, closed or missing, unless the event chose that index. Bad credentials and an outage hold the events. " +
	"Actions on one document keep their order only at a `concurrency` of 1, and while none is sent again.\n\n" +
	"It is tested against OpenSearch 3."

// ElasticType returns the `elastic` connector.
func ElasticType() connector.Type {
	// A reply grows with the number of items, however small they are.
	defaults := Config{Action: "index", Settings: http.DefaultSettings(), Batch: deliver.Batch{MaxEvents: 10000}}
	return connector.Define(connector.Type{Name: kind, Doc: doc, Structured: true}, defaults, build)
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if err := checkAction(c.Action); err != nil {
		return config.Under(err, "action")
	}
	return config.Under(config.OneOf("compression", c.Compression, "none", "gzip"), "compression")
}

// sink is the connector.Sink, its transport and its http.Protocol.
type sink struct {
	Config
	env    *connector.Env
	sender *http.Sender
	in     *connector.Inlet
	// correlations carries `$correlation` to the response, whatever its type.
	correlations codec.Codec
}

func build(c Config, env *connector.Env) (made *connector.Connector, err error) {
	s := &sink{Config: c, env: env}
	if s.sender, err = http.NewSender(env, c.Settings, c.Nodes, s); err != nil {
		if fault, ok := errors.AsType[*config.Error](err); ok && len(fault.Path) > 0 && fault.Path[0] == "url" {
			fault.Path[0] = "nodes"
		}
		return nil, err
	}
	s.sender.WholeReplies = true
	c.Batch.Apply(&s.sender.Options)
	s.correlations, err = msgpack.New(value.Null(), env.Limits)
	return &connector.Connector{Sink: s, Resource: s.sender, Responds: true, NewAddresser: s.newAddresser, Describe: s.describe}, err
}

// Write implements connector.Sink.
func (s *sink) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	s.in = in
	deliver.Run(ctx, s.env, out, s, s.sender.Options)
	return nil
}

// Send implements deliver.Transport. It waits until there is room for the responses.
func (s *sink) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if s.env.Reads && s.in.Wait(ctx) != nil {
		return deliver.Failed(ctx.Err())
	}
	result := s.sender.Send(ctx, r)
	if v := result.Verdict; v == deliver.Reject || r.Len() == 1 && (v == deliver.Split || v == deliver.TooLarge) {
		for i, m := range r.Messages() {
			r.Refuse(i, s.refuse(m, item{}, result.Cause))
		}
	}
	return result
}

// Build implements http.Protocol.
func (s *sink) Build(r *deliver.Request, call *http.Call) error {
	var all flags
	var timeout []byte
	body := call.Body
	for _, m := range r.Messages() {
		e := openEnvelope(m.Envelope)
		if all |= e.flags; len(e.timeout) > 0 {
			timeout = e.timeout
		}
		switch body = append(body, e.line...); {
		case e.flags&wrapped != 0:
			body = append(append(append(body, `{"doc":`...), m.Payload...), "}\n"...)
		case e.flags&bodiless == 0:
			body = append(append(body, m.Payload...), '\n')
		}
	}
	query := url.Values{}
	if !s.env.Reads {
		query.Set("filter_path", "errors,items.*.status,items.*.error,error")
	}
	if all&refreshNow != 0 {
		query.Set("refresh", "true")
	} else if all&refreshAwaited != 0 {
		query.Set("refresh", "wait_for")
	}
	if timeout != nil {
		query.Set("timeout", string(timeout))
	}
	call.Body, call.URL.Path = body, path.Join("/", call.URL.Path, "_bulk")
	call.URL.RawQuery = strings.Trim(call.URL.RawQuery+"&"+query.Encode(), "&")
	call.Header.Set("Content-Type", "application/x-ndjson")
	return nil
}
