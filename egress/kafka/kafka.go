// Package kafka is the kafka_producer connector.
//
// A request of package deliver is buffered whole in franz-go and then flushed, one request at a
// time. The client retries within a request, idempotently. When it gives up on a record it gives up
// on all after it in that partition, so sending the failures again keeps the order.
package kafka

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/kafkaclient"
	"temblor/pipeline/event"
)

// Config configures a kafka_producer.
type Config struct {
	kafkaclient.Settings
	Topic   string        `config:"topic,required" doc:"The topic, unless an event names another."`
	Key     *string       `config:"key" doc:"The key of events that give none."`
	Timeout time.Duration `config:"timeout" doc:"How long one attempt may take before the brokers count as failing."`
	Batch   deliver.Batch `config:"batch" doc:"How many events are sent at once. Here the timeout is 10ms unless set."`
}

const doc = "Writes each event as a Kafka record. The metadata `$kafka_producer` may give its `topic`, `key` (string or binary), `headers`, " +
	"`partition` and `timestamp` (nanoseconds). Keys are hashed as librdkafka does; the option `partitioner` can choose Java's `murmur2`. " +
	"Order holds within a partition. Batches are compressed with snappy unless `compression.codec` says otherwise.\n\n" +
	"An event is acknowledged once all in-sync replicas have it, and writes are idempotent. A record that is too large, or for a topic or " +
	"partition of its own choosing that does not exist, is rejected alone; after any other failure events are held and sent again. " +
	"It is tested against kfake and librdkafka's kcat, and not against Apache Kafka itself. The tests of SASL have only franz-go at both ends; " +
	"outside them, librdkafka 2.14 has read back from kfake what was written under each mechanism."

// ProducerType returns the `kafka_producer` connector type.
func ProducerType() connector.Type {
	defaults := Config{Timeout: 10 * time.Second}
	return connector.Define(connector.Type{Name: "kafka_producer", Doc: doc}, defaults, func(c Config, env *connector.Env) (*connector.Connector, error) {
		if !validTopic(c.Topic) {
			return nil, config.Under(errTopic, "topic")
		}
		if c.Timeout <= 0 {
			return nil, config.Invalid("timeout", "it must be more than 0")
		}
		plan, err := c.Plan()
		if err != nil {
			return nil, err
		}
		p := &producer{Config: c, plan: plan, env: env}
		if c.Key != nil {
			p.key = append([]byte{}, *c.Key...)
		}
		return &connector.Connector{Sink: p, Resource: p, NewAddresser: func() connector.Addresser { return addresser{} }}, nil
	})
}

var errTopic = errors.New("a topic is 1 to 249 letters, digits, dots, hyphens and underscores")

func validTopic(name string) bool {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '-' && r != '_'
	}
	return name != "" && name != "." && name != ".." && len(name) < 250 && !strings.ContainsFunc(name, illegal)
}

// unset stands for a partition or a time that the event does not give.
const unset = -1

// addresser makes envelopes that are empty, or kafkaclient.Packed.
type addresser struct{}

func (addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	meta, _ := e.Meta.Get("kafka_producer")
	if meta.IsNull() {
		return dst, nil
	}
	if meta.Record() == nil {
		return dst, errors.New("`$kafka_producer` must be a record")
	}
	get := func(key string) value.Value {
		v, _ := meta.Record().Get(key)
		return v
	}
	topic, headers := get("topic"), get("headers")
	if !topic.IsNull() && !validTopic(topic.Str()) {
		return dst, fmt.Errorf("`$kafka_producer.topic`: %w", errTopic)
	}
	envelope, valid := appendOpaque(kafkaclient.Packed(dst).AppendText(topic.Str()), get("key"))
	if !valid {
		return dst, errors.New("`$kafka_producer.key` must be a string or binary")
	}
	partition, valid := scaled(get("partition"), 1)
	if !valid || partition > math.MaxInt32 {
		return dst, errors.New("`$kafka_producer.partition` must be an integer from 0")
	}
	milliseconds, valid := scaled(get("timestamp"), int64(time.Millisecond))
	if !valid {
		return dst, errors.New("`$kafka_producer.timestamp` must be nanoseconds since 1970")
	}
	envelope = envelope.AppendNumber(partition).AppendNumber(unset).AppendNumber(milliseconds)
	if valid = headers.IsNull() || headers.Record() != nil; headers.Record() != nil {
		for _, h := range headers.Record().Fields() {
			if envelope, valid = appendOpaque(envelope.AppendText(h.Key), h.Value); !valid {
				break
			}
		}
	}
	if !valid {
		return dst, errors.New("`$kafka_producer.headers` must be a record of strings or binaries")
	}
	return envelope, nil
}

func appendOpaque(envelope kafkaclient.Packed, v value.Value) (_ kafkaclient.Packed, valid bool) {
	if v.IsNull() {
		return envelope.AppendBytes(nil), true
	}
	return envelope.AppendText(v.Str()), v.Kind() == value.KindString || v.Kind() == value.KindBytes
}

func scaled(v value.Value, unit int64) (n int64, valid bool) {
	if v.Kind() != value.KindInt {
		return unset, v.IsNull()
	}
	return v.Int() / unit, v.Int() >= 0
}
