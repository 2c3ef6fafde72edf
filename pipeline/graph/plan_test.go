package graph_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"temblor/pipeline/graph"
)

func TestFacts(t *testing.T) {
	const wired = " create script s; select event from in into s; select event from s into out"
	for query, want := range map[string]string{
		"select event from in where event.a into out":                                             "stateless true, meta false",
		"select $a from in group by each(event) into out":                                         "stateless true, meta true",
		"define script s state 1 script state end;" + wired:                                       "stateless true, meta false",
		"define script s script let state = 1 end;" + wired:                                       "stateless false, meta false",
		"define script spare script let state = $a end; select event from in into out":            "stateless true, meta false",
		"define window w from tumbling with size = 1 script $n end; select 1 from in[w] into out": "stateless false, meta true",
		"define operator o from grouper::bucket; create operator o":                               "stateless false, meta true",
	} {
		plan := mustLoad(t, query)
		if got := fmt.Sprint("stateless ", plan.Stateless(), ", meta ", plan.Demand().Meta); got != want {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestNodesAndEdges(t *testing.T) {
	plan := mustLoad(t, `
		define pipeline inner into done pipeline select event from in into done end;
		create pipeline inner;
		select event from in into inner;
		select event   from inner/done into out/side`)
	var edges []string
	for _, e := range plan.Edges() {
		edges = append(edges, e.From+">"+e.To)
	}
	want := "in>select_1 select_1>inner/in inner/in>inner/select_1 inner/select_1>inner/done inner/done>select_2 select_2>out/side"
	if got := strings.Join(edges, " "); got != want || fmt.Sprint(plan.Inputs(), plan.Outputs()) != "[in] [out err side]" {
		t.Fatal(got, plan.Inputs(), plan.Outputs())
	}
	if !slices.Contains(plan.Nodes(), graph.Node{Name: "select_2", Kind: graph.KindSelect, Label: "select event from inner/done into out/side"}) {
		t.Fatal(plan.Nodes())
	}
}

func TestFingerprintFollowsBehaviour(t *testing.T) {
	const program = `const K = {"a": 1, "b": 2.5}; fn f(x) with let y = x; [y, K] end;
		=====
		define window w from tumbling with size = 2 end;
		define operator o from generic::batch with count = 3 end;
		define script s args n = 4 state 5 script from side drop script use lib; for event of case (k, v) => lib::f(v + args.n) end end;
		create operator o; create script s;
		select aggr::stats::min(event.x) from in[w] where event.ok group by each(event.g) into s;
		select event from s into o;
		select event from o into out`
	fingerprint := func(text string) string {
		t.Helper()
		module, query, _ := strings.Cut(text, "=====")
		o := options()
		o.Path = []string{t.TempDir()}
		if err := os.WriteFile(filepath.Join(o.Path[0], "lib.tremor"), []byte(module), 0o600); err != nil {
			t.Fatal(err)
		}
		plan, err := load(t, "query.trickle", query, o)
		if err != nil {
			t.Fatal(err)
		}
		return plan.Fingerprint()
	}
	original := fingerprint(program)
	if fingerprint(strings.NewReplacer("; ", "; # why\n", " = ", "  =  ").Replace(program)) != original {
		t.Error("comments and layout changed it")
	}
	for _, change := range [][2]string{
		{`"a": 1, "b": 2.5`, `"b": 2.5, "a": 1`}, {"2.5", "2.6"}, {"[y, K]", "[x, K]"}, {"size = 2", "size = 3"},
		{"tumbling", "sliding"}, {"count = 3", "count = 4"}, {"n = 4", "n = 5"}, {"state 5", "state 6"}, {"side", "top"},
		{"v + args", "k + args"}, {"v + args", "v - args"}, {"::min", "::max"}, {"event.ok", "$ok"},
		{"each(event.g)", "event.g"}, {"into s;", "into s/side;"}, {"into out", "into err"},
	} {
		if fingerprint(strings.Replace(program, change[0], change[1], 1)) == original {
			t.Errorf("%q left it the same", change)
		}
	}
}

func TestScriptFile(t *testing.T) {
	plan, err := load(t, "s.tremor", `match event.to of case "x" => emit 1 => "x" case "out" => 2 case _ => emit 3 => "#{event.to}" end`, options())
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, plan, false)
	for _, text := range []string{`{"to":"x"}`, `{"to":"out"}`, `{"to":"new"}`, `{"to":"old"}`, `{"to":"new"}`, `{}`} {
		s.send(text)
	}
	want := []string{"x: 1", "out: 2", "new: 3", "old: 3", "new: 3", "rejected p/script: {}: ...s.tremor:1:..."}
	if !slices.EqualFunc(s.lines, want, matches) || fmt.Sprint(plan.Outputs()) != "[out err x]" {
		t.Fatal(s.lines, plan.Outputs())
	}
}

func TestModuleFileIsChecked(t *testing.T) {
	if plan, err := graph.Load("testdata/lib/parts.tremor", options()); err != nil || len(plan.Inputs()) != 0 {
		t.Fatal(plan, err)
	}
	for module, want := range map[string]string{
		"define window w from tumbling with size = 0 end":    "m.tremor:1:43: ",
		"define script s script event end; select event":     "m.tremor:1:1: ",
		"const A = 1; define window w from tumbling with + ": "m.tremor:1:49: ",
	} {
		if _, err := load(t, "m.tremor", module, options()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", module, err)
		}
	}
}

func TestExplicitErrors(t *testing.T) {
	o := options()
	o.ExplicitErrors = true
	plan, err := load(t, "query.trickle", "select event.a from in into err", o)
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, plan, true)
	s.send(`{"a":1}`)
	s.send(`{}`)
	if !slices.EqualFunc(s.lines, []string{"err: 1", "rejected p/select_1: {}: ..."}, matches) {
		t.Fatal(s.lines)
	}
}

func TestNestingCannotExplode(t *testing.T) {
	query := "define pipeline p0 pipeline select event from in into out end;\n"
	for i := range 40 {
		query += fmt.Sprintf("define pipeline p%d pipeline create pipeline a from p%d; create pipeline b from p%[2]d end;\n", i+1, i)
	}
	if _, err := load(t, "query.trickle", query, options()); err == nil || !strings.Contains(err.Error(), "more than 20000 nodes") {
		t.Fatal(err)
	}
}
