//go:build integration

package transport_test

import (
	"fmt"
	"os/exec"
	"testing"

	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/transport"
)

func TestIntegrationAMQP(t *testing.T) {
	url := brokertest.StartRabbitMQ(t)
	for _, kind := range []string{"quorum", "classic"} {
		t.Run(kind, func(t *testing.T) { contract(t, "amqp", fmt.Sprintf(`{"url": %q, "queue_type": %q}`, url, kind)) })
	}
}

func TestIntegrationKcatReadsWhatKafkaCarries(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("it needs Debian's kcat")
	}
	brokers := brokertest.StartKafka(t)
	put(t, open(t, "kafka", kafkaAt(brokers), "topic"), transport.Lane{Session: "s", Partition: 1}, "one", "two")
	out, err := exec.CommandContext(t.Context(), "timeout", "30", "kcat", "-C", "-q", "-b", brokers, "-t", "topic", "-c", "2", "-f", `%p %o %k %s\n`).Output()
	if want := "1 0 s one\n1 1 s two\n"; err != nil || string(out) != want {
		t.Fatalf("kcat read %q, %v; want %q", out, err, want)
	}
}
