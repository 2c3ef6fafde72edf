// Package unit runs the suites that scripts declare with `std::test`.
//
// Where a suite is written out as a record with a list of tests, each test is compiled and run by
// itself, so that an error fails one test and not the file. A suite that is computed is evaluated
// whole, and its value is read instead.
package unit

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// Options say how to run suites.
type Options struct {
	// SearchPath has the form of TREMOR_PATH.
	SearchPath string
	Limits     codec.Limits
	// Instance is the agent's name.
	Instance string
	// A test runs if it or its suite has a tag in Includes, or that is empty, and neither has one in Excludes.
	Includes, Excludes []string
	// Verbose lists the tests that pass, too.
	Verbose bool
}

// Run runs the suites of a file, or of every .tremor file below a folder. It writes each failure
// and a summary to report. A file that does not compile is one failure; finding no test is an error.
func Run(path string, options Options, report io.Writer) (failed int, err error) {
	files, err := scripts(path)
	if err != nil {
		return 0, err
	}
	r := &runner{Options: options, report: report, loader: resolve.NewLoader(options.SearchPath, options.Limits)}
	r.loader.Instance = options.Instance
	for _, file := range files {
		if err := r.file(file); err != nil {
			r.fail(file, syntax.Report(err))
		}
	}
	if r.passed+r.failed+r.skipped == 0 {
		return 0, fmt.Errorf("%s has no tests; declare them with `test::suite` and `test::test` from `std::test`", path)
	}
	_, err = fmt.Fprintf(report, "%d passed, %d failed, %d skipped\n", r.passed, r.failed, r.skipped)
	return r.failed, err
}

func scripts(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	// The separator makes the walk enter a path that is a link to a folder.
	err = filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(file) == ".tremor" {
			files = append(files, file)
		}
		return err
	})
	return files, err
}

type runner struct {
	Options
	report                  io.Writer
	loader                  *resolve.Loader
	passed, failed, skipped int

	scope *resolve.Scope
	// setup is the statements of the file so far that are not tests. They run before each test.
	setup []syntax.Stmt
}

// label is what a test inherits from its suites.
type label struct {
	name string
	tags []string
}

func (l label) with(name, tags value.Value) label {
	if name.Str() != "" {
		l.name += ": " + name.Str()
	}
	l.tags = slices.Clip(l.tags)
	if list := tags.Array(); list != nil {
		for _, tag := range list.Items() {
			l.tags = append(l.tags, tag.Str())
		}
	}
	return l
}

func (r *runner) file(path string) error {
	source, err := syntax.ReadSource(path)
	if err != nil {
		return err
	}
	file, scope, err := r.loader.Parse(source, syntax.ScriptFile)
	if err != nil {
		if _, notModule := syntax.Parse(source, syntax.ModuleFile, r.Limits); notModule == nil {
			return nil
		}
		return err
	}
	if !slices.ContainsFunc(file.Stmts, func(stmt syntax.Stmt) bool { return declaration(stmt) != nil }) {
		return nil
	}
	r.scope, r.setup = scope, nil
	for _, stmt := range file.Stmts {
		if call := declaration(stmt); call != nil {
			r.expression(call, label{name: path})
		} else if declared, err := scope.Declare(stmt); err != nil {
			return err
		} else if !declared {
			r.setup = append(r.setup, stmt)
		}
	}
	_, err = scope.Script(r.setup, resolve.Options{})
	return err
}

// declaration returns the call that a statement is, if it is of `suite`, `test` or `assert`.
func declaration(stmt syntax.Stmt) *syntax.Call {
	if e, ok := stmt.(*syntax.ExprStmt); ok {
		if call, ok := e.Expr.(*syntax.Call); ok && slices.Contains([]string{"suite", "test", "assert"}, call.Function.Base) {
			return call
		}
	}
	return nil
}

// writtenOut returns the fields of a suite or test whose argument is a record literal, or nil.
func writtenOut(e syntax.Expr) map[string]syntax.Expr {
	call, ok := e.(*syntax.Call)
	if !ok || len(call.Args) != 1 || call.Function.Module == nil || call.Function.Base != "suite" && call.Function.Base != "test" {
		return nil
	}
	record, ok := call.Args[0].(*syntax.Record)
	if !ok {
		return nil
	}
	fields := map[string]syntax.Expr{}
	for _, field := range record.Fields {
		key, _ := field.Key.Constant()
		fields[key] = field.Value
	}
	return fields
}

// expression runs a suite, a test, a list of them or the condition of a test.
func (r *runner) expression(e syntax.Expr, l label) {
	fields := writtenOut(e)
	if fields["test"] == nil && fields["tests"] == nil {
		if v, ok := r.evaluate(e, l); ok {
			r.value(e, v, l)
		}
		return
	}
	name, named := r.evaluate(fields["name"], l)
	tags, tagged := r.evaluate(fields["tags"], l)
	list, listed := fields["tests"].(*syntax.Array)
	switch l = l.with(name, tags); {
	case !named || !tagged:
	case listed:
		for _, item := range list.Items {
			r.expression(item, l)
		}
	case fields["tests"] != nil:
		if v, ok := r.evaluate(fields["tests"], l); ok {
			r.members(fields["tests"], v, l)
		}
	case r.selected(l):
		if v, ok := r.evaluate(fields["test"], l); ok {
			r.judge(fields["test"], v, l)
		}
	}
}

// value is expression for what has been evaluated.
func (r *runner) value(at syntax.Node, v value.Value, l label) {
	name, _ := v.Get("name")
	tags, _ := v.Get("tags")
	l = l.with(name, tags)
	if tests, found := v.Get("tests"); found {
		r.members(at, tests, l)
		return
	}
	if outcome, found := v.Get("test"); found {
		v = outcome
	}
	if r.selected(l) {
		r.judge(at, v, l)
	}
}

func (r *runner) members(at syntax.Node, tests value.Value, l label) {
	if tests.Array() == nil {
		r.fail(l.name, syntax.Errorf(at, "the tests of a suite must be an array").Report())
		return
	}
	for _, test := range tests.Array().Items() {
		r.value(at, test, l)
	}
}

// selected reports whether a test should run, and counts it if not.
func (r *runner) selected(l label) bool {
	tagged := func(tag string) bool { return slices.Contains(l.tags, tag) }
	if (len(r.Includes) == 0 || slices.ContainsFunc(r.Includes, tagged)) && !slices.ContainsFunc(r.Excludes, tagged) {
		return true
	}
	r.skipped++
	return false
}

// evaluate reports an error as a failure. A nil expression is null.
func (r *runner) evaluate(e syntax.Expr, l label) (value.Value, bool) {
	if e == nil {
		return value.Null(), true
	}
	var result *compile.Result
	program, err := r.scope.Script(append(slices.Clip(r.setup), &syntax.ExprStmt{Expr: e}), resolve.Options{})
	if err == nil {
		ctx := &event.Context{Arena: new(value.Arena), Limits: r.Limits, IngestNS: time.Now().UnixNano(), Instance: r.Instance}
		empty := value.Freeze(ctx.Arena.NewRecord(0).Value())
		result, err = compile.NewScript(program, compile.Options{})(&compile.Frame{Context: ctx, Event: empty, State: empty})
	}
	if err != nil {
		r.fail(l.name, syntax.Report(err))
		return value.Null(), false
	}
	return result.Value, true
}

func (r *runner) judge(at syntax.Node, outcome value.Value, l label) {
	switch pair := outcome.Array(); {
	case outcome.Bool():
		if r.passed++; r.Verbose {
			fmt.Fprintf(r.report, "ok   %s\n", l.name)
		}
	case pair != nil && pair.Len() == 2:
		r.fail(l.name, syntax.Errorf(at, "expected %s, got %s", r.show(pair.Items()[0]), r.show(pair.Items()[1])).Report())
	default:
		r.fail(l.name, syntax.Errorf(at, "the test gave %s, not true", r.show(outcome)).Report())
	}
}

func (r *runner) show(v value.Value) string {
	text, err := json.Append(nil, v, json.Style{}, r.Limits)
	if err != nil {
		return "a value that cannot be shown (" + err.Error() + ")"
	}
	return string(text)
}

func (r *runner) fail(name, why string) {
	r.failed++
	fmt.Fprintf(r.report, "FAIL %s\n  %s\n", name, strings.ReplaceAll(why, "\n", "\n  "))
}
