package deadletter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"temblor/egress/wal/segment"
)

// turn is a hold on the folder's lock.
type turn struct {
	lock *os.File
	// changes is how often the folder has been changed.
	changes uint64
}

// takeTurn waits for the lock. It fails with fs.ErrNotExist if the folder does not exist.
func takeTurn(dir string) (*turn, error) {
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", lock.Name(), err), lock.Close())
	}
	var count [8]byte
	_, _ = lock.ReadAt(count[:], 0) // a new lock file is empty
	return &turn{lock, binary.LittleEndian.Uint64(count[:])}, nil
}

// announce tells the folder's other users that it is about to change.
func (t *turn) announce() error {
	t.changes++
	_, err := t.lock.WriteAt(binary.LittleEndian.AppendUint64(nil, t.changes), 0)
	return err
}

func (t *turn) end() { _ = t.lock.Close() }

// withTurn runs use under the lock, unless the folder does not exist.
func withTurn(dir string, use func(*turn) error) error {
	t, err := takeTurn(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer t.end()
	return use(t)
}

// visit calls each for the letters in one file, and returns how many of its bytes are damaged.
func visit(dir string, f segment.File, flag int, each func(*os.File, segment.Record) error) (damaged int64, err error) {
	file, err := os.OpenFile(f.Path(dir), flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // evicted meanwhile
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	var scanner segment.Scanner
	for scanner.Reset(file); err == nil; {
		var r segment.Record
		if r, err = scanner.Next(f.Size); err == nil && isPresent(r.Body) {
			err = each(file, r)
		}
	}
	if !errors.Is(err, io.EOF) {
		return 0, err
	}
	if flag == os.O_RDWR {
		return scanner.Skipped, file.Sync()
	}
	return scanner.Skipped, nil
}

// DamageError says that part of a file could not be read. The letters around it could.
type DamageError struct {
	Path  string
	Bytes int64
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: the letters in %d of its bytes are lost", e.Path, e.Bytes)
}

// Read yields the letters that were in dir when it began, oldest first. It goes on after a
// *DamageError; any other error is its last word. It holds no lock while the caller has a letter.
func Read(dir string) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		var files []segment.File
		err := withTurn(dir, func(*turn) (err error) {
			files, err = segment.List(dir, format())
			return err
		})
		for i := 0; i < len(files) && err == nil; i++ {
			var letters []Stored
			var damaged int64
			letters, damaged, err = readFile(dir, files[i])
			for _, letter := range letters {
				if !yield(letter, nil) {
					return
				}
			}
			if damaged > 0 && !yield(Stored{}, &DamageError{files[i].Path(dir), damaged}) {
				return
			}
		}
		if err != nil {
			yield(Stored{}, err)
		}
	}
}

func readFile(dir string, f segment.File) (letters []Stored, damaged int64, err error) {
	err = withTurn(dir, func(*turn) error {
		skipped, err := visit(dir, f, os.O_RDONLY, func(_ *os.File, r segment.Record) error {
			if letter, ok := parseLetter(r.Body); ok {
				letters = append(letters, Stored{r.First, letter})
			} else {
				damaged += int64(len(r.Body))
			}
			return nil
		})
		damaged += skipped
		return err
	})
	return letters, damaged, err
}

// edit runs change on the log, under the lock.
func edit(dir string, change func(*segment.Log) error) error {
	return withTurn(dir, func(t *turn) error {
		log, err := segment.Open(dir, format())
		if err != nil {
			return err
		}
		defer log.Close()
		if err := t.announce(); err != nil {
			return err
		}
		return change(log)
	})
}

// Remove erases the letters with the given ids, and returns how many of them there were.
func Remove(dir string, ids []uint64) (removed int, err error) {
	ids = slices.Sorted(slices.Values(ids))
	err = edit(dir, func(log *segment.Log) error {
		end := log.Next()
		for i, f := range slices.Backward(slices.Clone(log.Files())) {
			from, _ := slices.BinarySearch(ids, f.First)
			to, _ := slices.BinarySearch(ids, end)
			if end = f.First; from == to {
				continue
			}
			erased, left, err := erase(dir, f, ids[from:to])
			if removed += erased; err == nil && left == 0 {
				err = discard(log, i)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return removed, err
}

func erase(dir string, f segment.File, ids []uint64) (erased, left int, err error) {
	_, err = visit(dir, f, os.O_RDWR, func(file *os.File, r segment.Record) error {
		if _, wanted := slices.BinarySearch(ids, r.First); !wanted {
			left++
			return nil
		}
		erased++
		return segment.Blank(file, r)
	})
	return erased, left, err
}

// discard deletes file i. The last file has a successor made first, whose name keeps the next id.
func discard(log *segment.Log, i int) error {
	if i == len(log.Files())-1 {
		if err := errors.Join(log.Roll(0), log.Sync()); err != nil || i == len(log.Files())-1 {
			return err
		}
	}
	return log.Remove(i)
}

// Purge erases every letter, and returns how many there were.
func Purge(dir string) (removed int, err error) {
	err = edit(dir, func(log *segment.Log) error {
		for i, f := range slices.Backward(slices.Clone(log.Files())) {
			letters, err := count(dir, f)
			if err == nil {
				err = discard(log, i)
			}
			if err != nil {
				return err
			}
			removed += int(letters)
		}
		return nil
	})
	return removed, err
}

func count(dir string, f segment.File) (letters int64, err error) {
	_, err = visit(dir, f, os.O_RDONLY, func(*os.File, segment.Record) error {
		letters++
		return nil
	})
	return letters, err
}
