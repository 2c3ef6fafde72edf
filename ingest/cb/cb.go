// Package cb is a connector for testing acknowledgements. Its source gives each line of its files an
// acknowledgement of its own and reports on what came back; its sink does what each event tells it to.
package cb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"temblor/codec/config"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Paths         []string      `config:"paths" doc:"The files whose lines the source sends."`
	Path          string        `config:"path" doc:"One such file."`
	Timeout       time.Duration `config:"timeout" doc:"How long to wait for acknowledgements after the last line."`
	ExpectBatched bool          `config:"expect_batched" doc:"Whether it is enough that the last line of each file is settled."`
}

const doc = "Tests acknowledgements. The source sends each line of its files, waits until each is acknowledged or failed, " +
	"prints the outcome to standard error (\"All required CB events received.\" if none is missing) and ends the agent. " +
	"An event that is dropped on purpose counts as acknowledged. The sink obeys `$cb`, or else `event.cb`: a string or an " +
	"array of `ack`, `fail`, `trigger` or `close` (it reports itself unhealthy), and `restore` or `open`. A `fail` " +
	"applies to all the events that were read together."

// CBType returns the `cb` connector.
func CBType() connector.Type {
	t := connector.Type{Name: "cb", Doc: doc, DefaultCodec: "json", Debug: true}
	return connector.Define(t, Config{Timeout: 10 * time.Second}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		made := &connector.Connector{Sink: sink{}, NewAddresser: func() connector.Addresser { return sink{} }}
		if c.Path != "" {
			c.Paths = append(c.Paths, c.Path)
		}
		if env.Reads && len(c.Paths) == 0 {
			return nil, &config.Error{Message: "the source has nothing to send", Hint: "add `paths`"}
		} else if env.Reads {
			s := &source{Config: c, env: env, settled: make(chan struct{}, 1)}
			made.Source, made.Resource, made.Acknowledges = s, s, true
		}
		return made, nil
	})
}

type fate uint8

const (
	unsettled fate = iota
	acknowledged
	failed
)

type source struct {
	Config
	env     *connector.Env
	files   []*os.File
	settled chan struct{}

	mu    sync.Mutex
	fates [][]fate // of each line of each file
	open  int      // how many are unsettled
}

func (s *source) Open() error {
	for _, path := range s.Paths {
		file, err := os.Open(path)
		if err != nil {
			return errors.Join(err, s.Close())
		}
		s.files = append(s.files, file)
	}
	s.fates = make([][]fate, len(s.files))
	return nil
}

func (s *source) Close() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	for i := range s.files {
		if err := s.send(ctx, in, i); err != nil {
			return err
		}
	}
	timeout := time.NewTimer(s.Timeout)
	defer timeout.Stop()
	for waiting := true; waiting && !s.complete(); {
		select {
		case <-s.settled:
		case <-timeout.C:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	if s.report(s.env.Stderr); ctx.Err() == nil {
		s.env.Exit(0, true)
	}
	return nil
}

func (s *source) send(ctx context.Context, in *connector.Inlet, file int) error {
	path := s.Paths[file]
	stream := in.Open(connector.StreamOptions{Name: path, Origin: event.Origin{Scheme: "tremor-cb", Host: "localhost", Path: []string{path}}})
	defer stream.Close()
	lines := bufio.NewScanner(s.files[file])
	lines.Buffer(nil, s.env.Limits.Event+len("\r\n"))
	for stream.Wait(ctx) == nil && lines.Scan() {
		ack := s.expect(file)
		stream.Track(ack)
		stream.Message(lines.Bytes())
		stream.Flush()
		ack.Release(true)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s: %w", path, s.env.Limits.EventTooLarge())
	}
	return lines.Err()
}

func (s *source) expect(file int) *event.Ack {
	s.mu.Lock()
	defer s.mu.Unlock()
	line := len(s.fates[file])
	s.fates[file] = append(s.fates[file], unsettled)
	s.open++
	return event.NewAck(func(delivered bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.fates[file][line] = failed; delivered {
			s.fates[file][line] = acknowledged
		}
		s.open--
		select {
		case s.settled <- struct{}{}:
		default:
		}
	})
}

func (s *source) complete() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lines := range s.fates {
		if len(lines) > 0 && lines[len(lines)-1] == unsettled {
			return false
		}
	}
	return s.ExpectBatched || s.open == 0
}

// report numbers files from 0, and lines from 0 through all the files.
func (s *source) report(to io.Writer) {
	verdict := "All required CB events received."
	complete := s.complete()
	s.mu.Lock()
	defer s.mu.Unlock()
	var last []string
	var byFate [failed + 1][]string
	id := 0
	for file, lines := range s.fates {
		var ids [failed + 1][]string
		for _, fate := range lines {
			ids[fate] = append(ids[fate], fmt.Sprint(id))
			id++
		}
		for fate, ids := range ids {
			if len(ids) > 0 {
				byFate[fate] = append(byFate[fate], fmt.Sprintf("%d: [%s]", file, strings.Join(ids, ", ")))
			}
		}
		last = append(last, fmt.Sprintf("%d: %d", file, id-1))
	}
	if !complete {
		verdict = "Expected CB events up to id {" + strings.Join(last, ", ") + "}."
	}
	_, _ = fmt.Fprintf(to, "%s\nGot acks: {%s}\nGot fails: {%s}\n", verdict, strings.Join(byFate[acknowledged], ", "), strings.Join(byFate[failed], ", "))
}
