package program

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"temblor/agent"
	"temblor/agent/station/task"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// Bundles returns a bundle for each flow that a file deploys. Compile finds their remaining faults.
func Bundles(file string, o graph.Options) ([]task.Bundle, error) {
	files := recorder{texts: map[string]string{}}
	o.Files = files
	flows, err := flow.Load([]string{file}, o)
	if err != nil {
		return nil, err
	}
	bundles := make([]task.Bundle, len(flows))
	for i, f := range flows {
		bundles[i] = task.Bundle{Flow: f.Name, Main: file, Files: files.texts, Path: o.Path}
		for _, pipe := range pipesOf(f) {
			with, err := json.Append(nil, pipe.With, json.Style{}, o.Limits)
			if err != nil {
				return nil, pipe.Locate(err)
			}
			bundles[i].Pipes = append(bundles[i].Pipes, string(with))
		}
	}
	return bundles, nil
}

// Compile makes a program of a bundle, reading no file. Of the options, Keep and Log must be set.
func Compile(bundle task.Bundle, o agent.Options) (task.Program, error) {
	flows, err := flow.Load([]string{bundle.Main}, graph.Options{Path: bundle.Path, Files: packed(bundle.Files), Limits: o.Limits, Instance: o.Instance})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(flows, func(f *flow.Flow) bool { return f.Name == bundle.Flow })
	if i < 0 {
		return nil, fmt.Errorf("%s deploys no flow `%s`", bundle.Main, bundle.Flow)
	}
	pipes := pipesOf(flows[i])
	if len(bundle.Pipes) > len(pipes) {
		return nil, errors.New("the bundle describes more pipes than its flow has")
	}
	for i, text := range bundle.Pipes {
		with, err := json.Parse(text, nil, o.Limits)
		if err == nil {
			err = pipes[i].Configure(value.Freeze(with))
		}
		if err != nil {
			return nil, err
		}
	}
	p, err := New(agent.New(o), flows[i])
	if err != nil {
		return nil, err
	}
	return p, nil
}

func pipesOf(f *flow.Flow) (pipes []*flow.Pipe) {
	for _, link := range f.Links {
		if link.Pipe != nil {
			pipes = append(pipes, link.Pipe)
		}
	}
	return pipes
}

// recorder is the disk, and remembers every file that was found on it, under each of its names.
type recorder struct {
	resolve.Disk
	texts map[string]string
}

func (r recorder) Has(path string) bool {
	if !r.Disk.Has(path) {
		return false
	}
	_, _ = r.Read(path) // the loader reports a fault when it reads the file itself
	return true
}

func (r recorder) Read(path string) (*syntax.Source, error) {
	source, err := r.Disk.Read(path)
	if err == nil {
		r.texts[path] = source.Text
	}
	return source, err
}

// packed is a bundle's files. A search of them ends where it did on the disk, as they are all that was found.
type packed map[string]string

func (p packed) Has(path string) bool {
	_, found := p[path]
	return found
}

func (p packed) Read(path string) (*syntax.Source, error) {
	if !p.Has(path) {
		return nil, &fs.PathError{Op: "unpack", Path: path, Err: fs.ErrNotExist}
	}
	return syntax.NewSource(path, []byte(p[path])), nil
}

func (packed) Real(path string) string { return path }
