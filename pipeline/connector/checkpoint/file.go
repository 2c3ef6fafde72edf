package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	// saveInterval is the usual time between two saves, and so about how much a crash repeats.
	saveInterval = time.Second
	// saveDelay lets the changes that follow a first one join its save. The first saves are only
	// that far apart, so that a process which keeps being killed still gets on.
	saveDelay = 100 * time.Millisecond
	// headerLine opens every state file: the kind, its version, and the CRC-32 of all that follows.
	headerLine = "temblor %s %d %08x\n"
)

// Format says what a state file holds.
type Format struct {
	// Kind is one word, such as the connector's type.
	Kind string
	// Version is what this release writes. It reads that and all before it.
	Version int
}

// Saved is what a state file held.
type Saved struct {
	// Version is 0 if there was nothing to load.
	Version int
	Body    []byte
	// Damaged means that there was a file, but that it could not be trusted.
	Damaged bool
}

// File is a source's state on disk, which is replaced whole. It is safe for concurrent use.
type File struct {
	path     string
	format   Format
	snapshot func() []byte
	log      *slog.Logger

	saving  sync.Mutex
	onDisk  []byte
	failing bool

	mu     sync.Mutex
	timer  *time.Timer // set while a save is due
	saved  time.Time
	opened time.Time
	closed bool
}

// Open loads the file at path. One that is damaged is logged and set aside; one from a later release
// is an error. snapshot returns the current body, on any goroutine, in memory that it gives up.
func Open(path string, format Format, log *slog.Logger, snapshot func() []byte) (*File, Saved, error) {
	f := &File{path: path, format: format, snapshot: snapshot, log: log, opened: time.Now()}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, Saved{}, nil
	} else if err != nil {
		return nil, Saved{}, err
	}
	header, body, _ := bytes.Cut(content, []byte("\n"))
	var found Format
	var sum uint32
	_, err = fmt.Sscanf(string(header)+"\n", headerLine, &found.Kind, &found.Version, &sum)
	switch {
	case found.Kind == format.Kind && found.Version > format.Version:
		return nil, Saved{}, fmt.Errorf("%s has format version %d, and this release reads up to %d; it is left as it is: use a newer Temblor", path, found.Version, format.Version)
	case err != nil || found.Kind != format.Kind || found.Version < 1 || sum != crc32.ChecksumIEEE(body):
		log.Error("the checkpoint is damaged; starting again from the oldest input, which may repeat events", "path", path)
		_ = os.WriteFile(path+".damaged", content, 0o600) // only as evidence
		return f, Saved{Damaged: true}, nil
	}
	f.onDisk = body
	return f, Saved{Version: found.Version, Body: body}, nil
}

// Changed has the file saved soon. It does not block.
func (f *File) Changed() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer == nil && !f.closed {
		interval := min(saveInterval, time.Since(f.opened)/2)
		f.timer = time.AfterFunc(max(saveDelay, interval-time.Since(f.saved)), f.saveLazily)
	}
}

func (f *File) saveLazily() {
	f.saving.Lock()
	defer f.saving.Unlock()
	f.mu.Lock()
	closed := f.closed
	f.timer, f.saved = nil, time.Now()
	f.mu.Unlock()
	if closed {
		return
	}
	err := f.save()
	switch {
	case err != nil && !f.failing:
		f.log.Warn("cannot save the checkpoint; a restart would repeat events", "error", err)
	case err == nil && f.failing:
		f.log.Info("saving the checkpoint again")
	}
	if f.failing = err != nil; f.failing {
		f.Changed()
	}
}

// Save saves the file now, unless it is unchanged.
func (f *File) Save() error {
	f.saving.Lock()
	defer f.saving.Unlock()
	return f.save()
}

// Close saves the file for the last time.
func (f *File) Close() error {
	f.mu.Lock()
	if f.closed = true; f.timer != nil {
		f.timer.Stop()
	}
	f.mu.Unlock()
	return f.Save()
}

func (f *File) save() error {
	body := f.snapshot()
	if f.onDisk != nil && bytes.Equal(body, f.onDisk) {
		return nil
	}
	content := append(fmt.Appendf(nil, headerLine, f.format.Kind, f.format.Version, crc32.ChecksumIEEE(body)), body...)
	if err := replace(f.path, content); err != nil {
		return fmt.Errorf("saving the checkpoint: %w", err)
	}
	f.onDisk = body
	return nil
}

// replace leaves the old content or the new, whenever the power fails. The folder is not synced,
// as the old content only repeats events.
func replace(path string, content []byte) error {
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(draft)
		return err
	}
	return os.Rename(draft, path)
}
