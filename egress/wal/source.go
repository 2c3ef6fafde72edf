package wal

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"temblor/egress/wal/segment"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// rewindPause keeps events that fail again and again from taking a whole core.
const rewindPause = time.Second

// reader is the source.
type reader struct {
	*queue
	stream   *connector.Stream
	next     uint64 // the number of the next event to send
	file     *os.File
	first    uint64 // of file
	scanner  segment.Scanner
	unpacker unpacker
	// expected is about how many more bytes the batch in hand will get.
	expected int
}

// Read sends on what has been synced. It ends with the queue only if nothing can add to that.
func (q *queue) Read(ctx context.Context, in *connector.Inlet) error {
	if !q.env.Reads {
		return nil
	}
	r := &reader{queue: q, next: q.tracker.Position()}
	r.stream = in.Open(connector.StreamOptions{Name: q.dir, Origin: event.Origin{Scheme: "tremor-wal", Host: "localhost", Path: []string{q.dir}}})
	defer r.stream.Close()
	defer r.closeFile()
	for failing := false; r.stream.Wait(ctx) == nil; {
		var pause <-chan time.Time
		wake := q.forReader
		sent, err := r.advance()
		if (err != nil) != failing {
			if failing = err != nil; failing {
				q.env.Log.Error("cannot read the queue; its events stay in it", "error", err)
			} else {
				q.env.Log.Info("reading the queue again")
			}
			in.SetProblem(err)
		}
		switch {
		case q.tracker.Rewind():
			r.closeFile()
			r.moveTo(q.tracker.Position())
			fallthrough
		case err != nil:
			pause, wake = time.After(rewindPause), nil
		case sent:
			continue
		case !q.env.Writes:
			return nil
		}
		select {
		case <-wake:
		case <-pause:
		case <-ctx.Done():
		}
	}
	return nil
}

// advance sends one batch, if there is one.
func (r *reader) advance() (sent bool, err error) {
	if r.reclaimable() {
		r.logMu.Lock()
		err = r.reclaim(false)
		r.logMu.Unlock()
	}
	v := r.view()
	i := v.fileOf(r.next)
	if v.files[i].First != r.first {
		r.closeFile() // its space is not freed while it is open
	}
	if r.next >= v.next {
		return false, err
	}
	end := v.next
	if i+1 < len(v.files) {
		end = v.files[i+1].First
	}
	r.tracker.Track(func(ack *event.Ack) uint64 {
		r.stream.Track(ack)
		err = r.send(v.files[i], end)
		r.stream.Flush()
		return r.next
	})
	r.moveTo(r.next)
	return true, err
}

// send reads on in a file, whose events end before the one given.
func (r *reader) send(f segment.File, end uint64) error {
	if r.file == nil {
		file, err := os.Open(f.Path(r.dir))
		if errors.Is(err, fs.ErrNotExist) {
			r.loseUpTo(end, f)
			return nil
		} else if err != nil {
			return err
		}
		r.file, r.first = file, f.First
		r.scanner.Reset(file)
	}
	// Stopping a record short keeps the batch within one buffer.
	for room, last := connector.ReadSize-plainBytes, 0; room > last && r.next < end; room -= last {
		record, err := r.scanner.Next(f.Size)
		if errors.Is(err, io.EOF) {
			r.loseUpTo(end, f)
			break
		} else if err != nil {
			return err
		} else if record.First < r.next {
			continue
		}
		r.loseUpTo(record.First, f)
		r.expected = int(min(int64(room), f.Size-record.Offset))
		last = r.deliver(record)
	}
	return nil
}

// deliver returns the size of a record's events.
func (r *reader) deliver(record segment.Record) (size int) {
	err := r.unpacker.unpack(record.Body, func(ingestNS int64, meta []byte, payloads [][]byte) {
		r.stream.Annotate(nil, meta)
		r.stream.Records(payloads, ingestNS, max(0, r.expected-len(record.Body)))
		for _, payload := range payloads {
			size += len(payload)
		}
		size += len(meta)
	})
	if err != nil {
		r.stream.Reject(record.Body, err)
	}
	r.next = record.Next()
	return size
}

// loseUpTo reports the events before n that should have come by now.
func (r *reader) loseUpTo(n uint64, f segment.File) {
	if n > r.next {
		r.env.Counters.Dropped.Add(int64(n - r.next))
		r.env.Log.Error("the queue is damaged; going on with the intact events", "lost_events", n-r.next, "path", f.Path(r.dir))
		r.next = n
	}
}

func (r *reader) closeFile() {
	if r.file != nil {
		_ = r.file.Close()
		r.file = nil
	}
}

func (r *reader) moveTo(n uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next, r.read = n, n
	r.env.Counters.Lag.Store(int64(r.durable.next - n))
	if r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
}

// caughtUp is connector.Connector.CaughtUp.
func (q *queue) caughtUp(ctx context.Context) (already bool) {
	for already = true; q.env.Reads && ctx.Err() == nil; already = false {
		q.mu.Lock()
		if q.moved == nil {
			q.moved = make(chan struct{})
		}
		behind, moved := q.read < q.durable.next, q.moved
		q.mu.Unlock()
		if !behind {
			break
		}
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
	return already
}
