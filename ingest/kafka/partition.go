package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
	"temblor/pipeline/event"
)

const (
	// handOver is how long a rebalance waits for what is in flight. The next owner repeats the rest.
	handOver      = 5 * time.Second
	commitTimeout = 10 * time.Second
)

type partitionID struct {
	topic  string
	number int32
}

type offsets map[string]map[int32]kgo.EpochOffset

func (o offsets) set(id partitionID, at kgo.EpochOffset) {
	if o[id.topic] == nil {
		o[id.topic] = map[int32]kgo.EpochOffset{}
	}
	o[id.topic][id.number] = at
}

// partition is one tenure of a partition, from its first record until it is revoked.
type partition struct {
	partitionID
	consumer *consumer
	stream   *connector.Stream
	tracker  *checkpoint.Tracker[kgo.EpochOffset]
	settled  chan struct{}
	// These two belong to the holder of consumer.committing. committed starts below any offset, so
	// that the starting point is committed too: `latest` would otherwise skip what was in flight.
	committed int64
	released  bool

	mu       sync.Mutex
	end, lag int64
}

func (c *consumer) partition(id partitionID, first int64) *partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.partitions[id]; p != nil {
		return p
	}
	p := &partition{partitionID: id, consumer: c, settled: make(chan struct{}, 1), committed: -1}
	number := strconv.Itoa(int(id.number))
	p.stream = c.in.Open(connector.StreamOptions{
		Name: id.topic + "/" + number, Sole: true, // a fetch cannot wait for one partition
		Origin: event.Origin{Scheme: "tremor-kafka", Host: c.Brokers[0].Host, Port: c.Brokers[0].Port, Path: []string{id.topic, number}},
	})
	p.tracker = checkpoint.NewTracker(kgo.EpochOffset{Epoch: -1, Offset: first}, p.changed)
	c.partitions[id] = p
	nudge(c.advanced)
	return p
}

func (c *consumer) assigned() []*partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.partitions))
}

func nudge(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// take hands the records to the flow, and returns their size.
func (p *partition) take(fetched kgo.FetchPartition) (bytes int) {
	c := p.consumer
	p.measure(fetched.HighWatermark)
	p.tracker.Track(func(ack *event.Ack) kgo.EpochOffset {
		p.stream.Track(ack)
		for _, r := range fetched.Records {
			if len(r.Value) > 0 && !r.Attrs.IsControl() {
				c.note = appendNote(c.note[:0], r)
				p.stream.Annotate(nil, c.note)
				p.stream.Message(r.Value)
				bytes += len(r.Value) + len(c.note)
			}
		}
		p.stream.Flush()
		last := fetched.Records[len(fetched.Records)-1]
		return kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
	})
	return bytes
}

func (p *partition) changed(failed bool) {
	c := p.consumer
	p.measure(0)
	nudge(p.settled)
	nudge(c.advanced)
	if !failed {
		c.progressed.Store(true)
		return
	}
	c.failed.Store(true)
	(*c.interrupt.Load())()
}

// measure keeps the partition's part of the lag. end is the partition's, or 0 if there is no news
// of it, or negative once the partition is another's.
func (p *partition) measure(end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end >= 0 {
		p.end = cmp.Or(end, p.end)
	}
	lag := max(0, p.end-p.tracker.Position().Offset)
	p.consumer.env.Counters.Lag.Add(lag - p.lag)
	p.lag = lag
}

func (c *consumer) commitAsDelivered(ctx context.Context) {
	for {
		select {
		case <-c.advanced:
		case <-ctx.Done():
			return
		}
		pause := c.interval
		err := c.commit(ctx, c.assigned())
		if c.health.committed(err); err != nil {
			pause = max(pause, time.Second)
			nudge(c.advanced)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// commit tells the group how far the partitions have been delivered.
func (c *consumer) commit(ctx context.Context, partitions []*partition) (err error) {
	c.committing.Lock()
	defer c.committing.Unlock()
	due, owners := offsets{}, map[partitionID]*partition{}
	for _, p := range partitions {
		if at := p.tracker.Position(); at.Offset != p.committed && !p.released {
			due.set(p.partitionID, at)
			owners[p.partitionID] = p
		}
	}
	if len(due) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	defer context.AfterFunc(c.client.Context(), cancel)()
	c.client.CommitOffsetsSync(ctx, due, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				if p := owners[partitionID{topic.Topic, answer.Partition}]; answer.ErrorCode != 0 {
					err = kerr.ErrorForCode(answer.ErrorCode)
				} else if p != nil {
					p.committed = due[p.topic][p.number].Offset
				}
			}
		}
	})
	return err
}

// revoked lets the partitions' events finish, and commits them before the next owner starts.
func (c *consumer) revoked(ctx context.Context, client *kgo.Client, names map[string][]int32) {
	if !c.closing.Load() {
		patience, cancel := context.WithTimeout(ctx, handOver)
		defer cancel()
		leaving := c.named(names)
		for _, p := range leaving {
			for !p.tracker.Idle() && patience.Err() == nil {
				select {
				case <-p.settled:
				case <-patience.Done():
				}
			}
		}
		c.health.committed(c.commit(ctx, leaving))
	}
	c.lost(ctx, client, names)
}

func (c *consumer) lost(_ context.Context, _ *kgo.Client, names map[string][]int32) {
	c.committing.Lock()
	defer c.committing.Unlock()
	for _, p := range c.named(names) {
		p.released = true
		p.measure(-1)
		c.mu.Lock()
		delete(c.partitions, p.partitionID)
		c.mu.Unlock()
	}
	c.health.forget(names)
}

func (c *consumer) named(names map[string][]int32) []*partition {
	return slices.DeleteFunc(c.assigned(), func(p *partition) bool { return !slices.Contains(names[p.topic], p.number) })
}
