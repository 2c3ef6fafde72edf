package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/kafkaclient"
)

// mostRecords is the most in one request.
const mostRecords = 1 << 14

type producer struct {
	Config
	plan    *kafkaclient.Plan
	env     *connector.Env
	key     []byte
	options []kgo.Opt

	client *kgo.Client
	// stalled is for an attempt that cannot be given up, as its records may have been written.
	stalled connector.Trouble
	// unreachable is why the last connection failed, if it did.
	unreachable atomic.Pointer[error]
	turn        atomic.Uint32

	// The client borrows these until every record is answered, so they copy what the request lends.
	records    []kgo.Record
	headers    []kgo.RecordHeader
	data       []byte
	unanswered sync.WaitGroup
	mu         sync.Mutex
	failures   map[*kgo.Record]error
}

// Open implements connector.Resource.
func (p *producer) Open() (err error) {
	defaults := []kgo.Opt{kgo.RequiredAcks(kgo.AllISRAcks()), kgo.MetadataMinAge(250 * time.Millisecond)}
	if p.Options.Text("allow.auto.create.topics") != "false" {
		defaults = append(defaults, kgo.AllowAutoTopicCreation())
	}
	if p.options, err = p.plan.Load(defaults...); err != nil {
		return err
	}
	keyed := kafkaclient.CRC32()
	if strings.HasPrefix(p.Options.Text("partitioner"), "murmur2") {
		keyed = kgo.StickyKeyPartitioner(nil)
	}
	p.options = append(p.options, kgo.ManualFlushing(), kgo.MaxBufferedRecords(2*mostRecords), kgo.RecordPartitioner(partitioner{p, keyed}), kgo.WithHooks(p))
	return kgo.ValidateOpts(p.options...)
}

// Close implements connector.Resource.
func (p *producer) Close() error { return nil }

// Write implements connector.Sink.
func (p *producer) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) (err error) {
	if p.client, err = kgo.NewClient(p.options...); err != nil {
		return err
	}
	defer p.client.Close()
	p.failures = map[*kgo.Record]error{}
	p.stalled = connector.Trouble{
		Log: p.env.Log, SetProblem: out.SetProblem,
		Began: "cannot deliver; events are held until the brokers say whether they have them", Ended: "the brokers have answered",
	}
	if p.Batch.Timeout == nil {
		p.Batch.Timeout = new(p.Options.Duration("linger.ms", p.Options.Duration("queue.buffering.max.ms", 10*time.Millisecond)))
	}
	o := deliver.Options{Endpoints: []string{p.Brokers.String()}}
	p.Batch.Apply(&o)
	o.MaxMessages = min(cmp.Or(o.MaxMessages, mostRecords), mostRecords)
	deliver.Run(ctx, p.env, out, p, o)
	return nil
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (p *producer) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	p.unreachable.Store(&err)
}

func (p *producer) silence() error {
	silence := fmt.Errorf("there was no answer within %v (`timeout`)", p.Timeout)
	if cause := p.unreachable.Load(); cause != nil && *cause != nil {
		return fmt.Errorf("%w: %w", silence, *cause)
	}
	return silence
}

// Send implements deliver.Transport.
func (p *producer) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	p.prepare(r)
	p.turn.Add(1)
	// The client's own timeout would run from each record's timestamp, which an event may set.
	attempt, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	answered := p.answered
	p.unanswered.Add(len(p.records))
	for i := range p.records {
		p.client.Produce(attempt, &p.records[i], answered)
	}
	patience, giveUp := context.WithTimeout(ctx, p.Timeout+min(p.Timeout, time.Second))
	defer giveUp()
	if p.client.Flush(patience) != nil && ctx.Err() == nil {
		p.stalled.Set(p.silence())
		_ = p.client.Flush(ctx)
	}
	if ctx.Err() != nil {
		return deliver.Failed(ctx.Err()) // no request follows, so the client may keep the buffers
	}
	p.unanswered.Wait()
	p.stalled.Set(nil)
	return p.judge(r)
}

func (p *producer) prepare(r *deliver.Request) {
	if p.data == nil || cap(p.data) > 4*r.Size()+(1<<20) {
		p.data = make([]byte, 0, r.Size()) // never nil, which would make an empty payload a tombstone
	}
	p.records, p.headers, p.data = p.records[:0], p.headers[:0], p.data[:0]
	keep := func(b []byte) []byte {
		p.data = append(p.data, b...)
		return p.data[len(p.data)-len(b):]
	}
	now, topic := time.Now(), p.Topic
	for _, m := range r.Messages() {
		record := kgo.Record{Topic: p.Topic, Key: p.key, Value: keep(m.Payload), Partition: unset, Timestamp: now}
		if envelope := kafkaclient.Packed(keep(m.Envelope)); len(envelope) > 0 {
			name, key, partition, _, milliseconds := envelope.Bytes(), envelope.Bytes(), envelope.Number(), envelope.Number(), envelope.Number()
			if record.Partition = int32(partition); len(name) > 0 {
				if topic != string(name) {
					topic = string(name) // the client keeps it
				}
				record.Topic = topic
			}
			if key != nil {
				record.Key = key
			}
			if milliseconds != unset {
				record.Timestamp = time.UnixMilli(milliseconds)
			}
			first := len(p.headers)
			for len(envelope) > 0 {
				p.headers = append(p.headers, kgo.RecordHeader{Key: value.Borrow(envelope.Bytes()), Value: envelope.Bytes()})
			}
			record.Headers = p.headers[first:]
		}
		p.records = append(p.records, record)
	}
}

func (p *producer) answered(record *kgo.Record, err error) {
	if err != nil {
		p.fail(record, err)
	}
	p.unanswered.Done()
}

// fail keeps the first word on a record.
func (p *producer) fail(record *kgo.Record, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures[record] = cmp.Or(p.failures[record], err)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func (p *producer) judge(r *deliver.Request) (result deliver.Result) {
	if len(p.failures) == 0 {
		return result
	}
	defer clear(p.failures)
	absent := map[string]bool{}
	for i := range p.records {
		record := &p.records[i]
		err, verdict := p.failures[record], deliver.Retry
		switch {
		case err == nil:
			r.Accept(i, i+1)
			continue
		case record.Topic != p.Topic && isAny(err, kerr.UnknownTopicOrPartition, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed):
			absent[record.Topic] = true
			fallthrough
		case errors.Is(err, errPartition):
			r.Refuse(i, fmt.Errorf("topic %s: %w", record.Topic, err))
			continue
		case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
			verdict, err = deliver.TooLarge, fmt.Errorf("%w (see `message.max.bytes`, here and on the broker)", err)
		case isAny(err, kerr.InvalidRecord, kerr.InvalidTimestamp):
			verdict = deliver.Split
		case errors.Is(err, context.DeadlineExceeded):
			err = p.silence()
		}
		if result.Verdict != deliver.Retry {
			result = deliver.Result{Verdict: verdict, Cause: fmt.Errorf("topic %s: %w", record.Topic, err)}
		}
	}
	p.client.PurgeTopicsFromProducing(slices.Collect(maps.Keys(absent))...)
	return result
}

var errPartition = errors.New("there is no such partition")

// partitioner obeys an event's partition, else hashes its key, else gives a whole request to one
// partition, and the next to the next.
type partitioner struct {
	producer *producer
	keyed    kgo.Partitioner
}

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.producer, p.keyed.ForTopic(topic)}
}

type topicPartitioner struct {
	producer *producer
	keyed    kgo.TopicPartitioner
}

func (topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != unset || r.Key != nil
}

func (t topicPartitioner) Partition(r *kgo.Record, n int) int {
	switch {
	case r.Partition != unset:
		if int(r.Partition) >= n {
			t.producer.fail(r, errPartition)
		}
		return int(r.Partition)
	case r.Key != nil:
		return t.keyed.Partition(r, n)
	default:
		return int(t.producer.turn.Load() % uint32(n))
	}
}
