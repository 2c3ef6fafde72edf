package agent

import (
	"temblor/egress/wal"
	"temblor/ingest/cb"
	"temblor/ingest/tail"
	"temblor/pipeline/connector"
)

func storeTypes() []connector.Type {
	return []connector.Type{cb.CBType(), tail.TailType(), wal.WALType()}
}
