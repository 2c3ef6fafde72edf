//go:build integration

package stations_test

import (
	"testing"

	"temblor/agent/station/cluster/brokertest"
)

func TestIntegrationCrawlerOverAMQP(t *testing.T) {
	crawl(t, "amqp", amqpSettings(brokertest.StartRabbitMQ(t)))
}
