// Package loki sends log lines to Loki's push API.
//
// A worker makes each event's line, and an envelope with its time and its labels as Loki writes them.
// A request copies the lines into one stream for each set of labels. Loki stores the good entries of
// a request that it refuses, and does not number the others, so the request is split until they are
// alone; it discards the repeats, which have the same time and line.
package loki

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/http"
	"temblor/egress/prometheus/labels"
	"temblor/egress/prometheus/snappypb"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// Config is the connector's settings.
type Config struct {
	URL            deliver.Endpoints[endpoint.URL] `config:"url,required" doc:"The server, or a list of them in order of preference. Without a path it is /loki/api/v1/push."`
	Tenant         string                          `config:"tenant" doc:"The X-Scope-OrgID header."`
	Labels         map[string]string               `config:"labels" doc:"Labels for every entry."`
	LabelFields    []string                        `config:"label_fields" doc:"Fields of the event that also become labels."`
	TimestampField string                          `config:"timestamp_field" doc:"The field of the event that holds its time."`
	Batch          deliver.Batch                   `config:"batch" doc:"How entries are gathered into requests."`
	http.Settings
}

const doc = "Sends events to Loki's push API, as protocol buffers, so `compression` is snappy. The line is the event itself if that is a string, and otherwise its JSON.\n\n" +
	"Labels come from `labels`, then `label_fields`, then the record `$loki.labels`, and the later win. An entry with none gets `job=\"temblor\"`. " +
	"Each character that a name cannot have becomes `_`. Every set of labels is a stream that Loki keeps in memory and limits in number, " +
	"so use few, with few values each: a service or a namespace, never a user, a request id or a client's address.\n\n" +
	"The time is `$loki.timestamp`, or else `timestamp_field`, in nanoseconds since 1970 or RFC 3339. Loki keeps only one of the entries " +
	"in a stream that have the same time and line. An event without a time gets its ingest time, plus a few nanoseconds that keep it apart from the others.\n\n" +
	"Delivery is at least once. After a 400, only the entries that Loki refuses alone are rejected, with its reason. Bad credentials, 429 and an outage hold the entries.\n\n" +
	"It is tested against the published protocol with an independent decoder, not against Loki itself. Outside the test suite, its requests " +
	"have been read with Loki's own `push` module, and their labels with Prometheus's parser."

// LokiType returns the `loki` connector.
func LokiType() connector.Type {
	// Sizes count lines alone, so very short ones need a bound of their own.
	defaults := Config{Settings: snappypb.DefaultSettings(), Batch: deliver.Batch{MaxEvents: 20000}}
	return connector.Define(connector.Type{Name: "loki", Doc: doc, Structured: true}, defaults, build)
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if strings.ContainsFunc(c.Tenant, unicode.IsControl) {
		return config.Invalid("tenant", "it holds a control character")
	}
	var static, fields labels.Set
	for name, text := range c.Labels {
		_ = static.Add(name, value.String(text)) // a string cannot fail
	}
	for _, name := range c.LabelFields {
		_ = fields.Add(name, value.String("any"))
	}
	if _, err := static.Sorted(); err != nil {
		return config.Under(err, "labels")
	}
	_, err := fields.Sorted()
	return config.Under(err, "label_fields")
}

func build(c Config, env *connector.Env) (*connector.Connector, error) {
	settings, err := snappypb.ForSender(c.Settings)
	if err != nil {
		return nil, err
	}
	api := &push{tenant: c.Tenant}
	sender, err := http.NewSender(env, settings, c.URL, api)
	if err != nil {
		return nil, err
	}
	api.builders = make([]builder, c.Concurrency)
	c.Batch.Apply(&sender.Options)
	times := new(ingestTimes)
	return &connector.Connector{
		Sink: sender, Resource: sender, NewAddresser: func() connector.Addresser { return newAddresser(&c, env.Limits, times) },
	}, nil
}

// push is the http.Protocol.
type push struct {
	tenant   string
	builders []builder // one for each slot
}

// Build implements http.Protocol.
func (p *push) Build(r *deliver.Request, call *http.Call) error {
	if len(call.URL.Path) <= len("/") {
		call.URL.Path = "/loki/api/v1/push"
	}
	if p.tenant != "" {
		call.Header.Set("X-Scope-OrgID", p.tenant)
	}
	call.Body = p.builders[r.Slot].build(call.Body, r)
	return snappypb.Pack(call)
}

// statusBlocked looks like success, so that clients go on, but the entries were discarded.
const statusBlocked = 260

var errBlocked = errors.New("the server answered 260: ingestion is blocked for this tenant")

// Read implements http.Protocol.
func (*push) Read(_ *deliver.Request, reply *http.Reply) deliver.Result {
	switch {
	case reply.StatusCode == statusBlocked && reply.Result.Verdict == deliver.Delivered:
		return deliver.Result{Verdict: deliver.Reject, Cause: errBlocked}
	case reply.StatusCode >= 500 && bytes.Contains(reply.Content, []byte("message larger than max")):
		// The limit on the calls between Loki's own parts, which no retry gets past.
		reply.Result.Verdict = deliver.TooLarge
	}
	return reply.Result
}
