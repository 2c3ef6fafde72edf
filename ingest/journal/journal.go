// Package journal follows systemd's journal through journalctl, whose library would need cgo.
//
// The output of `journalctl --follow --output=export` is cut into entries, which the workers turn
// into records. Each read is tracked under the cursor of its last entry, and the saved cursor moves
// only past reads that were delivered. If journalctl ends it is started again after the last entry
// read; if a delivery fails, after the last one delivered.
package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/checkpoint"
	"temblor/pipeline/event"
)

const (
	// readSize is what a pipe holds.
	readSize = 64 << 10
	// gatherDelay follows a small read, as journalctl may write each entry by itself.
	gatherDelay = time.Millisecond
	// steadyAfter is how long journalctl must last to count as working.
	steadyAfter = time.Second
	// findEndTimeout bounds the search for the last entry.
	findEndTimeout = 30 * time.Second
)

// Type returns the `journald` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "journald", Structured: true,
		Doc: "Follows systemd's journal through `journalctl`. An event has the entry's time in `timestamp` (ns) and then its fields, such as `MESSAGE`, " +
			"`PRIORITY` and `_SYSTEMD_UNIT`: strings, or binary if not UTF-8, or an array of those if repeated. `$journald.cursor` is its cursor. " +
			"The cursor is saved only for entries that were delivered: a clean restart repeats nothing, and a crash loses nothing. " +
			"It reads what `journalctl --merge` shows: every boot, and any journals of other machines that the host keeps. " +
			"To read the host's whole journal the agent must be in the group `systemd-journal`.",
	}, Config{StartAt: "beginning", Journalctl: "journalctl"}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		s := &source{Config: c, env: env, failed: make(chan struct{}, 1)}
		s.remarks = remarks{logged: map[string]bool{}, warn: func(text string) { env.Log.Warn("journalctl has a remark", "text", text) }}
		return &connector.Connector{Source: s, Resource: s, Acknowledges: true, Codec: entries{}, Describe: describe}, nil
	})
}

type source struct {
	Config
	env     *connector.Env
	remarks remarks
	// A position is the cursor of the last entry done with, or "" for before the first.
	tracker *checkpoint.Tracker[string]
	file    *checkpoint.File
	failed  chan struct{}
}

func (s *source) Open() error {
	if _, err := exec.LookPath(s.Journalctl); err != nil {
		return fmt.Errorf("the journal is read by journalctl (`journalctl`): %w", err)
	}
	dir, err := s.env.StateDir()
	if err != nil {
		return err
	}
	var saved checkpoint.Saved
	s.file, saved, err = checkpoint.Open(filepath.Join(dir, "cursor"), checkpoint.Format{Kind: "journald", Version: 1}, s.env.Log,
		func() []byte { return []byte(s.tracker.Position() + "\n") })
	if err != nil {
		return err
	}
	start := string(bytes.TrimSpace(saved.Body))
	if saved.Version == 0 && !saved.Damaged && s.StartAt == "end" {
		if start, err = s.findEnd(); err != nil {
			return fmt.Errorf("finding the end of the journal (`start_at`): %w", err)
		}
	}
	s.tracker = checkpoint.NewTracker(start, func(failed bool) {
		if s.file.Changed(); failed {
			select {
			case s.failed <- struct{}{}:
			default:
			}
		}
	})
	// Saved now, "the end" stays where it is even if the agent dies before it delivers anything.
	return s.file.Save()
}

func (s *source) findEnd() (cursor string, err error) {
	if _, err := os.Stat(s.Directory); s.Directory != "" && errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), findEndTimeout)
	defer cancel()
	err = s.run(ctx, []string{"--lines=1"}, func(output io.Reader) {
		head, _ := io.ReadAll(io.LimitReader(output, headSize))
		cursor = string(cursorOf(head))
		_, _ = io.Copy(io.Discard, output)
	})
	return cursor, err
}

func (s *source) Close() error { return s.file.Close() }

func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	host, _ := os.Hostname()
	f := follower{source: s, cursor: []byte(s.tracker.Position())}
	f.stream = in.Open(connector.StreamOptions{Name: "journal", Sole: true, Origin: event.Origin{Scheme: "temblor-journald", Host: host}})
	defer f.stream.Close()
	faults := poll.Faults{Log: s.env.Log, Inlet: in, Key: "program", Begins: "cannot follow the journal; trying again from the same entry", Ends: "following the journal again"}
	for failures := 1; ; failures++ {
		steady := time.AfterFunc(steadyAfter, func() { faults.Note(s.Journalctl, nil) })
		err := f.follow(ctx)
		if !steady.Stop() {
			failures = 1
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			faults.Note(s.Journalctl, err)
		}
		if s.env.Reconnect.Sleep(ctx, failures) != nil {
			return nil
		}
		if s.env.Counters.Retries.Add(1); s.tracker.Rewind() {
			f.cursor = []byte(s.tracker.Position())
		}
	}
}

type follower struct {
	*source
	stream *connector.Stream
	cursor []byte // of the last entry read
	// resuming means that the next entry is the one at the cursor, if the journal still has it.
	resuming bool
}

// follow runs journalctl once. It returns nil if it ended that itself.
func (f *follower) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-f.failed:
			cancel()
		case <-ctx.Done():
		}
	}()
	args := []string{"--follow", "--no-tail"}
	// --after-cursor can skip an entry that is not the cursor's, when that one is gone.
	if f.resuming = len(f.cursor) > 0; f.resuming {
		args = append(args, "--cursor="+string(f.cursor))
	}
	err := f.run(ctx, append(args, f.filterArguments()...), func(output io.Reader) { f.pump(ctx, output) })
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil:
		return errors.New("journalctl ended")
	}
	return err
}

func (f *follower) pump(ctx context.Context, output io.Reader) {
	split, buffer := splitter{limit: f.env.Limits.Event}, make([]byte, readSize)
	for {
		n, err := output.Read(buffer)
		if err != nil || f.stream.Wait(ctx) != nil {
			return
		}
		f.tracker.Track(func(ack *event.Ack) string {
			f.stream.Track(ack)
			split.feed(buffer[:n], f.take)
			f.stream.Flush()
			return string(f.cursor)
		})
		if n < readSize/2 {
			time.Sleep(gatherDelay)
		}
	}
}

func (f *follower) take(entry []byte, oversized bool) {
	cursor := cursorOf(entry)
	if cursor == nil {
		f.stream.Reject(entry, errors.New("journalctl wrote something that is not an entry"))
		return
	}
	if f.resuming {
		if f.resuming = false; sameEntry(cursor, f.cursor) {
			return
		}
		if len(f.filterArguments()) == 0 {
			f.env.Log.Warn("the journal no longer has the entry at the saved cursor; going on from the next that it has, and any between were removed unread")
		}
	}
	f.cursor = append(f.cursor[:0], cursor...)
	if f.stream.Annotate(nil, cursor); oversized {
		f.stream.Reject(entry, f.env.Limits.EventTooLarge())
	} else {
		f.stream.Record(entry, 0)
	}
}

// sameEntry compares cursors from the boot id on. What comes before is the entry's place in a file,
// which changes when journald moves it from /run to /var.
func sameEntry(a, b []byte) bool {
	boot := []byte(";b=")
	return bytes.Equal(a[max(0, bytes.Index(a, boot)):], b[max(0, bytes.Index(b, boot)):])
}
