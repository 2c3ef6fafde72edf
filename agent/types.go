package agent

import (
	"slices"
	"strings"

	"temblor/egress/dns"
	"temblor/egress/elastic"
	"temblor/egress/exit"
	"temblor/egress/files"
	httpsink "temblor/egress/http"
	"temblor/egress/influxdb"
	kafkasink "temblor/egress/kafka"
	"temblor/egress/kv"
	"temblor/egress/loki"
	"temblor/egress/null"
	otelsink "temblor/egress/otel"
	prometheussink "temblor/egress/prometheus"
	socketsink "temblor/egress/socket"
	"temblor/egress/wal"
	wssink "temblor/egress/ws"
	"temblor/ingest/bench"
	"temblor/ingest/cb"
	"temblor/ingest/crononome"
	"temblor/ingest/hostmetrics"
	httpsource "temblor/ingest/http"
	"temblor/ingest/journal"
	kafkasource "temblor/ingest/kafka"
	"temblor/ingest/metrics"
	"temblor/ingest/metronome"
	otelsource "temblor/ingest/otel"
	prometheussource "temblor/ingest/prometheus"
	socketsource "temblor/ingest/socket"
	"temblor/ingest/tail"
	wssource "temblor/ingest/ws"
	"temblor/pipeline/connector"
)

// Types returns every connector type, sorted by name.
func Types() []connector.Type {
	types := []connector.Type{
		// Files and queues.
		stdioType(), fileType(), files.Type(), tail.TailType(), journal.Type(), wal.WALType(), kv.Type(),
		// Listeners.
		socketsource.TCPServerType(), socketsource.UnixServerType(), socketsource.UDPServerType(), wssource.ServerType(),
		httpsource.ServerType(), httpsource.InfluxServerType(), otelsource.ServerType(),
		// Clients.
		socketsink.TCPClientType(), socketsink.UnixClientType(), socketsink.UDPClientType(), wssink.ClientType(),
		httpsink.ClientType(), otelsink.ClientType(), dns.ClientType(),
		// Stores and brokers.
		elastic.ElasticType(), influxdb.InfluxDBType(), loki.LokiType(), prometheussink.RemoteWriteType(),
		kafkasource.ConsumerType(), kafkasink.ProducerType(), natsType(),
		// Metrics and timers.
		hostmetrics.Type(), prometheussource.ScrapeType(), metrics.Type(), metronome.Type(), crononome.Type(),
		// Sessions, and tests.
		doorType(), exit.Type(), null.Type(), bench.Type(), cb.CBType(),
	}
	slices.SortFunc(types, func(a, b connector.Type) int { return strings.Compare(a.Name, b.Name) })
	return types
}

// typeNamed makes the table anew, so that no two connectors share the slices in their defaults.
func typeNamed(name string) (connector.Type, bool) {
	for _, t := range Types() {
		if t.Name == name {
			return t, true
		}
	}
	return connector.Type{}, false
}

func typeNames() (names []string) {
	for _, t := range Types() {
		names = append(names, t.Name)
	}
	return names
}
