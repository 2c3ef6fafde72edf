package reference

import (
	"reflect"

	"temblor/codec/config"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// Role says which ways events pass through a type.
type Role string

// The roles. The contract test holds each type to its own.
const (
	Source Role = "source"
	Sink   Role = "sink"
	Both   Role = "source and sink"
	// Replying takes events only to send them to the peers that it reads from.
	Replying Role = "source that replies"
	// Answering emits only what follows from the events that it is given.
	Answering Role = "sink that answers"
)

// RoleOf returns a type's role, or "" if it is not known.
func RoleOf(name string) Role {
	switch name {
	case "crononome", "host_metrics", "influxdb_server", "journald", "kafka_consumer", "metronome", "otel_server", "prometheus_scrape", "tail":
		return Source
	case "exit", "influxdb", "kafka_producer", "loki", "otel_client", "prometheus_remote_write", "udp_client":
		return Sink
	case "bench", "cb", "file", "metrics", "nats", "null", "session", "stdio", "tcp_client", "unix_socket_client", "wal", "ws_client":
		return Both
	case "http_server", "tcp_server", "udp_server", "unix_socket_server", "ws_server":
		return Replying
	case "dns_client", "elastic", "files", "http_client", "kv":
		return Answering
	default:
		return ""
	}
}

// spelling names a type that reads itself and needs no section.
func spelling(t reflect.Type) string {
	switch t.String() {
	case "time.Duration":
		return "duration"
	case "config.Size":
		return "size"
	case "value.Value":
		return "any"
	case "endpoint.Address":
		return "host:port"
	case "endpoint.URL":
		return "URL"
	case "kafkaclient.Brokers":
		return "array of host:port"
	case "natsclient.Servers":
		return "URL, or an array"
	case "crononome.Schedule", "influx.Precision", "socket.permissions":
		return "string"
	case "journal.Priority":
		return "string or integer"
	case "kafka.Mode":
		return "string or record"
	case "http.Headers", "otel.Headers", "kafkaclient.Options":
		return "record"
	default:
		return ""
	}
}

// shape is a setting that is described once.
type shape struct {
	of         reflect.Type
	title, doc string
	// keys, if valid, is a struct for a table.
	keys reflect.Value
}

// tabled returns a shape whose keys are those of T.
func tabled[T any](title, doc string) shape {
	return shape{reflect.TypeFor[T](), title, doc, reflect.Zero(reflect.TypeFor[T]())}
}

// retry is the record that connector.Reconnect reads. A test binds each of its keys.
type retry struct {
	Interval    int64   `config:"interval_ms" doc:"The first wait."`
	MaxInterval int64   `config:"max_interval_ms" doc:"The longest wait."`
	Growth      float64 `config:"growth_rate" doc:"What each wait is multiplied by."`
	Randomized  bool    `config:"randomized" doc:"Shorten each wait by up to half, at random."`
	MaxRetries  *int    `config:"max_retries" doc:"How often a sink tries again before it rejects the events. For ever unless set."`
}

func shapes() []shape {
	r := connector.DefaultReconnect()
	return []shape{
		tabled[config.Named]("Codec or processor", "The name of a [codec](codecs.md) or [processor](processors.md), or a record."),
		{
			reflect.TypeFor[connector.Reconnect](), "Reconnect", "`{\"retry\": {...}}` with these keys, or `\"none\"`, which is a `max_retries` of 0.",
			reflect.ValueOf(retry{r.Interval.Milliseconds(), r.Max.Milliseconds(), r.Growth, r.Jitter, nil}),
		},
		tabled[deliver.Batch]("Batch", "A request leaves as soon as it reaches one of these limits, or the source would have to wait for it."),
		tabled[endpoint.ClientTLS]("Client TLS", "`true`, `false`, or a record, which turns it on. The server's certificate is verified."),
		tabled[endpoint.ServerTLS]("Server TLS", "A record, which turns it on."),
		{of: reflect.TypeFor[endpoint.Auth](), title: "Auth", doc: "Each part is a [secret](#secret).\n\n" +
			"| Written | Authorization scheme |\n|---|---|\n" +
			"| `\"none\"` | none, the default |\n" +
			"| `{\"basic\": {\"username\": USER, \"password\": PASSWORD}}` | `Basic` |\n" +
			"| `{\"bearer\": TOKEN}` | `Bearer` |\n" +
			"| `{\"elastic_api_key\": {\"id\": ID, \"api_key\": KEY}}` | `ApiKey` |"},
		{of: reflect.TypeFor[endpoint.Secret](), title: "Secret", doc: "A secret is kept out of logs and errors. `temblor check` does not read it.\n\n" +
			"| Written | Is |\n|---|---|\n" +
			"| `\"text\"` | that text |\n" +
			"| `{\"env\": NAME}` | an environment variable |\n" +
			"| `{\"file\": PATH}` | a file, without its final line break |\n" +
			"| `{\"credential\": NAME}` | what systemd provides for `LoadCredential=NAME:...` |"},
		tabled[endpoint.SocketOptions]("Socket options", "A record."),
	}
}
