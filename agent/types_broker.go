package agent

import (
	"errors"

	kafkasink "temblor/egress/kafka"
	natssink "temblor/egress/nats"
	otelsink "temblor/egress/otel"
	kafkasource "temblor/ingest/kafka"
	natssource "temblor/ingest/nats"
	otelsource "temblor/ingest/otel"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/natsclient"
)

func brokerTypes() []connector.Type {
	return []connector.Type{kafkasource.ConsumerType(), kafkasink.ProducerType(), natsType(), otelsource.ServerType(), otelsink.ClientType()}
}

type natsConfig struct {
	natsclient.Connector
	natssource.SourceConfig
	natssink.SinkConfig
}

const natsDoc = "Subscribes to NATS subjects, and publishes to them. The metadata `$nats` of a message has its `subject`, its `headers` (arrays of " +
	"strings) and any `reply` subject; from JetStream, also `sequence`, `timestamp` and `deliveries`. An event to publish may give " +
	"`subject`, `headers` and `reply` in `$nats.publish`.\n\n" +
	"Core NATS keeps nothing: the source misses what is published while it is away, and drops and counts what arrives when it has been held " +
	"back for too long. The sink knows only that the server has read an event.\n\n" +
	"With `jetstream`, nothing is lost. The source acknowledges a message once it is delivered, and until then tells the server that it is " +
	"in hand. The sink waits for a stream to confirm each event. A retry can repeat one, unless it has a `Nats-Msg-Id` header."

func natsType() connector.Type {
	defaults := natsConfig{SinkConfig: natssink.DefaultSinkConfig()}
	return connector.Define(connector.Type{Name: "nats", Doc: natsDoc}, defaults, func(n natsConfig, env *connector.Env) (*connector.Connector, error) {
		if err := n.Check(); err != nil {
			return nil, err
		}
		var (
			c      connector.Connector
			halves natsHalves
			err    error
		)
		if env.Reads {
			halves[0], err = natssource.Source(n.Connector, n.SourceConfig, env, &c)
		}
		if env.Writes && err == nil {
			halves[1], err = natssink.Sink(n.Connector, n.SinkConfig, env, &c)
		}
		c.Resource = halves
		return &c, err
	})
}

// natsHalves is the source and the sink, of which either may be nil.
type natsHalves [2]connector.Resource

func (h natsHalves) Open() error  { return h.each(connector.Resource.Open) }
func (h natsHalves) Close() error { return h.each(connector.Resource.Close) }

func (h natsHalves) each(do func(connector.Resource) error) (err error) {
	for _, half := range h {
		if half != nil {
			err = errors.Join(err, do(half))
		}
	}
	return err
}
