package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/agent/station/transport"
)

// The ways in which a commit is known not to have been made.
var (
	errFenced    = jet.Final(errors.New("another has moved the cursor"))
	errGateMoved = jet.Final(errors.New("the session's gate has moved"))
	errTooLarge  = fmt.Errorf("one step or send comes to more than the %d messages that JetStream commits at once", jet.MostWrites)
)

// timePerByte lengthens the timeout of a large write.
const timePerByte = 100 * time.Nanosecond

// change is what one commit stores.
type change struct {
	writes []jet.Write
	cursor ledger.Cursor
	// gate, unless 0, is the sequence at which the gate must still be.
	gate uint64
	// receipt, if the cursor has rival writers, is a subject on which to keep a copy of it.
	receipt string
}

// commit stores a change and moves at, if the cursor is still there. It repeats a batch that got no
// answer, which cannot then be stored twice, and finds out which attempt, if any, succeeded.
func (s session) commit(ctx context.Context, at *stored[ledger.Cursor], c change) error {
	c.cursor.Commit = task.NewID()
	writes, last := slices.Clip(c.writes), at.replacedBy(c.cursor)
	if c.receipt != "" {
		writes = append(writes, jet.Write{Subject: c.receipt, Data: last.Data, Replace: true})
	}
	if c.gate != 0 {
		writes = append(writes, s.guard(s.Gate(), c.gate))
	}
	if writes = append(writes, last); len(writes) > jet.MostWrites {
		return errTooLarge
	}
	var extra time.Duration
	for _, w := range writes {
		extra += time.Duration(len(w.Data)) * timePerByte
	}
	unanswered := false
	seq, err := jet.Persist(ctx, func(attempt context.Context) (uint64, error) {
		attempt, cancel := lengthened(ctx, attempt, extra)
		defer cancel()
		seq, err := s.stream.Append(attempt, writes...)
		if errors.Is(err, jet.ErrRefused) {
			return s.explainRefusal(ctx, at, c, unanswered)
		}
		unanswered = unanswered || !errors.Is(err, jet.ErrBusy)
		return seq, err
	})
	if err == nil {
		at.seq, at.record = seq, c.cursor
	}
	return err
}

func (s session) explainRefusal(ctx context.Context, at *stored[ledger.Cursor], c change, unanswered bool) (uint64, error) {
	now, err := load[ledger.Cursor](ctx, s.stream, at.subject)
	proof := now
	if err == nil && unanswered && c.receipt != "" {
		proof, err = load[ledger.Cursor](ctx, s.stream, c.receipt)
	}
	switch {
	case err != nil:
		return 0, err
	case proof.record.Commit == c.cursor.Commit:
		return now.seq, nil
	case now.seq != at.seq || c.gate == 0:
		return 0, errFenced
	default:
		return 0, errGateMoved
	}
}

// lengthened returns a child of ctx that lasts longer than attempt.
func lengthened(ctx, attempt context.Context, extra time.Duration) (context.Context, context.CancelFunc) {
	deadline, _ := attempt.Deadline()
	return context.WithDeadline(ctx, deadline.Add(extra))
}

// guard is a write that only adds a condition to its batch.
func (s session) guard(filter string, seq uint64) jet.Write {
	return jet.Write{Subject: s.Guard(), Replace: true, If: filter, IsAt: seq}
}

// ring tells the readers of writes that they are stored.
func (s session) ring(writes ...jet.Write) {
	for i, w := range writes {
		if i == 0 || w.Subject != writes[i-1].Subject {
			s.client.conn.Ring(ledger.Bell(w.Subject))
		}
	}
}

// ship hands packets to their transports, and returns the writes that will queue their tickets.
func (s session) ship(ctx context.Context, packets []task.Packet) (writes []jet.Write, err error) {
	type route struct{ pipe, partition int }
	payloads, pieces := map[route][][]byte{}, make([]int, len(packets))
	for i, p := range packets {
		for piece := range slices.Chunk(p.Data, transport.MaxPayload) {
			payloads[route{p.Pipe, p.Partition}] = append(payloads[route{p.Pipe, p.Partition}], piece)
			pieces[i]++
		}
	}
	tickets := map[route][][]byte{}
	for r, some := range payloads {
		t, err := s.transport(r.pipe)
		if err != nil {
			return nil, err
		}
		if tickets[r], err = jet.Persist(ctx, func(attempt context.Context) ([][]byte, error) {
			attempt, cancel := lengthened(ctx, attempt, jet.Patience/2)
			defer cancel()
			return t.Put(attempt, transport.Lane{Session: s.id, Partition: r.partition}, some)
		}); err != nil {
			return nil, err
		}
	}
	queues := map[string][]ledger.Item{}
	for i, p := range packets {
		r, subject := route{p.Pipe, p.Partition}, s.Results()
		if to := s.plan.Pipes[p.Pipe].To; to != task.Door {
			subject = s.Queue(ledger.Slot{Task: to, Partition: p.Partition})
		}
		queues[subject] = append(queues[subject], ledger.Item{Pipe: p.Pipe, Events: p.Events, Tickets: tickets[r][:pieces[i]]})
		tickets[r] = tickets[r][pieces[i]:]
	}
	for subject, items := range queues {
		for _, data := range ledger.Pack(items, s.client.conn.MaxData()) {
			writes = append(writes, jet.Write{Subject: subject, Data: data})
		}
	}
	return writes, nil
}
