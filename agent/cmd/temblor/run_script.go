package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"temblor/agent/worker"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// scriptFlags describe the flow that `run` puts round a query or a script.
type scriptFlags struct {
	in, out scriptEnd
	port    string
	pretty  bool
}

// scriptEnd is where events come from or go to.
type scriptEnd struct {
	file       string
	codec      string
	processors []string
}

func (f *scriptFlags) add(cmd *cobra.Command) {
	const byDefault = " (default separate for a line format; none for no processor)"
	flags := cmd.Flags()
	flags.StringVarP(&f.in.file, "infile", "i", "-", "the file to read")
	flags.StringVarP(&f.out.file, "outfile", "o", "-", "the file to write")
	flags.StringVarP(&f.in.codec, "decoder", "d", "json", "the input's codec: a name, or a JSON record with name and config")
	flags.StringVarP(&f.out.codec, "encoder", "e", "json", "the output's codec")
	flags.StringArrayVar(&f.in.processors, "preprocessor", nil, "a preprocessor, given like a codec; repeat it for a chain"+byDefault)
	flags.StringArrayVar(&f.out.processors, "postprocessor", nil, "a postprocessor"+byDefault)
	flags.StringVarP(&f.port, "port", "p", "", "the one port to print, or all (default all but err, which goes to standard error)")
	flags.BoolVar(&f.pretty, "pretty", false, "indent JSON output")
}

func (f *scriptFlags) wrap(file string, o graph.Options) ([]*flow.Flow, error) {
	// The ports that are printed show just what the program sends there.
	o.ExplicitErrors = true
	plan, err := graph.Load(file, o)
	if err != nil {
		return nil, err
	}
	if f.in.file != "-" && sameFile(f.in.file, f.out.file) {
		return nil, usageError{errors.New("--infile and --outfile are the same file")}
	}
	if f.pretty && (f.out.codec == "json" || f.out.codec == "json-sorted") {
		f.out.codec = fmt.Sprintf(`{"name":%q,"config":{"indent":true}}`, f.out.codec)
	}
	input, err := f.in.connector("input", "read", "preprocessors", o)
	if err != nil {
		return nil, usageError{err}
	}
	output, err := f.out.connector("output", "truncate", "postprocessors", o)
	if err != nil {
		return nil, usageError{err}
	}
	if !slices.ContainsFunc(plan.Edges(), func(e graph.Edge) bool { return e.From == graph.InPort }) {
		return nil, fmt.Errorf("nothing in %s reads from `in`; to run a script that it defines, add "+
			"`create script NAME; select event from in into NAME; select event from NAME into out;`", file)
	}

	ports := []string{f.port}
	switch {
	case f.port == "":
		ports = []string{worker.AnyPort}
	case f.port == "all":
		ports = []string{worker.AnyPort, graph.ErrPort}
	case filepath.Ext(file) == ".trickle" && !slices.Contains(plan.Outputs(), f.port):
		return nil, usageError{fmt.Errorf("%s has no port `%s`; %s", file, f.port, spell.Hint(f.port, plan.Outputs()))}
	}
	links := []flow.Link{{From: flow.End{Connector: true, Name: input.Name, Port: graph.OutPort}, To: flow.End{Name: "main", Port: graph.InPort}}}
	for _, port := range ports {
		links = append(links, flow.Link{From: flow.End{Name: "main", Port: port}, To: flow.End{Connector: true, Name: output.Name, Port: graph.InPort}})
	}
	return []*flow.Flow{{
		Name: "run", Connectors: []*flow.Connector{input, output}, Pipelines: []*flow.Pipeline{{Name: "main", Plan: plan}}, Links: links,
	}}, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func (e scriptEnd) connector(name, mode, processorsKey string, o graph.Options) (*flow.Connector, error) {
	var heap *value.Arena
	settings, chain := heap.NewRecord(3), heap.NewArray(1)
	c := &flow.Connector{Name: name, Type: "stdio", Settings: settings.Value()}
	if e.file != "-" {
		file := heap.NewRecord(2)
		file.Set("path", value.String(e.file))
		file.Set("mode", value.String(mode))
		c.Type = "file"
		settings.Set("config", file.Value())
	}

	wire, err := namedFlag(e.codec, o)
	var named config.Named
	if err == nil {
		err = config.Bind(wire, &named)
	}
	if err != nil {
		return nil, err
	}
	format, err := catalog.New(named, o.Limits)
	if err != nil {
		return nil, err
	}
	settings.Set("codec", wire)
	if t := format.Traits(); e.processors == nil && t.Text && t.Name != "yaml" {
		e.processors = []string{"separate"}
	}
	for _, text := range e.processors {
		processor, err := namedFlag(text, o)
		if err != nil {
			return nil, err
		}
		if text != "none" {
			chain.Append(processor)
		}
	}
	settings.Set(processorsKey, chain.Value())
	return c, nil
}

// namedFlag reads a codec or a processor from the command line.
func namedFlag(text string, o graph.Options) (value.Value, error) {
	if strings.HasPrefix(text, "{") {
		return json.Parse(text, nil, o.Limits)
	}
	return value.String(text), nil
}
