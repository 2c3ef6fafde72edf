package ws

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gorilla/websocket"

	"temblor/codec"
	"temblor/egress/deliver/delivertest"
)

func TestFramingAllocatesNothing(t *testing.T) {
	f, payload := newFramer(nil, nil, codec.DefaultLimits(), nil), make([]byte, 300)
	if n := testing.AllocsPerRun(100, func() {
		f.frames = f.frames[:0]
		f.appendFrame(ws.OpText, payload)
	}); n != 0 || len(f.frames) != 308 {
		t.Errorf("%v allocations for a frame of %d bytes", n, len(f.frames))
	}
}

// The allocations reported are the server's.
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
