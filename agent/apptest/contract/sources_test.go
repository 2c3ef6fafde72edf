package contract

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gorilla/websocket"

	. "temblor/agent/apptest"
)

const sessionsOnly = "it does nothing outside a session, and the stations' tests cover it"

func sources() []fixture[source] {
	const unacknowledged = "its input has no acknowledgements"
	listener := except("each offer is a new connection", reconnect)
	local := except("it has no peer", reconnect)
	clock := local.and("it makes its own events", fail)
	return []fixture[source]{
		{"bench", once("bench", "string", `"iters": 1`), local.and(unacknowledged, fail)},
		{"cb", once("cb", "string", ""), local.and("it reports failures, and does not repeat them", fail, ack)},
		{"crononome", crononome, clock},
		{"file", once("file", "string", `"mode": "read"`), local.and(unacknowledged, fail)},
		{"host_metrics", ticking("host_metrics", `"interval": "5ms", "collectors": ["mem", "system"]`), clock},
		{"http_server", posting("http_server", "string", "/", func(events []string) string { return each("%s\n", events) }), listener},
		{"influxdb_server", posting("influxdb_server", "", "/write", func(events []string) string { return each("m v=%q\n", events) }), listener},
		{"journald", journald, nil},
		{"kafka_consumer", kafkaConsumer, nil},
		{"metrics", ticking("metrics", `"interval": "5ms"`), clock},
		{"metronome", ticking("metronome", `"interval": "1ms"`), clock},
		{"nats", natsSubscriber(false), except(unacknowledged, fail)},
		{"nats+jetstream", natsSubscriber(true), nil},
		{"null", nil, except("it ends at once", start, pause, backpressure, fail, ack, reconnect, drain)},
		{"otel_server", posting("otel_server", "", "/v1/metrics", gauges), listener},
		{"prometheus_scrape", scraped, except("a scrape cannot be repeated", fail)},
		{"session", nil, except(sessionsOnly, start, pause, backpressure, fail, ack, reconnect, drain)},
		{"stdio", stdin, local.and(unacknowledged, fail)},
		{"tail", tailed, nil},
		{"tcp_client", dialling("tcp_client", "tcp", "url"), except(unacknowledged, fail)},
		{"tcp_server", tcpServer, listener.and(unacknowledged, fail)},
		{"udp_server", udpServer, except("it has no connections", reconnect).and(unacknowledged, fail)},
		{"unix_socket_client", dialling("unix_socket_client", "unix", "path"), except(unacknowledged, fail)},
		{"unix_socket_server", unixServer, listener.and(unacknowledged, fail)},
		{"wal", queued, local},
		{"ws_client", wsDialling, except(unacknowledged, fail)},
		{"ws_server", wsServer, listener.and(unacknowledged, fail)},
	}
}

// anyPort is on a loopback address of its own, so that a sender that tries again finds no other listener there.
func anyPort(r *rig) string {
	host, _, _ := strings.Cut(FreeAddress(r.t), ":")
	return host + ":0"
}

func ticking(kind, settings string) func(*rig) source {
	return func(*rig) source { return source{connector: define(kind, "", "%s", settings)} }
}

func crononome(*rig) source {
	entry := fmt.Sprintf(`{"name": "a", "expr": "* * * * * *", "payload": %q},`, strings.Repeat("x", budget/16))
	return source{connector: define("crononome", "", `"entries": [%s]`, strings.TrimSuffix(strings.Repeat(entry, 4), ",")), beat: time.Second}
}

func scraped(r *rig) source {
	var scrapes atomic.Int64
	d := httpDoor(r, func(w http.ResponseWriter, _ *http.Request) {
		scrapes.Add(1)
		_, _ = io.WriteString(w, each("m{l=%q} 1\n", marked(0, few)))
	})
	d.up()
	return source{connector: define("prometheus_scrape", "", `"urls": [%q], "interval": "5ms"`, d.address), interrupt: func() {
		d.down()
		Eventually(r.t, "a problem", func() bool { return r.report("source").Problem != "" })
		before := scrapes.Load()
		d.up()
		Eventually(r.t, "a scrape", func() bool { return scrapes.Load() > before && r.report("source").Problem == "" })
	}}
}

func once(kind, codec, settings string) func(*rig) source {
	return func(r *rig) source {
		return source{connector: define(kind, codec, `"path": %q, %s`, r.Path("input"), settings), offer: r.appender("input"), finite: true}
	}
}

func stdin(r *rig) source {
	read, write := r.pipe()
	r.stdin = read
	return source{connector: define("stdio", "string", ""), offer: linesTo(write)}
}

func tailed(r *rig) source {
	offer := r.appender("input")
	return source{
		connector: define("tail", "", `"paths": [%q]`, r.Path("input")),
		offer:     func(events []string) error { return offer(events) },
		interrupt: func() {
			Must(r.t, os.Rename(r.Path("input"), r.Path("rotated")))
			offer = r.appender("input")
		},
	}
}

func queued(r *rig) source {
	return source{connector: define("wal", "", ""), offer: r.appender("input"), more: `
		define connector feed from ` + define("tail", "", `"paths": [%q]`, r.Path("input")) + `; create connector feed;
		define pipeline store pipeline ` + Passthrough + ` end; create pipeline store;
		connect /connector/feed to /pipeline/store; connect /pipeline/store to /connector/source;`}
}

func journald(r *rig) source {
	const recorder = "/lib/systemd/systemd-journal-remote"
	if _, err := exec.LookPath(recorder); err != nil {
		r.t.Skip(recorder + " is not installed (Debian: systemd-journal-remote)")
	}
	// The wrapper tells which process to end.
	r.Write("journalctl", "#!/bin/sh\necho $$ >"+r.Path("pid")+"\nexec journalctl \"$@\"\n")
	Must(r.t, errors.Join(os.Chmod(r.Path("journalctl"), 0o700), os.Mkdir(r.Path("journal"), 0o700)))
	var mu sync.Mutex
	var clock int
	record := func(events []string) error {
		mu.Lock()
		defer mu.Unlock()
		var entries strings.Builder
		for _, e := range events {
			clock++
			fmt.Fprintf(&entries, "__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%d\n_BOOT_ID=%032x\nMESSAGE=%s\n\n", 1700000000000000+clock, clock, 1, e)
		}
		cmd := exec.Command(recorder, "--compress=no", "--output="+r.Path("journal/a.journal"), "-")
		cmd.Stdin = strings.NewReader(entries.String())
		return cmd.Run()
	}
	Must(r.t, record(nil))
	return source{
		connector: define("journald", "", `"directory": %q, "journalctl": %q`, r.Path("journal"), r.Path("journalctl")), offer: record,
		interrupt: func() {
			var pid int
			_, err := fmt.Sscan(r.Read("pid"), &pid)
			Must(r.t, err)
			Must(r.t, syscall.Kill(pid, syscall.SIGKILL))
		},
	}
}

func writeTo(network, address string, messages ...string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, m := range messages {
		if _, err := io.WriteString(conn, m); err != nil {
			return err
		}
	}
	return nil
}

func tcpServer(r *rig) source {
	return source{connector: define("tcp_server", "string", `"url": %q`, anyPort(r)), offer: func(events []string) error {
		return writeTo("tcp", r.address(), each("%s\n", events))
	}}
}

func unixServer(r *rig) source {
	return source{connector: define("unix_socket_server", "string", `"path": %q`, r.Path("socket")), offer: func(events []string) error {
		return writeTo("unix", r.Path("socket"), each("%s\n", events))
	}}
}

func udpServer(r *rig) source {
	return source{connector: define("udp_server", "string", `"url": %q`, anyPort(r)), lossy: true, offer: func(events []string) error {
		return writeTo("udp", r.address(), events...)
	}}
}

func wsServer(r *rig) source {
	return source{connector: define("ws_server", "string", `"url": %q`, anyPort(r)), offer: func(events []string) error {
		conn, response, err := new(websocket.Dialer).Dial("ws://"+r.address(), nil)
		if err != nil {
			return err
		}
		defer conn.Close()
		return errors.Join(response.Body.Close(), writeMessages(conn, events))
	}}
}

func writeMessages(conn *websocket.Conn, events []string) error {
	for _, e := range events {
		if err := conn.WriteMessage(websocket.TextMessage, []byte(e)); err != nil {
			return err
		}
	}
	return nil
}

func gauges(events []string) string {
	points := each(`{"asInt":"1","timeUnixNano":"1","attributes":[{"key":"k","value":{"stringValue":%q}}]},`, events)
	return `{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"m","gauge":{"dataPoints":[` + strings.TrimSuffix(points, ",") + `]}}]}]}]}`
}

func posting(kind, codec, path string, body func([]string) string) func(*rig) source {
	return func(r *rig) source {
		connector := define(kind, codec, `"url": %q`, anyPort(r))
		switch kind {
		case "otel_server":
			connector = define(kind, codec, `"url": %q, "metrics_as_points": true`, anyPort(r))
		case "http_server":
			connector = strings.Replace(connector, "with", `with preprocessors = ["separate"],`, 1)
		}
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		return source{connector: connector, offer: func(events []string) error {
			response, err := client.Post("http://"+r.address()+path, "application/json", strings.NewReader(body(events)))
			if err != nil {
				return err
			}
			if response.Body.Close(); response.StatusCode/100 != 2 {
				return errors.New(response.Status)
			}
			return nil
		}}
	}
}

// caller is the server's side of the latest connection that a client has made.
type caller struct {
	mu   sync.Mutex
	send func([]string) error
}

func (c *caller) set(send func([]string) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send = send
}

func (c *caller) source(connector string, d *door) source {
	d.up()
	return source{connector: connector, interrupt: func() { d.down(); d.up() }, offer: func(events []string) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.send == nil {
			return net.ErrClosed
		}
		return c.send(events)
	}}
}

func dialling(kind, network, key string) func(*rig) source {
	return func(r *rig) source {
		d, c := newDoor(r, network), new(caller)
		go Accept(d, func(conn net.Conn) { c.set(linesTo(conn)) })
		return c.source(define(kind, "string", `%q: %q`, key, d.address), d)
	}
}

func wsDoor(r *rig, serve func(*websocket.Conn)) *door {
	return httpDoor(r, func(w http.ResponseWriter, request *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, request, nil); err == nil {
			defer conn.Close()
			serve(conn)
		}
	})
}

func wsDialling(r *rig) source {
	c := new(caller)
	d := wsDoor(r, func(conn *websocket.Conn) {
		c.set(func(events []string) error { return writeMessages(conn, events) })
		_, _, _ = conn.ReadMessage() // answers the close
	})
	return c.source(define("ws_client", "string", `"url": "ws://%s"`, d.address), d)
}
