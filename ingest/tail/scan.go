package tail

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
)

// rotation is a reason to look for generations of a file that came and went unseen.
type rotation struct {
	home string
	// since is the file time before which any such file is not ours. The search goes on until then.
	since, until int64
}

func (t *tailer) alert(l *lineage, home string, since int64) {
	if l.rotation != nil && l.rotation.home == home {
		since = min(since, l.rotation.since)
	}
	l.rotation = &rotation{home, since, t.now + t.rotateWait}
}

// byAge orders generations. Among those of one instant, app.log.2 is older than app.log.1.
func byAge(a, b sighting) int {
	return cmp.Or(cmp.Compare(a.modified, b.modified), cmp.Compare(a.Born, b.Born), cmp.Compare(len(b.place), len(a.place)), cmp.Compare(b.place, a.place))
}

// scan brings the lineages up to date with the file system.
func (t *tailer) scan() {
	t.scanAt = t.now + t.rescanInterval
	s := &survey{
		tailer: t, began: t.disk.clock(), matches: map[string]sighting{}, paths: map[identity]string{}, claimed: map[identity]bool{},
		listings: map[string][]entry{}, folders: map[string]watchID{}, places: map[string]bool{},
	}
	t.troubles.begin()
	for _, p := range t.include {
		s.walk("/", p)
	}
	known := t.sortedLineages()
	for _, l := range known {
		for _, f := range l.files {
			s.locate(f)
		}
	}
	clear(s.listings) // a copy is made before the truncation that was just seen
	for _, l := range known {
		for _, f := range l.files {
			if f.sought() {
				s.recover(f)
			}
		}
	}
	for _, l := range known {
		s.adoptMatch(l.path, known)
		s.adoptGenerations(l)
		s.followRename(l)
	}
	s.adoptMatches(known)
	t.troubles.end()
	t.keepWatches(s.folders, s.places)
	t.start, t.scanned = running, s.began
}

// locate finds out where a known file is now, and whether it still has its content.
func (s *survey) locate(f *file) {
	if f.standing >= spoiled {
		return
	}
	before, size, hadFault := f.standing, f.size, f.fault != nil
	found, ok, err := s.search(f)
	switch s.setFault(f, err); {
	case err != nil:
		s.claimed[f.id] = true
		return
	case ok && !s.claimed[f.id]:
		s.settle(f, found)
	case f.handle != nil:
		s.depart(f)
		f.standing = unlinked
	case f.standing != missing:
		s.lose(f, missing)
	}
	if f.standing <= unlinked {
		s.claimed[f.id] = true
	}
	if f.standing != before || f.size != size || hadFault || f.owed || f.unread() > 0 {
		s.enqueue(f.lineage)
	}
}

// settle takes in a sighting of a known file.
func (s *survey) settle(f *file, found sighting) {
	if f.place != found.place {
		f.place = found.place
		s.changed()
	}
	s.mind(f.place)
	if s.matches[f.lineage.path].identity == f.id {
		f.standing, f.home = live, f.place
	} else {
		s.depart(f)
		f.standing = rotated
	}
	if state := [2]int64{found.size, found.modified}; state != f.verified || f.watch == 0 {
		if f.standing == live && f.head.Size == 0 {
			s.suspectEmpty(f)
		}
		if s.refresh(f) && s.verify(f) {
			f.verified = state
		}
		s.enqueue(f.lineage)
	}
}

// suspectEmpty allows for a file that was empty having been filled, copied and truncated unseen.
func (t *tailer) suspectEmpty(f *file) {
	if t.disk.clock()-f.since > settling || t.start == restart {
		t.alert(f.lineage, f.home, f.since)
	}
}

// recover looks for the content of a file that is missing or spoiled. It gives up the second time,
// as the first may have raced with a rename.
func (s *survey) recover(f *file) {
	s.enqueue(f.lineage)
	candidates := s.kin(f.home)
	if found, ok := s.matches[f.lineage.path]; ok && f.standing == missing && s.start == restart && !s.claimed[found.identity] {
		candidates = append(candidates, found)
	}
	for _, whole := range [...]bool{true, false} {
		for _, candidate := range candidates {
			if s.inherit(f, candidate, whole) {
				f.id, f.standing, f.size, f.verified = candidate.identity, rotated, candidate.size, [2]int64{}
				s.settle(f, candidate)
				s.claimed[f.id] = true
				s.changed()
				return
			}
		}
	}
	if f.searches++; f.searches < 2 {
		s.wantScan(secondLook)
		return
	}
	if f.standing = gone; f.unread() > 0 {
		s.log.Warn("a file was truncated, compressed or deleted before it was read to its end", "path", f.lineage.path, "lost_bytes", f.unread())
	}
	f.size, f.owed = 0, false
}

// inherit reports whether a candidate has f's content: all that was read if whole is set, and
// otherwise less, as a copy has if the original grew before it was truncated.
func (s *survey) inherit(f *file, candidate sighting, whole bool) bool {
	// Devices are numbered anew at boot. Other than that, a little content proves little.
	remounted := candidate.Inode == f.id.Inode && candidate.Born == f.id.Born
	switch {
	case whole != (candidate.size >= f.cursor.Read && candidate.size >= int64(f.head.Size)) || candidate.size == 0:
		return false
	case f.standing == missing && (!whole || !remounted && f.cursor.Read <= proofSize):
		return false
	case f.standing == spoiled && max(candidate.modified, candidate.Born) < f.since:
		return false
	}
	h, err := s.openAs(candidate.place, candidate.identity)
	if err != nil {
		return false
	}
	defer h.close()
	head, err := s.peek(h, 0, proofSize)
	if err != nil || !f.head.opens(head) && (whole || !bytes.HasPrefix(f.headBytes, head)) {
		return false
	}
	head = slices.Clone(head)
	if candidate.size >= f.cursor.Read {
		if reached, err := s.reaches(h, f.cursor); err != nil || !reached {
			return false
		}
	} else {
		tail, err := s.lastBytes(h, candidate.size)
		if err != nil {
			return false
		}
		f.ceiling = new(markAfter(tail, candidate.size))
		f.cursor, f.acked = f.capped(f.cursor), f.capped(f.acked)
	}
	f.setHead(head)
	return true
}

func (t *tailer) lastBytes(h handle, size int64) ([]byte, error) {
	n := min(size, proofSize)
	return t.peek(h, size-n, int(n))
}

// mirrors reports whether a file has nothing so far but what the live file f has too, as a copy
// has while it is being made.
func (s *survey) mirrors(candidate sighting, f *file) bool {
	if f == nil || !f.readable() {
		return false
	}
	h, err := s.openAs(candidate.place, candidate.identity)
	if err != nil {
		return absent(err)
	}
	defer h.close()
	same := s.acquire(f)
	for _, offset := range [...]int64{0, max(0, candidate.size-proofSize)} {
		if same {
			theirs, _ := s.peek(h, offset, int(min(candidate.size, proofSize)))
			wanted := prove(theirs)
			ours, _ := s.peek(f.handle, offset, wanted.Size)
			same = wanted.opens(ours)
		}
	}
	// If f was truncated just now, the next scan decides.
	return !s.verify(f) && f.sought() || same
}

// adoptGenerations takes on the files that were at a lineage's path between two looks at it.
func (s *survey) adoptGenerations(l *lineage) {
	r := l.rotation
	if r == nil {
		return
	}
	for _, candidate := range s.kin(r.home) {
		name := filepath.Base(candidate.place)
		likely := isNumbered(name, filepath.Base(r.home)) || slices.ContainsFunc(l.files, func(f *file) bool {
			return f.standing == rotated && sameShape(name, filepath.Base(f.place))
		})
		if !likely || candidate.modified < r.since || candidate.size == 0 || s.claimed[candidate.identity] {
			continue
		}
		// While content is sought, it may be this.
		if holder := l.holder(); !s.mirrors(candidate, holder) && !slices.ContainsFunc(l.files, (*file).unsearched) {
			at := slices.Index(l.files, holder)
			if at < 0 {
				at = len(l.files)
			}
			s.adopt(l, at, candidate, rotated).home = r.home
		}
	}
	if s.now >= r.until && l.rotation == r {
		l.rotation = nil
	}
}

func (f *file) unsearched() bool { return f.sought() && f.searches == 0 }

// followRename moves a file that was given another wanted name, and was not rotated, to that name.
func (s *survey) followRename(l *lineage) {
	if _, replaced := s.matches[l.path]; replaced || len(l.files) == 0 {
		return
	}
	f := l.files[len(l.files)-1]
	path, wanted := s.paths[f.id]
	if !wanted || f.standing != rotated || isKinPath(f.place, f.home) {
		return
	}
	if f.unread() > 0 || !l.tracker.Idle() {
		s.wantScan(pollInterval)
		return
	}
	l.rewind()
	l.files = l.files[:len(l.files)-1]
	s.enqueue(l)
	f.lineage, f.standing, f.home = s.lineageAt(path), live, f.place
	f.lineage.files = append(f.lineage.files, f)
	s.enqueue(f.lineage)
	s.changed()
}

// adoptMatches takes on the wanted files that are new.
func (s *survey) adoptMatches(known []*lineage) {
	var fresh []string
	for path, found := range s.matches {
		if !s.claimed[found.identity] {
			fresh = append(fresh, path)
		}
	}
	if slices.Sort(fresh); s.start == firstStart {
		slices.SortStableFunc(fresh, func(a, b string) int { return cmp.Compare(s.matches[a].modified, s.matches[b].modified) })
	}
	for _, path := range fresh {
		s.adoptMatch(path, known)
	}
}

func (s *survey) adoptMatch(path string, known []*lineage) {
	found, matched := s.matches[path]
	if !matched || s.claimed[found.identity] || s.mayBeCopy(found, known) {
		return
	}
	l := s.lineageAt(path)
	f := s.adopt(l, len(l.files), found, live)
	if s.start == firstStart && s.startAtEnd {
		s.skipToEnd(f)
	} else if s.start == restart && len(l.files) == 1 {
		s.alert(l, f.home, s.scanned)
		s.adoptGenerations(l)
	}
}

// mayBeCopy reports whether a new file has to wait, because its original may be about to be truncated.
func (s *survey) mayBeCopy(found sighting, known []*lineage) bool {
	if age := s.began - max(found.modified, found.Born); age > s.rotateWait || age < -s.rotateWait {
		return false
	}
	waits := slices.ContainsFunc(known, func(l *lineage) bool {
		return slices.ContainsFunc(l.files, func(f *file) bool {
			return isKinPath(found.place, f.home) && (f.unsearched() || f.standing == live && s.mirrors(found, f))
		})
	})
	if waits {
		s.wantScan(settling)
	}
	return waits
}

func (s *survey) adopt(l *lineage, at int, found sighting, standing standing) *file {
	f := &file{
		lineage: l, id: found.identity, standing: standing, place: found.place, home: found.place, since: s.began,
		left: s.now, rests: s.now + s.rotateWait,
	}
	if s.start != firstStart {
		f.since = min(f.since, found.modified) // a copy may have been made already
	}
	l.files = slices.Insert(l.files, at, f)
	s.claimed[f.id] = true
	s.mind(f.place)
	if s.acquire(f) {
		s.checkHead(f)
	} else {
		f.size = found.size
	}
	s.enqueue(l)
	s.changed()
	return f
}

// skipToEnd starts a file after its last whole line.
func (s *survey) skipToEnd(f *file) {
	f.acked = mark{Resume: f.size, Read: f.size}
	if f.handle != nil {
		last := make([]byte, min(f.size, longestLastLine))
		start := f.size - int64(len(last))
		if n, _ := f.handle.readAt(last, start); n == len(last) {
			end := bytes.LastIndexByte(last, '\n') + 1
			if end > 0 && end < n && last[end] == 0 && (start+int64(end))%2 == 1 {
				end++ // UTF-16, low byte first
			} else if end == 0 && start > 0 {
				end = n
			}
			f.acked = markAfter(last[:end], start+int64(end))
		}
	}
	f.seat(f.acked)
}

// longestLastLine is how far back `start_at` "end" looks for the start of an unfinished line.
const longestLastLine = 64 << 10

func (t *tailer) sortedLineages() []*lineage {
	return slices.SortedFunc(maps.Values(t.lineages), func(a, b *lineage) int { return cmp.Compare(a.path, b.path) })
}
