package agent

import (
	"temblor/egress/http"
	"temblor/egress/socket"
	"temblor/egress/ws"
	"temblor/pipeline/connector"
)

func clientTypes() []connector.Type {
	return []connector.Type{socket.TCPClientType(), socket.UnixClientType(), socket.UDPClientType(), ws.ClientType(), http.ClientType()}
}
