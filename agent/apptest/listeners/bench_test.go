package listeners

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	. "temblor/agent/apptest"
)

const (
	// A round is this many events, few enough for any UDP socket to hold.
	round = 100
	// lastOfRound prints a line for each round.
	lastOfRound = `select 1 from in where event.n == "00000099" into out;`
)

// measure times rounds of events through the agent, with at most ahead of them on their way.
func measure(b *testing.B, agent *Process, size, ahead int, send func()) {
	b.SetBytes(int64(size))
	b.ResetTimer()
	for sent := range b.N {
		for agent.Stdout.Count() < sent-ahead {
			time.Sleep(20 * time.Microsecond)
		}
		send()
	}
	agent.Stdout.AwaitLines(b, b.N)
	b.ReportMetric(float64(b.N*round)/b.Elapsed().Seconds(), "events/s")
}

func measureStream(b *testing.B, agent *Process, conn io.Writer) {
	text := padded(0, round)
	measure(b, agent, len(text), b.N, func() { Send(b, conn, text) })
}

func BenchmarkTCP(b *testing.B) {
	agent := NewHome(b).Serve(printing(Listener, lastOfRound))
	measureStream(b, agent, agent.Dial("source"))
}

func BenchmarkTLS(b *testing.B) {
	home := NewHome(b)
	client := certify(b, home)
	agent := home.Serve(printing(lines("tcp_server", withTLS), lastOfRound))
	measureStream(b, agent, tls.Client(agent.Dial("source"), client))
}

func BenchmarkUnix(b *testing.B) {
	home := NewHome(b)
	agent := home.Serve(printing(unixListener, lastOfRound))
	measureStream(b, agent, dial(b, "unix", home.Path("socket")))
}

func measureMessages(b *testing.B, agent *Process, ahead int, send func(message string)) {
	messages := strings.Fields(padded(0, round))
	measure(b, agent, round*paddedSize, ahead, func() {
		for _, message := range messages {
			send(message)
		}
	})
}

func BenchmarkUDP(b *testing.B) {
	agent := NewHome(b).Serve(printing(lines("udp_server", ""), lastOfRound))
	conn := dial(b, "udp", agent.Address("source"))
	limit, err := os.ReadFile("/proc/sys/net/core/rmem_max")
	Must(b, err)
	room, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	Must(b, err)
	measureMessages(b, agent, min(room, 8<<20)/(3*round*paddedSize), func(message string) { Send(b, conn, message) })
}

func BenchmarkWebSocket(b *testing.B) {
	agent := NewHome(b).Serve(printing(webSocketListener("json", ""), lastOfRound))
	conn := dialWebSocket(b, agent, nil)
	measureMessages(b, agent, b.N, func(message string) { say(b, conn, websocket.TextMessage, message) })
}

func measureRequests(b *testing.B, agent *Process, path, body string) {
	url := urlOf(agent) + path
	measure(b, agent, len(body), b.N, func() {
		response, err := http.Post(url, "application/json", strings.NewReader(body))
		Must(b, err)
		Must(b, response.Body.Close())
	})
}

func BenchmarkHTTP(b *testing.B) {
	measureRequests(b, NewHome(b).Serve(printing(httpListener(""), lastOfRound)), "/", padded(0, round))
}

func BenchmarkInflux(b *testing.B) {
	agent := NewHome(b).Serve(printing(`influxdb_server with config = {"url": ":0"} end`, `select 1 from in where event.measurement == "last" into out;`))
	measureRequests(b, agent, "/write", strings.Repeat("cpu,host=web-1,region=west idle=91.5,user=6.25,tasks=212i 1700000000000000000\n", round-1)+"last v=1\n")
}
