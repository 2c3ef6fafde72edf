//go:build integration

package backends

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	. "temblor/agent/apptest"
)

func TestIntegrationPrometheus(t *testing.T) {
	t.Parallel()
	program, server := tool(t, "prometheus", "/usr/bin", "Debian package prometheus"), NewHome(t)
	address, _, _ := freeAddress(t)
	server.Write("prometheus.yml", "")
	startServer(t, server, program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address, "--web.enable-remote-write-receiver").
		awaitHealthy("http://" + address + "/-/ready")
	// query returns the value of an expression, or NaN unless there is just one.
	query := func(t *testing.T, expression string) float64 {
		type reply struct {
			Data struct {
				Result []struct{ Value [2]json.Number }
			}
		}
		found := decode[reply](t, call(t, "GET", "http://"+address+"/api/v1/query?query="+url.QueryEscape(expression), "")).Data.Result
		if len(found) != 1 {
			return math.NaN()
		}
		return decode[float64](t, string(found[0].Value[1]))
	}
	expect := func(t *testing.T, wanted map[string]float64) {
		t.Helper()
		for expression, want := range wanted {
			if got := query(t, expression); got != want {
				t.Errorf("%s is %v, want %v", expression, got, want)
			}
		}
	}

	t.Run("order", func(t *testing.T) {
		const count = 5000
		var input strings.Builder
		start := time.Now().Add(-time.Minute).UnixNano()
		for n := range count {
			const format = `{"measurement":"disk.io","tags":{"dev-name":"é","Zone":1},"fields":{"value":%d,"busy":true,"s":"x"},"timestamp":%d}` + "\n"
			if fmt.Fprintf(&input, format, n, start+int64(n)*1e6); n == count/2 {
				fmt.Fprintf(&input, format, -1, start-1e9)
			}
		}
		rejected := ship(t, input.String(), Passthrough, sink("prometheus_remote_write", `"url": "`+address+`", "batch": {"max_events": 300}`))
		expectRejected(t, rejected, "out of order")
		expect(t, map[string]float64{`count_over_time(disk_io{dev_name="é",Zone="1"}[5m])`: count, "disk_io": count - 1, "sum_over_time(disk_io_busy[5m])": count})
	})

	t.Run("shipped flow", func(t *testing.T) {
		home := NewHome(t)
		agent := serveShipped(t, home, "statsd-prometheus", "STATSD_LISTEN=127.0.0.1:0", "STATSD_INTERVAL_SECONDS=1", "REMOTE_WRITE_URL=http://"+address+"/api/v1/write")
		conn, err := net.Dial("udp", agent.Address("statsd"))
		Must(t, err)
		defer conn.Close()
		Send(t, conn, lines("web.jobs:2|c|@0.5|c:abc123|#url:a:80,canary", "web.jobs:1|c|#canary,url:a:80", "plain:3|c", "depth:10|g", "depth:+5|g", "depth:-1|g",
			"wait:100|ms|@0.25", "wait:100|ms", "wait:300|h", "users:ann|s", "users:bob|s", "users:ann|s"))
		Eventually(t, "idle series to be repeated", func() bool {
			return query(t, "count_over_time(depth[1m])") > 1 && query(t, "count_over_time(plain_total[1m])") > 1
		})
		expect(t, map[string]float64{
			`web_jobs_total{url="a:80",canary="true",job="statsd",instance!=""}`: 5, "plain_total": 3, "depth": 14,
			"wait_count": 6, "wait_sum": 800, `round(wait{quantile="0.5"}, 10)`: 100, "count(wait)": 3, "users": 2,
		})
		// Totals carry on from one interval to the next, and a shutdown sends the open one.
		Send(t, conn, lines("plain:4|c", "depth:+1|g", "wait:50|ms"))
		stopClean(t, home, agent)
		expect(t, map[string]float64{"plain_total": 7, "resets(plain_total[1m])": 0, "depth": 15, "wait_count": 7, "wait_sum": 850})
	})
}
