package tail

import (
	"cmp"
	"maps"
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
		listings: map[string][]entry{}, censuses: map[string]map[identity]sighting{}, folders: map[string]watchID{}, places: map[string]bool{},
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

func (t *tailer) sortedLineages() []*lineage {
	return slices.SortedFunc(maps.Values(t.lineages), func(a, b *lineage) int { return cmp.Compare(a.path, b.path) })
}
