package listeners

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	. "temblor/agent/apptest"
)

func webSocketListener(codec, settings string) string {
	return `ws_server with codec = "` + codec + `", config = {"url": "127.0.0.1:0", "linger": "10ms"` + settings + `} end`
}

// dialWebSocket's client cuts any message over 1 KiB into fragments.
func dialWebSocket(t testing.TB, agent *Process, secure *tls.Config) *websocket.Conn {
	t.Helper()
	scheme := "ws://"
	if secure != nil {
		scheme = "wss://"
	}
	conn, response, err := (&websocket.Dialer{TLSClientConfig: secure, WriteBufferSize: 1024}).Dial(scheme+agent.Address("source")+"/any", nil)
	Must(t, err)
	Must(t, response.Body.Close())
	t.Cleanup(func() { _ = conn.Close() })
	Must(t, conn.SetReadDeadline(time.Now().Add(Patience)))
	return conn
}

func say(t testing.TB, conn *websocket.Conn, kind int, message string) {
	t.Helper()
	Must(t, conn.WriteMessage(kind, []byte(message)))
}

func hear(t *testing.T, conn *websocket.Conn, kind int, want string) {
	t.Helper()
	gotKind, got, err := conn.ReadMessage()
	Must(t, err)
	if Same(t, string(got), want); gotKind != kind {
		t.Errorf("the message's type is %d, want %d", gotKind, kind)
	}
}

func hearClose(t *testing.T, conn *websocket.Conn, status int) {
	t.Helper()
	if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, status) {
		t.Errorf("the connection ended with %v, want status %d", err, status)
	}
}

func TestWebSocketEcho(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", withMutualTLS} {
		home := NewHome(t)
		var secure *tls.Config
		if settings != "" {
			secure = certify(t, home)
		}
		agent := home.Serve(answering(webSocketListener("string", settings), Passthrough))
		conn, bystander := dialWebSocket(t, agent, secure), dialWebSocket(t, agent, secure)
		for _, size := range []int{1, 125, 126, 65535, 65536, 1 << 20} {
			for _, kind := range []int{websocket.TextMessage, websocket.BinaryMessage} {
				say(t, conn, kind, strings.Repeat("x", size))
				hear(t, conn, kind, strings.Repeat("x", size))
			}
		}
		// Replies to what came before the closing frame still arrive.
		for n := range 1000 {
			say(t, conn, websocket.TextMessage, fmt.Sprint(n))
		}
		say(t, conn, websocket.CloseMessage, string(websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")))
		for n := range 1000 {
			hear(t, conn, websocket.TextMessage, fmt.Sprint(n))
		}
		hearClose(t, conn, websocket.CloseNormalClosure)
		stopCleanly(t, agent)
		hearClose(t, bystander, websocket.CloseGoingAway)
	}
}

func TestWebSocketReplyIsBinaryIfEitherFlagIsTrue(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(answering(webSocketListener("json", ""), `
		define script mark script let $ws_server.binary = event[0]; let $binary = event[1]; event end;
		create script mark; select event from in into mark; select event from mark into out;`))
	conn := dialWebSocket(t, agent, nil)
	for flags, kind := range map[string]int{
		"[false,false]": websocket.TextMessage, "[false,true]": websocket.BinaryMessage,
		"[true,false]": websocket.BinaryMessage, "[true,true]": websocket.BinaryMessage,
	} {
		say(t, conn, websocket.TextMessage, flags)
		hear(t, conn, kind, flags)
	}
}

func TestWebSocketMetadataAndPing(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(webSocketListener("json", ""), `select $ from in into out;`))
	conn := dialWebSocket(t, agent, nil)
	say(t, conn, websocket.TextMessage, "1")
	say(t, conn, websocket.BinaryMessage, "2")
	conn.SetPongHandler(func(payload string) error { return fmt.Errorf("pong %s", payload) })
	say(t, conn, websocket.PingMessage, "hello")
	_, _, err := conn.ReadMessage()
	Same(t, fmt.Sprint(err), "pong hello")
	meta := fmt.Sprintf(`{"ws_server":{"tls":false,"peer":{"host":"127.0.0.1","port":%d}}`, conn.LocalAddr().(*net.TCPAddr).Port)
	Same(t, stopCleanly(t, agent).Stdout, meta+"}\n"+meta+`,"binary":true}`+"\n")
}

func TestWebSocketBroadcast(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(answering(webSocketListener("binary", ""), `define script forget script let $ws_server = null; let $binary = null; event end;
		create script forget; select event from in into forget; select event from forget into out;`))
	first, second := dialWebSocket(t, agent, nil), dialWebSocket(t, agent, nil)
	say(t, first, websocket.BinaryMessage, "text")
	say(t, first, websocket.BinaryMessage, "\xff")
	for _, conn := range []*websocket.Conn{first, second} {
		hear(t, conn, websocket.TextMessage, "text")
		hear(t, conn, websocket.BinaryMessage, "\xff")
	}
}

func TestWebSocketBadInput(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	agent := home.Serve(answering(webSocketListener("json", `, "max_message_size": "4KiB", "handshake_timeout": "1s"`), Passthrough))
	silent, plain := dial(t, "tcp", agent.Address("source")), dial(t, "tcp", agent.Address("source"))
	Send(t, plain, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
	Contains(t, readAll(t, plain), "400 Bad Request")

	conn := dialWebSocket(t, agent, nil)
	say(t, conn, websocket.TextMessage, `"`+strings.Repeat("x", 5000)+`"`)
	say(t, conn, websocket.TextMessage, "1")
	hear(t, conn, websocket.TextMessage, "1")
	awaitFault(t, home, "max_message_size")
	Send(t, conn.NetConn(), "\x81\x012") // a client must mask its frames
	hearClose(t, conn, websocket.CloseProtocolError)
	Same(t, readAll(t, silent), "")
}

func TestWebSocketMessagesAreValidatedAndFiltered(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(webSocketListener("json", ""), `
		define script shape script
		  match event of
		    case %{ present name, present keep } when type::is_string(event.name) and type::is_bool(event.keep) => emit event
		    default => drop
		  end
		end;
		create script shape as checked;
		select event from in into checked;
		select event from checked where event.keep into out;`))
	conn := dialWebSocket(t, agent, nil)
	for _, message := range []string{`{ "name": "a", "keep": false }`, `{"name": 1, "keep": true}`, `{"keep": true}`, "{ \"name\": \"b\", \"keep\": true }\n"} {
		say(t, conn, websocket.TextMessage, message)
	}
	agent.Stdout.AwaitLines(t, 1)
	if out := agent.Stop().Stdout; out != `{"name":"b","keep":true}`+"\n" {
		t.Errorf("got %q", out)
	}
}
