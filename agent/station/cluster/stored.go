package cluster

import (
	"context"
	"fmt"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
)

// stored is a record as it was at a sequence, which is 0 if the subject had none.
type stored[T ledger.Record] struct {
	subject string
	seq     uint64
	record  T
}

func decode[T ledger.Record](m jet.Message) (stored[T], error) {
	record, err := ledger.Decode[T](m.Data)
	if err != nil {
		err = fmt.Errorf("%s: %w", m.Subject, err)
	}
	return stored[T]{m.Subject, m.Seq, record}, err
}

// load asks the leader for a subject's record.
func load[T ledger.Record](ctx context.Context, s jet.Stream, subject string) (stored[T], error) {
	m, err := s.Last(ctx, subject)
	if err != nil {
		return stored[T]{}, err
	}
	m.Subject = subject
	return decode[T](m)
}

// loadAll returns the records that filter matches, by subject, without those that were deleted.
func loadAll[T ledger.Record](ctx context.Context, s jet.Stream, filter string) (map[string]stored[T], error) {
	messages, err := s.ReadAll(ctx, filter)
	if err != nil {
		return nil, err
	}
	all := map[string]stored[T]{}
	for _, m := range messages {
		if len(m.Data) == 0 {
			delete(all, m.Subject)
		} else if all[m.Subject], err = decode[T](m); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// replacedBy is the write that puts next in a record's place, if nobody else has written there.
func (s stored[T]) replacedBy(next T) jet.Write {
	return jet.Write{Subject: s.subject, Data: ledger.Encode(next), Replace: true, If: s.subject, IsAt: s.seq}
}
