package tail

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
)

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
