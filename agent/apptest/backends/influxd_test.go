//go:build integration

package backends

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// Debian's build and InfluxData's turn off usage reports by different keys.
const influxSettings = `
reporting-enabled = false
reporting-disabled = true
bind-address = %q
meta = {dir = "meta"}
data = {dir = "data", wal-dir = "wal"}
monitor = {store-enabled = false}
http = {bind-address = %q, log-enabled = false}
`

func TestIntegrationInfluxDB(t *testing.T) {
	t.Parallel()
	program, server := tool(t, "influxd", "/usr/bin", "Debian package influxdb"), NewHome(t)
	control, _, _ := freeAddress(t)
	address, _, _ := freeAddress(t)
	server.Write("influxdb.conf", fmt.Sprintf(influxSettings, control, address))
	startServer(t, server, program, "run", "-config", "influxdb.conf").awaitHealthy("http://" + address + "/ping")
	query := func(t *testing.T, database, text string) string {
		return call(t, "POST", "http://"+address+"/query?"+url.Values{"db": {database}, "epoch": {"ns"}, "q": {text}}.Encode(), "")
	}
	query(t, "", "CREATE DATABASE d; CREATE RETENTION POLICY day ON d DURATION 1d REPLICATION 1")
	to := func(more string) string { return sink("influxdb", `"url": "`+address+`", "database": "d"`+more) }

	t.Run("partial writes", func(t *testing.T) {
		conflicting := func(from int) (input string) {
			for n, v := range []string{"1.5", `"text"`, "2.5", "true", "3.5"} {
				input += fmt.Sprintf(`{"measurement":"c","fields":{"v":%s},"timestamp":%d}`+"\n", v, from+n)
			}
			return input
		}
		// The first conflicts within the request, and the second with what is stored.
		expectRejected(t, ship(t, conflicting(0), Passthrough, to(`, "concurrency": 1`)), `v="text"`, "v=true")
		expectRejected(t, ship(t, conflicting(5), Passthrough, to(`, "compression": "gzip"`)), "field type conflict", "field type conflict")
		Contains(t, query(t, "d", "SELECT v FROM c"), `"values":[[0,1.5],[2,2.5],[4,3.5],[5,1.5],[7,2.5],[9,3.5]]`)

		input := lines(`{"measurement":"r","fields":{"v":1}}`, `{"measurement":"r","fields":{"v":2},"timestamp":1}`)
		expectRejected(t, ship(t, input, Passthrough, to(`, "retention_policy": "day"`)), "beyond retention policy")
		Contains(t, query(t, "d", "SELECT count(v), sum(v) FROM day.r"), `"values":[[0,1,1]]`)
	})

	t.Run("awkward points", func(t *testing.T) {
		expectRejected(t, ship(t, lines(`{"v":"1","t":1}`, `{"v":"nan","t":2}`, `{"v":"2","t":3}`), parseFloats, to("")), "NaN")
		Contains(t, query(t, "d", "SELECT v FROM m"), `"values":[[1,1],[3,2]]`)

		const awkward = `select patch event of update "tags" => {"disk": "E:\\", "x": "a b,c"}; merge "fields" => {"s": "two\nlines"} end from in into out;`
		run(t, NewHome(t), "w u=7u 1700000000999999999\n", Relay(lineProtocolFile, awkward, to(`, "precision": "s"`)))
		Contains(t, query(t, "d", "SELECT * FROM w"), `"columns":["time","disk","s","u","x"],"values":[[1700000000000000000,"E:","two\nlines",7,"a b,c"]]`)
	})

	t.Run("shipped flow", func(t *testing.T) {
		home := NewHome(t)
		agent := serveShipped(t, home, "host-metrics-influxdb", "INFLUX_URL=http://"+address, "METRICS_INTERVAL=200ms")
		agent.AwaitLog("database not found")
		query(t, "", "CREATE DATABASE temblor")
		Eventually(t, "CPU figures", func() bool { return strings.Contains(query(t, "temblor", "SELECT usage_idle FROM cpu"), "values") })
		stopClean(t, home, agent)
		Contains(t, query(t, "temblor", "SHOW MEASUREMENTS"), `["cpu"]`, `["mem"]`, `["system"]`)
		Contains(t, query(t, "temblor", "SELECT total FROM mem WHERE total > 0 AND host != ''"), "values")
	})
}
