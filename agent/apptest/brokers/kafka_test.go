package brokers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "temblor/agent/apptest"
)

// cluster has the topic `t`.
type cluster struct {
	*kfake.Cluster
	t       testing.TB
	address string
}

func newCluster(t testing.TB, partitions int32, options ...kfake.Opt) *cluster {
	t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t"), kfake.GroupMinSessionTimeout(100*time.Millisecond))...)
	Must(t, err)
	t.Cleanup(fake.Close)
	return &cluster{fake, t, fake.ListenAddrs()[0]}
}

// fill writes lines to the partitions in turn.
func (c *cluster) fill(lines string) {
	c.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.address), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	Must(c.t, err)
	defer client.Close()
	var records []*kgo.Record
	for line := range strings.Lines(lines) {
		records = append(records, kgo.StringRecord(strings.TrimSpace(line)))
	}
	Must(c.t, client.ProduceSync(c.t.Context(), records...).FirstErr())
}

// committed returns how many records the group `g` is past.
func (c *cluster) committed() (sum int64) {
	if group := c.GroupInfo("g"); group != nil {
		for _, commit := range group.Commits["t"] {
			sum += commit.Offset
		}
	}
	return sum
}

func (c *cluster) consumer(more string) string {
	return with("kafka_consumer", `"brokers": [%q], "topics": ["t"], "group_id": "g"%s`, c.address, more)
}

func (c *cluster) producer(more string) string {
	return with("kafka_producer", `"brokers": [%q], "topic": "t"%s`, c.address, more)
}

func (c *cluster) printing(query, more string) *Process {
	return NewHome(c.t).Serve(Relay(c.consumer(more), query, Stdout))
}

const eager = `, "mode": {"custom": {"rdkafka_options": {"auto.commit.interval.ms": 10, "session.timeout.ms": "1500", "heartbeat.interval.ms": 100}}}`

func TestKafkaCarriesMetadataBothWays(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	feed(t, addressed("kafka_producer"), c.producer(`, "key": "default"`),
		`{"n":0,"meta":{"kafka_producer":{"key":"k","partition":2,"timestamp":1500000000123000000,"headers":{"a":"b","none":null}}}}`+"\n"+
			`{"n":1,"meta":{"kafka_producer":{"partition":2,"timestamp":0}}}`+"\n")
	got := c.printing(`select [event.n, $kafka_consumer] from in into out;`, "").Stdout.AwaitLines(t, 2)
	Same(t, strings.Join(got, "\n"),
		`[0,{"key":"aw==","headers":{"a":"Yg==","none":null},"topic":"t","partition":2,"offset":0,"timestamp":1500000000123000000}]`+"\n"+
			`[1,{"key":"ZGVmYXVsdA==","headers":null,"topic":"t","partition":2,"offset":1,"timestamp":0}]`)
}

func TestKafkaCommitsOnlyWhatWasDelivered(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"performance": `, "mode": "performance"`, "custom": eager} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, collector := newCluster(t, 1), NewCollector(t)
			c.fill(Numbered(0, 1000))
			flow := Relay(c.consumer(mode), Passthrough, collector.Sink())
			agent := NewHome(t).Serve(flow, "--grace", "100ms")
			Eventually(t, "the starting point to be committed", func() bool { return c.GroupInfo("g") != nil && len(c.GroupInfo("g").Commits) > 0 })
			if agent.Stop(); c.committed() != 0 {
				t.Fatalf("%d records were committed and not delivered", c.committed())
			}
			collector.Listen()
			agent = NewHome(t).Serve(flow)
			collector.AwaitLines(t, 1000)
			if agent.Stop(); c.committed() != 1000 {
				t.Fatalf("%d records were committed at shutdown", c.committed())
			}
			c.fill(Numbered(1000, 1010))
			NewHome(t).Serve(flow)
			collector.AwaitLines(t, 1010)
			Same(t, collector.String(), Numbered(0, 1010))
		})
	}
}

func TestKafkaLosesNothingInACrash(t *testing.T) {
	t.Parallel()
	c, collector := newCluster(t, 4), NewCollector(t).Listen()
	c.fill(Numbered(0, 50000))
	flow := Relay(c.consumer(eager), Passthrough, collector.Sink())
	agent := NewHome(t).Serve(flow, "--memory-budget", "1MiB", "--max-event-size", "64KiB")
	collector.AwaitLines(t, 1)
	agent.Kill()
	again := NewHome(t).Serve(Relay(c.consumer(eager), Passthrough, Stdout))
	Eventually(t, "all to be committed", func() bool { return c.committed() == 50000 })
	Eventually(t, "every event", func() bool {
		before := collector.String()
		return len(distinct(before[:strings.LastIndexByte(before, '\n')+1]+again.Stdout.String())) == 50000
	})
}

func TestKafkaBacklogWaitsInKafka(t *testing.T) {
	t.Parallel()
	const records = 20000
	c, collector := newCluster(t, 2), NewCollector(t)
	c.fill(strings.Repeat(`"`+strings.Repeat("x", 500)+"\"\n", records))
	agent := NewHome(t).Serve(Relay(c.consumer(""), Passthrough, collector.Sink(), watching("lag")), "--memory-budget", "8MiB")
	Eventually(t, "the lag to show", func() bool {
		return latest(t, agent) == fmt.Sprint(records) || latest(t, agent) == fmt.Sprint(records/2)
	})
	collector.Listen().AwaitLines(t, records)
	Eventually(t, "the lag to go", func() bool { return latest(t, agent) == "0" })
}

func TestKafkaReadsAgainWhatFailed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.fill(Numbered(0, 10))
	agent := failingOnce(t, c.consumer(eager))
	Eventually(t, "all to be committed", func() bool { return c.committed() == 10 })
	Same(t, agent.Stop().Stdout, Numbered(0, 10)+Numbered(0, 10))
}

func TestKafkaRebalanceRepeatsNothing(t *testing.T) {
	t.Parallel()
	const lazy = `, "mode": {"transactional": {"commit_interval": "1h"}}, "rdkafka_options": {"heartbeat.interval.ms": 100, "fetch.wait.max.ms": 50}`
	c := newCluster(t, 4)
	c.fill(Numbered(0, 400))
	first := c.printing(Passthrough, lazy)
	first.Stdout.AwaitLines(t, 400)
	second := c.printing(Passthrough, lazy)
	Eventually(t, "the partitions to be shared", func() bool {
		group := c.GroupInfo("g")
		return len(group.Members) == 2 && group.State == "Stable" && group.NumAssigned() == 4 && c.committed() >= 200
	})
	c.fill(Numbered(400, 800))
	Eventually(t, "every event", func() bool { return first.Stdout.Count()+second.Stdout.Count() >= 800 })
	both := first.Stop().Stdout + second.Stop().Stdout
	if len(distinct(both)) != 800 || strings.Count(both, "\n") != 800 || second.Stdout.Count() == 0 {
		t.Errorf("%d events, %d of them distinct and %d from the second member", strings.Count(both, "\n"), len(distinct(both)), second.Stdout.Count())
	}
}

func TestKafkaRejectsBadRecordsAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	Must(t, c.CreateTopic("small", 1, map[string]string{"max.message.bytes": "1000"}))
	bad := fmt.Sprintf(`{"pad":%q}`+"\n"+`{"pad":%q,"to":{"topic":"small"}}`+"\n", strings.Repeat("x", 2<<20), strings.Repeat("x", 2000)) +
		`{"to":{"partition":7}}` + "\n" + `{"to":{"topic":"absent"}}` + "\n" + `{"to":{"key":1}}` + "\n"
	query := scripted(`match present event.` + "`to`" + ` of case true => let $kafka_producer = event["to"] case _ => null end; event`)
	agent := feed(t, query, c.producer(`, "rdkafka_options": {"compression.codec": "none"}`), Numbered(0, 50)+bad+Numbered(50, 100))
	rejected := strings.Join(agent.Stdout.AwaitLines(t, 5), "\n")
	Contains(t, rejected, "topic t: MESSAGE_TOO_LARGE", "topic small: MESSAGE_TOO_LARGE", "no such partition", "topic absent: UNKNOWN_TOPIC", "$kafka_producer.key")
	reader := c.printing(Passthrough, "")
	reader.Stdout.AwaitLines(t, 100)
	Same(t, reader.Stop().Stdout, Numbered(0, 100))
}

func TestKafkaProducerKeepsOrderThroughAnOutage(t *testing.T) {
	t.Parallel()
	for _, fault := range []*kerr.Error{kerr.NotEnoughReplicas, kerr.RequestTimedOut, kerr.TopicAuthorizationFailed} {
		t.Run(fault.Message, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1)
			outage := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: fault, Count: -1})
			agent := feed(t, Passthrough, c.producer(`, "timeout": "300ms", "batch": {"max_events": 700}`), Numbered(0, 5000))
			agent.AwaitLog("cannot deliver")
			outage.Remove()
			reader := c.printing(Passthrough, "")
			reader.Stdout.AwaitLines(t, 5000)
			Same(t, reader.Stop().Stdout, Numbered(0, 5000))
		})
	}
}

func TestKafkaWaitsForItsBrokers(t *testing.T) {
	t.Parallel()
	address := NewCollector(t).Address
	absent := &cluster{t: t, address: address}
	producer, consumer := feed(t, Passthrough, absent.producer(`, "timeout": "200ms"`), Numbered(0, 1)), absent.printing(Passthrough, "")
	producer.AwaitLog("cannot deliver.*refused")
	consumer.AwaitLog("cannot read.*refused")
	Contains(t, producer.Stop().Stderr, "undelivered")
	if r := consumer.Stop(); r.Status != 0 || strings.Count(r.Stderr, "cannot read") != 1 {
		t.Errorf("status %d:\n%s", r.Status, r.Stderr)
	}
}

func TestKafkaWaitsForItsTopic(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	Must(t, c.DeleteTopic("t"))
	consumer := c.printing(Passthrough, "")
	consumer.AwaitLog("cannot read.*topic t: UNKNOWN_TOPIC")
	Must(t, c.CreateTopic("t", 1, nil))
	c.fill(Numbered(0, 3))
	awaitAll(t, &consumer.Stdout, Numbered(0, 3))
	consumer.AwaitLog("reading again")
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			c, ca := newCluster(t, 1, kfake.TLS(serverTLS()), kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", secret)), authority(t)
			own := func(password string) string {
				return fmt.Sprintf(`, "tls": {"cafile": %q}, "sasl": {"mechanism": %q, "username": "ann", "password": %q}`, ca, mechanism, password)
			}
			translated := fmt.Sprintf(`, "rdkafka_options": {"security.protocol": "SASL_SSL", "ssl.ca.location": %q,
				"sasl.mechanisms": %q, "sasl.username": "ann", "sasl.password": %q}`, ca, mechanism, secret)
			producer, consumer := feed(t, Passthrough, c.producer(translated), Numbered(0, 10)), c.printing(Passthrough, own(secret))
			impostor, wary := c.printing(Passthrough, own(secret+"?")), c.printing(Passthrough, `, "tls": true`)
			awaitAll(t, &consumer.Stdout, Numbered(0, 10))
			impostor.AwaitLog("cannot read")
			wary.AwaitLog("cannot read.*certificate")
			for _, agent := range []*Process{producer, consumer, impostor} {
				stopDiscreet(t, agent)
			}
		})
	}
}
