package tail

import (
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// fakeDisk is a file system in memory. It keeps no times of birth and uses inodes again at once,
// which is the hardest case.
type fakeDisk struct {
	now     int64
	files   map[string]*inode
	links   map[string]string
	inodes  []*inode
	folders map[string]watchID
	watches watchID
	notices []notice
	opened  int
}

type inode struct {
	number   uint64
	data     []byte
	modified int64
	users    int // names and handles
	denied   bool
	watch    watchID
}

func newFakeDisk() *fakeDisk {
	return &fakeDisk{now: 1e18, files: map[string]*inode{}, links: map[string]string{}, folders: map[string]watchID{}}
}

func (d *fakeDisk) named(path string) {
	if id := d.folders[filepath.Dir(path)]; id != 0 {
		d.notices = append(d.notices, notice{id, filepath.Base(path)})
	}
}

func (d *fakeDisk) create(path string) *inode {
	if d.files[path] == nil {
		free := slices.IndexFunc(d.inodes, func(n *inode) bool { return n.users == 0 })
		if free < 0 {
			free, d.inodes = len(d.inodes), append(d.inodes, nil)
		}
		d.inodes[free] = &inode{number: uint64(free + 1), users: 1, modified: d.now}
		d.files[path] = d.inodes[free]
		d.named(path)
	}
	return d.files[path]
}

func (d *fakeDisk) fill(n *inode, data []byte) {
	if n.data, n.modified = data, d.now; n.watch != 0 {
		d.notices = append(d.notices, notice{watch: n.watch})
	}
}

func (d *fakeDisk) remove(path string) {
	if n := d.files[path]; n != nil {
		n.users--
		delete(d.files, path)
		d.named(path)
	}
}

func (d *fakeDisk) rename(from, to string) {
	if n := d.files[from]; n != nil {
		n.users++
		d.remove(from)
		d.remove(to)
		d.files[to] = n
		d.named(to)
	}
}

func (d *fakeDisk) list(dir string) (entries []entry, _ error) {
	for _, path := range slices.Concat(slices.Collect(maps.Keys(d.files)), slices.Collect(maps.Keys(d.links))) {
		if rest, below := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/"); below {
			name, _, folder := strings.Cut(rest, "/")
			entries = append(entries, entry{name, folder})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return slices.Compact(entries), nil
}

func (n *inode) sighting() sighting {
	return sighting{identity: identity{Device: 1, Inode: n.number}, size: int64(len(n.data)), modified: n.modified, regular: true}
}

func (d *fakeDisk) look(path string) (s sighting, err error) {
	path = cmp.Or(d.links[path], path)
	if n := d.files[path]; n != nil {
		s = n.sighting()
	} else if entries, _ := d.list(path); len(entries) > 0 || path == "/d" {
		s.folder = true
	} else {
		err = fs.ErrNotExist
	}
	s.place = path
	return s, err
}

func (d *fakeDisk) open(path string) (handle, error) {
	n := d.files[path]
	if n == nil {
		return nil, fs.ErrNotExist
	} else if n.denied {
		return nil, fs.ErrPermission
	}
	n.users++
	d.opened++
	return fakeHandle{d, n}, nil
}

func (d *fakeDisk) clock() int64 { return d.now }

func (d *fakeDisk) watchFolder(dir string) watchID {
	if d.folders[dir] == 0 {
		d.watches++
		d.folders[dir] = d.watches
	}
	return d.folders[dir]
}

func (d *fakeDisk) watchFile(h handle) watchID {
	n := h.(fakeHandle).inode
	if n.watch == 0 {
		d.watches++
		n.watch = d.watches
	}
	return n.watch
}

func (d *fakeDisk) unwatch(id watchID) {
	maps.DeleteFunc(d.folders, func(_ string, other watchID) bool { return other == id })
	for _, n := range d.inodes {
		if n.watch == id {
			n.watch = 0
		}
	}
}

type fakeHandle struct {
	disk  *fakeDisk
	inode *inode
}

func (h fakeHandle) readAt(p []byte, offset int64) (int, error) {
	return copy(p, h.inode.data[min(offset, int64(len(h.inode.data))):]), nil
}

func (h fakeHandle) look() (sighting, error) { return h.inode.sighting(), nil }

func (h fakeHandle) place() string {
	for path, n := range h.disk.files {
		if n == h.inode {
			return path
		}
	}
	return "/deleted"
}

func (h fakeHandle) close() {
	h.inode.users--
	h.disk.opened--
}
