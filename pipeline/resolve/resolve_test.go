package resolve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

func parse(t *testing.T, kind syntax.FileKind, text string) ([]syntax.Stmt, *resolve.Scope) {
	t.Helper()
	file, scope, err := resolve.NewLoader("", codec.DefaultLimits()).Parse(syntax.NewSource("f", []byte(text)), kind)
	if err != nil {
		t.Fatal(err)
	}
	return file.Stmts, scope
}

func expression(t *testing.T, text string) (syntax.Expr, *resolve.Scope) {
	t.Helper()
	stmts, scope := parse(t, syntax.ScriptFile, text)
	return stmts[0].(*syntax.ExprStmt).Expr, scope
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s", err, text)
	}
}

// load resolves app/main.tremor among the given files, with the folder "path" on the search path.
func load(t *testing.T, files map[string]string) (*resolve.Program, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, scope, err := resolve.NewLoader("nowhere::path", codec.DefaultLimits()).Load("app/main.tremor")
	if err != nil {
		return nil, err
	}
	return scope.Script(file.Stmts, resolve.Options{})
}

func TestWhereModulesAreFound(t *testing.T) {
	p, err := load(t, map[string]string{
		"app/main.tremor":        `use a; use lib::{b as c}; use std::string; use math; "#{a::X} #{c::X} #{c::d::X} #{c::e::X} #{string::len("ab")} #{math::X}"`,
		"path/a.tremor":          `const X = "path"`,
		"app/a.tremor":           `const X = "hidden"`,
		"app/lib/b.troy":         `use lib::d; use e; const X = "beside"`,
		"app/lib/d.trickle":      `const X = "root"`,
		"app/lib/e.tremor":       `const X = "sibling"`,
		"path/std/string.tremor": `hidden`,
		"app/math.tremor":        `const X = "own"`,
	})
	if err != nil {
		t.Fatal(err)
	}
	if v, _ := p.Constant(); v.Str() != "path beside root sibling 2 own" {
		t.Errorf("got %q", v.Str())
	}
}

func TestModuleErrors(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"app/main.tremor -> app/a.tremor -> app/b.tremor -> app/a.tremor": {"app/main.tremor": "use a", "app/a.tremor": "use b", "app/b.tremor": "use a"},
		"cycle: app/main.tremor -> app/main.tremor":                       {"app/main.tremor": "use main; 1"},
		"app/a.tremor:2:11: `+` is not defined":                           {"app/main.tremor": "use a", "app/a.tremor": "\nconst X = 1 + true"},
		"(reached from app/main.tremor:1:5)":                              {"app/main.tremor": "use a", "app/a.tremor": "1"},
		"there is no a/b.tremor, .trickle or .troy in nowhere, path, app": {"app/main.tremor": "use a::b"},
		"did you mean `std::string`?":                                     {"app/main.tremor": "use std::strnig"},
		"did you mean `std::record`?":                                     {"app/main.tremor": "use record"},
	} {
		_, err := load(t, files)
		wantError(t, err, want)
	}
}

func TestEveryLibraryModuleLoads(t *testing.T) {
	for _, path := range stdlib.Paths() {
		stmts, scope := parse(t, syntax.ModuleFile, "use `"+strings.ReplaceAll(path, "::", "`::`")+"`")
		if _, err := scope.Declare(stmts[0]); err != nil {
			t.Error(err)
		}
	}
}

func TestDefinitionsSeeOnlyWhatCameBefore(t *testing.T) {
	stmts, scope := parse(t, syntax.ModuleFile, `
		use std::time::nanos; const EARLY = 1;
		define script a script EARLY end;
		define script b script LATE end;
		define script c script nanos::from_seconds(1) end;
		define pipeline p pipeline create pipeline p end;
		const LATE = 2;
		define script a script 1 end`)
	var err error
	for _, stmt := range stmts {
		_, err = scope.Declare(stmt)
	}
	wantError(t, err, "the script `a` is defined twice; the first is at f:3:17")
	for name, want := range map[string]string{"a": "<nil>", "b": "no variable or constant `LATE`", "c": "repeat the `use`"} {
		d, _ := scope.Lookup(syntax.KindScript, syntax.Name{Base: name})
		if _, err := d.Scope.Script(d.Script.Stmts, resolve.Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	p, _ := scope.Lookup(syntax.KindPipeline, syntax.Name{Base: "p"})
	_, err = p.Scope.Lookup(syntax.KindPipeline, syntax.Name{Base: "p"})
	wantError(t, err, "there is no pipeline `p`")
	_, err = scope.Lookup(syntax.KindConnector, syntax.Name{Base: "p"})
	wantError(t, err, "write `create pipeline`")
}

func TestFacts(t *testing.T) {
	for text, want := range map[string]string{
		`event.a == 1`:     "",
		`let event.a = $b`: "writes-event meta",
		`let $a = 1`:       "writes-meta",
		`let state = 1`:    "stateful",
		`fn now() with tremor::system::nanotime() end; now()`:       "impure",
		`for event of case (k, v) => k end`:                         "whole",
		`fn f(x) with array::flatten(x) end; f(event)`:              "whole",
		`array::flatten(event.a)`:                                   "",
		`emit => "a"; emit => "b"; emit => "a"; emit => "#{event}"`: "dynamic a b",
	} {
		stmts, scope := parse(t, syntax.ScriptFile, text)
		p, err := scope.Script(stmts, resolve.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		note := func(holds bool, word string) {
			if holds {
				got = append(got, word)
			}
		}
		note(p.Writes.Has(tree.Event), "writes-event")
		note(p.Writes.Has(tree.Meta), "writes-meta")
		note(p.Demand.Meta, "meta")
		note(p.Demand.Whole, "whole")
		note(p.Stateful, "stateful")
		note(p.Impure, "impure")
		note(p.DynamicPorts, "dynamic")
		for _, port := range p.Ports {
			note(true, port.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

func TestForbiddenRoots(t *testing.T) {
	options := resolve.Options{Unreadable: tree.Meta, Unwritable: tree.Event, Hint: "because"}
	for text, want := range map[string]string{"$a": "`$` cannot be used here; because", "let event.a = event": "`event` cannot be changed here"} {
		stmts, scope := parse(t, syntax.ScriptFile, text)
		_, err := scope.Script(stmts, options)
		wantError(t, err, want)
	}
}

func TestConstantsAndArgs(t *testing.T) {
	args := new(value.Arena).NewRecord(1)
	args.Set("n", value.Int(2))
	e, scope := expression(t, "match present args.m of case true => args.m case _ => args.n * 2 end")
	if v, err := scope.Constant(e, args.Value()); err != nil || v.Int() != 4 {
		t.Errorf("got %v, %v", v.Int(), err)
	}
	e, scope = expression(t, "args.m")
	_, err := scope.Expression(e, resolve.Options{Args: args.Value()})
	wantError(t, err, `no key "m"`)
	if _, err := scope.Expression(e, resolve.Options{ArgsUnknown: true}); err != nil {
		t.Error(err)
	}
}

func TestAggregatesAndGroups(t *testing.T) {
	group, _ := expression(t, `event["host"]`)
	e, scope := expression(t, `"#{event . host} #{aggr::stats::sum(event.n) / aggr::stats::count()}"`)
	var calls []string
	p, err := scope.Expression(e, resolve.Options{Unreadable: tree.Event, Groups: []syntax.Expr{nil, group},
		Aggregate: func(call *syntax.Call) (int, error) {
			calls = append(calls, call.Function.Base)
			return len(calls) - 1, nil
		}})
	if err != nil {
		t.Fatal(err)
	}
	ctx := &event.Context{Arena: new(value.Arena), Limits: codec.DefaultLimits()}
	frame := compile.Frame{Context: ctx, Group: ctx.Arena.ArrayOf(value.Null(), value.String("h")), Aggregates: []value.Value{value.Int(6), value.Int(4)}}
	if v, err := compile.NewExpression(p, compile.Options{})(&frame); err != nil || v.Str() != "h 1.5" {
		t.Errorf("got %q, %v", v.Str(), err)
	}
	_, err = compile.NewPredicate(p, compile.Options{})(&frame)
	wantError(t, err, "a condition must be a bool, not a string")
}
