package tail

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
)

// source runs a tailer on the real file system and clock.
type source struct {
	settings
	env        *connector.Env
	disk       *linuxDisk
	checkpoint *checkpoint.File
	wake       chan struct{}
	failed     atomic.Bool
	// patience is how long all files wait for the sinks to make room. After that a sink is taken to
	// be stalled, and the files that do not feed it go on.
	patience time.Duration

	mu     sync.Mutex
	tailer *tailer
	// restsUntil keeps scans to a small share of the time.
	restsUntil int64
	// inletAwaited is set while something waits for the source to be admitted.
	inletAwaited bool
}

func (s *source) Open() error {
	if !s.env.Reads {
		return nil
	}
	dir, err := s.env.StateDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "tail.state")
	file, saved, err := checkpoint.Open(path, stateFormat(), s.env.Log, func() []byte {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.tailer.snapshot()
	})
	if err != nil {
		return err
	}
	s.startAtEnd = s.startAtEnd && !saved.Damaged
	s.disk = newLinuxDisk(s.env.Log)
	t := newTailer(s.settings, s.disk, s.env.Log)
	t.now, t.changed, t.failed = time.Now().UnixNano(), file.Changed, func() {
		s.failed.Store(true)
		s.rouse()
	}
	if saved.Version != 0 {
		if err := t.restore(saved.Body); err != nil {
			s.disk.close()
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	// What is written once the flow is deployed counts as new, also if the agent is killed at once.
	s.checkpoint, s.tailer = file, t
	s.with(func() { t.scan() })
	if saved.Version == 0 && file.Save() != nil {
		file.Changed() // it reports the fault, and keeps trying
	}
	return nil
}

func (s *source) Close() error {
	if s.tailer == nil {
		return nil
	}
	err := s.checkpoint.Close()
	s.with(s.tailer.close)
	s.disk.close()
	return err
}

func (s *source) with(action func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tailer.now = time.Now().UnixNano()
	action()
}

func (s *source) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	t := s.tailer
	if t == nil {
		return nil
	}
	// tell runs an action for another goroutine, unless reading has stopped.
	tell := func(action func()) {
		s.with(func() {
			if ctx.Err() == nil {
				action()
			}
		})
		s.rouse()
	}
	t.inlet, t.await = in, func(l *lineage, stream *connector.Stream) {
		go func() {
			_ = stream.Wait(ctx)
			tell(func() { t.admitAgain(l) })
		}()
	}
	go s.disk.listen(func(notices []notice) {
		tell(func() {
			for _, n := range notices {
				t.notice(n)
			}
		})
	})
	timer := time.NewTimer(0)
	defer timer.Stop()
	for stalled := false; ctx.Err() == nil; {
		var pause time.Duration
		s.with(func() {
			if pause = s.advance(); len(t.queue) > 0 && pause > 0 && !s.inletAwaited {
				s.inletAwaited = true
				go func() {
					_ = in.Wait(ctx)
					tell(func() { s.inletAwaited = false })
				}()
			}
		})
		if pause == 0 {
			stalled = in.Crowded() && (stalled || !in.AwaitRoom(ctx, s.patience))
		} else {
			timer.Reset(pause)
			select {
			case <-s.wake:
			case <-timer.C:
			case <-ctx.Done():
			}
		}
	}
	s.with(t.stop)
	return nil
}

// advance does the next piece of work, and returns how long there is none unless something happens.
func (s *source) advance() time.Duration {
	const restPerScan = 9
	t := s.tailer
	if s.failed.Swap(false) {
		t.rewindFailed()
	}
	if t.scanAt > t.now+t.rescanInterval || s.restsUntil > t.now+int64(time.Minute) { // the clock was set back
		t.scanAt, s.restsUntil = t.now, t.now
	}
	if t.now >= max(t.scanAt, s.restsUntil) {
		t.scan()
		ended := time.Now().UnixNano()
		s.restsUntil = ended + min(restPerScan*(ended-t.now), pollInterval)
	}
	worked := t.step()
	if s.env.Counters.Lag.Store(t.lag); t.troubles.changed {
		t.troubles.changed = false
		t.inlet.SetProblem(t.troubles.problem())
	}
	if worked {
		return 0
	}
	return time.Duration(max(1, earlier(max(t.scanAt, s.restsUntil), t.nextDue)-t.now))
}
