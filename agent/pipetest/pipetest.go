// Package pipetest tests a pipeline against files of events.
//
// A test is a folder with a [Manifest]. Its input goes through one instance of the pipeline, on a
// clock that only the input moves, and no connector is made. What leaves each port, and what is
// rejected, is then compared with the folder's files, or written to them.
package pipetest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"temblor/agent/terminal"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/graph"
	"temblor/pipeline/syntax"
)

// Manifest is the name of the file that makes a folder a test.
const Manifest = "pipeline-test.json"

type manifest struct {
	Program  string       `config:"program,required" doc:"The script, query, flow file or module, relative to the test's folder."`
	Flow     string       `config:"flow" doc:"The flow that has the pipeline, unless the file deploys just one."`
	Pipeline string       `config:"pipeline" doc:"The pipeline, unless the flow creates just one."`
	Args     value.Value  `config:"args" doc:"Arguments for the flow, or for a pipeline that is in none."`
	Input    string       `config:"input" doc:"The file of input, one event a line."`
	Decoder  config.Named `config:"decoder" doc:"The codec of the input's lines."`
	Steps    bool         `config:"steps" doc:"Each line of input is a step: a record with event, meta, port and at."`
	Meta     bool         `config:"meta" doc:"Each expected line is a record with event and meta."`
	Flush    bool         `config:"flush" doc:"Emit open windows and partial batches at the end."`
	Tags     []string     `config:"tags" doc:"What --includes and --excludes choose by."`
}

// Validate implements config.Validator.
func (m *manifest) Validate() error {
	switch {
	case !m.Args.IsNull() && m.Args.Record() == nil:
		return config.Under(config.Expected("a record", m.Args), "args")
	case m.Steps && m.Decoder.Name != "json":
		return config.Invalid("decoder", "steps are always JSON")
	default:
		return nil
	}
}

// Options say how to run tests.
type Options struct {
	Compiling graph.Options
	// A test runs if it has a tag in Includes, or that is empty, and none in Excludes.
	Includes, Excludes []string
	// Verbose lists the tests that pass, too.
	Verbose bool
	// Update rewrites the expected files that differ, instead of failing.
	Update bool
}

// Find returns the test folders at or below path, which may also be a manifest. It enters no hidden folder.
func Find(path string) (folders []string, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		path += string(filepath.Separator) // so that a link is followed
	}
	err = filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && file != path && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Name() == Manifest:
			folders = append(folders, filepath.Dir(file))
		}
		return err
	})
	return folders, err
}

var errSkipped = errors.New("skipped")

// Run runs the tests in folders, and writes each failure and a summary to report.
func Run(folders []string, o Options, report io.Writer) (failed int) {
	passed, skipped := 0, 0
	for _, folder := range folders {
		name := terminal.Line(folder)
		switch updated, err := run(folder, o); {
		case errors.Is(err, errSkipped):
			skipped++
		case err != nil:
			failed++
			why := terminal.Lines(strings.TrimRight(syntax.Report(err), "\n"))
			fmt.Fprintf(report, "FAIL %s\n  %s\n", name, strings.ReplaceAll(why, "\n", "\n  "))
		default:
			if passed++; updated != nil {
				fmt.Fprintf(report, "updated %s: %s\n", name, strings.Join(updated, ", "))
			} else if o.Verbose {
				fmt.Fprintf(report, "ok   %s\n", name)
			}
		}
	}
	fmt.Fprintf(report, "pipeline tests: %d passed, %d failed, %d skipped\n", passed, failed, skipped)
	return failed
}

func run(folder string, o Options) (updated []string, err error) {
	m, err := readManifest(folder, o.Compiling)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Manifest, err)
	}
	tagged := func(tag string) bool { return slices.Contains(m.Tags, tag) }
	if len(o.Includes) > 0 && !slices.ContainsFunc(o.Includes, tagged) || slices.ContainsFunc(o.Excludes, tagged) {
		return nil, errSkipped
	}
	plan, err := m.compile(folder, o.Compiling)
	if err != nil {
		return nil, err
	}
	got, err := m.play(folder, plan, o.Compiling)
	if err != nil {
		return nil, err
	}
	return judge(folder, got, o)
}

func readManifest(folder string, o graph.Options) (*manifest, error) {
	text, err := os.ReadFile(filepath.Join(folder, Manifest))
	if err != nil {
		return nil, err
	}
	settings, err := json.Parse(string(text), nil, o.Limits)
	if err != nil {
		return nil, err
	}
	m := &manifest{Input: "in.jsonl", Decoder: config.Named{Name: "json"}, Flush: true}
	return m, config.Bind(value.Freeze(settings), m)
}

// within resolves a path that a test gives.
func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
