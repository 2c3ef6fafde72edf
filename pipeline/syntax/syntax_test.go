package syntax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"temblor/codec"
	"temblor/pipeline/syntax"
)

func parse(kind syntax.FileKind, text string) (*syntax.File, error) {
	return syntax.Parse(syntax.NewSource("f", []byte(text)), kind, codec.DefaultLimits())
}

func mustParse(t *testing.T, kind syntax.FileKind, text string) *syntax.File {
	t.Helper()
	f, err := parse(kind, text)
	if err != nil {
		t.Fatal(syntax.Report(err))
	}
	return f
}

// bracket shows how operators grouped.
func bracket(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Chain:
		s := bracket(e.First)
		for _, link := range e.Links {
			s = fmt.Sprintf("(%s %s %s)", s, link.Op, bracket(link.Operand))
		}
		return s
	case *syntax.Unary:
		return fmt.Sprintf("(%s %s)", e.Op, bracket(e.Operand))
	default:
		return e.Where().Excerpt()
	}
}

func TestPrecedence(t *testing.T) {
	for text, want := range map[string]string{
		"a or b xor c and d ^ e & f == g < h << i + j * -k": "(a or (b xor (c and (d ^ (e & (f == (g < (h << (i + (j * (- k)))))))))))",
		"a * b + c == d or e":                               "((((a * b) + c) == d) or e)",
		"a-b -1":                                            "((a - b) - 1)",
		"not a == b":                                        "((not a) == b)",
		"a %(b)":                                            "(a % b)",
		"present a.b and $c[0]":                             "(present a.b and $c[0])",
	} {
		if got := bracket(mustParse(t, syntax.ScriptFile, text).Stmts[0].(*syntax.ExprStmt).Expr); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

const flowText = `#!config a = 1
use a::{b, c::{d as e}};
define flow main args x, y = 2 flow
  define connector c from tcp_server args port with config = {"url": "h:#{args.port}"}, end;
  define pipeline p from a into b, c pipeline
    define window w from sliding with size = 2 state 0 script from tick true script false end;
    define operator o from generic::batch with count = 2 end;
    define script s args k state {} script from a drop; script emit => "b" end;
    create script s as t with k = 1 end;
    create stream u;
    select $ from a/out[w, m::w] where event.from group by set(each(event.a), 1) into b having true
  end;
  create pipeline q from p;
  connect /connector/c/err to /pipeline/q
end;
deploy flow main with x = 1 end`

func TestStatements(t *testing.T) {
	f := mustParse(t, syntax.DeployFile, flowText)
	flow := f.Stmts[1].(*syntax.Define)
	pipeline := flow.Body[1].(*syntax.Define)
	window, create := pipeline.Body[0].(*syntax.Define), pipeline.Body[3].(*syntax.Create)
	query, connect := pipeline.Body[5].(*syntax.Select), flow.Body[3].(*syntax.Connect)
	imported := f.Stmts[0].(*syntax.Use).Imports[1]
	got := fmt.Sprintln(len(f.Config), imported.Path, imported.Alias, len(flow.Args), len(pipeline.Into), window.Type, window.PortScripts[0].Port.Name,
		create.Name.Name, create.Target, query.Windows, query.GroupBy.Set[0].Each, query.Filter.Where().Excerpt(), connect.From.PortOr("out"), connect.To.PortOr("in"))
	if want := "1 [a c d] e 2 2 sliding tick t s [w m::w] true event.from err in\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestSlipsSayWhatToWrite(t *testing.T) {
	for _, c := range []struct {
		kind       syntax.FileKind
		text, want string
	}{
		{syntax.ScriptFile, "a && b", "f:1:4: expected an expression, found `&`; logical and is written `and`"},
		{syntax.ScriptFile, "a || b", "written `or`"},
		{syntax.ScriptFile, "event.a = 1", "assign with `let"},
		{syntax.ScriptFile, "let a = 1\nlet b = 2", "f:1:10: expected `;`, found `let`; is a `;` missing"},
		{syntax.ScriptFile, "let merge = 1", "backticks"},
		{syntax.ScriptFile, `event."a"`, "backticks"},
		{syntax.ScriptFile, "{a: 1}", "write `\"a\"`"},
		{syntax.ScriptFile, "'a'", "double quotes"},
		{syntax.ScriptFile, "if a", "there is no `if`"},
		{syntax.ScriptFile, `"é #{ 1 "`, "f:1:4: this interpolation is never closed"},
		{syntax.ScriptFile, `"#{}"`, "empty"},
		{syntax.ScriptFile, `"\z"`, "unknown escape"},
		{syntax.ScriptFile, `"\ud800"`, "surrogate"},
		{syntax.ScriptFile, `"""a"""`, "next line"},
		{syntax.ScriptFile, "18446744073709551616", "64 bits"},
		{syntax.ScriptFile, "1.0e", "not a valid float"},
		{syntax.ScriptFile, "[drop]", "inside an expression"},
		{syntax.ScriptFile, "match a of case 1 => 2", "found the end of the file"},
		{syntax.ScriptFile, "match a of case ~ re|a => 2 end", "never closed"},
		{syntax.ScriptFile, "# nothing", "cannot be empty"},
		{syntax.ScriptFile, "select event from in into out", ".trickle"},
		{syntax.QueryFile, "selcet event from in into out", "did you mean `select`?"},
		{syntax.QueryFile, "select event from in into out where true", "the order is"},
		{syntax.QueryFile, "define tumbling window w", "define window NAME from tumbling"},
		{syntax.DeployFile, "define flow main flow end", "a flow cannot be empty"},
		{syntax.DeployFile, "define flow f flow connect /connector/a to /connector/b end", "pipeline between"},
		{syntax.DeployFile, "define connector c from stdio", "inside `define flow"},
		{syntax.ModuleFile, "define connector c from stdio with a = 1 b = 2 end", "comma"},
	} {
		if _, err := parse(c.kind, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestReport(t *testing.T) {
	_, err := parse(syntax.ScriptFile, "1;\n\tlet select = 2")
	want := "f:2:6: expected a name, found `select`\n  2 | \tlet select = 2\n    | \t    ^^^^^^\n" +
		"  hint: `select` is a keyword; put it in backticks to use it as a name"
	if got := syntax.Report(err); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEncodingsReadAlike(t *testing.T) {
	const clean = "\"\"\"\né\n\"\"\"\n"
	windows := "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")
	var little, big []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	for _, data := range [][]byte{[]byte(windows), little, big} {
		if got := syntax.NewSource("f", data).Text; got != clean {
			t.Errorf("%q reads as %q", data, got)
		}
	}
}

func TestNestingIsLimitedButLengthIsNot(t *testing.T) {
	const n = 20_000
	for _, opener := range []string{"(", "[", "-", `{"a":`, `"#{`, "<<", "f(", "a[", "let a = ", "match ", "match a of case a = ", "patch ", "match a of case 1 => "} {
		text := strings.Repeat(opener, n)
		if opener == "match a of case a = " {
			text = opener + strings.Repeat("%[", n)
		}
		_, err := parse(syntax.ScriptFile, text)
		if _, ok := errors.AsType[*codec.LimitError](err); !ok {
			t.Errorf("%s: got %v", opener, err)
		}
	}
	mustParse(t, syntax.ScriptFile, "a"+strings.Repeat(".b", n)+strings.Repeat(" + 1", n))
}

func FuzzParse(f *testing.F) {
	f.Add(flowText)
	f.Add("fn f(a, ...) of case (1, _) when a => recur(2) default => <<1:4/`little-integer`>> end; \"\"\"\n#{ {\"a\": 0x1} }\\u00e9\"\"\"")
	f.Add("for patch $a of move \"a\" => \"b\" end of case (k, v) => match v[1:2] of case r = %{a ~= %(~ re|\\|\\\n |, ...)} => emit end into 1.5e3 use * end")
	f.Fuzz(func(t *testing.T, text string) {
		for kind := syntax.ScriptFile; kind <= syntax.ModuleFile; kind++ {
			if _, err := parse(kind, text); err != nil && (!strings.HasPrefix(syntax.Report(err), "f:") || strings.Contains(err.Error(), "\n")) {
				t.Fatalf("badly formed error: %v", err)
			}
		}
	})
}
