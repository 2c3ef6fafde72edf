package segment

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	suffix = ".seg"
	digits = 20
)

// File is one file of a log.
type File struct {
	// First is the number of its first entry.
	First uint64
	Size  int64
}

// Path returns where the file is.
func (f File) Path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf("%0*d%s", digits, f.First, suffix))
}

// List returns the files of the log in dir, oldest first, having checked that this release can read
// them all. A folder that does not exist has none.
func List(dir string, format Format) ([]File, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []File
	for _, entry := range entries {
		number, named := strings.CutSuffix(entry.Name(), suffix)
		first, parseErr := strconv.ParseUint(number, 10, 64)
		if !named || len(number) != digits || parseErr != nil {
			continue
		}
		size, err := inspect(filepath.Join(dir, entry.Name()), format)
		if err != nil {
			return nil, err
		}
		files = append(files, File{first, size})
	}
	return files, err
}

func inspect(path string, format Format) (size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), format.check(file)
}

// Log is the writing end. One goroutine at a time may use it, and its user keeps other writers out.
type Log struct {
	// Torn is how many bytes Open cut from the end, because they were not whole records.
	Torn int64

	dir    string
	format Format
	files  []File // the last is active
	active *os.File
	next   uint64

	syncedNext uint64
	syncedSize int64
	untidy     bool // the active file may be longer than its Size
	unlisted   bool // the folder has not been synced since the active file was made
}

// Open opens the log in an existing folder, and repairs its end. Entries are numbered from 1.
func Open(dir string, format Format) (*Log, error) {
	files, err := List(dir, format)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, format: format, files: files}
	if len(files) == 0 {
		return l, l.start(1)
	}
	if l.active, err = os.OpenFile(l.last().Path(dir), os.O_RDWR, 0); err != nil {
		return nil, err
	}
	if err := l.repair(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) last() *File { return &l.files[len(l.files)-1] }

func (l *Log) repair() error {
	var scanner Scanner
	scanner.Reset(l.active)
	last, end := l.last(), int64(0)
	for l.next = last.First; ; {
		r, err := scanner.Next(last.Size)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		l.next, end = r.Next(), r.Offset+RecordOverhead+int64(len(r.Body))
	}
	l.Torn, l.untidy, last.Size = max(0, last.Size-max(end, FileOverhead)), last.Size != end, end
	l.unlisted = true // whoever wrote it may have been killed before it synced
	return l.Sync()
}

// Next returns the number that the next entry will have.
func (l *Log) Next() uint64 { return l.next }

// Files returns the files, oldest first, until the log next changes. The last is being written.
func (l *Log) Files() []File { return l.files }

// ActiveSize returns the bytes in the file that is being written.
func (l *Log) ActiveSize() int64 { return l.last().Size }

// Size returns the bytes in all the files.
func (l *Log) Size() (size int64) {
	for _, f := range l.files {
		size += f.Size
	}
	return size
}

// Append numbers completed records and hands them to the kernel: all of them, or after an error none.
func (l *Log) Append(records []byte) error {
	if err := l.tidy(); err != nil {
		return err
	}
	offset := l.last().Size
	l.untidy = true
	// The header waits for the first record, so that a full disk can still start a file.
	if offset == 0 {
		if _, err := l.active.WriteAt(l.format.header(), 0); err != nil {
			return err
		}
		offset = FileOverhead
	}
	next := stamp(records, l.next, offset)
	if _, err := l.active.WriteAt(records, offset); err != nil {
		_ = l.tidy() // tried again before the next write
		return err
	}
	l.next, l.last().Size, l.untidy = next, offset+int64(len(records)), false
	return nil
}

func (l *Log) tidy() error {
	if !l.untidy {
		return nil
	}
	err := l.active.Truncate(l.last().Size)
	l.untidy = err != nil
	return err
}

// Sync returns once all that was appended is on the disk.
func (l *Log) Sync() error {
	if err := l.tidy(); err != nil {
		return err
	}
	if err := l.active.Sync(); err != nil {
		return err
	}
	if l.unlisted {
		dir, err := os.Open(l.dir)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	l.syncedNext, l.syncedSize, l.unlisted = l.next, l.last().Size, false
	return nil
}

// Rollback forgets what was appended since the last Sync that succeeded. After one that failed the
// kernel may have dropped those pages, so they have to be written again.
func (l *Log) Rollback() {
	l.next, l.last().Size, l.untidy = l.syncedNext, l.syncedSize, true
	_ = l.tidy() // tried again before the next write
}

// Roll syncs the active file and starts another, whose first entry is numbered at least first.
func (l *Log) Roll(first uint64) error {
	if first = max(first, l.next); first == l.last().First {
		return nil
	}
	if l.untidy || l.syncedNext != l.next {
		if err := l.Sync(); err != nil {
			return err
		}
	}
	return l.start(first)
}

func (l *Log) start(first uint64) error {
	file, err := os.OpenFile(File{First: first}.Path(l.dir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if l.active != nil {
		_ = l.active.Close() // it is synced
	}
	l.active, l.files = file, append(l.files, File{First: first})
	l.next, l.syncedNext, l.syncedSize, l.unlisted = first, first, 0, true
	return nil
}

// Remove deletes file i of Files, which must not be the last.
func (l *Log) Remove(i int) error {
	if err := os.Remove(l.files[i].Path(l.dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.files = slices.Delete(l.files, i, i+1)
	return nil
}

// Close closes the log without syncing it.
func (l *Log) Close() error { return l.active.Close() }
