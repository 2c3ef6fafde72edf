package pipetest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"temblor/pipeline/graph"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// testFiles names files relative to a test's folder, so that the positions in its errors are the
// same from wherever it is run.
type testFiles struct {
	folder string
	disk   resolve.Disk
}

func (f testFiles) Has(path string) bool    { return f.disk.Has(within(f.folder, path)) }
func (f testFiles) Real(path string) string { return f.disk.Real(within(f.folder, path)) }

func (f testFiles) Read(path string) (*syntax.Source, error) {
	source, err := f.disk.Read(within(f.folder, path))
	if err == nil {
		source.Name = path
	}
	return source, err
}

func (m *manifest) compile(folder string, o graph.Options) (plan *graph.Plan, err error) {
	files := testFiles{folder: resolve.Disk{}.Real(folder)}
	o.Files, o.ExplicitErrors, o.Path = files, true, slices.Clone(o.Path)
	for i, entry := range o.Path {
		if relative, err := filepath.Rel(files.folder, files.disk.Real(entry)); err == nil && entry != "" {
			o.Path[i] = relative
		}
	}
	if filepath.Ext(m.Program) != ".troy" && m.Flow == "" && m.Pipeline == "" {
		if !m.Args.IsNull() {
			return nil, errors.New("a script or a query takes no `args`; they are for a `flow` or a `pipeline`")
		}
		return graph.Load(m.Program, o)
	}
	file, scope, err := body.Read(o.NewLoader(), m.Program)
	if err != nil {
		return nil, err
	}
	defer syntax.Catch(&err)
	pipeline, err := m.pipeline(body.OfFile(file, scope))
	if err != nil {
		return nil, err
	}
	return graph.Compile(pipeline, o)
}

// pipeline makes the instance under test, and evaluates nothing else of its flow. It raises faults
// as package body does.
func (m *manifest) pipeline(top *body.Body) (none body.Instance, err error) {
	deploys := map[string]*syntax.Deploy{}
	for _, stmt := range top.Actions {
		if d, ok := stmt.(*syntax.Deploy); ok {
			deploys[d.Name.Name] = d
		}
	}
	if m.Flow == "" && len(deploys) == 0 {
		if m.Pipeline == "" {
			return none, fmt.Errorf("%s deploys no flow, so the test must name a `pipeline` or a `flow`", m.Program)
		}
		return top.Instance(syntax.KindPipeline, nameOf(m.Pipeline), m.with(nil)), nil
	}
	deploy, err := choose("flow", m.Flow, deploys)
	if err != nil && m.Flow == "" {
		return none, err
	} else if err != nil {
		deploy = &syntax.Deploy{Target: nameOf(m.Flow)} // a definition that nothing deploys
	}
	flow, creates := top.Instance(syntax.KindFlow, deploy.Target, m.with(deploy.With)).Enter(), map[string]*syntax.Create{}
	for _, stmt := range flow.Actions {
		if c, ok := stmt.(*syntax.Create); ok && c.Kind == syntax.KindPipeline {
			creates[c.Name.Name] = c
		}
	}
	create, err := choose("pipeline", m.Pipeline, creates)
	if err != nil {
		return none, err
	}
	return flow.Instance(syntax.KindPipeline, create.Target, create.With), nil
}

// choose returns the one that is named, or else the only one.
func choose[T any](key, name string, among map[string]*T) (*T, error) {
	var names []string
	for each, statement := range among {
		if each == name || name == "" && len(among) == 1 {
			return statement, nil
		}
		names = append(names, "`"+each+"`")
	}
	if slices.Sort(names); names == nil {
		return nil, fmt.Errorf("there is no %s to test", key)
	}
	return nil, fmt.Errorf("`%s` must be one of %s", key, strings.Join(names, ", "))
}

func nameOf(text string) syntax.Name {
	parts := strings.Split(text, "::")
	if len(parts) == 1 {
		return syntax.Name{Base: text}
	}
	return syntax.Name{Module: parts[:len(parts)-1], Base: parts[len(parts)-1]}
}

// with returns a `with` clause, with the test's arguments in place of its own.
func (m *manifest) with(given []syntax.Setting) []syntax.Setting {
	if m.Args.IsNull() {
		return given
	}
	settings := slices.DeleteFunc(slices.Clone(given), func(s syntax.Setting) bool {
		_, replaced := m.Args.Get(s.Name.Name)
		return replaced
	})
	for _, field := range m.Args.Record().Fields() {
		settings = append(settings, syntax.Setting{Name: syntax.Ident{Name: field.Key}, Value: &syntax.Literal{Value: field.Value}})
	}
	return settings
}
