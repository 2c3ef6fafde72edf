package ws

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gorilla/websocket"

	"temblor/egress/deliver/delivertest"
)

func BenchmarkClient(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := (&websocket.Upgrader{ReadBufferSize: 256 << 10}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		for err == nil {
			_, _, err = conn.NextReader()
		}
	}))
	defer server.Close()
	rig := delivertest.New(b)
	rig.Measure(b, rig.Connector(ClientType(), fmt.Sprintf(`{"url": "ws://%s"}`, server.Listener.Addr())))
}
