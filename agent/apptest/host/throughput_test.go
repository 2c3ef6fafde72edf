package host

import (
	"fmt"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// throughput times new agents from their start until they have printed so many lines.
func throughput(b *testing.B, flow, input string, lines int) {
	b.Helper()
	for b.Loop() {
		p := NewHome(b).Serve(flow)
		Send(b, p.Stdin, input)
		Eventually(b, "the output", func() bool { return p.Stdout.Count() >= lines })
		p.Kill()
	}
	b.ReportMetric(float64(b.N*lines)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkJournald(b *testing.B) {
	const count = 50000
	home := NewHome(b)
	recordNumbers(b, home, "a", 0, count)
	throughput(b, Relay(configured("journald", `"directory": %q`, home.Path("journal")), Passthrough, Stdout), "", count)
}

func BenchmarkPrometheusScrape(b *testing.B) {
	const count = 200000
	server := target(b, page(strings.Repeat(`http_requests_total{code="200",handler="/api/v1/query",method="GET"} 1027`+"\n", count)))
	throughput(b, Relay(configured("prometheus_scrape", `"urls": [%q]`, server.URL), Passthrough, Stdout), "", count)
}

func BenchmarkHostMetrics(b *testing.B) {
	throughput(b, Relay(configured("host_metrics", `"interval": "1ms"`), Passthrough, Stdout), "", 2000)
}

func BenchmarkMetrics(b *testing.B) {
	benchmarkAnswers(b, configured("metrics", `"interval": "1h"`), `[{}, {"measurement":"m","tags":{},"fields":{"v":%d},"timestamp":5}]`)
}

func BenchmarkKVPut(b *testing.B) { benchmarkAnswers(b, "kv", `[{"kv": {"put": "%d"}}, "a value"]`) }

func BenchmarkDNSClient(b *testing.B) {
	address, _ := nameServer(b, "a.test. 600 A 192.0.2.1")
	benchmarkAnswers(b, configured("dns_client", `"server": %q`, address), `[{"dns": {"lookup": "a.test"}, "correlation": %d}, 0]`)
}

func benchmarkAnswers(b *testing.B, connector, request string) {
	const count = 100000
	var input strings.Builder
	for n := range count {
		fmt.Fprintf(&input, request+"\n", n)
	}
	throughput(b, ask(connector), input.String(), count)
}

func BenchmarkBench(b *testing.B) {
	home := NewHome(b)
	home.Write("in.json", Numbered(0, 1))
	serveToEnd(b, home, benchLoop(Passthrough, `"path": "in.json", "iters": %d`, b.N))
}

func BenchmarkNull(b *testing.B) {
	home := NewHome(b)
	home.Write("in.json", Numbered(0, 1))
	home.Write("main.troy", Relay(configured("bench", `"path": "in.json", "iters": %d`, b.N), Passthrough, null))
	if r := home.Run("", "run", "main.troy"); r.Status != 0 {
		b.Fatal(r.Stderr)
	}
}
