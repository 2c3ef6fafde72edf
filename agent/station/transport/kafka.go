package transport

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"temblor/codec/config"
	"temblor/pipeline/connector/kafkaclient"
)

type kafkaSettings struct {
	kafkaclient.Settings
	Replicas  int           `config:"replicas" doc:"The topic's replication factor. The broker's default unless set."`
	Retention time.Duration `config:"retention" doc:"How long the topic keeps a payload. One that waits longer is lost, and its session fails."`
}

func defaultKafkaSettings() *kafkaSettings {
	return &kafkaSettings{Retention: 7 * 24 * time.Hour}
}

// Validate implements config.Validator.
func (s *kafkaSettings) Validate() error {
	switch {
	case s.Replicas < 0 || s.Replicas > math.MaxInt16:
		return config.Invalid("replicas", "must be from 1 to 32767")
	case s.Retention < time.Minute:
		return config.Invalid("retention", "must be at least a minute")
	}
	_, err := s.Plan()
	return err
}

func (s *kafkaSettings) open(pipe Pipe) (Transport, error) {
	plan, err := s.Plan()
	if err != nil {
		return nil, err
	}
	options, err := plan.Load(kgo.MetadataMinAge(250 * time.Millisecond))
	if err != nil {
		return nil, err
	}
	// A ticket promises that its payload is stored, whatever the user's options say.
	client, err := kgo.NewClient(append(options, kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return nil, err
	}
	return &kafka{settings: s, pipe: pipe, client: client}, nil
}

// kafka gives a pipe one topic, with as many partitions. A record's key is its session, and a
// ticket is its offset and a checksum, which tells if the log was cut and written again.
type kafka struct {
	settings *kafkaSettings
	pipe     Pipe
	client   *kgo.Client

	mu      sync.Mutex
	created bool
}

const kafkaTicketSize = 8 + 4

func (k *kafka) Put(ctx context.Context, lane Lane, payloads [][]byte) ([][]byte, error) {
	if err := k.create(ctx); err != nil {
		return nil, fmt.Errorf("creating the Kafka topic %s: %w", k.pipe.Name, err)
	}
	records := make([]*kgo.Record, len(payloads))
	for i, payload := range payloads {
		records[i] = &kgo.Record{Topic: k.pipe.Name, Partition: int32(lane.Partition), Key: []byte(lane.Session), Value: payload}
	}
	if err := k.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return nil, fmt.Errorf("producing to the Kafka topic %s: %w", k.pipe.Name, err)
	}
	tickets := make([][]byte, len(records))
	for i, r := range records {
		tickets[i] = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(r.Offset)), crc32.ChecksumIEEE(r.Value))
	}
	return tickets, nil
}

func (k *kafka) create(ctx context.Context) error {
	k.mu.Lock()
	created := k.created
	k.mu.Unlock()
	if created {
		return nil
	}
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = k.pipe.Name, int32(k.pipe.Partitions), -1
	if k.settings.Replicas > 0 {
		topic.ReplicationFactor = int16(k.settings.Replicas)
	}
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{
		{Name: "cleanup.policy", Value: new("delete")},
		{Name: "retention.bytes", Value: new("-1")},
		{Name: "retention.ms", Value: new(strconv.FormatInt(k.settings.Retention.Milliseconds(), 10))},
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		if t.ErrorCode != kerr.TopicAlreadyExists.Code {
			err = kerr.ErrorForCode(t.ErrorCode)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.created = err == nil
	return err
}

// Drop leaves it to the topic's retention, as sessions share the log.
func (*kafka) Drop(context.Context, string) error { return nil }

func (k *kafka) Destroy(ctx context.Context) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{k.pipe.Name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &k.pipe.Name}}
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		if t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			err = kerr.ErrorForCode(t.ErrorCode)
		}
	}
	return err
}

func (k *kafka) Close() { k.client.Close() }

func (k *kafka) Read(lane Lane) Reader { return &kafkaReader{kafka: k, lane: lane} }

// kafkaReader fetches at each ticket's offset, since tickets need not come in the log's order.
type kafkaReader struct {
	kafka   *kafka
	lane    Lane
	leader  *kgo.Broker // nil until looked up
	topicID [16]byte
	fetched map[int64][]byte // the session's part of the last fetch, by offset
}

func (r *kafkaReader) Get(ctx context.Context, ticket []byte) ([]byte, error) {
	if len(ticket) != kafkaTicketSize {
		return nil, errTicket
	}
	offset := int64(binary.BigEndian.Uint64(ticket))
	payload, ok := r.fetched[offset]
	var err error
	if !ok {
		err = r.fetch(ctx, offset)
		payload, ok = r.fetched[offset]
	}
	if err == nil && (!ok || crc32.ChecksumIEEE(payload) != binary.BigEndian.Uint32(ticket[8:])) {
		err = ErrLost
	}
	if err != nil {
		r.leader = nil
		return nil, fmt.Errorf("offset %d of partition %d of the Kafka topic %s: %w", offset, r.lane.Partition, r.kafka.pipe.Name, err)
	}
	delete(r.fetched, offset)
	return payload, nil
}

func (r *kafkaReader) findLeader(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.kafka.pipe.Name}}
	response, err := request.RequestWith(ctx, r.kafka.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if int(p.Partition) == r.lane.Partition && p.Leader >= 0 {
				r.leader, r.topicID = r.kafka.client.Broker(int(p.Leader)), topic.TopicID
				return nil
			}
		}
	}
	return errors.New("the partition has no leader")
}

func (r *kafkaReader) fetch(ctx context.Context, offset int64) error {
	if r.leader == nil {
		if err := r.findLeader(ctx); err != nil {
			return err
		}
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(r.lane.Partition), offset, 2*MaxPayload
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.kafka.pipe.Name, TopicID: r.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, r.leader)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errors.Join(errors.New("the broker left the partition out"), kerr.ErrorForCode(response.ErrorCode))
	}
	got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: r.kafka.pipe.Name, Partition: partition.Partition},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	switch {
	case errors.Is(got.Err, kerr.OffsetOutOfRange):
		return fmt.Errorf("%w; see the transport's `retention`", ErrLost)
	case got.Err != nil:
		return got.Err
	case len(got.Records) == 0:
		return errors.New("the leader does not serve it yet")
	}
	r.fetched = map[int64][]byte{}
	for _, record := range got.Records {
		if string(record.Key) == r.lane.Session {
			r.fetched[record.Offset] = record.Value
		}
	}
	return nil
}

func (*kafkaReader) Done()  {}
func (*kafkaReader) Close() {}
