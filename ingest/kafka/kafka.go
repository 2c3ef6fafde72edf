// Package kafka is the kafka_consumer connector.
//
// Each assigned partition has a stream and a checkpoint.Tracker, whose position is all that is ever
// committed. One goroutine polls, and only when the source has room. Rebalances are held off while
// it hands over what it polled, so that no record reaches a partition's successor.
package kafka

import (
	"errors"
	"slices"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/kafkaclient"
)

// Config configures a kafka_consumer.
type Config struct {
	kafkaclient.Settings
	Topics      []string `config:"topics,required" doc:"The topics to read. One that begins with ^ is a regular expression."`
	Group       string   `config:"group_id,required" doc:"The consumer group, which keeps the offsets."`
	Mode        Mode     `config:"mode" doc:"\"performance\", {\"transactional\": {\"commit_interval\": ...}} or {\"custom\": {\"rdkafka_options\": {...}}}. Commits are a second apart unless set."`
	RetryFailed bool     `config:"retry_failed_events" doc:"Accepted for Tremor's sake: failed events are always read again."`
}

// Mode is the `mode` setting.
type Mode struct {
	Transactional struct {
		Interval *time.Duration `config:"commit_interval"`
	} `config:"transactional"`
	Custom struct {
		Options     kafkaclient.Options `config:"rdkafka_options"`
		RetryFailed bool                `config:"retry_failed_events"`
	} `config:"custom"`
}

// Bind implements config.Binder.
func (m *Mode) Bind(v value.Value) error {
	if v.Kind() == value.KindString {
		return config.OneOf("mode", v.Str(), "performance", "transactional")
	}
	if v.Record() != nil && v.Record().Len() != 1 {
		return errors.New("give one of `transactional` and `custom`")
	}
	type record Mode
	return config.Bind(v, (*record)(m))
}

const doc = "Reads Kafka topics as a member of a consumer group; a new group starts from the earliest offset. Order holds within a partition. " +
	"The metadata `$kafka_consumer` has `key` (binary or null), `headers` (binary values, or null), `topic`, `partition`, `offset` and " +
	"`timestamp` (nanoseconds). A record with no value gives no event.\n\n" +
	"In every mode an offset is committed only when all before it is delivered, and what fails is read again. So a crash can repeat " +
	"records and loses none. It is tested against kfake and librdkafka's kcat, and not against Apache Kafka itself."

// ConsumerType returns the `kafka_consumer` connector type.
func ConsumerType() connector.Type {
	return connector.Define(connector.Type{Name: "kafka_consumer", Doc: doc}, Config{}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		if len(c.Topics) == 0 || slices.Contains(c.Topics, "") {
			return nil, config.Invalid("topics", "name at least one topic")
		}
		if c.Group == "" {
			return nil, config.Invalid("group_id", "it is empty")
		}
		if _, err := subscription(c.Topics); err != nil {
			return nil, config.Under(err, "topics")
		}
		c.Options = slices.Concat(c.Options, c.Mode.Custom.Options.Under("mode", "custom"))
		plan, err := c.Plan()
		if err != nil {
			return nil, err
		}
		made := newConsumer(c, plan, env)
		if made.interval = c.Options.Duration("auto.commit.interval.ms", time.Second); c.Mode.Transactional.Interval != nil {
			made.interval = *c.Mode.Transactional.Interval
		}
		return &connector.Connector{Source: made, Resource: made, Acknowledges: true, Describe: describe}, nil
	})
}
