package operate

import (
	"os/exec"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestANewProjectWorks(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	run(t, h, 0, words("new demo"), "Created demo")
	run(t, h, 1, words("new demo"), "not empty")
	run(t, h, 0, words("check demo"))
	for _, command := range []string{"test demo", "test all demo/tests"} {
		run(t, h, 0, words(command), "2 passed, 0 failed", "pipeline tests: 1 passed, 0 failed")
	}
	lacks(t, run(t, h, 0, words("test unit demo/tests/levels.tremor"), "2 passed"), "pipeline")
	Same(t, h.Run(h.Read("demo/tests/errors/in.jsonl"), "run", "demo/main.troy").Stdout, h.Read("demo/tests/errors/expected/out.jsonl"))
	run(t, h, 1, words("test demo/lib"), "has no tests", "pipeline-test.json")
	run(t, h, 1, words("test nowhere"), "no such file")
	h.Dir = h.Path("demo/tests")
	run(t, h, 0, words("test"), "2 passed", "pipeline tests: 1 passed")
}

func TestPipelineTestsDiffAndUpdate(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("split.tremor", `match event.n % 2 of case 0 => emit {"half": {"n": event.n / 2}, "ok": true} case _ => emit event => "../odd" end`)
	h.Write("t/pipeline-test.json", `{"program": "../split.tremor", "tags": ["quick"]}`)
	h.Write("t/in.jsonl", Numbered(1, 5)+"oops\n{}\n")
	h.Write("t/expected/out.jsonl", `{"ok": true, "half": {"n": 1.0}}`+"\n"+`{"ok": true, "half": {"n": 3.0}}`)
	h.Write("t/expected/stale.jsonl", "1\n")
	run(t, h, 1, words("test"), "FAIL t", "expected/out.jsonl: event 2 differs at .half.n: expected 3.0, got 2.0",
		`-{"half":{"n":3.0},"ok":true}`, `+{"half":{"n":2.0},"ok":true}`,
		"expected/stale.jsonl: events: expected 1, got 0", "rejected.jsonl: events: expected 0, got 1", "expected/err.jsonl: events")
	run(t, h, 0, words("test -e quick"), "1 skipped")
	run(t, h, 0, words("test --update"), "updated t")
	Same(t, h.Read("t/expected/%2E%2E%2Fodd.jsonl"), "{\"n\":1}\n{\"n\":3}\n")
	Same(t, h.Read("t/expected/stale.jsonl"), "")
	run(t, h, 0, words("test -v "+h.Path("t/pipeline-test.json")), "ok ")

	h.Write("t/rejected.jsonl", `{"event": "oops", "error": "invalid JSON"}`)
	h.Write("t/expected/err.jsonl", `{"event": {}, "error": "no key"}`)
	run(t, h, 0, words("test t"))
	h.Write("t/rejected.jsonl", `{"event": "oops", "error": "something else"}`)
	run(t, h, 1, words("test t"), "event 1 differs at .error")
}

const module = `define pipeline scale args factor pipeline select event * args.factor from in into out; end;
define flow spare args factor = 1 flow
  define pipeline p args factor pipeline select event * args.factor from in into out; end;
  create pipeline a from p with factor = args.factor end;
  create pipeline b from p with factor = -args.factor end;
end;
`

const counting = `define window second from tumbling with interval = 1000 end;
select aggr::stats::count() from in[second] into out;`

func TestPipelineTestSettings(t *testing.T) {
	t.Parallel()
	const steps = `{"at": 100, "event": 1}` + "\n" + `{"event": 2}` + "\n" + `{"at": 5000}` + "\n" + `{"event": 3}`
	for _, c := range []struct{ name, program, settings, input, out, failure string }{
		{name: "m.troy", program: module, settings: `, "pipeline": "scale", "args": {"factor": 3}`, input: "2", out: "6"},
		{name: "m.troy", program: module, settings: `, "flow": "spare", "pipeline": "b", "args": {"factor": 5}`, input: "2", out: "-10"},
		{name: "m.troy", program: module[strings.Index(module, "define flow"):] + "deploy flow d from spare with factor = 7 end;", settings: `, "pipeline": "a"`, input: "2", out: "14"},
		{name: "m.troy", program: module, settings: `, "flow": "spare"`, failure: "`pipeline` must be one of `a`, `b`"},
		{name: "m.troy", program: module, settings: `, "flow": "sprae"`, failure: "did you mean `spare`"},
		{name: "m.troy", program: module, settings: `, "pipeline": "scale"`, failure: "the argument `factor`"},
		{name: "m.troy", program: module, settings: `, "pipeline": "scale", "args": {"yb": 1}`, failure: "no argument `yb`"},
		{name: "m.troy", program: module, settings: `, "pipelin": "scale"`, failure: "did you mean `pipeline`"},
		{name: "q.trickle", program: counting, settings: `, "steps": true`, input: steps, out: "2\n1"},
		{name: "q.trickle", program: counting, settings: `, "steps": true, "flush": false`, input: steps, out: "2"},
		{name: "q.trickle", program: counting, settings: `, "steps": true`, input: steps + "\n" + `{"at": 1}`, failure: "line 5: the clock cannot go back"},
		{name: "q.trickle", program: counting, settings: `, "steps": true`, input: `{"port": "x", "event": 1}`, failure: "no input `x`"},
		{name: "s.tremor", program: "use tremor::system; [event, system::ingest_ns()]", settings: `, "decoder": "string"`, input: "a\r\nb", out: "[\"a\",0]\n[\"b\",1]"},
		{name: "s.tremor", program: "let $b = $a; event", settings: `, "steps": true, "meta": true`,
			input: `{"event": null, "meta": {"a": 1}}`, out: `{"event": null, "meta": {"a": 1, "b": 1}}`},
		{name: "s.tremor", program: "event +", failure: "s.tremor:1:"},
	} {
		h := NewHome(t)
		h.Write(c.name, c.program)
		h.Write("pipeline-test.json", `{"program": "`+c.name+`"`+c.settings+"}")
		h.Write("in.jsonl", c.input)
		h.Write("expected/out.jsonl", c.out)
		run(t, h, min(len(c.failure), 1), words("test pipeline-test.json"), c.failure)
	}
}

func TestGraph(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	const query = `select event from in where event.s == "\"}]\\N" into out; select event from in into out/spare;`
	h.Write("q.trickle", query)
	h.Write("main.troy", oddlyNamed(Relay(Listener, Passthrough, Stdout, "connect /pipeline/job/err to /connector/sink/stderr;")))
	run(t, h, 1, words("graph missing.troy"), "missing.troy")
	run(t, h, 2, words("graph q.trickle --format svg"), "mermaid")
	Same(t, run(t, h, 0, words("dbg -b dot q.trickle")), run(t, h, 0, words("graph q.trickle")))
	mermaid := run(t, h, 0, words("graph -f mermaid main.troy"),
		"flowchart LR", `n2("source<br>(tcp#95;server)")`, "n2 --> n4", `n4 -.->|"err<br>to stderr"| n3`)
	lacks(t, mermaid, "\x1b", `\`, "&", "127.0.0.1")

	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("dot, from Debian's graphviz, is not installed")
	}
	for command, want := range map[string][]string{
		"graph q.trickle":          {"out/spare", `&quot;\&quot;}]\\N&quot;`},
		"graph main.troy":          {"(tcp_server)", "&lt;&amp;|]/é", ">job<"},
		"graph main.troy --detail": {"pipeline job", "select event from in into out", "to stderr"},
	} {
		dot := exec.Command("dot", "-Tsvg")
		dot.Stdin = strings.NewReader(run(t, h, 0, words(command)))
		svg, err := dot.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", command, err, svg)
		}
		Contains(t, string(svg), want...)
	}
}

func TestCompletions(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Env = []string{"SHELL=/bin/zsh"}
	run(t, h, 0, words("completions"), "#compdef temblor")
	run(t, h, 0, words("completions fish"), "complete -c temblor")
	run(t, h, 2, words("completions csh"), "csh")
	h.Write("temblor.bash", run(t, h, 0, words("completions bash"), "__start_temblor"))
	Must(t, exec.Command("bash", "-n", h.Path("temblor.bash")).Run())
	h.Serve(Relay(Listener, Passthrough, Stdout))
	run(t, h, 0, []string{"__complete", "tap", ""}, "main/source\nmain/sink\nmain/job\n")
}
