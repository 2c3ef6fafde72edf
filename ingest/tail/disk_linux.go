package tail

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// coalescing is how long notices gather after one has been passed on.
	coalescing = 2 * time.Millisecond
	// mostLinks is how long a chain of symbolic links may be.
	mostLinks = 40
)

// linuxDisk is the real file system, watched by inotify.
type linuxDisk struct {
	log *slog.Logger
	// inotify is nil if there is none to be had.
	inotify    *os.File
	inotifyFD  int
	complained bool
}

func newLinuxDisk(log *slog.Logger) *linuxDisk {
	d := &linuxDisk{log: log}
	var err error
	if d.inotifyFD, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		d.complain(err)
	} else {
		d.inotify = os.NewFile(uintptr(d.inotifyFD), "inotify")
	}
	return d
}

func (d *linuxDisk) close() {
	if d.inotify != nil {
		_ = d.inotify.Close()
	}
}

func (d *linuxDisk) complain(err error) {
	if !d.complained {
		d.complained = true
		d.log.Warn("cannot watch files, so looking at them every second; see the fs.inotify limits of sysctl", "error", err)
	}
}

func (d *linuxDisk) list(dir string) ([]entry, error) {
	found, err := os.ReadDir(dir)
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entry{e.Name(), e.IsDir()}
	}
	return entries, err
}

func (d *linuxDisk) look(path string) (sighting, error) {
	for range mostLinks {
		s, link, err := stat(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW)
		if s.place = path; err != nil {
			return s, &fs.PathError{Op: "stat", Path: path, Err: err}
		} else if !link {
			return s, nil
		}
		if path, err = follow(path); err != nil {
			return s, err
		}
	}
	return sighting{}, &fs.PathError{Op: "stat", Path: path, Err: unix.ELOOP}
}

func follow(link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return filepath.Clean(target), err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(link))
	return filepath.Join(dir, target), err
}

func stat(fd int, path string, flags int) (s sighting, link bool, err error) {
	var x unix.Statx_t
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Statx(fd, path, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	s = sighting{identity: identity{Device: unix.Mkdev(x.Dev_major, x.Dev_minor), Inode: x.Ino}, size: int64(x.Size), modified: nanoseconds(x.Mtime)}
	if x.Mask&unix.STATX_BTIME != 0 {
		s.Born = nanoseconds(x.Btime)
	}
	mode := uint32(x.Mode)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // an old kernel, or an old container runtime
		var old unix.Stat_t
		err = unix.Fstatat(fd, path, &old, flags)
		s, mode = sighting{identity: identity{Device: old.Dev, Inode: old.Ino}, size: old.Size, modified: old.Mtim.Nano()}, old.Mode
	}
	s.regular, s.folder = mode&unix.S_IFMT == unix.S_IFREG, mode&unix.S_IFMT == unix.S_IFDIR
	return s, mode&unix.S_IFMT == unix.S_IFLNK, err
}

func (d *linuxDisk) open(path string) (handle, error) {
	// It must not wait if a pipe has just taken the file's place.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return descriptor(fd), nil
}

func (d *linuxDisk) clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // fails only for an unknown clock
	return now.Nano()
}

func (d *linuxDisk) watchFolder(dir string) watchID {
	return d.watch(dir, unix.IN_CREATE|unix.IN_MOVE|unix.IN_DELETE|unix.IN_ATTRIB|unix.IN_MOVE_SELF|unix.IN_ONLYDIR)
}

func (d *linuxDisk) watchFile(h handle) watchID {
	return d.watch(h.(descriptor).path(), unix.IN_MODIFY)
}

func (d *linuxDisk) watch(path string, mask uint32) watchID {
	if d.inotify == nil {
		return 0
	}
	id, err := unix.InotifyAddWatch(d.inotifyFD, path, mask)
	if errors.Is(err, unix.ENOSPC) {
		d.complain(errors.New("there are no inotify watches left"))
	}
	return watchID(max(id, 0))
}

func (d *linuxDisk) unwatch(id watchID) { _, _ = unix.InotifyRmWatch(d.inotifyFD, uint32(id)) }

// notice is word from the kernel about a watch, and about a name if that is a folder's.
// A notice about watch 0 means that some were lost.
type notice struct {
	watch watchID
	name  string
}

// listen passes notices on until the disk is closed. pass borrows them for the call.
func (d *linuxDisk) listen(pass func([]notice)) {
	buffer := make([]byte, 32<<10)
	var notices []notice
	for d.inotify != nil {
		n, err := d.inotify.Read(buffer)
		if err != nil {
			return
		}
		notices = notices[:0]
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, end := int32(binary.NativeEndian.Uint32(rest)), unix.SizeofInotifyEvent+int(binary.NativeEndian.Uint32(rest[12:]))
			notices = append(notices, notice{watchID(max(id, 0)), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])})
			rest = rest[end:]
		}
		if pass(notices); n < len(buffer)/2 {
			time.Sleep(coalescing)
		}
	}
}

type descriptor int

func (fd descriptor) path() string { return "/proc/self/fd/" + strconv.Itoa(int(fd)) }

func (fd descriptor) readAt(p []byte, offset int64) (n int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, err = unix.Pread(int(fd), p, offset)
	}
	return max(n, 0), err
}

func (fd descriptor) look() (sighting, error) {
	s, _, err := stat(int(fd), "", unix.AT_EMPTY_PATH)
	return s, err
}

func (fd descriptor) place() string {
	place, _ := os.Readlink(fd.path())
	return place
}

func (fd descriptor) close() { _ = unix.Close(int(fd)) }

// descriptorShare returns how many descriptors one connector may fairly keep.
func descriptorShare() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	return int(max(min(limit.Cur, 1<<30)/4, 4))
}
