package tail

import (
	"bytes"
	"container/list"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
)

// proofSize is how many bytes, at the start of a file and before an offset, vouch for its content.
const proofSize = 1024

// proof is the checksum of some bytes of a file. The zero proof holds for any file.
type proof struct {
	Size int    `json:"size"`
	Sum  uint32 `json:"sum"`
}

func prove(data []byte) proof { return proof{len(data), crc32.ChecksumIEEE(data)} }

func (p proof) opens(data []byte) bool { return len(data) >= p.Size && prove(data[:p.Size]) == p }

// mark is how far a file has been dealt with.
type mark struct {
	// Resume is the start of the first record that was unfinished when the file was read up to Read.
	Resume int64 `json:"resume"`
	Read   int64 `json:"read"`
	// Tail is of the bytes that end at Read.
	Tail proof `json:"tail"`
}

// markAfter returns the mark at offset, given some of the bytes that end there.
func markAfter(data []byte, offset int64) mark {
	return mark{offset, offset, prove(data[max(0, len(data)-proofSize):])}
}

// standing is what has become of a file.
type standing uint8

const (
	live     standing = iota // it is at its lineage's path
	rotated                  // it is elsewhere
	unlinked                 // it is nowhere, but still open
	missing                  // it is not where it was, and the next scan is to look for it
	spoiled                  // it no longer has the content, and the next scan is to look for a copy
	gone                     // the content is beyond reach
)

// file is one run of content, which stays the same file when it is renamed, or is copied and truncated.
type file struct {
	lineage  *lineage
	id       identity
	standing standing
	// place is where it is, and home where it was while live. It has been known since the file time given.
	place, home string
	since       int64
	head        proof
	// headBytes are what head proves, once they have been seen.
	headBytes  []byte
	compressed bool

	size int64
	// verified is the size and file time at which a scan last checked the content.
	verified [2]int64
	// searches counts the scans that failed to find it.
	searches int
	fault    error

	// cursor is how far it has been read. If owed is set, what lies between Resume and Read has yet
	// to be fed to a feed; otherwise the feeds know Resume.
	cursor mark
	owed   bool
	acked  mark
	// ceiling, if set, is the end of a copy that has less than was read from the original.
	ceiling *mark
	feed    *feed
	// left is when it stopped being live. From rests on, it is taken to be finished unless it grows.
	left, rests int64

	handle handle
	recent *list.Element
	watch  watchID
}

func (f *file) readable() bool { return f.standing <= unlinked && f.fault == nil }

func (f *file) sought() bool { return f.standing == missing || f.standing == spoiled }

// unread returns the bytes that are known to be waiting.
func (f *file) unread() int64 {
	if f.compressed {
		return 0
	}
	return max(0, f.size-f.cursor.Read)
}

// capped keeps a mark within the file.
func (f *file) capped(m mark) mark {
	if f.ceiling != nil && m.Read > f.ceiling.Read {
		return mark{min(m.Resume, f.ceiling.Read), f.ceiling.Read, f.ceiling.Tail}
	}
	return m
}

// seat has reading go on from m.
func (f *file) seat(m mark) { f.cursor, f.owed = m, m.Resume < m.Read }

func (f *file) setHead(head []byte) {
	f.head, f.headBytes, f.compressed = prove(head), slices.Clone(head), isCompressed(head)
}

func isCompressed(head []byte) bool {
	// These are gzip, zstd, xz, lz4, zip and snappy.
	for _, magic := range [...]string{"\x1F\x8B\x08", "\x28\xB5\x2F\xFD", "\xFD7zXZ\x00", "\x04\x22\x4D\x18", "PK\x03\x04", "\xFF\x06\x00\x00sNaPpY"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return len(head) >= 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY"
}

// peek returns up to size bytes of a file, at most proofSize, which expire with the next call.
func (t *tailer) peek(h handle, offset int64, size int) ([]byte, error) {
	n, err := h.readAt(t.scratch[:size], offset)
	return t.scratch[:n], err
}

// reaches reports whether a file has the bytes that m ends with.
func (t *tailer) reaches(h handle, m mark) (bool, error) {
	tail, err := t.peek(h, m.Read-int64(m.Tail.Size), m.Tail.Size)
	return m.Tail.opens(tail), err
}

// checkHead reports whether an open file still starts as it did, and learns more of its start.
func (t *tailer) checkHead(f *file) bool {
	head, err := t.peek(f.handle, 0, proofSize)
	if !t.confirm(f, f.head.opens(head), err) {
		return false
	}
	if len(head) > len(f.headBytes) {
		fresh := f.head.Size == 0
		if f.setHead(head); fresh && f.compressed {
			t.log.Info("skipping a compressed file", "path", f.place)
		}
		t.changed()
	}
	return true
}

// verify reports whether a file still has what was read from it.
func (t *tailer) verify(f *file) bool {
	if !t.acquire(f) {
		return false
	}
	reached, err := t.reaches(f.handle, f.cursor)
	return t.confirm(f, reached && f.size >= f.cursor.Read, err) && t.checkHead(f)
}

// confirm draws the consequences of a check of a file's content, and reports whether it passed.
func (t *tailer) confirm(f *file, holds bool, err error) bool {
	if err != nil {
		t.setFault(f, err)
	} else if !holds {
		t.lose(f, spoiled)
	}
	return holds && err == nil
}

// lose has the next scan look for a file's content.
func (t *tailer) lose(f *file, how standing) {
	t.depart(f)
	t.release(f)
	f.standing, f.searches = how, 0
	t.wantScan(0)
}

// depart notes that a file may have left its lineage's path.
func (t *tailer) depart(f *file) {
	if f.standing == live {
		f.standing, f.left, f.rests = rotated, t.now, t.now+t.rotateWait
		t.alert(f.lineage, f.home, f.since)
	}
}

// refresh learns a file's size.
func (t *tailer) refresh(f *file) bool {
	if !f.readable() || !t.acquire(f) {
		return false
	}
	s, err := f.handle.look()
	if !t.confirm(f, s.size >= f.size, err) {
		return false
	}
	t.resize(f, s.size)
	return true
}

func (t *tailer) resize(f *file, size int64) {
	if size > f.size {
		f.size, f.rests = size, t.now+t.rotateWait
	}
}

// setFault reports that a file cannot be read, or with nil that it can again. Each scan tries it.
func (t *tailer) setFault(f *file, err error) {
	if f.fault = err; err != nil {
		t.troubles.note(f.place, err)
		t.wantScan(pollInterval)
	}
}

var errCrowded = errors.New("every descriptor holds a deleted file that is not yet delivered (`max_open_files`)")

// acquire opens a file, if it is not open.
func (t *tailer) acquire(f *file) bool {
	if f.handle != nil {
		t.opened.MoveToBack(f.recent)
		return true
	}
	if t.opened.Len() >= t.maxOpen && !t.evict() {
		t.setFault(f, errCrowded)
		return false
	}
	h, err := t.openAs(f.place, f.id)
	if errors.Is(err, fs.ErrNotExist) {
		t.lose(f, missing)
		return false
	} else if err != nil {
		t.setFault(f, err)
		return false
	}
	if f.handle, f.recent = h, t.opened.PushBack(f); f.watch != 0 {
		return true
	}
	if f.watch = t.disk.watchFile(h); f.watch == 0 {
		t.wantScan(pollInterval)
	} else {
		t.watchedFiles[f.watch] = f
	}
	// What was written before the watch began brings no notice.
	if s, err := h.look(); err == nil {
		t.resize(f, s.size)
	}
	return true
}

// openAs opens a path, unless another file has taken it.
func (t *tailer) openAs(path string, id identity) (handle, error) {
	h, err := t.disk.open(path)
	if err != nil {
		return nil, err
	}
	s, err := h.look()
	if err == nil && s.identity != id {
		err = fs.ErrNotExist
	}
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// evict closes the file that was used longest ago, if possible one with nothing left to read.
func (t *tailer) evict() bool {
	var victim *file
	for e := t.opened.Front(); e != nil; e = e.Next() {
		f := e.Value.(*file)
		if f.standing != unlinked && (victim == nil || f.unread() == 0) {
			if victim = f; f.unread() == 0 {
				break
			}
		}
	}
	if victim != nil {
		t.shut(victim)
	}
	return victim != nil
}

// shut closes a file, which stays watched.
func (t *tailer) shut(f *file) {
	if f.handle != nil {
		f.handle.close()
		t.opened.Remove(f.recent)
		f.handle, f.recent = nil, nil
	}
}

// release closes a file and stops watching it.
func (t *tailer) release(f *file) {
	t.shut(f)
	if t.watchedFiles[f.watch] == f {
		t.disk.unwatch(f.watch)
		delete(t.watchedFiles, f.watch)
	}
	f.watch = 0
}
