package tail

import (
	"slices"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
	"temblor/pipeline/event"
)

// lineage is the files that have been at one path, oldest first.
type lineage struct {
	path    string
	files   []*file
	tracker *checkpoint.Tracker[[]progress]
	// rotation is set for a while after a sign of one.
	rotation *rotation

	queued bool
	// awaiting is set while something waits for one of its streams to be admitted.
	awaiting bool
	// due is when it wants a turn even if nothing happens, or 0. It takes none before pausedUntil.
	due, pausedUntil int64
	lag              int64
}

// progress is a file's mark. A lineage's position is that of each file that has moved.
type progress struct {
	file *file
	mark mark
}

func (l *lineage) holder() *file {
	for _, f := range slices.Backward(l.files) {
		if f.standing == live {
			return f
		}
	}
	return nil
}

// predecessor returns the file whose feed file i could take over, if i is to be read from its start.
func (l *lineage) predecessor(i int, offset int64) *file {
	if offset == 0 && l.files[i].feed == nil {
		for _, f := range slices.Backward(l.files[:i]) {
			if f.feed != nil {
				return f
			}
		}
	}
	return nil
}

// markOf returns the checkpoint that f will have once all that was sent is delivered.
func (l *lineage) markOf(f *file) mark {
	m := f.cursor
	if !f.owed {
		m.Resume = m.Read
		for _, other := range l.files[slices.Index(l.files, f):] {
			if other.feed != nil {
				m.Resume = other.feed.resume(f, m.Resume)
			}
		}
	}
	return m
}

// absorb takes in what has been acknowledged.
func (l *lineage) absorb() {
	for _, p := range l.tracker.Position() {
		if p.file.lineage == l {
			p.file.acked = p.file.capped(p.mark)
		}
	}
}

// send runs an action that may make events of f's feed, and tracks them.
func (l *lineage) send(f *file, action func(*connector.Stream)) {
	l.tracker.Track(func(ack *event.Ack) (position []progress) {
		if d := f.feed; d != nil {
			d.stream.Track(ack)
			action(d.stream)
			d.stream.Flush()
		}
		for _, f := range l.files {
			if f.cursor.Read != f.acked.Resume {
				position = append(position, progress{f, l.markOf(f)})
			}
		}
		return position
	})
}

// finish delivers whatever f's feed still holds.
func (l *lineage) finish(f *file) {
	l.send(f, (*connector.Stream).Close)
	f.feed = nil
}

// abandon drops the unfinished records, which are to be read again.
func (l *lineage) abandon() {
	for _, f := range l.files {
		f.seat(f.capped(l.markOf(f)))
	}
	for _, f := range l.files {
		f.dropFeed()
	}
}

// rewind goes back to what was acknowledged.
func (l *lineage) rewind() {
	l.abandon()
	l.absorb()
	for _, f := range l.files {
		f.seat(f.acked)
	}
}
