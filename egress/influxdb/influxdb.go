// Package influxdb writes points to InfluxDB's HTTP API, in either version.
//
// Workers encode the lines, and a request lends them as they are. A server that refuses some points
// does not say which, so the request is split until they are alone. That writes their neighbours
// again, which changes nothing, because every line is given a timestamp.
package influxdb

import (
	"bytes"
	"net/url"
	"path"
	"strings"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/influx"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/http"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	URL             deliver.Endpoints[endpoint.URL] `config:"url,required" doc:"The server, such as http://localhost:8086, or a list of them in order of preference."`
	Database        string                          `config:"database" doc:"The database, for the API of version 1."`
	RetentionPolicy string                          `config:"retention_policy" doc:"Its retention policy, if not the default one."`
	Bucket          string                          `config:"bucket" doc:"The bucket, for the API of version 2."`
	Org             string                          `config:"org" doc:"The organisation that owns it."`
	Token           endpoint.Secret                 `config:"token" doc:"The API token, in place of auth."`
	Precision       influx.Precision                `config:"precision" doc:"The unit that timestamps are rounded down to: ns, us, ms or s, and in version 1 also m or h."`
	Batch           deliver.Batch                   `config:"batch" doc:"How points are gathered into requests."`
	http.Settings
}

const doc = "Writes points, `{measurement, tags, fields, timestamp}`, to InfluxDB: to a `database` by the API of version 1, " +
	"or to a `bucket` by that of version 2. A point without a timestamp gets its ingest time, and the server merges points " +
	"that have the same series and time. An unsigned field is written as `7i` for version 1 and `7u` for version 2. " +
	"A null, NaN or infinite field is left out, and a point with no other is rejected.\n\n" +
	"Delivery is at least once, and repeats change nothing. After a partial write, only the points that the server refuses alone " +
	"are rejected, with its reason. Bad credentials, a missing database and an outage hold the points.\n\n" +
	"It is tested against InfluxDB 1.6, and for version 2 against the published API only. Outside the test suite, its requests " +
	"for version 2 have been compared with those of InfluxData's Go client."

// InfluxDBType returns the `influxdb` connector.
func InfluxDBType() connector.Type {
	return connector.Define(connector.Type{Name: "influxdb", Doc: doc, Structured: true}, Config{Settings: http.DefaultSettings()}, build)
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	switch {
	case (c.Database == "") == (c.Bucket == ""):
		return &config.Error{Message: "give either `database`, for InfluxDB 1, or `bucket`, for InfluxDB 2"}
	case c.Database == "" && c.RetentionPolicy != "":
		return config.Invalid("retention_policy", "it goes with `database`, not `bucket`")
	case c.Bucket == "" && c.Org != "":
		return config.Invalid("org", "it goes with `bucket`, not `database`")
	case c.Bucket != "" && c.Precision > influx.Second:
		return config.Invalid("precision", "InfluxDB 2 has none coarser than seconds")
	case c.Token.IsSet() && c.Auth.Enabled():
		return config.Invalid("token", "give either `token` or `auth`")
	}
	return config.Under(config.OneOf("compression", c.Compression, "none", "gzip"), "compression")
}

func build(c Config, env *connector.Env) (*connector.Connector, error) {
	version, target := 1, api{path: "write"}
	if c.Bucket != "" {
		version, target.path = 2, "api/v2/write"
	}
	query := url.Values{"precision": {c.Precision.Name(version)}}
	for key, text := range map[string]string{"db": c.Database, "rp": c.RetentionPolicy, "bucket": c.Bucket, "org": c.Org} {
		if text != "" {
			query.Set(key, text)
		}
	}
	target.query = query.Encode()
	if c.Token.IsSet() {
		c.Auth = endpoint.NewAuth("Token", c.Token)
	}
	sender, err := http.NewSender(env, c.Settings, c.URL, target)
	if err != nil {
		return nil, err
	}
	c.Batch.Apply(&sender.Options)
	lines := influx.Config{Precision: c.Precision, Version: version, KeepLineBreaks: true}.Codec(env.Limits)
	return &connector.Connector{
		Sink: sender, Resource: sender, Codec: lines, ByteStream: true,
		NewAddresser: func() connector.Addresser { return &stamper{lines: lines.NewEncoder(), key: value.NewKey("timestamp")} },
	}, nil
}

// api is the http.Protocol.
type api struct{ path, query string }

// Build implements http.Protocol.
func (a api) Build(r *deliver.Request, call *http.Call) error {
	call.URL.Path = path.Join("/", call.URL.Path, a.path)
	call.URL.RawQuery = strings.TrimSuffix(a.query+"&"+call.URL.RawQuery, "&")
	call.Header.Set("Content-Type", "text/plain; charset=utf-8")
	call.Runs = r.AppendRuns(call.Runs)
	return nil
}

// Read implements http.Protocol. Version 1 answers 500 to some faults of the points themselves.
func (api) Read(_ *deliver.Request, reply *http.Reply) deliver.Result {
	if reply.StatusCode == 500 && bytes.Contains(reply.Content, []byte("field type conflict")) {
		reply.Result.Verdict = deliver.Split
	}
	return reply.Result
}

// stamper encodes points, and gives the ingest time to those that have none.
type stamper struct {
	lines codec.Encoder
	key   value.Key
	ctx   *event.Context
}

// Address implements connector.Addresser.
func (s *stamper) Address(dst []byte, _ string, ctx *event.Context, _ *event.Event) ([]byte, error) {
	s.ctx = ctx
	return dst, nil
}

// Encoder implements connector.EncoderPicker.
func (s *stamper) Encoder() codec.Encoder { return s }

// Encode implements codec.Encoder.
func (s *stamper) Encode(dst []byte, v value.Value) ([]byte, error) {
	if point := v.Record(); point != nil {
		if timestamp, _ := point.Find(&s.key); timestamp.IsNull() {
			point = point.Clone(s.ctx.Arena, 1)
			point.Put(&s.key, value.Int(s.ctx.IngestNS))
			v = point.Value()
		}
	}
	return s.lines.Encode(dst, v)
}
