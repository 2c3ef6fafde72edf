package listeners

import (
	"net"
	"os"
	"testing"

	. "temblor/agent/apptest"
)

const unixListener = `unix_socket_server with codec = "json", preprocessors = ["separate"], postprocessors = ["separate"],
	config = {"path": "socket", "permissions": "=660", "linger": "10ms"} end`

func TestUnixSocketReplies(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	agent := home.Serve(answering(unixListener, `select [event, $unix_socket_server] from in into out;`))
	info, err := os.Stat(home.Path("socket"))
	if Must(t, err); info.Mode().Perm() != 0o660 {
		t.Errorf("the mode is %v", info.Mode())
	}
	first, second := dial(t, "unix", home.Path("socket")), dial(t, "unix", home.Path("socket"))
	Send(t, second, "2\n")
	expect(t, second, `[2,{"path":"socket","peer":2}]`+"\n")
	Send(t, first, "1")
	finishSending(t, first)
	Same(t, readAll(t, first), `[1,{"path":"socket","peer":1}]`+"\n")
	stopCleanly(t, agent)
	if _, err := os.Stat(home.Path("socket")); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestUnixSocketUnderBackpressure(t *testing.T) {
	t.Parallel()
	home, sink := NewHome(t), NewCollector(t)
	home.Serve(Relay(unixListener, Passthrough, sink.Sink()))
	conn := dial(t, "unix", home.Path("socket"))
	count, rest := sendUntilBlocked(t, conn)
	sink.Listen()
	Send(t, conn, rest)
	Must(t, conn.Close())
	sink.AwaitLines(t, count)
	Same(t, sink.String(), padded(0, count))
}

func TestUnixPathIsReplacedOnlyIfStale(t *testing.T) {
	t.Parallel()
	flow := printing(unixListener, Passthrough)
	refused := func(home *Home, why string) {
		t.Helper()
		home.Write("main.troy", flow)
		Contains(t, home.Run("", "server", "run", "--no-api", "main.troy").Stderr, why)
	}
	home := NewHome(t)
	home.Write("socket/precious", "kept")
	refused(home, "is not a socket")
	Same(t, home.Read("socket/precious"), "kept")

	home = NewHome(t)
	other, err := net.ListenUnix("unix", &net.UnixAddr{Name: home.Path("socket")})
	Must(t, err)
	refused(home, "in use")

	other.SetUnlinkOnClose(false)
	Must(t, other.Close())
	agent := home.Serve(flow)
	Send(t, dial(t, "unix", home.Path("socket")), "1\n")
	Same(t, stopCleanly(t, agent).Stdout, "1\n")
}
