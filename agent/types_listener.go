package agent

import (
	"temblor/ingest/http"
	"temblor/ingest/socket"
	"temblor/ingest/ws"
	"temblor/pipeline/connector"
)

func listenerTypes() []connector.Type {
	return []connector.Type{
		socket.TCPServerType(), socket.UnixServerType(), socket.UDPServerType(), ws.ServerType(),
		http.ServerType(), http.InfluxServerType(),
	}
}
