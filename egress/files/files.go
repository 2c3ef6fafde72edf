// Package files is the sink that writes each event to a file of its own.
//
// Every name is opened through an os.Root, so neither `..` nor a link leads out of the folder. A
// file is written under a passing name and then renamed, so a reader never sees half of one.
package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/exact"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

const kind = "files"

// Config is the connector's settings.
type Config struct {
	Root string `config:"root,required" doc:"The folder that every file is below. It is made if need be."`
}

// Type returns the `files` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: kind, DefaultCodec: "binary",
		Doc: "Writes each event to a file of its own, at `$files.path` below the root, which no path or link can lead out of. " +
			"Folders are made, an earlier file is replaced in one step, and a name of over 255 bytes is shortened with a digest. " +
			"Each event is answered on `out`, with its `$correlation`: by `{path, size}`, or by `{path, error}` if no file can have that path. " +
			"With `out` unconnected such an event is rejected. A full or failing disk is retried. A file is synced if its source waits for an acknowledgement.",
	}, Config{}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		if c.Root == "" {
			return nil, config.Invalid("root", "it must name a folder")
		}
		s := &sink{Config: c, env: env, exact: exact.New(env.Limits)}
		return &connector.Connector{
			Sink: s, Resource: s, Responds: true, Describe: s.exact.Meta,
			NewAddresser: func() connector.Addresser { return addresser{s.exact.NewEncoder(), env.Reads} },
		}, nil
	})
}

// addresser makes envelopes: the path after its size, then the metadata of the answer.
type addresser struct {
	encoder  codec.Encoder
	answered bool
}

func (a addresser) Address(dst []byte, _ string, ctx *event.Context, e *event.Event) ([]byte, error) {
	path, _ := e.Meta.Get(kind, "path")
	if path.Kind() != value.KindString {
		return dst, errors.New("`$files.path` must be a string that names the file")
	}
	dst = append(binary.AppendUvarint(dst, uint64(len(path.Str()))), path.Str()...)
	correlation, found := e.Meta.Get("correlation")
	if !found || !a.answered {
		return dst, nil
	}
	meta := ctx.Arena.NewRecord(1)
	meta.Set("correlation", correlation.Share())
	return a.encoder.Encode(dst, meta.Value())
}

type sink struct {
	Config
	env     *connector.Env
	exact   *exact.Codec
	root    *os.Root
	answers *connector.Stream
}

// Open implements connector.Resource.
func (s *sink) Open() (err error) {
	var parents []string // of the folders that are about to be made
	for folder := filepath.Clean(s.Root); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(folder); !errors.Is(err, os.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(folder))
	}
	if err = os.MkdirAll(s.Root, 0o777); err == nil {
		syncFolders(os.Open, parents)
		s.root, err = os.OpenRoot(s.Root)
	}
	return err
}

// syncFolders makes the names in folders durable. Not every folder can be read.
func syncFolders(open func(name string) (*os.File, error), folders []string) {
	for _, folder := range folders {
		if opened, err := open(folder); err == nil {
			_, _ = opened.Sync(), opened.Close()
		}
	}
}

// appendFolders adds those of the folders from path up to the root that are not yet listed.
// Even one that was there before may have been made for an event that needed no sync.
func appendFolders(folders []string, path string) []string {
	for folder := filepath.Dir(path); !slices.Contains(folders, folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

// Close implements connector.Resource.
func (s *sink) Close() error { return s.root.Close() }

// Write implements connector.Sink.
func (s *sink) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	if s.env.Reads {
		format, err := s.env.NewFormat(config.Named{Name: "json"})
		if err != nil {
			return err
		}
		s.answers = in.Open(connector.StreamOptions{Name: s.Root, Origin: event.Origin{Scheme: kind}, Format: format})
		defer s.answers.Close()
	}
	const fewEnoughToStopSoon = 64
	deliver.Run(ctx, s.env, out, s, deliver.Options{Endpoints: []string{s.Root}, MaxMessages: fewEnoughToStopSoon})
	return nil
}

// Send implements deliver.Transport. It waits until there is room for the answers.
func (s *sink) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if s.answers != nil {
		if err := s.answers.Inlet().Wait(ctx); err != nil {
			return deliver.Failed(err)
		}
		defer s.answers.Flush()
	}
	var folders []string
	defer func() { syncFolders(s.root.Open, folders) }() // what is accepted is settled only after Send
	durable := r.Replayable()
	for i, m := range r.Messages() {
		size, width := binary.Uvarint(m.Envelope)
		path, meta := shorten(string(m.Envelope[width:][:size])), m.Envelope[width:][size:]
		err := s.save(path, m.Payload, durable)
		if err == nil && durable {
			folders = appendFolders(folders, path)
		}
		switch {
		case passing(err):
			return deliver.Failed(err)
		case err != nil && s.answers == nil:
			r.Refuse(i, err)
			continue
		case s.answers != nil:
			s.answers.Annotate(nil, meta)
			s.answers.Record(s.answer(path, len(m.Payload), err), 0)
		}
		r.Accept(i, i+1)
	}
	return deliver.Result{}
}

// passing reports whether err is the disk's fault, and not the path's.
func passing(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}, errno)
}

func (s *sink) answer(path string, size int, err error) []byte {
	if err != nil {
		return append(json.AppendString(append(json.AppendString([]byte(`{"path":`), path), `,"error":`...), err.Error()), '}')
	}
	return fmt.Appendf(json.AppendString([]byte(`{"path":`), filepath.Join(s.Root, path)), `,"size":%d}`, size)
}

// shorten fits each name of a path into what file systems allow.
func shorten(path string) string {
	const longest, kept = 255, 200
	names := strings.Split(path, "/")
	for i, name := range names {
		if len(name) > longest {
			digest := sha256.Sum256([]byte(name))
			names[i] = fmt.Sprintf("%s-%x", strings.ToValidUTF8(name[:kept], ""), digest[:16])
		}
	}
	return strings.Join(names, "/")
}

func (s *sink) save(path string, content []byte, durable bool) error {
	if !filepath.IsLocal(path) {
		return fmt.Errorf("`$files.path` must lead to a file below the root, and %q does not", path)
	}
	folder := filepath.Dir(path)
	if err := s.root.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	draft := filepath.Join(folder, ".temblor-"+rand.Text())
	file, err := s.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = s.root.Rename(draft, path)
	}
	if err != nil {
		_ = s.root.Remove(draft)
	}
	return err
}
