package clients

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"temblor/agent/apptest"
)

// upgrading hands over each WebSocket. Its small buffer makes it send long messages in fragments.
func upgrading(t *testing.T, listener net.Listener) <-chan *websocket.Conn {
	conns := make(chan *websocket.Conn, 16)
	apptest.ServeHTTP(t, listener, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := (&websocket.Upgrader{WriteBufferSize: 256}).Upgrade(w, r, nil); err == nil {
			conns <- conn
		}
	})
	return conns
}

func TestWebSocketOutagesLoseNothing(t *testing.T) {
	t.Parallel()
	address, listen := reserve(t)
	p := relay(t, sink("ws_client", `"url": "wss://%s/path", %s`, address, trusting(t)))
	p.AwaitLog(`cannot deliver`)
	conns := upgrading(t, tls.NewListener(listen(), serverTLS()))
	// The sizes are either side of where a frame's length takes more bytes.
	for _, size := range []int{126, 127, 65536, 65537} {
		conn, want := <-conns, numbered(0, 20, size)
		feed(t, p, want)
		for line := range strings.Lines(want) {
			if kind, got, err := conn.ReadMessage(); err != nil || kind != websocket.TextMessage || string(got)+"\n" != line {
				t.Fatalf("size %d: %v: %.40s", size, err, got)
			}
		}
		apptest.Must(t, conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, "")))
		if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseNormalClosure) {
			t.Fatalf("the close was answered with %v", err)
		}
		apptest.Must(t, conn.Close())
	}
}

func TestWebSocketConversation(t *testing.T) {
	t.Parallel()
	address, listener := listening(t)
	conns := upgrading(t, listener)
	p := apptest.NewHome(t).Serve(apptest.Relay(stdin, script(`let $ws_client = {"binary": event == 2}; event`),
		sink("ws_client", `"url": "ws://%s"`, address), show("out", `[event, present $ws_client.binary, $ws_client.peer.host]`), show("err", "event.error"),
	), "--max-event-size", "4000")
	conn := <-conns
	defer conn.Close()
	ponged := make(chan string, 1)
	conn.SetPongHandler(func(data string) error { ponged <- data; return nil })
	ended := make(chan error)
	send := func(kind int, message string) {
		w, err := conn.NextWriter(kind)
		for i := 0; err == nil && i < len(message); i += 100 {
			_, err = w.Write([]byte(message[i:min(i+100, len(message))]))
		}
		if err == nil {
			_ = w.Close()
		}
	}
	long := `"` + strings.Repeat("y", 1000) + `"`
	send(websocket.TextMessage, strings.Repeat("9", 5000))
	p.Stdout.AwaitLines(t, 1)
	send(websocket.TextMessage, long)
	apptest.Must(t, conn.WriteMessage(websocket.PingMessage, []byte("there?")))
	go func() {
		kind, message, err := conn.ReadMessage()
		for ; err == nil; kind, message, err = conn.ReadMessage() {
			send(kind, string(message))
		}
		ended <- err
	}()
	if got := <-ponged; got != "there?" {
		t.Errorf("the pong holds %q", got)
	}
	feed(t, p, "1\n2\n")
	lines := p.Stdout.AwaitLines(t, 4)
	if want := fmt.Sprintf(`[%s,false,"127.0.0.1"] [1,false,"127.0.0.1"] [2,true,"127.0.0.1"]`, long); strings.Join(lines[1:], " ") != want || !strings.Contains(lines[0], "--max-event-size") {
		t.Errorf("got %q", lines)
	}
	if p.Stop(); !websocket.IsCloseError(<-ended, websocket.CloseNormalClosure) {
		t.Error("the WebSocket was not closed in good order")
	}
}
