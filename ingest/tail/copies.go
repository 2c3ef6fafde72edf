package tail

import (
	"bytes"
	"slices"
)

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
	archived := func(c sighting) bool { return isArchive(c.place) && max(c.modified, c.Born) >= s.scanned }
	if s.start == restart && f.lineage.rotation != nil && slices.ContainsFunc(candidates, archived) {
		s.log.Warn("a file was rotated and compressed while the agent was stopped; what it gained meanwhile is not read (see logrotate's delaycompress)", "path", f.lineage.path)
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
