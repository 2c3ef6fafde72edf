// Package brokers tests the OTLP, Kafka and NATS connectors through the real binary.
package brokers

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

const (
	secret = "hunter2-correct-horse"
	// faults prints what the sink rejected.
	faults = `define connector screen from ` + Stdout + `; create connector screen;
		define pipeline faults pipeline select event.error from in into out; end; create pipeline faults;
		connect /connector/sink/err to /pipeline/faults; connect /pipeline/faults to /connector/screen;`
	quickly = `reconnect = {"retry": {"interval_ms": 20, "max_interval_ms": 100}}`
)

// with returns a connector for Relay. One that has no format of its own takes JSON.
func with(kind, settings string, args ...any) string {
	codec := `codec = "json", `
	if strings.HasPrefix(kind, "otel") {
		codec = ""
	}
	return fmt.Sprintf("%s with %s%s, config = {%s} end", kind, codec, quickly, fmt.Sprintf(settings, args...))
}

// scripted returns a query that runs a script on each event.
func scripted(script string) string {
	return "define script s script " + script + " end; create script s; select event from in into s; select event from s into out;"
}

// feed starts a flow into sink, and sends it lines of JSON.
func feed(t testing.TB, query, sink, lines string) *Process {
	t.Helper()
	agent := NewHome(t).Serve(Relay(Listener, query, sink, faults), "--grace", "2s")
	Send(t, agent.Dial("source"), lines)
	return agent
}

// addressed is a query for events that are {"meta": ..., "n": ...}.
func addressed(kind string) string {
	return scripted(fmt.Sprintf(`let $%s = event.meta.%[1]s; {"n": event.n}`, kind))
}

// failingOnce starts a flow whose sink fails the event with n of 5 when it first comes, and which prints each event.
func failingOnce(t *testing.T, source string) *Process {
	query := `define script s state {"seen": false} script
			let $cb = match event.n == 5 and not state.seen of case true => let state.seen = true; "fail" case _ => "ack" end; event
		end; create script s; select event from in into s; select event from s into out;`
	return NewHome(t).Serve(Relay(source, query, "cb", `define connector screen from `+Stdout+`; create connector screen;
		connect /pipeline/job to /connector/screen;`), "--debug-connectors", "--grace", "1s")
}

// watching is the statements of a flow that keep printing one of the source's counters.
func watching(counter string) string {
	return `define connector totals from metrics with config = {"interval": "50ms"} end; create connector totals;
		define connector screen from ` + Stdout + `; create connector screen;
		define pipeline watch pipeline select event.fields.` + counter + ` from in where event.tags.name == "source" into out; end; create pipeline watch;
		connect /connector/totals to /pipeline/watch; connect /pipeline/watch to /connector/screen;`
}

// latest returns the last line that an agent has printed.
func latest(t *testing.T, agent *Process) string {
	lines := agent.Stdout.AwaitLines(t, 1)
	return lines[len(lines)-1]
}

// distinct returns the lines of text in order, each once.
func distinct(text string) []string {
	return slices.Compact(slices.Sorted(strings.Lines(text)))
}

// awaitAll waits until the text has each line of want, in any order and any number of times.
func awaitAll(t *testing.T, got fmt.Stringer, want string) {
	t.Helper()
	lines := distinct(want)
	Eventually(t, "every event", func() bool { return slices.Equal(distinct(got.String()), lines) })
}

// stopDiscreet stops an agent, which must not have shown the secret.
func stopDiscreet(t *testing.T, agent *Process) {
	t.Helper()
	if r := agent.Stop(); strings.Contains(r.Stdout+r.Stderr, secret) {
		t.Errorf("the secret is shown:\n%s%s", r.Stdout, r.Stderr)
	}
}

// identity is a certificate for 127.0.0.1 that no system trusts.
var identity = sync.OnceValue(func() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
})

func serverTLS() *tls.Config { return &tls.Config{Certificates: []tls.Certificate{identity()}} }

// pemFile writes one block to a new file, and returns its path.
func pemFile(t testing.TB, kind string, content []byte) string {
	home := NewHome(t)
	home.Write("file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	return home.Path("file.pem")
}

func authority(t testing.TB) string { return pemFile(t, "CERTIFICATE", identity().Certificate[0]) }

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	const consumer, producer = `"brokers": ["127.0.0.1:1"], "topics": ["t"], "group_id": "g", `, `"brokers": ["127.0.0.1:1"], "topic": "t", `
	const server = `"url": "127.0.0.1:1", `
	for _, c := range []struct{ kind, settings, want string }{
		{"kafka_consumer", consumer + `"mode": "fast"`, "performance"},
		{"kafka_consumer", consumer + `"mode": {"custom": {"rdkafka_options": {"ssl.keystore.password": "` + secret + `"}}}`, "not supported"},
		{"kafka_consumer", consumer + `"rdkafka_options": {"security.protocol": "sasl_ssl"}`, "sasl.username"},
		{"kafka_producer", producer + `"rdkafka_options": {"acks": "1"}`, "always `all`"},
		{"kafka_producer", producer + `"rdkafka_options": {"transactional.id": "x"}`, "not supported"},
		{"kafka_producer", producer + `"rdkafka_options": {"ssl.ca.location": "ca.pem"}`, "security.protocol"},
		{"kafka_producer", `"brokers": ["127.0.0.1:1"], "topic": "a b"`, "a topic is"},
		{"nats", server + `"subject": "a..b"`, "one dot"},
		{"nats", server + `"subject": "a", "durable": "d"`, "for JetStream"},
		{"nats", server + `"subject": "a", "password": "p"`, "username"},
		{"otel_client", server + `"protocol": "udp"`, "grpc"},
		{"otel_client", server + `"resource": 1`, "expected a record"},
	} {
		home, flow := NewHome(t), Relay(Listener, Passthrough, with(c.kind, "%s", c.settings))
		if c.kind == "kafka_consumer" || c.kind == "nats" {
			flow = Relay(with(c.kind, "%s", c.settings), Passthrough, Stdout)
		}
		home.Write("main.troy", flow)
		if r := home.Run("", "run", "main.troy"); r.Status == 0 || !strings.Contains(r.Stderr, c.want) {
			t.Errorf("%s %s: status %d, and no %q in:\n%s", c.kind, c.settings, r.Status, c.want, r.Stderr)
		}
	}
}
