// Package prometheus sends samples by version 1 of Prometheus's remote-write protocol.
//
// A worker encodes each point as a WriteRequest of its own. Protocol buffers merge when they are
// laid end to end, so a request is those bytes, compressed.
package prometheus

import (
	"fmt"

	"temblor/codec/config"
	"temblor/egress/deliver"
	"temblor/egress/http"
	"temblor/egress/prometheus/snappypb"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// Config is the connector's settings.
type Config struct {
	URL   deliver.Endpoints[endpoint.URL] `config:"url,required" doc:"The receiver, or a list of them in order of preference. Without a path it is /api/v1/write."`
	Batch deliver.Batch                   `config:"batch" doc:"How points are gathered into requests."`
	http.Settings
}

const doc = "Sends points, `{measurement, tags, fields, timestamp}`, to Prometheus or another receiver of remote write 1.0. " +
	"Each field is a sample: one called `value` has the measurement's name, and any other `measurement_field`. " +
	"A bool is 1 or 0. Other fields that are not numbers are skipped, and a point with none left is rejected. Tags become labels. " +
	"Each character that a name cannot have becomes `_`, and a point in which two names then coincide is rejected. " +
	"The timestamp, or else the ingest time, is rounded down to milliseconds; a series holds one sample for each.\n\n" +
	"Delivery is at least once and in order, so `concurrency` is 1, and `compression` is snappy. " +
	"A point that the receiver refuses, as it does one that is out of order, is rejected alone, as its encoded WriteRequest. " +
	"Bad credentials, 429 and an outage hold the points."

// RemoteWriteType returns the `prometheus_remote_write` connector.
func RemoteWriteType() connector.Type {
	t := connector.Type{Name: "prometheus_remote_write", Doc: doc, Structured: true}
	return connector.Define(t, Config{Settings: snappypb.DefaultSettings()}, build)
}

func build(c Config, env *connector.Env) (*connector.Connector, error) {
	if c.Concurrency != 1 {
		return nil, config.Invalid("concurrency", "it must be 1, since a receiver refuses samples that arrive out of order")
	}
	settings, err := snappypb.ForSender(c.Settings)
	if err != nil {
		return nil, err
	}
	sender, err := http.NewSender(env, settings, c.URL, remoteWrite{})
	if err != nil {
		return nil, err
	}
	c.Batch.Apply(&sender.Options)
	return &connector.Connector{
		Sink: sender, Resource: sender, NewAddresser: func() connector.Addresser { return newEncoder(env.Limits) },
	}, nil
}

// remoteWrite is the http.Protocol.
type remoteWrite struct{}

// Build implements http.Protocol.
func (remoteWrite) Build(r *deliver.Request, call *http.Call) error {
	if len(call.URL.Path) <= len("/") {
		call.URL.Path = "/api/v1/write"
	}
	call.Header.Set("Content-Encoding", "snappy")
	call.Header.Set("X-Prometheus-Remote-Write-Version", "0.1.0")
	for _, m := range r.Messages() {
		call.Body = append(call.Body, m.Payload...)
	}
	return snappypb.Pack(call)
}

// Read implements http.Protocol. It names the series of a refused point, which a server may not.
func (remoteWrite) Read(r *deliver.Request, reply *http.Reply) deliver.Result {
	if reply.Result.Verdict == deliver.Split && r.Len() == 1 {
		reply.Result.Cause = fmt.Errorf("%.400s: %w", firstSeries(r.AppendRuns(nil)[0]), reply.Result.Cause)
	}
	return reply.Result
}
