package tail

import (
	"slices"

	"temblor/pipeline/connector"
)

// turn reads at most one buffer from each file of a lineage, and none from a file while an older
// one has more. It reports whether the lineage wants another turn at once.
func (t *tailer) turn(l *lineage) (again bool) {
	if l.due = 0; t.now < l.pausedUntil {
		t.wantTurn(l, l.pausedUntil)
		return false
	}
	// An older file's size is taken after a newer one's, so it has all that was written before that.
	for _, f := range slices.Backward(l.files) {
		if f.standing != live && (f.handle != nil || f.feed != nil) || t.tickDue(f) {
			t.refresh(f)
		}
	}
	if slices.ContainsFunc(l.files, (*file).sought) || !t.replay(l) {
		return false // the scan that is coming queues it again
	}
	for i, f := range l.files {
		if f.readable() && f.unread() > 0 {
			if !t.succeed(l, i) || !t.admitted(f) {
				return false
			}
			if t.read(f); f.sought() || f.unread() > 0 {
				return f.unread() > 0
			}
		}
		if f.standing != live {
			t.retire(l, i)
		}
	}
	// Only now is it certain that no record's next line is waiting.
	for _, f := range l.files {
		if t.tickDue(f) {
			l.send(f, (*connector.Stream).Tick)
		}
		if f.feed != nil {
			t.wantTurn(l, f.feed.stream.Deadline())
		}
	}
	t.prune(l)
	return false
}

func (t *tailer) tickDue(f *file) bool {
	return f.feed != nil && f.feed.stream.Deadline() != 0 && f.feed.stream.Deadline() <= t.now
}

// succeed passes an unfinished record on to file i. It reports false if that has to wait, because
// its predecessor stops in the middle of a line that the writer may yet end.
func (t *tailer) succeed(l *lineage, i int) bool {
	f := l.files[i]
	switch old := l.predecessor(i, f.cursor.Read); {
	case old == nil || !old.feed.holding():
	case old.feed.betweenLines():
		f.feed, old.feed = old.feed, nil
	case t.now < old.left+2*t.rotateWait:
		t.wantTurn(l, old.left+2*t.rotateWait)
		return false
	}
	return true
}

// read sends the next buffer of a file. The read overlaps the last, and the start of the file is
// looked at after it, so that bytes from after a truncation are never taken for the next.
func (t *tailer) read(f *file) {
	if !t.acquire(f) {
		return
	}
	overlap := min(f.cursor.Read, proofSize)
	if t.buffer == nil {
		t.buffer = make([]byte, proofSize+connector.ReadSize)
	}
	size := int64(connector.ReadSize)
	if f.feed != nil && !f.feed.betweenLines() {
		size -= size / 8 // room for the line in hand, or a few frames would spill into a batch of their own
	}
	n, err := f.handle.readAt(t.buffer[:overlap+size], f.cursor.Read-overlap)
	follows := int64(n) >= overlap && f.cursor.Tail.opens(t.buffer[int(overlap)-f.cursor.Tail.Size:overlap])
	if !t.confirm(f, follows, err) || !t.checkHead(f) || f.compressed {
		return
	}
	if int64(n) == overlap { // its size overstates it
		f.size = f.cursor.Read
		return
	}
	data, ok := t.admit(f, f.cursor.Read, t.buffer[overlap:n])
	if !ok {
		return
	}
	f.cursor = markAfter(t.buffer[:n], f.cursor.Read+int64(n)-overlap)
	t.resize(f, f.cursor.Read)
	f.lineage.send(f, func(s *connector.Stream) { s.Write(data) })
}

// replay puts back the unfinished records of a checkpoint, without repeating the finished ones that
// lie among them. If it ends up anywhere but at the checkpoint, as when the preprocessors have been
// changed, they are all read again instead. It reports false if a file has gone astray.
func (t *tailer) replay(l *lineage) bool {
	var owed []progress
	faithful := true
	for i, f := range l.files {
		if !f.owed {
			continue
		}
		owed, f.owed = append(owed, progress{f, f.cursor}), false
		if old := l.predecessor(i, f.cursor.Resume); old != nil && old.feed.holding() && old.feed.betweenLines() {
			f.feed, old.feed = old.feed, nil
		}
		faithful = faithful && f.readable() && t.replayFile(f) && t.verify(f)
	}
	if faithful && !slices.ContainsFunc(owed, func(p progress) bool { return l.markOf(p.file) != p.mark }) {
		return true
	}
	for _, p := range owed {
		p.file.dropFeed()
		p.file.seat(mark{Resume: p.mark.Resume, Read: p.mark.Resume})
	}
	return !slices.ContainsFunc(l.files, (*file).sought)
}

func (t *tailer) replayFile(f *file) bool {
	admitted := true
	return t.verify(f) && t.reread(f, f.cursor.Resume, f.cursor.Read, func(offset int64, data []byte) bool {
		if data, admitted = t.admit(f, offset, data); len(data) > 0 {
			f.feed.stream.Replay(data)
		}
		return admitted
	}) && admitted
}

// reread yields an open file's bytes from..to, and reports whether they could be read.
func (t *tailer) reread(f *file, from, to int64, yield func(offset int64, data []byte) bool) bool {
	buffer := make([]byte, min(to-from, 16<<10))
	for from < to {
		n, err := f.handle.readAt(buffer[:min(int64(len(buffer)), to-from)], from)
		if !t.confirm(f, n > 0, err) {
			return false
		}
		if !yield(from, buffer[:n]) {
			break
		}
		from += int64(n)
	}
	return true
}

// retire lets go of file i, which is not live and has been read to its end, once it has come to rest.
func (t *tailer) retire(l *lineage, i int) {
	f := l.files[i]
	if f.feed == nil && f.handle == nil || f.fault != nil {
		return
	}
	if f.standing != gone && t.now < f.rests {
		t.wantTurn(l, f.rests)
		return
	}
	awaited := slices.ContainsFunc(l.files[i+1:], func(next *file) bool { return next.cursor.Read == 0 && !next.compressed })
	if f.feed != nil && (!awaited || !f.feed.holding() || !f.feed.betweenLines()) {
		l.finish(f)
	}
	// Until it is delivered it may have to be read again, and by then it may have been deleted.
	if l.absorb(); f.handle != nil && f.acked != l.markOf(f) {
		t.wantTurn(l, t.now+pollInterval)
		return
	}
	if t.shut(f); f.standing == unlinked {
		t.release(f)
		f.standing = gone
	}
}

// prune forgets the files that are gone, and the lineage with the last of them.
func (t *tailer) prune(l *lineage) {
	before := len(l.files)
	if l.files = slices.DeleteFunc(l.files, func(f *file) bool { return f.standing == gone && f.feed == nil }); len(l.files) < before {
		t.changed()
	}
	if len(l.files) == 0 && t.lineages[l.path] == l {
		delete(t.lineages, l.path)
	}
}
