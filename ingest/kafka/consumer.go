package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/kafkaclient"
)

const (
	// Between checks for room, up to mostPolled records are taken: about a pollShare of the budget,
	// if they are as large as the last ones.
	firstPolled, mostPolled = 16, 4096
	pollShare               = 16
	// The fetches that wait in the client take, before decompression, up to an eighth of the budget.
	mostFetches = 8
	fetchShare  = 8 * mostFetches
	// leaving bounds the last commit and the farewell to the group.
	leaving = 3 * time.Second
)

type consumer struct {
	Config
	plan     *kafkaclient.Plan
	env      *connector.Env
	interval time.Duration
	options  []kgo.Opt

	// These are set by Read.
	client  *kgo.Client
	in      *connector.Inlet
	health  *health
	stop    context.CancelFunc // ends the committer
	stopped sync.WaitGroup

	// interrupt ends the poll in progress, so that a failure is seen to.
	interrupt atomic.Pointer[context.CancelFunc]
	failed    atomic.Bool
	advanced  chan struct{}
	// progressed means that something was delivered since the last rewind.
	progressed atomic.Bool
	closing    atomic.Bool
	note       []byte
	pollSize   int

	committing sync.Mutex
	mu         sync.Mutex
	partitions map[partitionID]*partition
}

func newConsumer(c Config, plan *kafkaclient.Plan, env *connector.Env) *consumer {
	return &consumer{Config: c, plan: plan, env: env, pollSize: firstPolled, advanced: make(chan struct{}, 1), partitions: map[partitionID]*partition{}}
}

// subscription follows librdkafka, for which a name that begins with ^ is a pattern.
func subscription(topics []string) ([]kgo.Opt, error) {
	isPattern := func(name string) bool { return strings.HasPrefix(name, "^") }
	if !slices.ContainsFunc(topics, isPattern) {
		return []kgo.Opt{kgo.ConsumeTopics(topics...)}, nil
	}
	patterns := slices.Clone(topics)
	for i, name := range topics {
		if !isPattern(name) {
			patterns[i] = "^" + regexp.QuoteMeta(name) + "$"
		} else if _, err := regexp.Compile(name); err != nil {
			return nil, err
		}
	}
	return []kgo.Opt{kgo.ConsumeTopics(patterns...), kgo.ConsumeRegex()}, nil
}

// Open implements connector.Resource.
func (c *consumer) Open() error {
	topics, err := subscription(c.Topics)
	if err != nil {
		return err
	}
	limits := c.env.Limits
	fetchSize := int32(min(max(limits.Memory/fetchShare, 16<<10), 16<<20))
	c.options, err = c.plan.Load(append(topics,
		kgo.ConsumerGroup(c.Group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(c.revoked), kgo.OnPartitionsLost(c.lost),
		// The second is the strategy that librdkafka's members of the same group offer.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()),
		// Markers take up offsets, so the position must pass them.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchSize), kgo.FetchMaxPartitionBytes(fetchSize), kgo.MaxConcurrentFetches(mostFetches), kgo.FetchMaxWait(time.Second),
		kgo.MaxDecompressBatchBytes(min(limits.Decompressed, math.MaxInt32)), kgo.MetadataMinAge(time.Second),
		kgo.KeepRetryableFetchErrors(), // a misspelt topic is one
	)...)
	if err != nil {
		return err
	}
	return kgo.ValidateOpts(c.options...)
}

// Read implements connector.Source.
func (c *consumer) Read(ctx context.Context, in *connector.Inlet) (err error) {
	c.in, c.health = in, newHealth(c.env, in)
	var running context.Context
	running, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if c.client, err = kgo.NewClient(append(c.options, kgo.WithHooks(c.health), kgo.WithContext(running))...); err != nil {
		return err
	}
	c.stopped.Go(func() { c.commitAsDelivered(running) })
	for failures := 0; in.Wait(ctx) == nil; {
		c.poll(ctx)
		rewound := c.failed.Swap(false) && c.rewind()
		if c.client.AllowRebalance(); rewound {
			if failures++; c.progressed.Swap(false) {
				failures = 1
			}
			_ = c.env.Reconnect.Sleep(ctx, failures)
		}
	}
	for _, p := range c.assigned() {
		p.stream.Close()
	}
	return nil
}

func (c *consumer) poll(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.interrupt.Store(&cancel); c.failed.Load() {
		cancel()
	}
	fetches := c.client.PollRecords(ctx, c.pollSize)
	// A pause that began during the poll puts the records back, as waiting here would hold up a rebalance.
	paused, back := c.in.Paused(), offsets{}
	var records, bytes int
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		id := partitionID{fetched.Topic, fetched.Partition}
		if len(fetched.Records) > 0 {
			c.health.fetched(id, nil)
			first := fetched.Records[0].Offset
			if p := c.partition(id, first); !paused {
				records, bytes = records+len(fetched.Records), bytes+p.take(fetched.FetchPartition)
			} else if _, later := back[id.topic][id.number]; !later {
				back.set(id, kgo.EpochOffset{Epoch: -1, Offset: first})
			}
		}
		if fetched.Err != nil && !errors.Is(fetched.Err, context.Canceled) {
			c.health.fetched(id, fetched.Err)
		}
	})
	if c.client.SetOffsets(back); bytes > 0 {
		c.pollSize = max(1, min(c.env.Limits.Memory/pollShare*records/bytes, mostPolled))
	}
}

// rewind goes back to the first undelivered record of each partition that has a failure.
func (c *consumer) rewind() bool {
	back := offsets{}
	for _, p := range c.assigned() {
		if p.tracker.Rewind() {
			back.set(p.partitionID, p.tracker.Position())
			c.env.Counters.Retries.Add(1)
		}
	}
	c.client.SetOffsets(back)
	return len(back) > 0
}

// Close implements connector.Resource.
func (c *consumer) Close() error {
	if c.client == nil {
		return nil
	}
	c.closing.Store(true)
	// Ending the client's context cuts short whatever an absent broker holds up.
	defer time.AfterFunc(leaving, c.stop).Stop()
	err := c.commit(context.Background(), c.assigned())
	c.client.CloseAllowingRebalance()
	c.stop()
	c.stopped.Wait()
	if err != nil {
		return fmt.Errorf("the last offsets were not committed, so some records will be read again: %w", err)
	}
	return nil
}
