package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"temblor/egress/wal/segment"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
)

func cursorFormat() checkpoint.Format { return checkpoint.Format{Kind: "wal-cursor", Version: 1} }

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// queue is what the sink and the source share.
type queue struct {
	env                *connector.Env
	dir                string
	chunkSize, maxSize int64
	compress           bool

	lock   *os.File
	cursor *checkpoint.File
	// tracker's position is the number of the first event that has not been delivered.
	tracker *checkpoint.Tracker[uint64]
	// forReader is raised when there is more to read or to delete, forWriter when there may be more room.
	forReader, forWriter signal

	logMu sync.Mutex // held while the disk is waited for
	log   *segment.Log

	mu      sync.Mutex
	durable view
	// read is the number of the first event that has not been sent on. moved, if set, is closed when it changes.
	read  uint64
	moved chan struct{}
}

// view is the part of the log that has been synced. It never changes.
type view struct {
	files []segment.File
	next  uint64
}

// fileOf returns the index of the file that holds event n, or would.
func (v view) fileOf(n uint64) int {
	after, _ := slices.BinarySearchFunc(v.files, n, func(f segment.File, n uint64) int {
		if f.First <= n {
			return -1
		}
		return 1
	})
	return max(0, after-1)
}

func (q *queue) Open() (err error) {
	if q.dir == "" {
		if q.dir, err = q.env.StateDir(); err != nil {
			return err
		}
	}
	if q.lock, err = lockFolder(q.dir); err != nil {
		return fmt.Errorf("cannot use the queue folder %s: %w", q.dir, err)
	}
	if err := q.load(); err != nil {
		return errors.Join(err, q.lock.Close())
	}
	return nil
}

func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "wal.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = errors.New("another `wal` connector is using it; give each a `path` of its own")
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (q *queue) load() error {
	cursor, saved, err := checkpoint.Open(filepath.Join(q.dir, "wal.cursor"), cursorFormat(), q.env.Log, func() []byte {
		return fmt.Appendln(nil, q.tracker.Position())
	})
	if err != nil {
		return err
	}
	if q.log, err = segment.Open(q.dir, logFormat()); err != nil {
		return err
	}
	if q.log.Torn > 0 {
		q.env.Log.Warn("cut a torn write from the end of the queue; its events are lost unless their source offers them again", "lost_bytes", q.log.Torn)
	}
	position, _ := strconv.ParseUint(strings.TrimSpace(string(saved.Body)), 10, 64) // without one, from the start
	// Files are deleted before the cursor is saved, and a repair can leave the log short of it.
	if position = max(position, q.log.Files()[0].First); position > q.log.Next() {
		if err := q.log.Roll(position); err != nil {
			return errors.Join(err, q.log.Close())
		}
	}
	q.cursor, q.read = cursor, position
	q.tracker = checkpoint.NewTracker(position, func(failed bool) {
		q.cursor.Changed()
		if q.forWriter.raise(); failed || q.reclaimable() {
			q.forReader.raise()
		}
	})
	q.publish()
	return nil
}

func (q *queue) Close() error {
	q.logMu.Lock()
	defer q.logMu.Unlock()
	return errors.Join(q.reclaim(true), q.cursor.Close(), q.log.Close(), q.lock.Close())
}

// publish shows the reader the log, which must be locked and synced.
func (q *queue) publish() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.durable = view{slices.Clone(q.log.Files()), q.log.Next()}
	q.env.Counters.Lag.Store(int64(q.durable.next - q.read))
	q.forReader.raise()
}

func (q *queue) view() view {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.durable
}

func (q *queue) reclaimable() bool {
	files := q.view().files
	return len(files) > 1 && files[1].First <= q.tracker.Position()
}

// reclaim deletes the files that are delivered, with all set also the one being written. The log
// must be locked and synced.
func (q *queue) reclaim(all bool) (err error) {
	position, before := q.tracker.Position(), q.log.Size()
	if all && position >= q.log.Next() {
		err = q.log.Roll(0)
	}
	for err == nil && len(q.log.Files()) > 1 && q.log.Files()[1].First <= position {
		err = q.log.Remove(0)
	}
	if q.log.Size() != before || len(q.log.Files()) != len(q.view().files) {
		q.publish()
	}
	return err
}
