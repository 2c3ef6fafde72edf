//go:build integration

package brokers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	. "temblor/agent/apptest"
)

// run runs a tool to its end, and returns its output. from is the Debian package that has it.
func run(t *testing.T, from, stdin, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed; it is in %s", name, from)
	}
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, &complaints)
	}
	return string(out)
}

func (c *cluster) kcat(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	return run(t, "kcat", stdin, "kcat", append([]string{"-q", "-b", c.address}, args...)...)
}

// startShipped runs a file of configs/ as it is.
func startShipped(t *testing.T, home *Home, name string, env ...string) *Process {
	path, err := filepath.Abs(filepath.Join("..", "..", "..", "configs", name))
	Must(t, err)
	home.Env = env
	return home.Start("server", "run", "--no-api", path)
}

func TestIntegrationKafkaAgreesWithKcat(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 7)
	Must(t, c.CreateTopic("copy", 7, nil))
	var keyed strings.Builder
	for n := range 50 {
		fmt.Fprintf(&keyed, "key%d:%d\n", n, n)
	}
	c.kcat(t, keyed.String(), "-P", "-t", "t", "-K", ":", "-H", "from=kcat", "-z", "gzip")
	copying := scripted(`let $kafka_producer = patch $kafka_consumer of erase "partition"; update "topic" => "copy" end; event`)
	NewHome(t).Serve(Relay(c.consumer(""), copying, c.producer(`, "rdkafka_options": {"compression.type": "zstd"}`)))
	read := func(topic string) string {
		return strings.Join(distinct(c.kcat(t, "", "-C", "-t", topic, "-c", "50", "-f", `%k %s %h %T, partition %p\n`)), "")
	}
	Contains(t, read("t"), "key7 7 from=kcat")
	Same(t, read("copy"), read("t"))
}

func TestIntegrationFilesToKafka(t *testing.T) {
	t.Parallel()
	ship := func(c *cluster, env ...string) (*Home, *Process) {
		home := NewHome(t)
		home.Write("logs/a.log", Numbered(0, 1000))
		return home, startShipped(t, home, "files-kafka.troy", append(env, "LOG_FILES="+home.Path("logs/*.log"), "KAFKA_BROKERS="+c.address, "KAFKA_TOPIC=t")...)
	}
	open := newCluster(t, 3)
	home, _ := ship(open)
	for n, record := range strings.Split(strings.TrimSpace(open.kcat(t, "", "-C", "-t", "t", "-c", "1000")), "\n") {
		Contains(t, record, fmt.Sprintf(`"file":%q,"message":"{\"n\":%d}"}`, home.Path("logs/a.log"), n))
	}

	guarded := newCluster(t, 1, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", secret))
	_, agent := ship(guarded, "KAFKA_USER=ann", "KAFKA_PASSWORD="+secret)
	Eventually(t, "every line", func() bool { return guarded.PartitionInfo("t", 0).HighWatermark == 1000 })
	stopDiscreet(t, agent)
}

// The broker must allow topics to be made on first use.
func TestIntegrationARealKafkaBroker(t *testing.T) {
	t.Parallel()
	brokers, name := os.Getenv("TEMBLOR_TEST_KAFKA"), fmt.Sprint("temblor-test-", time.Now().UnixNano())
	if brokers == "" {
		t.Skip("set TEMBLOR_TEST_KAFKA to the address of a broker on which a topic may be made")
	}
	writer := feed(t, Passthrough, with("kafka_producer", `"brokers": %q, "topic": %q`, brokers, name), Numbered(0, 1000))
	flow := Relay(with("kafka_consumer", `"brokers": %q, "topics": [%q], "group_id": %[2]q`, brokers, name), Passthrough, Stdout)
	for from := 0; from < 2000; from += 1000 {
		reader := NewHome(t).Serve(flow)
		awaitAll(t, &reader.Stdout, Numbered(from, from+1000))
		reader.Stop()
		Send(t, writer.Dial("source"), Numbered(from+1000, from+2000))
	}
}

// officialCollector is otelpeer, collecting. Its first line is its addresses.
type officialCollector struct {
	Text
	addresses map[string]string
}

func collect(t *testing.T, peer string) *officialCollector {
	c, cmd := new(officialCollector), exec.Command(peer, "collect")
	cmd.Stdout, cmd.Stderr = &c.Text, os.Stderr
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	addresses := strings.Fields(c.AwaitLines(t, 1)[0])
	c.addresses = map[string]string{"grpc": addresses[0], "http": addresses[1]}
	return c
}

// compact removes the spaces that protobuf's JSON has at random.
func compact(text string) string { return strings.ReplaceAll(text, ", ", ",") }

func TestIntegrationOpenTelemetry(t *testing.T) {
	t.Parallel()
	peer := filepath.Join(t.TempDir(), "otelpeer")
	run(t, "golang", "", "go", "build", "-C", "testdata/otelpeer", "-o", peer, ".")

	for in, out := range map[string]string{"grpc": "http", "http": "grpc", "json": "grpc"} {
		t.Run("every field from "+in+" to "+out, func(t *testing.T) {
			collector := collect(t, peer)
			relay := NewHome(t).Serve(Relay(otelServer(""), Passthrough, otelClient(out, collector.addresses[out], `, "compression": "gzip"`)))
			sent := run(t, "", "", peer, "full", in, relay.Address("source"))
			got := strings.Join(collector.AwaitLines(t, 4)[1:], "\n") + "\n"
			Same(t, strings.ReplaceAll(got, ",", "\n"), strings.ReplaceAll(sent, ",", "\n"))
		})
	}

	for _, protocol := range []string{"grpc", "http"} {
		t.Run("the SDK over "+protocol, func(t *testing.T) {
			server := NewHome(t).Serve(Relay(otelServer(`, "metrics_as_points": true`), Passthrough, Stdout))
			run(t, "", "", peer, "sdk", protocol, server.Address("source"))
			Contains(t, server.Stop().Stdout, `"severity_number":13`, `"body":"out of stock"`, `"kind":1,"name":"checkout"`,
				`{"measurement":"sales","tags":{"service.name":"shop","lane":"7"},"fields":{"value":3}`, `"fields":{"count":2,"sum":2.5,"min":0.5,"max":2.0}`,
				`{"measurement":"wait_bucket","tags":{"service.name":"shop","le":"1"},"fields":{"value":1}`, `"le":"+Inf"},"fields":{"value":2}`)
		})

		t.Run("the journal over "+protocol, func(t *testing.T) {
			collector, home := collect(t, peer), NewHome(t)
			entry := "__REALTIME_TIMESTAMP=1700000000000001\n__MONOTONIC_TIMESTAMP=1\n_BOOT_ID=" + strings.Repeat("1", 32) + "\nMESSAGE=disk full\nPRIORITY=3\n_SYSTEMD_UNIT=db.service\n\n"
			home.Write("journal/keep", "")
			run(t, "systemd-journal-remote", entry, "/lib/systemd/systemd-journal-remote", "--output="+home.Path("journal/a.journal"), "-")
			startShipped(t, home, "journal-otlp.troy",
				"JOURNAL_DIR="+home.Path("journal"), "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+collector.addresses[protocol], "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
			Contains(t, compact(collector.AwaitLines(t, 2)[1]), `"timeUnixNano":"1700000000000001000"`, `"severityNumber":"SEVERITY_NUMBER_ERROR"`,
				`"body":{"stringValue":"disk full"}`, `{"key":"_SYSTEMD_UNIT","value":{"stringValue":"db.service"}}`, `{"key":"service.name","value":{"stringValue":"journal"}}`)
		})
	}

	t.Run("gRPC statuses", func(t *testing.T) {
		collector := collect(t, peer)
		client := feed(t, Passthrough, otelClient("grpc", collector.addresses["grpc"], `, "compression": "gzip", "batch": {"max_events": 1}`),
			`"throttle"`+"\n"+`"invalid"`+"\n"+`"partly"`+"\n"+`{"measurement":"m","tags":{"a":"b"},"fields":{"f":2},"timestamp":5}`+"\n")
		Contains(t, strings.Join(client.Stdout.AwaitLines(t, 2), "\n"), "INVALID_ARGUMENT: 100% wrong", "too old")
		got := collector.AwaitLines(t, 3)
		Contains(t, got[1], "throttle")
		Contains(t, compact(got[2]), `{"name":"m_f","gauge":{"dataPoints":[{"attributes":[{"key":"a","value":{"stringValue":"b"}}],"timeUnixNano":"5","asInt":"2"}]}}`)
	})
}
