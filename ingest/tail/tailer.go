package tail

import (
	"container/list"
	"log/slog"
	"path/filepath"
	"time"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
)

// Times are in nanoseconds.
const (
	// pollInterval is how often to try what brings no notice, or has failed.
	pollInterval = int64(time.Second)
	// secondLook is how long a rotation is given to get past a step that a scan raced with.
	secondLook = int64(20 * time.Millisecond)
	// settling is how long a new file is given to get its first bytes.
	settling = int64(100 * time.Millisecond)
)

// start says what came before a scan.
type start uint8

const (
	firstStart start = iota
	restart
	running
)

type settings struct {
	selection
	startAtEnd                 bool
	rotateWait, rescanInterval int64
	maxOpen                    int
	host                       string
}

// tailer decides what to read. It has no goroutine and no clock, and reaches files only through disk.
type tailer struct {
	settings
	disk  disk
	inlet *connector.Inlet
	log   *slog.Logger
	// changed is told when there is something new to save, and failed when a lineage has to rewind;
	// both on any goroutine. await is to call admitAgain once stream is admitted.
	changed, failed func()
	await           func(l *lineage, stream *connector.Stream)

	now   int64
	start start
	// scanned is the file time of the last scan, and scanAt the time for the next.
	scanned, scanAt int64
	// nextDue is the earliest time that a lineage is due, or 0.
	nextDue int64
	lag     int64

	lineages map[string]*lineage
	queue    []*lineage
	opened   list.List // of files, the last used last
	troubles troubles

	watchedFiles   map[watchID]*file
	watchedFolders map[watchID][]string
	places         map[string]bool

	buffer  []byte
	scratch [proofSize]byte
}

func newTailer(s settings, d disk, log *slog.Logger) *tailer {
	return &tailer{
		settings: s, disk: d, log: log, troubles: troubles{log: log},
		lineages: map[string]*lineage{}, watchedFiles: map[watchID]*file{},
	}
}

func (t *tailer) lineageAt(path string) *lineage {
	l := t.lineages[path]
	if l == nil {
		l = &lineage{path: path, tracker: checkpoint.NewTracker[[]progress](nil, func(failed bool) {
			if t.changed(); failed {
				t.failed()
			}
		})}
		t.lineages[path] = l
	}
	return l
}

func (t *tailer) wantScan(after int64) { t.scanAt = min(t.scanAt, t.now+after) }

// earlier returns the earlier of two times, of which 0 is never.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func (t *tailer) wantTurn(l *lineage, at int64) {
	l.due, t.nextDue = earlier(l.due, at), earlier(t.nextDue, at)
}

func (t *tailer) enqueue(l *lineage) {
	t.measure(l)
	if !l.queued {
		l.queued, t.queue = true, append(t.queue, l)
	}
}

func (t *tailer) measure(l *lineage) {
	t.lag -= l.lag
	l.lag = 0
	for _, f := range l.files {
		l.lag += f.unread()
	}
	t.lag += l.lag
}

// step gives the next lineage its turn, and reports whether there was one that could have it.
func (t *tailer) step() bool {
	if t.nextDue != 0 && t.nextDue <= t.now {
		t.nextDue = 0
		for _, l := range t.lineages {
			if l.due != 0 && l.due <= t.now {
				l.due = 0
				t.enqueue(l)
			}
			t.nextDue = earlier(t.nextDue, l.due)
		}
	}
	if len(t.queue) == 0 || !t.inlet.Admitted() {
		return false
	}
	l := t.queue[0]
	t.queue[0], t.queue, l.queued = nil, t.queue[1:], false
	if t.turn(l) {
		t.enqueue(l)
	}
	t.measure(l)
	return true
}

// admitted reports whether more of a file may be sent. If not, its lineage is queued when it may.
func (t *tailer) admitted(f *file) bool {
	if f.feed == nil || f.feed.stream.Admitted() {
		return true
	}
	if l := f.lineage; !l.awaiting {
		l.awaiting = true
		t.await(l, f.feed.stream)
	}
	return false
}

func (t *tailer) admitAgain(l *lineage) {
	l.awaiting = false
	t.enqueue(l)
}

// rewindFailed goes back in each lineage of which something was not delivered.
func (t *tailer) rewindFailed() {
	for _, l := range t.lineages {
		if l.tracker.Rewind() {
			l.rewind()
			l.pausedUntil = t.now + pollInterval
			t.enqueue(l)
		}
	}
}

// notice acts on word from the kernel. It does so even while nothing may be sent, as a file can
// only be found again after a truncation if its start was seen before.
func (t *tailer) notice(n notice) {
	if f := t.watchedFiles[n.watch]; f != nil {
		if f.standing == live && f.head.Size == 0 {
			if t.suspectEmpty(f); f.lineage.rotation != nil {
				t.wantScan(0)
			}
		}
		// Reading would check the content, so this is for when there may be no reading.
		if t.refresh(f) && (f.unread() == 0 || f.head.Size < proofSize) {
			t.verify(f)
		}
		t.enqueue(f.lineage)
		return
	}
	if n.watch == 0 {
		t.wantScan(0)
	}
	for _, dir := range t.watchedFolders[n.watch] {
		if t.scanAt > t.now && (n.name == "" || t.matters(filepath.Join(dir, n.name))) {
			t.wantScan(0)
		}
	}
}

func (t *tailer) matters(path string) bool {
	if t.places[path] || t.wants(path) {
		return true
	}
	found, err := t.disk.look(path)
	return err == nil && found.folder
}

// keepWatches stops watching the folders that a scan no longer needed.
func (t *tailer) keepWatches(folders map[string]watchID, places map[string]bool) {
	kept := map[watchID][]string{}
	for dir, id := range folders {
		if id != 0 {
			kept[id] = append(kept[id], dir)
		}
	}
	for id := range t.watchedFolders {
		if kept[id] == nil {
			t.disk.unwatch(id)
		}
	}
	t.watchedFolders, t.places = kept, places
}

// stop ends the streams. Acknowledgements go on arriving.
func (t *tailer) stop() {
	for _, l := range t.lineages {
		for _, f := range l.files {
			// No later run can get at it, so its last line is as whole as it will be.
			if f.standing >= unlinked && !f.sought() && f.unread() == 0 && f.feed != nil {
				l.finish(f)
			}
		}
		l.abandon()
	}
}

// close closes the files.
func (t *tailer) close() {
	for _, l := range t.lineages {
		l.absorb()
		for _, f := range l.files {
			if lost := f.size - f.acked.Resume; f.standing == unlinked && lost > 0 && !f.compressed {
				t.log.Warn("stopping before a deleted file was delivered to its end", "path", l.path, "lost_bytes", lost)
			}
			t.shut(f)
		}
	}
}
