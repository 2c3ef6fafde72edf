package contract

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"
	"github.com/klauspost/compress/snappy"
	"github.com/miekg/dns"

	. "temblor/agent/apptest"
)

func sinks() []fixture[sink] {
	const (
		asRecord = `select {"message": event} from in into out;`
		asPoint  = `select {"measurement": "m", "tags": {"t": event}, "fields": {"value": 1}, "timestamp": 1} from in into out;`
	)
	local := except("it has no peer", reconnect)
	discards := except("it takes every event at once", backpressure, ack, reconnect)
	answers := local.and("it is done once it has answered, and a stalled branch gets the answer or a dead letter does", ack)
	return []fixture[sink]{
		{"bench", nil, except("it takes only the events of its own source", start, backpressure, ack, reconnect, drain)},
		{"cb", discarding("cb", withMeta(`let $cb = "ack"`)), discards},
		{"dns_client", dnsClient, answers},
		{"elastic", requesting("elastic", `"nodes": ["http://%s"], "index": "i"`, asRecord, bulkAnswer), nil},
		{"exit", discarding("exit", ""), discards},
		{"file", fileSink, discards},
		{"files", filesSink, answers},
		{"http_client", requesting("http_client", `"url": "http://%s"`, "", nil), nil},
		{"influxdb", requesting("influxdb", `"url": "http://%s", "database": "d"`, asPoint, nil), nil},
		{"kafka_producer", kafkaProducer, nil},
		{"kv", answering("kv", withMeta(`let $kv = {"put": "k"}; let $correlation = event`), "$correlation"), answers},
		{"loki", requesting("loki", `"url": "http://%s"`, "", nil), nil},
		{"metrics", answering(define("metrics", "", `"interval": "1h"`), asPoint, "event"), answers},
		{"nats", natsPublisher(false), nil},
		{"nats+jetstream", natsPublisher(true), nil},
		{"null", discarding("`null`", ""), discards},
		{"otel_client", requesting("otel_client", `"url": "http://%s"`, asRecord, grpcAnswer), nil},
		{"otel_client+http", requesting("otel_client", `"url": "http://%s", "protocol": "http"`, asRecord, nil), nil},
		{"prometheus_remote_write", requesting("prometheus_remote_write", `"url": "http://%s"`, asPoint, nil), nil},
		{"session", nil, except(sessionsOnly, start, backpressure, ack, reconnect, drain)},
		{"stdio", stdout, local},
		{"tcp_client", streaming("tcp_client", "tcp", "url"), nil},
		{"udp_client", udpClient, except("a datagram counts as delivered once it is sent", backpressure, ack, reconnect)},
		{"unix_socket_client", streaming("unix_socket_client", "unix", "path"), nil},
		{"wal", answering(define("wal", "", `"max_size": "1MiB"`), "", "event"), local.and("the sources' clause drains it, as what it takes may stay in it", drain)},
		{"ws_client", wsClient, nil},
	}
}

func withMeta(statements string) string {
	return `define script s script ` + statements + `; event end; create script s; select event from in into s; select event from s into out;`
}

func discarding(connector, query string) func(*rig) sink {
	return func(*rig) sink { return sink{connector: connector, query: query} }
}

type fileOf struct{ r *rig }

func (f fileOf) String() string { return f.r.Read("output") }

func fileSink(r *rig) sink {
	return sink{connector: define("file", "string", `"path": %q, "mode": "append"`, r.Path("output")), arrived: fileOf{r}}
}

func filesSink(r *rig) sink {
	query := withMeta(`let $files = {"path": "a"}; let $correlation = event`)
	return answering(define("files", "", `"root": %q`, r.Path("output")), query, "$correlation")(r)
}

// reader is a peer that is stalled until it is up, and then stays so.
type reader func()

func (read reader) up() { go read() }
func (reader) down()    {}

func stdout(r *rig) sink {
	read, write := r.pipe()
	r.stdout = write
	arrived := new(Text)
	return sink{connector: define("stdio", "string", ""), arrived: arrived, peer: reader(func() { _, _ = io.Copy(arrived, read) })}
}

func streaming(kind, network, key string) func(*rig) sink {
	return func(r *rig) sink {
		d, arrived := newDoor(r, network), new(Text)
		go Accept(d, func(conn net.Conn) { go arrived.Gather(conn) })
		return sink{connector: define(kind, "json", `%q: %q`, key, d.address), arrived: arrived, peer: d}
	}
}

// answering makes the reader of a connector's `out` port its peer.
func answering(connector, query, answer string) func(*rig) sink {
	return func(r *rig) sink {
		s := streaming("tcp_client", "tcp", "url")(r)
		s.more = fmt.Sprintf(`define connector reader from %s; create connector reader;
			define pipeline answers pipeline select %s from in into out; end; create pipeline answers;
			connect /connector/sink to /pipeline/answers; connect /pipeline/answers to /connector/reader;`, s.connector, answer)
		s.connector, s.query = connector, query
		return s
	}
}

func datagrams(r *rig) net.PacketConn {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	Must(r.t, err)
	r.t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func udpClient(r *rig) sink {
	socket, arrived := datagrams(r), new(Text)
	go func() { _, _ = io.Copy(arrived, socket.(net.Conn)) }()
	return sink{connector: define("udp_client", "string", `"url": %q`, socket.LocalAddr()), arrived: arrived}
}

func dnsClient(r *rig) sink {
	socket := datagrams(r)
	record, err := dns.NewRR("a.test. 3600 A 192.0.2.1")
	Must(r.t, err)
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			reply.Answer = []dns.RR{dns.Copy(record)}
			_ = w.WriteMsg(reply)
		}))
	}()
	query := withMeta(`let $dns = {"lookup": "a.test"}; let $correlation = event`)
	return answering(define("dns_client", "", `"server": %q`, socket.LocalAddr()), query, "$correlation")(r)
}

func wsClient(r *rig) sink {
	arrived := new(Text)
	d := wsDoor(r, func(conn *websocket.Conn) {
		for {
			_, message, err := conn.ReadMessage()
			if err != nil {
				return
			}
			_, _ = arrived.Write(message)
		}
	})
	return sink{connector: define("ws_client", "string", `"url": "ws://%s"`, d.address), arrived: arrived, peer: d}
}

// requesting is a sink over HTTP. Without answer, every request gets an empty 200.
func requesting(kind, settings, query string, answer func(w http.ResponseWriter, body []byte)) func(*rig) sink {
	return func(r *rig) sink {
		arrived := new(Text)
		d := httpDoor(r, func(w http.ResponseWriter, request *http.Request) {
			body, err := io.ReadAll(request.Body)
			if plain, notSnappy := snappy.Decode(nil, body); notSnappy == nil {
				body = plain
			}
			if err != nil {
				return
			}
			if _, _ = arrived.Write(body); answer != nil {
				answer(w, body)
			}
		})
		return sink{connector: define(kind, "", settings, d.address), query: query, arrived: arrived, peer: d}
	}
}

func bulkAnswer(w http.ResponseWriter, body []byte) {
	items := strings.Repeat(`{"index":{"status":201}},`, strings.Count(string(body), mark))
	_, _ = io.WriteString(w, `{"errors":false,"items":[`+strings.TrimSuffix(items, ",")+`]}`)
}

func grpcAnswer(w http.ResponseWriter, _ []byte) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = w.Write(make([]byte, 5)) // an empty message
	w.Header().Set("Grpc-Status", "0")
}
