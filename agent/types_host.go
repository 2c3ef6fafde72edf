package agent

import (
	"temblor/egress/dns"
	"temblor/egress/kv"
	"temblor/egress/null"
	"temblor/ingest/bench"
	"temblor/ingest/crononome"
	"temblor/ingest/hostmetrics"
	"temblor/ingest/journal"
	"temblor/ingest/metrics"
	"temblor/ingest/prometheus"
	"temblor/pipeline/connector"
)

func hostTypes() []connector.Type {
	return []connector.Type{
		journal.Type(), hostmetrics.Type(), prometheus.ScrapeType(), crononome.Type(), metrics.Type(), bench.Type(),
		kv.Type(), dns.ClientType(), null.Type(),
	}
}
