// Package file is the sink halves of the `file` and `stdio` connectors.
//
// A regular file is written in place, with one writev for all that is queued. If that fails midway
// the torn message is cut off again, so the file only ever holds whole ones. Anything else, such as
// a pipe or a terminal, can block for ever, so it is written from a copy on another goroutine.
package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"temblor/egress/deliver"
	"temblor/pipeline/connector"
)

const (
	// syncSpacing is the least time between syncs, unless a source is held up.
	syncSpacing = 20 * time.Millisecond
	// fileRequest bounds one write, and so what one sync can cover.
	fileRequest = 4 << 20
	// headSize bounds the search for a header in a file that is appended to.
	headSize = 1 << 20
)

// Sink fills in the sink half of a `file` connector, and its Resource. mode is "write" or
// "truncate", "append" or "overwrite"; the caller has checked that.
func Sink(path, mode string, env *connector.Env, c *connector.Connector) {
	f := &sink{env: env, path: path, flags: os.O_WRONLY | os.O_CREATE | syscall.O_NONBLOCK}
	switch mode {
	case "append":
		f.flags |= os.O_APPEND
		c.Begun = f.begun
	case "write", "truncate":
		f.flags |= os.O_TRUNC
	}
	c.Sink, c.Resource, c.ByteStream, c.Exclusive = f, f, true, mode != "append"
}

type sink struct {
	env   *connector.Env
	path  string
	flags int
	file  *os.File // nil while a named pipe has no reader
	out   *output
	// first is file as Open left it. Workers may read this, while Send may replace file.
	first *os.File

	written  int // and not yet confirmed
	failure  error
	mustSync bool
	synced   time.Time
}

// Open implements connector.Resource.
func (s *sink) Open() error {
	err := s.open()
	if s.first = s.file; errors.Is(err, syscall.ENXIO) {
		return nil
	}
	return err
}

func (s *sink) begun() (head []byte, begun bool) {
	info, err := s.first.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, false
	}
	reader, err := os.OpenFile(s.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, true
	}
	defer reader.Close()
	if now, err := reader.Stat(); err != nil || !os.SameFile(info, now) {
		return nil, true
	}
	head = make([]byte, min(info.Size(), headSize))
	n, _ := reader.ReadAt(head, 0)
	return head[:n], true
}

func (s *sink) open() (err error) {
	if s.file, err = os.OpenFile(s.path, s.flags, 0o666); err == nil {
		s.out = newOutput(s.file)
	}
	return err
}

// Close implements connector.Resource.
func (s *sink) Close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return errors.Join(s.sync(file), file.Close())
}

// Write implements connector.Sink.
func (s *sink) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	options := deliver.Options{Endpoints: []string{s.path}, MaxBytes: pipeRequest}
	if s.file != nil && s.out.regular {
		options.MaxBytes = fileRequest
	}
	deliver.Run(ctx, s.env, out, s, options)
	return nil
}

// Send implements deliver.Transport.
func (s *sink) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if s.file == nil {
		if err := s.open(); err != nil {
			return deliver.Failed(err)
		}
	}
	_, bytes, err := s.out.write(ctx, r)
	s.written, s.failure = s.written+bytes, err
	s.mustSync = s.mustSync || s.out.regular && r.Replayable()
	if errors.Is(err, syscall.EPIPE) {
		_ = s.Close()
	}
	return deliver.Result{Verdict: deliver.Sent}
}

// Confirm implements deliver.Confirmer. What a source is about to forget must first be on the disk.
func (s *sink) Confirm(urgent bool) (bytes int, lost error) {
	if s.mustSync && !urgent && s.failure == nil && time.Since(s.synced) < syncSpacing {
		return 0, nil
	}
	bytes, lost = s.written, s.failure
	if s.mustSync {
		// After a failed sync the kernel may have dropped the pages, so only writing again is safe.
		if err := s.sync(s.file); err != nil {
			s.out.unwrite(bytes)
			bytes, lost = 0, err
		}
	}
	s.written, s.failure, s.mustSync = 0, nil, false
	return bytes, lost
}

func (s *sink) sync(file *os.File) error {
	if !s.out.regular {
		return nil
	}
	if s.synced.IsZero() {
		// A new file's name is durable only once its folder is. Not every folder can be read.
		if folder, err := os.Open(filepath.Dir(s.path)); err == nil {
			_, _ = folder.Sync(), folder.Close()
		}
	}
	err := file.Sync()
	s.synced = time.Now()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // as in /proc and /sys
	}
	return err
}
