package agent

import (
	"temblor/egress/elastic"
	"temblor/egress/influxdb"
	"temblor/egress/loki"
	"temblor/egress/prometheus"
	"temblor/pipeline/connector"
)

func backendTypes() []connector.Type {
	return []connector.Type{elastic.ElasticType(), influxdb.InfluxDBType(), loki.LokiType(), prometheus.RemoteWriteType()}
}
