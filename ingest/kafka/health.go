package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"temblor/pipeline/connector"
)

// wholeTopic is the partition of an error that concerns them all.
const wholeTopic = -1

// health gathers the client's faults, which it retries by itself, into one report.
type health struct {
	env              *connector.Env
	reading, commits connector.Trouble

	mu sync.Mutex
	// cluster is a fault of the connection or the group, which any fetch or heartbeat ends.
	cluster    error
	partitions map[partitionID]error
}

func newHealth(env *connector.Env, in *connector.Inlet) *health {
	return &health{
		env: env, partitions: map[partitionID]error{},
		reading: connector.Trouble{Log: env.Log, SetProblem: in.SetProblem, Began: "cannot read; records wait in Kafka", Ended: "reading again"},
		commits: connector.Trouble{Log: env.Log, SetProblem: func(error) {}, Began: "cannot commit; a restart now would repeat records", Ended: "committing again"},
	}
}

func (h *health) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	err := h.cluster
	for _, fault := range h.partitions {
		err = fault
	}
	h.reading.Set(err)
}

func (h *health) clusterFault(err error) {
	if !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		h.update(func() { h.cluster = err })
	}
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (h *health) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		h.clusterFault(err)
	}
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (h *health) OnGroupManageError(err error) { h.clusterFault(err) }

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (h *health) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if e2e.Err() == nil && (key == kmsg.Fetch.Int16() || key == kmsg.Heartbeat.Int16()) {
		h.clusterFault(nil)
	}
}

// fetched notes that a partition gave records, or an error.
func (h *health) fetched(id partitionID, err error) {
	if loss, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
		h.env.Log.Warn("the brokers have lost records; reading goes on from what they have", "error", loss)
		return
	}
	if large, stuck := errors.AsType[*kgo.ErrDecompressTooLarge](err); stuck {
		err = fmt.Errorf("at offset %d: %w", large.Offset, h.env.Limits.ExpandsTooFar())
	}
	switch {
	case err == nil:
		h.update(func() {
			delete(h.partitions, id)
			delete(h.partitions, partitionID{id.topic, wholeTopic})
		})
	case id.topic == "":
		h.clusterFault(err)
	case id.number == wholeTopic:
		h.update(func() { h.partitions[id] = fmt.Errorf("topic %s: %w", id.topic, err) })
	case kerr.IsRetriable(err): // such as a change of leader
	default:
		h.update(func() { h.partitions[id] = fmt.Errorf("topic %s, partition %d: %w", id.topic, id.number, err) })
	}
}

func (h *health) forget(names map[string][]int32) {
	h.update(func() {
		maps.DeleteFunc(h.partitions, func(id partitionID, _ error) bool { return slices.Contains(names[id.topic], id.number) })
	})
}

// committed notes a commit's outcome. One that a rebalance overtook is routine, and is made again.
func (h *health) committed(err error) {
	if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.IllegalGeneration) && !errors.Is(err, context.Canceled) {
		h.commits.Set(err)
	}
}
