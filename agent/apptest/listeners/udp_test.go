package listeners

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

func TestDatagramsArriveWhole(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(lines("udp_server", `, "buf_size": 1024`), Passthrough))
	conn := dial(t, "udp", agent.Address("source"))
	largest := `"` + strings.Repeat("x", 65507-2) + `"`
	for _, datagram := range []string{"1\n2", "", `{"cut`, "3", largest} {
		Send(t, conn, datagram)
	}
	agent.Stdout.AwaitLines(t, 4)
	Same(t, agent.Stdout.String(), "1\n2\n3\n"+largest+"\n")
}

func TestDatagramsAreAnsweredToTheirSenders(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"127.0.0.1", "::1"} {
		url := net.JoinHostPort(host, "0")
		probe, err := net.ListenPacket("udp", url)
		if err != nil {
			t.Logf("%s is not available", host)
			continue
		}
		Must(t, probe.Close())
		agent := NewHome(t).Serve(answering(`udp_server with codec = "json", config = {"url": "`+url+`"} end`,
			`select [event, $udp_server.peer.host, $udp_server.peer.port] from in into out;`))
		conns := []net.Conn{dial(t, "udp", agent.Address("source")), dial(t, "udp", agent.Address("source"))}
		freeze(t, agent) // so that they come in one batch
		for n := range 20 {
			Send(t, conns[n%2], strconv.Itoa(n))
		}
		agent.Signal(syscall.SIGCONT)
		for n := range 20 {
			expect(t, conns[n%2], fmt.Sprintf("[%d,%q,%d]", n, host, conns[n%2].LocalAddr().(*net.UDPAddr).Port))
		}
	}
}

func TestEveryDatagramIsDeliveredOrCounted(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(lines("udp_server", `, "receive_buffer": "64KiB"`), Passthrough))
	conn := dial(t, "udp", agent.Address("source"))
	freeze(t, agent)
	const sent = 2000
	for n := range sent {
		Send(t, conn, Numbered(n, n+1))
	}
	agent.Signal(syscall.SIGTERM)
	agent.Signal(syscall.SIGCONT)
	delivered := agent.Wait().Stdout
	dropped, err := strconv.Atoi(agent.AwaitLog(`dropping datagrams.* dropped=(\d+)`)[1])
	Must(t, err)
	Same(t, delivered, Numbered(0, sent-dropped))
}
