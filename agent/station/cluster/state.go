package cluster

import (
	"context"
	"errors"
	"fmt"

	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

// stateWrites returns the writes of one record, which it counts in run.
func (w *worker) stateWrites(subject string, record []byte, run *ledger.Run) (writes []jet.Write) {
	run.Records++
	run.Bytes += int64(len(record))
	for _, data := range ledger.Cut(record, w.client.conn.MaxData()) {
		writes = append(writes, jet.Write{Subject: subject, Data: data})
	}
	return writes
}

// recover starts the runner from the state that the cursor names.
func (w *worker) recover(ctx context.Context) error {
	cursor, name := w.at.record, w.id
	if w.isDefault() {
		name = task.DefaultSession
	}
	var readErr error
	replay := func(subject string, left int, yield func([]byte) bool) bool {
		wanted := true
		for after := cursor.StateAfter; left > 0 && wanted && readErr == nil; {
			before := left
			readErr = w.records(ctx, subject, after, func(record []byte, seq uint64) bool {
				wanted, after = yield(record), seq
				left--
				return wanted && left > 0
			})
			if readErr == nil && left == before {
				readErr = fault{fmt.Errorf("%d records are missing from %s", left, subject)}
			}
		}
		return wanted && readErr == nil
	}
	runner, err := w.program.Start(w.slot.Task, w.slot.Partition, name, func(yield func([]byte) bool) {
		_ = replay(w.Snapshot(w.slot), cursor.Snapshot.Records, yield) && replay(w.Changes(w.slot), cursor.Changes.Records, yield)
	})
	if readErr != nil {
		if err == nil {
			runner.Close()
		}
		return readErr
	}
	w.runner = runner
	return err
}

// snapshot writes the whole state, then names it in the cursor, then purges what it replaces. Each
// chunk is conditional on the cursor, so only the owner's can follow that sequence. One that got no
// answer is not repeated: the attempt is given up, and the next begins after a later commit.
func (w *worker) snapshot(ctx context.Context) error {
	next := w.at.record
	next.StateAfter, next.Snapshot, next.Changes = w.at.seq, ledger.Run{}, ledger.Run{}
	for chunk := range w.runner.Snapshot() {
		for _, write := range w.stateWrites(w.Snapshot(w.slot), chunk, &next.Snapshot) {
			write.If, write.IsAt = w.at.subject, w.at.seq
			if err := w.appendOnce(ctx, write); errors.Is(err, jet.ErrRefused) {
				return errFenced
			} else if err != nil {
				return err
			}
		}
	}
	if err := w.commit(ctx, &w.at, change{cursor: next}); err != nil {
		return err
	}
	return w.stream.Purge(ctx, w.State(w.slot), next.StateAfter)
}

// appendOnce repeats a write only while it is known not to be stored.
func (w *worker) appendOnce(ctx context.Context, write jet.Write) error {
	_, err := jet.Persist(ctx, func(attempt context.Context) (uint64, error) {
		attempt, cancel := lengthened(ctx, attempt, jet.Patience/6)
		defer cancel()
		seq, err := w.stream.Append(attempt, write)
		if err != nil && !errors.Is(err, jet.ErrBusy) {
			err = jet.Final(err)
		}
		return seq, err
	})
	return err
}
