package brokers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/twmb/franz-go/pkg/kfake"

	. "temblor/agent/apptest"
	"temblor/codec"
	"temblor/codec/otlp"
	"temblor/codec/value"
)

// Each operation is a round of this many events.
const round = 500

// lastOfRound prints a line for each round.
const lastOfRound = `select 1 from in where event.last into out;`

func rounds(n int) string {
	line := `{"level":"info","message":"` + strings.Repeat("x", 150) + `","last":`
	return strings.Repeat(strings.Repeat(line+"false}\n", round-1)+line+"true}\n", n)
}

func timed(b *testing.B, work func()) {
	b.SetBytes(int64(len(rounds(1))))
	b.ResetTimer()
	b.StartTimer()
	work()
	b.StopTimer()
	b.ReportMetric(float64(b.N*round)/b.Elapsed().Seconds(), "events/s")
}

// measureSink times the whole run of an agent that ships a file.
func measureSink(b *testing.B, sink string) {
	home := NewHome(b)
	home.Write("in.json", rounds(b.N))
	home.Write("main.troy", Relay(`file with codec = "json", preprocessors = ["separate"], config = {"path": "in.json", "mode": "read"} end`, Passthrough, sink))
	timed(b, func() {
		if r := home.Run("", "run", "main.troy"); r.Status != 0 || r.Stderr != "" {
			b.Fatalf("status %d: %s", r.Status, r.Stderr)
		}
	})
}

// measureSource times an agent from its start until it has read every round.
func measureSource(b *testing.B, source string) {
	timed(b, func() { NewHome(b).Serve(Relay(source, lastOfRound, Stdout)).Stdout.AwaitLines(b, b.N) })
}

func BenchmarkKafkaProducer(b *testing.B) {
	measureSink(b, newCluster(b, 1, kfake.BlackholeProduce()).producer(""))
}

func BenchmarkKafkaConsumer(b *testing.B) {
	c := newCluster(b, 1)
	c.fill(rounds(b.N))
	measureSource(b, c.consumer(""))
}

func BenchmarkNATSSink(b *testing.B) {
	measureSink(b, newBroker(b, server.Options{}).connector(`"subject": "a"`))
}

func BenchmarkJetStreamSink(b *testing.B) {
	broker, _ := newStream(b)
	measureSink(b, broker.connector(`"jetstream": true, "subject": "in.a"`))
}

func BenchmarkNATSSource(b *testing.B) {
	broker := newBroker(b, server.Options{})
	agent := broker.subscribed("a", Relay(broker.connector(`"subject": "a"`), lastOfRound, Stdout), "--memory-budget", "4GiB")
	lines := rounds(b.N)
	timed(b, func() {
		broker.publish("a", lines)
		agent.Stdout.AwaitLines(b, b.N)
	})
}

func BenchmarkJetStreamSource(b *testing.B) {
	broker, _ := newStream(b)
	sink := broker.connector(`"jetstream": true, "subject": "in.a"`)
	measureSink(b, sink)
	measureSource(b, broker.connector(`"jetstream": true, "stream": "S"`))
}

func BenchmarkOTLPClient(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer collector.Close()
	measureSink(b, otelClient("http", collector.URL, ""))
}

func BenchmarkOTLPServer(b *testing.B) {
	frame, err := otlp.Codec{Limits: codec.DefaultLimits(), Switches: otlp.AllSignals()}.NewEncoder().Encode(nil, value.String(rounds(1)[:180]))
	Must(b, err)
	_, _, record := otlp.Open(frame)
	request := string(otlp.AppendScopeHeader(nil, nil, round*len(record))) + strings.Repeat(string(record), round)
	agent := NewHome(b).Serve(Relay(otelServer(""), `select 1 from in into out;`, Stdout))
	timed(b, func() {
		for range b.N {
			Same(b, post(agent, "/v1/logs", "application/x-protobuf", request), "200 ")
		}
	})
}
