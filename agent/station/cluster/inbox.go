package cluster

import (
	"context"
	"fmt"
	"slices"

	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// stepBytes is about the most input that one step takes. A commit has a fixed cost to spread over it.
const stepBytes = 8 << 20

// inbox reads one queue.
type inbox struct {
	session
	subject   string
	partition int
	readers   map[int]transport.Reader // by pipe
}

// delivery is the input of one step: packets, or an order to flush.
type delivery struct {
	packets []task.Packet
	flush   bool
	// through is the sequence of its last message, or 0 if there is no input.
	through uint64
}

func (s session) inbox(subject string, partition int) *inbox {
	return &inbox{s, subject, partition, map[int]transport.Reader{}}
}

// records calls each for the next whole records on a subject, until it returns false. It returns
// after one read's worth.
func (s session) records(ctx context.Context, subject string, after uint64, each func(record []byte, seq uint64) (bool, error)) error {
	var joiner ledger.Joiner
	for whole := false; !whole; {
		messages, err := s.stream.Read(ctx, subject, after, stepBytes)
		if len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			var record []byte
			if record, whole, err = joiner.Add(m.Data); err != nil {
				return fmt.Errorf("message %d on %s: %w", m.Seq, subject, err)
			}
			if after = m.Seq; whole {
				if more, err := each(record, m.Seq); !more || err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// next returns what follows a sequence.
func (in *inbox) next(ctx context.Context, after uint64) (d delivery, err error) {
	size := 0
	err = in.records(ctx, in.subject, after, func(parcel []byte, seq uint64) (bool, error) {
		if len(parcel) == 0 {
			if d.through == 0 {
				d.flush, d.through = true, seq
			}
			return false, nil
		}
		items, err := ledger.Unpack(parcel)
		for i := 0; i < len(items) && err == nil; i++ {
			var data []byte
			data, err = in.redeem(ctx, items[i])
			d.packets = append(d.packets, task.Packet{Pipe: items[i].Pipe, Partition: in.partition, Events: items[i].Events, Data: data})
			size += len(data)
		}
		d.through = seq
		return size < stepBytes, err
	})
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
