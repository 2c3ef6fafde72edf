package contract

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	. "temblor/agent/apptest"
)

const topic = "events"

// kafka starts a broker behind a door, and returns the test's own client of it.
func kafka(r *rig, options ...kgo.Opt) (*door, *kgo.Client) {
	d := newDoor(r, "tcp")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, topic),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return d, nil }))
	Must(r.t, err)
	r.t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(d.address), kgo.Dialer(d.dial))...)
	Must(r.t, err)
	r.t.Cleanup(client.Close)
	return d, client
}

func kafkaConsumer(r *rig) source {
	d, client := kafka(r, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchMaxBytes(128<<10))
	d.up()
	return source{
		connector: define("kafka_consumer", "string", `"brokers": [%q], "topics": [%q], "group_id": "g"`, d.address, topic),
		interrupt: func() { d.down(); d.up() },
		offer: func(events []string) error {
			var records []*kgo.Record
			for _, e := range events {
				records = append(records, kgo.StringRecord(e))
			}
			return client.ProduceSync(context.Background(), records...).FirstErr()
		},
	}
}

func kafkaProducer(r *rig) sink {
	d, client := kafka(r, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	arrived := new(Text)
	go func() {
		for r.t.Context().Err() == nil {
			client.PollFetches(r.t.Context()).EachRecord(func(record *kgo.Record) { _, _ = arrived.Write(record.Value) })
		}
	}()
	return sink{connector: define("kafka_producer", "string", `"brokers": [%q], "topic": %q, "timeout": "1s"`, d.address, topic), arrived: arrived, peer: d}
}

// natsBroker is a server behind a door, with the test's own client of it.
type natsBroker struct {
	*door
	server    *server.Server
	client    *nats.Conn
	connector string
}

func newNATS(r *rig, jetStream bool) natsBroker {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: jetStream, StoreDir: r.Path("nats")})
	Must(r.t, err)
	s.Start()
	r.t.Cleanup(s.Shutdown)
	d := newDoor(r, "tcp")
	forward := func(outer net.Conn) {
		defer outer.Close()
		if inner, err := s.InProcessConn(); err == nil {
			go func() { _, _ = io.Copy(inner, outer); _ = inner.Close() }()
			_, _ = io.Copy(outer, inner)
		}
	}
	go Accept(d, func(outer net.Conn) { go forward(outer) })
	client, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(Patience))
	Must(r.t, err)
	r.t.Cleanup(client.Close)
	if jetStream {
		streams, err := client.JetStream(nats.MaxWait(Patience))
		Must(r.t, err)
		_, err = streams.AddStream(&nats.StreamConfig{Name: topic, Storage: nats.MemoryStorage})
		Must(r.t, err)
	}
	return natsBroker{d, s, client, define("nats", "string", `"url": %q, "subject": %q, "jetstream": %v`, d.address, topic, jetStream)}
}

func natsSubscriber(jetStream bool) func(*rig) source {
	return func(r *rig) source {
		b := newNATS(r, jetStream)
		awaitInterest := func(wanted bool) {
			Eventually(r.t, "the subscription", func() bool { return jetStream || b.server.GlobalAccount().SubscriptionInterest(topic) == wanted })
		}
		b.up()
		return source{
			connector: b.connector, lossy: !jetStream, ready: func() { awaitInterest(true) },
			interrupt: func() { b.down(); awaitInterest(false); b.up(); awaitInterest(true) },
			offer: func(events []string) (err error) {
				for _, e := range events {
					err = errors.Join(err, b.client.Publish(topic, []byte(e)))
				}
				return err
			},
		}
	}
}

func natsPublisher(jetStream bool) func(*rig) sink {
	return func(r *rig) sink {
		b, arrived := newNATS(r, jetStream), new(Text)
		_, err := b.client.Subscribe(topic, func(m *nats.Msg) { _, _ = arrived.Write(m.Data) })
		Must(r.t, errors.Join(err, b.client.FlushTimeout(Patience)))
		return sink{connector: b.connector, arrived: arrived, peer: b}
	}
}
