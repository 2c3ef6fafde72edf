// Package file reads a file or standard input once, to its end.
package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ulikunitz/xz"

	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Stdin fills in the source half of `stdio`.
func Stdin(env *connector.Env, c *connector.Connector) {
	s := &source{
		input: env.Stdin, readSize: connector.ReadSize, regular: modeOf(env.Stdin).IsRegular(),
		options: connector.StreamOptions{Name: "stdin", Origin: event.Origin{Scheme: "tremor-stdin", Host: hostname()}},
	}
	if s.regular {
		s.shared, _ = env.Stdin.(io.Seeker)
	}
	c.Source, c.Lends = s, true
}

// Source fills in the source half of `file`. Each read is of at most readSize bytes.
func Source(path string, readSize int, c *connector.Connector) {
	s := &source{path: path, readSize: readSize, options: connector.StreamOptions{
		Name:   path,
		Origin: event.Origin{Scheme: "tremor-file", Host: hostname(), Path: []string{path}},
		Meta: func() value.Value {
			var heap *value.Arena
			about, meta := heap.NewRecord(1), heap.NewRecord(1)
			about.Set("path", value.String(path))
			meta.Set("file", about.Value())
			return meta.Value()
		},
	}}
	c.Source, c.Resource, c.Lends = s, s, true
}

func modeOf(input io.Reader) os.FileMode {
	if file, is := input.(*os.File); is {
		if info, err := file.Stat(); err == nil {
			return info.Mode()
		}
	}
	return os.ModeIrregular
}

func hostname() string {
	name, _ := os.Hostname()
	return name
}

type source struct {
	path     string
	readSize int
	options  connector.StreamOptions
	file     *os.File
	input    io.Reader
	// regular means that what is not read stays in the file, unlike what a pipe has given up.
	regular bool
	// shared is a regular standard input, whose position a successor goes on from.
	shared io.Seeker
}

func (s *source) Open() (err error) {
	if s.file, err = os.Open(s.path); err != nil {
		return err
	}
	mode := modeOf(s.file)
	if s.input, s.regular = s.file, mode.IsRegular(); mode.IsDir() {
		err = fmt.Errorf("%s is a folder", s.path)
	} else if filepath.Ext(s.path) == ".xz" {
		s.input, err = xz.NewReader(bufio.NewReader(s.file))
	}
	if err != nil {
		_ = s.file.Close()
	}
	return err
}

func (s *source) Close() error { return s.file.Close() }

// Read leaves the reading to a goroutine, as nothing can interrupt a read from a terminal or a pipe.
func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	var start int64
	if s.shared != nil {
		start, _ = s.shared.Seek(0, io.SeekCurrent)
	}
	s.options.Local = true
	stream := in.Open(s.options)
	var turn sync.Mutex // on stream and closed
	closed := false
	ended := make(chan error, 1)
	go func() {
		buffer := make([]byte, s.readSize)
		var err error
		for err == nil && stream.Wait(ctx) == nil {
			var n int
			n, err = s.input.Read(buffer)
			in.AwaitResume(ctx)
			turn.Lock()
			if closed {
				turn.Unlock()
				return
			}
			stream.Write(buffer[:n])
			stream.Flush()
			turn.Unlock()
		}
		if err == nil && s.regular {
			_, err = io.ReadFull(s.input, buffer[:1]) // stopped, but perhaps just at the end
		}
		ended <- err
	}()

	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
		// A read that has bytes returns at once, and they must not be lost.
		var patience <-chan time.Time // without end if the position is to be set after the last read
		if s.shared == nil {
			patience = time.After(50 * time.Millisecond)
		}
		select {
		case err = <-ended:
		case <-patience:
		}
	}
	turn.Lock()
	defer turn.Unlock()
	closed = true
	if err == nil && s.regular {
		stream.Abandon() // stopped early: the line in hand is only as much of it as one read brought
		if s.shared != nil {
			_, err = s.shared.Seek(start+stream.Settled(), io.SeekStart)
		}
	} else {
		stream.Close()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %s: %w", s.options.Name, err)
	}
	return nil
}
