package jet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// mostReplicas is what a stream gets if the cluster has the servers.
const mostReplicas = 3

// The codes with which a cluster says that it has too few servers.
const (
	codeNoPeers     jetstream.ErrorCode = 10005
	codeNotACluster jetstream.ErrorCode = 10074
)

// Stream is a handle on a stream, which need not exist.
type Stream struct {
	conn *Conn
	name string
}

// Stream returns a handle.
func (c *Conn) Stream(name string) Stream { return Stream{c, name} }

// Bucket returns a handle on the stream behind a key-value bucket.
func (c *Conn) Bucket(name string) Stream { return c.Stream("KV_" + name) }

// CreateStream makes a stream for the subjects that filter matches, unless it exists.
func (c *Conn) CreateStream(ctx context.Context, name, filter string) error {
	return c.create(ctx, c.Stream(name), func(ctx context.Context, replicas int) error {
		_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{filter}, Replicas: replicas, Discard: jetstream.DiscardNew,
			AllowAtomicPublish: true, AllowDirect: true, AllowRollup: true,
		})
		return err
	})
}

// CreateBucket makes a key-value bucket in which a value may have a time to live, unless it
// exists. A fleeting one is of no use once its writers are gone, so an embedded server keeps it in RAM.
func (c *Conn) CreateBucket(ctx context.Context, name string, fleeting bool) error {
	storage := jetstream.FileStorage
	if fleeting && c.embedded != nil {
		storage = jetstream.MemoryStorage
	}
	return c.create(ctx, c.Bucket(name), func(ctx context.Context, replicas int) error {
		_, err := c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: replicas, Storage: storage, LimitMarkerTTL: time.Second})
		return err
	})
}

func (c *Conn) create(ctx context.Context, s Stream, create func(ctx context.Context, replicas int) error) error {
	_, err := Persist(ctx, func(ctx context.Context) (none struct{}, err error) {
		if _, err = c.js.Stream(ctx, s.name); !errors.Is(err, ErrNoStream) {
			return none, err
		}
		// A cluster never gets one replica: that could only mean that it is still forming.
		for replicas := mostReplicas; replicas > 1; replicas-- {
			if err = create(ctx, replicas); !hasCode(err, codeNoPeers) {
				break
			}
		}
		if hasCode(err, codeNotACluster) {
			err = create(ctx, 1)
		}
		if hasCode(err, codeNoPeers) || hasCode(err, jetstream.JSErrCodeStreamNameInUse) {
			err = errors.New(err.Error()) // worth another attempt
		}
		return none, err
	})
	if err != nil {
		return fmt.Errorf("creating the JetStream stream %s (is JetStream enabled for the account?): %w", s.name, err)
	}
	return nil
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

// Grow gives the stream more replicas if it has few and the cluster now has the servers for them.
func (s Stream) Grow(ctx context.Context) error {
	if s.conn.nc.ConnectedClusterName() == "" {
		return nil
	}
	info, err := s.info(ctx)
	if err != nil {
		return err
	}
	for config, has := info.Config, info.Config.Replicas; has < mostReplicas && err == nil; has++ {
		config.Replicas = has + 1
		_, err = s.conn.js.UpdateStream(ctx, config)
	}
	if hasCode(err, codeNoPeers) || hasCode(err, codeNotACluster) {
		return nil
	}
	return err
}

// Delete removes the stream, if it exists.
func (s Stream) Delete(ctx context.Context) error {
	_, err := Persist(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.conn.js.DeleteStream(ctx, s.name) })
	if errors.Is(err, ErrNoStream) {
		return nil
	}
	return err
}

func (s Stream) info(ctx context.Context) (jetstream.StreamInfo, error) {
	return call[jetstream.StreamInfo](ctx, s, "STREAM.INFO", struct{}{})
}

// Status is a stream as its leader sees it.
type Status struct {
	LastSeq, Messages uint64
	Replicas          int
	// Now is by the server's clock, as the times of messages are.
	Now time.Time
}

// Status asks the leader.
func (s Stream) Status(ctx context.Context) (Status, error) {
	info, err := s.info(ctx)
	return Status{LastSeq: info.State.LastSeq, Messages: info.State.Msgs, Replicas: info.Config.Replicas, Now: info.TimeStamp}, err
}
