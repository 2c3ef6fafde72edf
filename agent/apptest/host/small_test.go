package host

import (
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

const null = "`null`"

func TestCrononome(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(configured("crononome", `"entries": [{"name": "a", "expr": "* * * * * *", "payload": {"x": [1]}},
		{"name": "past", "expr": "* * * * * * 1999"}, {"name": "b", "expr": "0/1 * * ? * Sun-Sat"}]`),
		`select [event.connector, event.id, event.trigger, $] from in into out;`, Stdout))
	Same(t, strings.Join(p.Stdout.AwaitLines(t, 3)[:3], "\n"), `["crononome",0,{"name":"a","payload":{"x":[1]}},{"crononome":{"trigger":"a"}}]
["crononome",1,{"name":"b"},{"crononome":{"trigger":"b"}}]
["crononome",2,{"name":"a","payload":{"x":[1]}},{"crononome":{"trigger":"a"}}]`)
}

func TestMetricsCountWhatNullDiscards(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(stdin, "select event from in where event.n < 7 into out;", null,
		`define connector own from `+configured("metrics", `"interval": "20ms"`)+`; create connector own;`,
		`define connector print from `+Stdout+`; create connector print; define pipeline show pipeline `+Passthrough+` end; create pipeline show;`,
		`connect /connector/own to /pipeline/show; connect /pipeline/show to /connector/print;`))
	Send(t, p.Stdin, Numbered(0, 10)+"broken\n")
	for _, c := range []struct {
		kind, name, port string
		count            float64
	}{
		{"connector", "main::source", "out", 10}, {"connector", "main::source", "err", 1}, {"connector", "main::sink", "in", 7},
		{"pipeline", "main::job", "in", 10}, {"pipeline", "main::job", "out", 7},
	} {
		awaitPoint(t, p, c.name+"/"+c.port, func(p point) bool {
			return p.Tags[c.kind] == c.name && p.Tags["port"] == c.port && p.Fields["count"] == c.count
		})
	}
	awaitPoint(t, p, "the filtered", func(p point) bool {
		return p.Measurement == "temblor_node" && p.Tags["name"] == "job" && p.Fields["filtered"] == 3 && p.Timestamp > 0
	})
}

func TestMetricsPassOnCustomOnes(t *testing.T) {
	t.Parallel()
	const custom = `{"measurement":"m","tags":{},"fields":{"v":1},"timestamp":5}`
	p := NewHome(t).Serve(ask(configured("metrics", `"interval": "1h"`)))
	Send(t, p.Stdin, "[{}, "+custom+"]\n"+`[{}, {"measurement": "m"}]`+"\n")
	Contains(t, strings.Join(p.Stdout.AwaitLines(t, 2), "\n"), custom, "a metric needs `tags`")
}

func benchLoop(query, settings string, args ...any) string {
	return strings.Replace(Relay(configured("bench", settings, args...), query, null), "to /connector/sink", "to /connector/source", 1)
}

func serveToEnd(t testing.TB, home *Home, flow string) string {
	t.Helper()
	r := home.Serve(flow).Wait()
	if r.Status != 0 {
		t.Fatalf("status %d", r.Status)
	}
	return r.Stdout
}

func TestBenchReports(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ query, settings, want string }{
		"all":      {Passthrough, `"iters": 300, "structured": true, "is_transactional": true`, `"count":3000,"bytes":21000,`},
		"filtered": {"select event from in where event.n < 2 into out;", `"iters": 3, "structured": true`, `"count":6,`},
		"chunks":   {Passthrough, `"iters": 2, "chunk_size": 3, "structured": true`, `"count":20,`},
		"timed":    {Passthrough, `"stop_after_secs": 1, "interval": "10ms"`, "Throughput (events): 0."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := NewHome(t)
			home.Write("in.json", Numbered(0, 10))
			Contains(t, serveToEnd(t, home, benchLoop(c.query, `"path": "in.json", %s`, c.settings)), c.want)
		})
	}
}

func TestBenchReplaysBase64(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Write("in", "MQ==\nWzJd\n")
	expect(t, home.Serve(Relay(configured("bench", `"source": "in", "iters": 2, "base64": true`), Passthrough, Stdout)), "1\n[2]\n1\n[2]\n")
}
