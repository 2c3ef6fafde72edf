package flow_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

func options() graph.Options {
	return graph.Options{Path: []string{"testdata/lib"}, Limits: codec.DefaultLimits()}
}

func write(t *testing.T, programs ...string) (files []string) {
	t.Helper()
	for _, program := range programs {
		files = append(files, filepath.Join(t.TempDir(), "main.troy"))
		if err := os.WriteFile(files[len(files)-1], []byte(program), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func mustLoad(t *testing.T, program string) []*flow.Flow {
	t.Helper()
	flows, err := flow.Load(write(t, program), options())
	if err != nil {
		t.Fatal(err)
	}
	return flows
}

// expectFault checks that err has the given text, and points where the program has a `«`.
func expectFault(t *testing.T, err error, program, text string) {
	t.Helper()
	before, _, _ := strings.Cut(program, "«")
	place := fmt.Sprintf("main.troy:%d:%d: ", 1+strings.Count(before, "\n"), len(before)-strings.LastIndex(before, "\n"))
	if err == nil || !strings.Contains(err.Error(), place) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s and %q, in\n%s", err, place, text, program)
	}
}

func unmarked(program string) string { return strings.ReplaceAll(program, "«", "") }

func TestEachDeploymentHasItsOwnArguments(t *testing.T) {
	flows := mustLoad(t, `
		define flow relay args port, level = "error"
		flow
		  use site;
		  use tremor::connectors;
		  define connector spare from file args path = "x" with config = {"path": args.path} end;
		  define connector vague from file args path with config = {"path": args.path} end;
		  create connector listener from site::listener with port = args.port end;
		  create connector connectors::console as levels;
		  create pipeline levels from site::levels with level = args.level end;
		  connect /connector/listener to /pipeline/levels;
		  connect /pipeline/levels/errors to /connector/levels/stderr;
		end;
		deploy flow a from relay with port = 1 end;
		deploy flow b from relay with port = 2 end;
		deploy flow c from relay with port = 3, level = "warn" end;`)
	var got []string
	for _, f := range flows {
		url, _ := f.Connectors[0].Settings.Get("config", "url")
		got = append(got, fmt.Sprint(f.Name, " ", url.Str(), " ", f.Pipelines[0].Plan.Fingerprint() == flows[0].Pipelines[0].Plan.Fingerprint()))
	}
	f := flows[0]
	for _, link := range f.Links {
		got = append(got, fmt.Sprintln(link.From.Connector, link.From.Name, link.From.Port, link.To.Connector, link.To.Name, link.To.Port))
	}
	got = append(got, fmt.Sprint(f.Connectors[1].Type, f.Pipelines[0].Plan.Outputs(), len(f.Unused), f.Unused[0].Name))
	want := "a 127.0.0.1:1 true|b 127.0.0.1:2 true|c 127.0.0.1:3 false|" +
		"true listener out false levels in\n|false levels errors true levels stderr\n|stdio[errors rest] 1spare"
	if strings.Join(got, "|") != want {
		t.Fatalf("got %q", got)
	}
}

func TestFaultsInAFlow(t *testing.T) {
	const prelude = "define flow main flow use site; use tremor::pipelines; create connector c from site::listener;\n" +
		"create pipeline p from pipelines::passthrough; create pipeline q from pipelines::passthrough;\n"
	for statements, text := range map[string]string{
		"create connector x from «pipelines::passthrough":                                               "write `create pipeline`",
		"create pipeline «p from site::levels":                                                          "already the name of a pipeline",
		"create connector x from site::listener with «prot = 1 end":                                     "did you mean `port`?",
		"create connector x from site::listener with port = 1, «port = 2 end":                           "set twice",
		"create connector x from site::listener with port = «event end":                                 "constant",
		"define connector x from file args «path end; create connector x":                               "`path` of `x` is not given",
		"define connector x from file args a, «a end":                                                   "two parameters",
		"connect /connector/c to /pipeline/«c":                                                          "write `/connector/c`",
		"define connector x from file; connect /connector/«x to /pipeline/p":                            "needs `create connector x;`",
		"connect «/pipeline/p/otu to /connector/c":                                                      "has no output `otu`",
		"connect /connector/c to «/pipeline/p/out":                                                      "has no input `out`",
		"connect /connector/c to /pipeline/p; «connect /connector/c to /pipeline/p":                     "connected already",
		"connect /pipeline/p to /pipeline/q where «state":                                               "a pipe sees only",
		"connect /pipeline/p to /pipeline/q by «group":                                                  "a pipe sees only",
		"connect /pipeline/p to /pipeline/q with partitions = «0 end":                                   "from 1 to 256",
		"connect /pipeline/p to /pipeline/q with «partition = 2 end":                                    "did you mean `partitions`?",
		"connect /pipeline/p to /pipeline/q with stations = {\"a\": «1} end":                            "string",
		"define connector a from «session; create connector a; create connector b from a":               "at most one",
		"define connector a from session; create connector a; connect «/connector/a/err to /pipeline/p": "no `err` port",
		"define pipeline x args a pipeline select args.a from «nowhere into out end":                    "`nowhere`",
	} {
		program := prelude + statements + " end;"
		for _, ending := range []string{"", "deploy flow main"} {
			_, err := flow.Load(write(t, unmarked(program)+ending), options())
			expectFault(t, err, program, text)
		}
	}
}

func TestARepeatedConnectorWithUnknownSettingsIsAFault(t *testing.T) {
	const program = `define flow idle args a flow
		define connector c from file args path with config = {"path": args.path} end;
		create connector c with path = "x" end; create connector «c with path = args.a end end`
	_, err := flow.Load(write(t, unmarked(program)), options())
	expectFault(t, err, program, "already the name")
}

func TestAFilteredPipeMayDoubleAPlainOne(t *testing.T) {
	const plain, filtered = "connect /pipeline/p to /pipeline/q;", "connect /pipeline/p to /pipeline/q where event.urgent;"
	const prelude = "define flow main flow use tremor::pipelines;\n" +
		"create pipeline p from pipelines::passthrough; create pipeline q from pipelines::passthrough;\n"
	for _, links := range []string{plain + filtered, filtered + plain} {
		mustLoad(t, prelude+links+"end; deploy flow main")
	}
	const program = prelude + plain + filtered + "«" + plain + "end"
	_, err := flow.Load(write(t, unmarked(program)), options())
	expectFault(t, err, program, "connected already")
}

func TestNamesAreUniqueAcrossFiles(t *testing.T) {
	const program = "define flow main flow use site end;\ndeploy flow «main"
	_, err := flow.Load(write(t, unmarked(program), unmarked(program)), options())
	expectFault(t, err, program, "deployed already")
}

func TestDefinitionsAloneCanBeChecked(t *testing.T) {
	files := write(t,
		`define connector bare from tcp_server with codec = "json" end;`,
		`define flow idle args a flow
		   define connector c from file args path with config = {"path": args.path} end;
		   define pipeline p args size pipeline
		     define window w from tumbling with size = args.size end;
		     define operator o from generic::batch args n = args.size with count = args.n end;
		     create operator o;
		     select aggr::stats::hdr(event, args.size) from in[w] into o;
		   end;
		   create connector known from c with path = "x" end;
		   create connector unknown from c with path = args.a end;
		   create pipeline p with size = args.a end;
		 end`)
	if flows, err := flow.Load(files, options()); err != nil || len(flows) != 0 {
		t.Fatal(flows, err)
	}
	flows, err := flow.LoadToCheck(files, options())
	if err != nil || len(flows) != 1 || len(flows[0].Unused) != 2 || flows[0].Unused[0].Name != "bare" || flows[0].Unused[1].Name != "known" {
		t.Fatal(flows, err)
	}
}

func TestLocate(t *testing.T) {
	const program = `define flow main flow
		const TLS = {"cert": 1};
		define connector ①c from ②file
		with ③codec = "json", config = ④{⑤"paths": ["a", ⑥2], "tls": ⑦TLS} end;
		create connector c; create pipeline p from tremor::pipelines::passthrough;
		connect ⑧/connector/c/side to /pipeline/p
		end; deploy flow main`
	marked := func(keep rune) string {
		return strings.Map(func(r rune) rune {
			switch {
			case r == keep:
				return '«'
			case r >= '①':
				return -1
			}
			return r
		}, program)
	}
	f := mustLoad(t, marked(0))[0]
	c := f.Connectors[0]
	at := func(atKey bool, path ...string) error {
		return c.Locate(&config.Error{Path: path, AtKey: atKey, Message: "wrong", Hint: "advice"})
	}
	for mark, err := range map[rune]error{
		'①': c.Locate(errors.New("wrong; advice")),
		'②': c.LocateType("wrong", "advice"),
		'③': at(true, "codec"),
		'④': at(false, "config", "absent"),
		'⑤': at(true, "config", "paths"),
		'⑥': at(false, "config", "paths", "1"),
		'⑦': at(true, "config", "tls", "cert"),
		'⑧': f.Links[0].From.Locate("wrong", "advice"),
	} {
		expectFault(t, err, marked(mark), "wrong; advice")
	}
}
