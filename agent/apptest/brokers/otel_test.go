package brokers

import (
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	. "temblor/agent/apptest"
)

const (
	// bodies prints the body of each log record.
	bodies = `define script s script
			for event.logs[0].instrumentation_library_logs[0].logs of case (i, l) => l.body end
		end; create script s; select event from in into s; select event from s into out;`
	oneLog = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"hello"}}]}]}]}`
)

func otelServer(more string) string { return with("otel_server", `"url": "127.0.0.1:0"%s`, more) }

func otelClient(protocol, address, more string) string {
	return with("otel_client", `"url": %q, "protocol": %q%s`, address, protocol, more)
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

// post returns the status and the body of the answer.
func post(agent *Process, path, mediaType, body string) string {
	response, err := http.Post("http://"+agent.Address("source")+path, mediaType, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func TestOTLPCarriesPointsAndLogsOverTLS(t *testing.T) {
	t.Parallel()
	key, err := x509.MarshalPKCS8PrivateKey(identity().PrivateKey)
	Must(t, err)
	eachProtocol(t, func(t *testing.T, protocol string) {
		auth, trust := fmt.Sprintf(`, "auth": {"bearer": %q}`, secret), fmt.Sprintf(`, "tls": {"cafile": %q}`, authority(t))
		secured := fmt.Sprintf(`, "metrics_as_points": true, "tls": {"cert": %q, "key": %q}`, authority(t), pemFile(t, "PRIVATE KEY", key))
		server := NewHome(t).Serve(Relay(otelServer(auth+secured), Passthrough, Stdout))
		url := "https://" + server.Address("source")
		client := feed(t, Passthrough, otelClient(protocol, url, auth+trust+`, "compression": "gzip", "resource": {"site": "x"}`),
			`{"measurement":"cpu","tags":{"core":"0"},"fields":{"value":1.5,"busy":true},"timestamp":7}`+"\n"+`{"msg":"hello","severity":"err","app":"a"}`+"\n")
		Contains(t, strings.Join(server.Stdout.AwaitLines(t, 3), "\n"),
			`{"measurement":"cpu","tags":{"site":"x","core":"0"},"fields":{"value":1.5},"timestamp":7}`, `"measurement":"cpu_busy"`,
			`"severity_number":17,"severity_text":"err"`, `"attributes":{"app":"a"},"dropped_attributes_count":0,"body":"hello","observed_time_unix_nano":1`)
		impostor := feed(t, Passthrough, otelClient(protocol, url, trust+`, "headers": {"Authorization": "Bearer `+secret+`?"}`), "1\n")
		impostor.AwaitLog("cannot deliver.*credentials are missing or wrong")
		feed(t, Passthrough, otelClient(protocol, url, auth), "1\n").AwaitLog("cannot deliver.*certificate")
		for _, agent := range []*Process{client, impostor, server} {
			stopDiscreet(t, agent)
		}
	})
}

func TestOTLPClientHoldsEventsThroughARestart(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		down := NewCollector(t)
		server := NewHome(t).Serve(Relay(otelServer(""), bodies, down.Sink()), "--grace", "100ms")
		address := server.Address("source")
		client := feed(t, Passthrough, otelClient(protocol, address, `, "batch": {"max_events": 3, "timeout": "1h"}`), "1\n2\n3\n")
		server.AwaitLog("cannot deliver")
		server.Stop()
		client.AwaitLog("cannot deliver")
		server = NewHome(t).Serve(Relay(with("otel_server", `"url": %q`, address), bodies, Stdout))
		Same(t, server.Stdout.AwaitLines(t, 1)[0], "[1,2,3]")
	})
}

func TestOTLPClientRejectsBadEventsAlone(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, protocol string) {
		server := NewHome(t).Serve(Relay(otelServer(`, "max_body_size": 1000`), bodies, Stdout))
		client := feed(t, Passthrough, otelClient(protocol, server.Address("source"), `, "metrics": false, "batch": {"timeout": "10ms"}`),
			"1\n\""+strings.Repeat("x", 2000)+"\"\n"+`{"trace":[{"instrumentation_library_spans":[{"spans":[{"span_id":"zz"}]}]}]}`+"\n"+
				`{"measurement":"m","fields":{"value":1}}`+"\n2\n")
		Contains(t, strings.Join(client.Stdout.AwaitLines(t, 3), "\n"), "max_body_size", "spans[0].span_id: expected an id of 16", "`metrics`, which is turned off")
		awaitAll(t, &server.Stdout, "[1]\n[2]\n")
	})
}

func TestOTLPServerAnswersOnlyAfterDelivery(t *testing.T) {
	t.Parallel()
	collector := NewCollector(t)
	server, answer := NewHome(t).Serve(Relay(otelServer(""), bodies, collector.Sink())), make(chan string, 1)
	go func() { answer <- post(server, "/v1/logs", "application/json", oneLog) }()
	if server.AwaitLog("cannot deliver"); len(answer) > 0 {
		t.Fatalf("answered too soon: %s", <-answer)
	}
	collector.Listen()
	Same(t, <-answer, "200 {}")
	Same(t, collector.AwaitLines(t, 1)[0], `["hello"]`)
}

func TestOTLPServerRefusesBadRequests(t *testing.T) {
	t.Parallel()
	server := NewHome(t).Serve(Relay(otelServer(`, "trace": false`), bodies, Stdout), "--max-event-size", "4KiB")
	for _, c := range []struct{ path, mediaType, body, status, want string }{
		{"/v1/logs", "application/json", `{"resourceLogs":[{"scopeLogs":7}]}`, "400 ", "at resourceLogs[0].scopeLogs: expected an array"},
		{"/v1/logs", "application/json", `{`, "400 ", "unable to parse"},
		{"/v1/logs", "application/x-protobuf", "\x0a\x05ab", "400 ", "not valid protobuf"},
		{"/v1/logs", "application/x-protobuf", strings.Repeat("\x0a\x00", 4000), "413 ", "--max-event-size"},
		{"/v1/metrics", "application/x-protobuf", "\x0a\x06\x12\x04\x12\x02\x7a\x00", "400 ", "metrics[0].(field 15): there is no such kind of metric"},
		{"/v1/logs", "text/plain", "hello", "415 ", "Content-Type"},
		{"/v1/traces", "application/json", "{}", "404 ", "turned off"},
		{"/", "application/json", "{}", "404 ", "/v1/logs"},
		{"/v1/logs", "application/json", "{}", "200 ", "{}"},
		{"/v1/logs", "application/json; charset=utf-8", oneLog, "200 ", "{}"},
	} {
		Contains(t, post(server, c.path, c.mediaType, c.body), c.status, c.want)
	}
	Same(t, server.Stop().Stdout, `["hello"]`+"\n")
}

func TestOTLPClientDoesNotRepeatAPartialSuccess(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/otlp/v1/logs" {
			w.Header().Set("Content-Type", "application/x-protobuf")
			_, _ = io.WriteString(w, "\x0a\x0b\x08\x01\x12\x07too old")
		}
	}))
	defer collector.Close()
	client := feed(t, Passthrough, otelClient("http", collector.URL+"/otlp", `, "batch": {"max_events": 2, "timeout": "1h"}`), "1\n2\n3\n")
	client.AwaitLog("counted as dropped.*too old")
	if Contains(t, client.Stop().Stdout, "refused 1 of a request's items"); requests.Load() != 2 {
		t.Errorf("%d requests", requests.Load())
	}
}
