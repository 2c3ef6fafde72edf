package wal

import (
	"context"
	"errors"
	"time"

	"temblor/egress/wal/segment"
	"temblor/pipeline/connector"
)

const (
	// groupSize is about the most that one sync covers. Half a stream's window lets the source
	// refill the other half meanwhile.
	groupSize = 2 << 20
	// retryInterval is how often a disk that refuses writes is tried.
	retryInterval = 250 * time.Millisecond
	// fullQuiet is how long the queue has to be full for that to be worth saying.
	fullQuiet = time.Second
)

var errFull = errors.New("the queue is full (`max_size`)")

// held is a parcel of which the messages before synced are settled, and those before written in the log.
type held struct {
	parcel          *connector.Parcel
	synced, written int
}

// writer is the sink.
type writer struct {
	*queue
	out    *connector.Outlet
	packer *packer
	group  []held
	buffer []byte
	// rest is the end of buffer that has not been written. It is of the last parcel in group.
	rest    []byte
	trouble connector.Trouble
	// fullSince is when the queue last became full.
	fullSince time.Time
}

// Write appends parcels, and settles each group of them after one sync.
func (q *queue) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	w := &writer{queue: q, out: out, trouble: connector.Trouble{
		Log: q.env.Log, SetProblem: out.SetProblem, Began: "cannot queue events; holding their sources back", Ended: "queueing events again",
	}}
	for ctx.Err() == nil {
		if len(w.group) == 0 {
			p := out.Next(ctx)
			if p == nil {
				break
			}
			w.group = append(w.group, held{parcel: p})
		}
		err := w.commit()
		if w.report(err); err != nil {
			select {
			case <-q.forWriter:
			case <-time.After(retryInterval):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// commit writes the parcels in hand and those that wait, as far as there is room, and syncs them.
func (w *writer) commit() error {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	first := w.log.Next()
	err := w.fill()
	if w.log.Next() == first {
		return errors.Join(err, w.reclaimFor(err))
	}
	if syncErr := w.log.Sync(); syncErr != nil {
		w.log.Rollback()
		for i := range w.group {
			w.group[i].written = w.group[i].synced
		}
		w.rest = nil
		return errors.Join(syncErr, w.reclaim(true))
	}
	w.publish()
	kept := w.group[:0]
	for _, h := range w.group {
		finished := h.written == h.parcel.Len()
		if h.parcel.Delivered(h.synced, h.written); !finished {
			kept = append(kept, held{h.parcel, h.written, h.written})
		}
	}
	if w.group = kept; len(kept) == 0 && cap(w.buffer) > groupSize {
		w.buffer, w.rest = nil, nil
	}
	return errors.Join(err, w.reclaimFor(err))
}

// reclaimFor frees all that it can if err says that there is no room, and has the writer go on if it did.
func (w *writer) reclaimFor(err error) error {
	before := w.log.Size()
	err = w.reclaim(err != nil)
	if w.log.Size() < before {
		w.forWriter.raise()
	}
	return err
}

// fill appends to one file only, so that a failed sync can take all of it back.
func (w *writer) fill() error {
	for i, size := 0, 0; size < groupSize; {
		if i == len(w.group) {
			p := w.out.TryNext()
			if p == nil {
				break
			}
			w.group = append(w.group, held{parcel: p})
		}
		h := &w.group[i]
		if h.written == h.parcel.Len() {
			i++
			continue
		}
		if len(w.rest) == 0 {
			if w.packer == nil {
				w.packer = newPacker(w.compress, int(w.chunkSize))
			}
			w.buffer = w.packer.pack(w.spare(h.parcel), h.parcel, h.written)
			w.rest = w.buffer
		}
		fileRoom, room := w.chunkSize-max(w.log.ActiveSize(), segment.FileOverhead), w.maxSize-w.log.Size()-segment.FileOverhead
		n := segment.Fit(w.rest, min(fileRoom, room))
		switch {
		case int64(n) > room && w.log.Size() > 0: // one event larger than the queue has it to itself
			return errFull
		case int64(n) > fileRoom && size > 0:
			return nil
		case int64(n) > fileRoom && w.log.ActiveSize() > 0:
			if err := w.log.Roll(0); err != nil {
				return err
			}
			continue
		}
		before := w.log.Next()
		n, err := w.append(n)
		if err != nil {
			return err
		}
		h.written, w.rest, size = h.written+int(w.log.Next()-before), w.rest[n:], size+n
	}
	return nil
}

// spare returns the buffer, with about enough room for p's records: growing it by steps would leave
// several times that as garbage.
func (w *writer) spare(p *connector.Parcel) []byte {
	if size := p.Size() + p.Size()/16; !w.compress && cap(w.buffer) < size {
		return make([]byte, 0, size+size/4)
	}
	return w.buffer[:0]
}

// append writes n bytes of rest. A disk that has no room for them may have it for one record.
func (w *writer) append(n int) (written int, err error) {
	err = w.log.Append(w.rest[:n])
	if one := segment.Fit(w.rest, 0); err != nil && one < n {
		return one, w.log.Append(w.rest[:one])
	}
	return n, err
}

// report logs when the queue begins to refuse events, and when it stops. A busy queue is often full
// for a moment.
func (w *writer) report(err error) {
	if !errors.Is(err, errFull) {
		w.fullSince = time.Time{}
	} else if w.fullSince.IsZero() {
		w.fullSince = time.Now()
	}
	if w.fullSince.IsZero() || time.Since(w.fullSince) >= fullQuiet {
		w.trouble.Set(err)
	}
}
