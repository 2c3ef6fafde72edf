package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// A step takes parcels until it has this much input, which is from the least to the most.
const leastStep, mostStep = 256 << 10, 8 << 20

// nextStepSize follows a step that was allowed size. A commit has a fixed cost, which quick steps
// should spread over more input; slow or prolific ones have too much to repeat and to hold in memory.
func nextStepSize(size int, took time.Duration, sent int64) int {
	switch {
	case took > time.Second || sent > 4*mostStep:
		return leastStep
	case took < 250*time.Millisecond && sent <= 2*mostStep:
		return min(2*size, mostStep)
	default:
		return size
	}
}

// inbox reads one queue.
type inbox struct {
	session
	subject   string
	partition int
	readers   map[int]transport.Reader // by pipe
	ahead     []parcel                 // read, and not yet delivered
}

type parcel struct {
	data []byte
	seq  uint64
}

// delivery is the input of one step: packets, or an order to flush.
type delivery struct {
	packets []task.Packet
	size    int
	flush   bool
	// through is the sequence of its last message, or 0 if there is no input.
	through uint64
}

func (s session) inbox(subject string, partition int) *inbox {
	return &inbox{session: s, subject: subject, partition: partition, readers: map[int]transport.Reader{}}
}

// records calls each for the next whole records on a subject, until it returns false. It returns
// after one read's worth, which is at least one record if there is any.
func (s session) records(ctx context.Context, subject string, after uint64, each func(record []byte, seq uint64) bool) error {
	var joiner ledger.Joiner
	for found := false; !found; {
		messages, err := s.stream.Read(ctx, subject, after, mostStep)
		if len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			record, whole, err := joiner.Add(m.Data)
			if err != nil {
				return fmt.Errorf("message %d on %s: %w", m.Seq, subject, err)
			}
			if after, found = m.Seq, found || whole; whole && !each(record, m.Seq) {
				return nil
			}
		}
	}
	return nil
}

// next returns what follows a sequence, which after the first call is the end of the last delivery.
func (in *inbox) next(ctx context.Context, after uint64, wanted int) (d delivery, err error) {
	if len(in.ahead) == 0 {
		in.ahead = nil // lets go of the last read
		err = in.records(ctx, in.subject, after, func(data []byte, seq uint64) bool {
			in.ahead = append(in.ahead, parcel{data, seq})
			return true
		})
	}
	for ; len(in.ahead) > 0 && d.size < wanted && err == nil && !d.flush; in.ahead = in.ahead[1:] {
		if d.flush = len(in.ahead[0].data) == 0; d.flush && d.through != 0 {
			d.flush = false // it is a step of its own
			break
		}
		var items []ledger.Item
		items, err = ledger.Unpack(in.ahead[0].data)
		for i := 0; i < len(items) && err == nil; i++ {
			var data []byte
			data, err = in.redeem(ctx, items[i])
			d.packets = append(d.packets, task.Packet{Pipe: items[i].Pipe, Partition: in.partition, Events: items[i].Events, Data: data})
			d.size += len(data)
		}
		d.through = in.ahead[0].seq
	}
	return d, err
}

func (in *inbox) redeem(ctx context.Context, item ledger.Item) (data []byte, err error) {
	if in.readers[item.Pipe] == nil {
		t, err := in.transport(item.Pipe)
		if err != nil {
			return nil, err
		}
		in.readers[item.Pipe] = t.Read(transport.Lane{Session: in.id, Partition: in.partition})
	}
	payloads := make([][]byte, len(item.Tickets))
	for i, ticket := range item.Tickets {
		if payloads[i], err = in.readers[item.Pipe].Get(ctx, ticket); err != nil {
			return nil, err
		}
	}
	if len(payloads) == 1 {
		return payloads[0], nil
	}
	return slices.Concat(payloads...), nil
}

// done says that the last delivery's consumption is committed.
func (in *inbox) done() {
	for _, r := range in.readers {
		r.Done()
	}
}

func (in *inbox) close() {
	for _, r := range in.readers {
		r.Close()
	}
}
