package deadletter

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"temblor/egress/wal/segment"
)

const (
	// spillSize is how much Add buffers before it writes without being asked.
	spillSize = 256 << 10
	// backlogLimit is how much waits in memory while the disk refuses it.
	backlogLimit = 16 << 20
	// A file is what is evicted at once: about an eighth of the store, up to largestFile.
	largestFile = 4 << 20
	syncDelay   = time.Second
	// evictionQuiet is the least time between two log lines about eviction.
	evictionQuiet = time.Minute
)

// Stats are a store's figures.
type Stats struct {
	Letters, Bytes int64
	// Evicted counts the letters that this process dropped for lack of room.
	Evicted int64
}

// Store is the agent's end of a dead-letter folder. It is safe for concurrent use.
type Store struct {
	dir      string
	maxBytes int64
	logger   *slog.Logger

	mu      sync.Mutex
	pending []byte // records not yet written
	log     *segment.Log
	changes uint64           // the folder's, when log was last true to it
	letters map[uint64]int64 // in each file, by its first id
	timer   *time.Timer      // set while something awaits a sync
	failure error            // of the last write
	refused bool             // a letter was dropped since the last Flush

	evicted        int64
	evictionLogged time.Time
}

// Open returns a store that keeps the newest letters, about maxBytes of them. It creates nothing
// until the first letter, and fails if dir was written by a later release.
func Open(dir string, maxBytes int64, log *slog.Logger) (*Store, error) {
	err := withTurn(dir, func(*turn) error {
		_, err := segment.List(dir, format())
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Store{dir: dir, maxBytes: maxBytes, logger: log}, nil
}

// Add buffers a copy of a letter. It reaches the disk within a second, with or without Flush.
func (s *Store) Add(letter Letter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil && len(s.pending) > backlogLimit {
		s.evicted++
		s.refused = true
		return
	}
	if s.pending = letter.appendRecord(s.pending); len(s.pending) >= spillSize && s.failure == nil {
		_ = s.write() // Flush tries again, and reports it
	}
	s.scheduleSync()
}

// Flush hands the letters so far to the kernel. After an error they stay buffered, up to a limit.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.write()
	if err == nil && s.refused {
		err = errors.New("dead letters were dropped while they could not be written")
	}
	s.refused = false
	return err
}

// Close writes and syncs what is left.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.sync()
	s.forget()
	return err
}

// Stats returns the figures, which take in what the command line has removed.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.write() // it logs its faults
	stats := Stats{Evicted: s.evicted}
	_ = withTurn(s.dir, func(t *turn) error {
		if err := s.refresh(t); err != nil {
			return err
		}
		for _, letters := range s.letters {
			stats.Letters += letters
		}
		stats.Bytes = s.log.Size()
		return nil
	})
	return stats
}

func (s *Store) scheduleSync() {
	if s.timer != nil {
		return
	}
	s.timer = time.AfterFunc(syncDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer != nil && s.sync() != nil && len(s.pending) > 0 {
			s.scheduleSync()
		}
	})
}

func (s *Store) sync() error {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	if err := s.write(); err != nil || s.log == nil {
		return err
	}
	return s.note(s.log.Sync())
}

func (s *Store) write() error {
	if len(s.pending) == 0 {
		return nil
	}
	if s.log == nil || s.failure != nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return s.note(err)
		}
	}
	t, err := takeTurn(s.dir)
	if err != nil {
		s.forget()
		return s.note(err)
	}
	defer t.end()
	return s.note(s.writePending(t))
}

// note logs when writing begins to fail, and when it stops failing.
func (s *Store) note(err error) error {
	switch {
	case err != nil && s.failure == nil:
		s.logger.Error("cannot write dead letters; holding them in memory", "error", err)
	case err == nil && s.failure != nil:
		s.logger.Info("writing dead letters again")
	}
	if s.failure = err; err != nil {
		return fmt.Errorf("writing dead letters: %w", err)
	}
	return nil
}

func (s *Store) writePending(t *turn) error {
	if err := s.refresh(t); err != nil {
		return err
	}
	if err := t.announce(); err != nil {
		return err
	}
	s.changes = t.changes
	fileSize, rest := min(s.maxBytes/8, largestFile), s.pending
	defer func() {
		if s.pending = s.pending[:copy(s.pending, rest)]; len(rest) == 0 && cap(s.pending) > 2*spillSize {
			s.pending = nil
		}
	}()
	for len(rest) > 0 {
		size := segment.Fit(rest, fileSize-s.log.ActiveSize())
		if s.log.ActiveSize()+int64(size) > fileSize {
			if err := s.log.Roll(0); err != nil {
				return err
			}
		}
		if err := s.makeRoom(int64(size + segment.FileOverhead)); err != nil {
			return err
		}
		before, files := s.log.Next(), s.log.Files()
		if err := s.log.Append(rest[:size]); err != nil {
			return err
		}
		s.letters[files[len(files)-1].First] += int64(s.log.Next() - before)
		rest = rest[size:]
	}
	return nil
}

func (s *Store) makeRoom(size int64) error {
	before := s.evicted
	for s.log.Size()+size > s.maxBytes && len(s.log.Files()) > 1 {
		oldest := s.log.Files()[0].First
		if err := s.log.Remove(0); err != nil {
			return err
		}
		s.evicted += s.letters[oldest]
		delete(s.letters, oldest)
	}
	if s.evicted > before && time.Since(s.evictionLogged) >= evictionQuiet {
		s.evictionLogged = time.Now()
		s.logger.Warn("the dead-letter store is full; dropping the oldest letters", "evicted", s.evicted, "max_bytes", s.maxBytes)
	}
	return nil
}

// refresh opens the log, or opens it again if someone else has changed the folder.
func (s *Store) refresh(t *turn) error {
	if s.log != nil && s.changes == t.changes {
		return nil
	}
	s.forget()
	log, err := segment.Open(s.dir, format())
	if err != nil {
		return err
	}
	if log.Torn > 0 {
		s.logger.Warn("cut a torn write from the dead-letter store", "bytes", log.Torn)
	}
	s.letters = map[uint64]int64{}
	for _, f := range log.Files() {
		if s.letters[f.First], err = count(s.dir, f); err != nil {
			return errors.Join(err, log.Close())
		}
	}
	s.log, s.changes = log, t.changes
	return nil
}

func (s *Store) forget() {
	if s.log != nil {
		_ = s.log.Close() // whoever opens it next syncs it
		s.log = nil
	}
}
