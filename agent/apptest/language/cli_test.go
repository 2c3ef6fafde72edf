package language

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

func TestRunCarriesOnPastABadLineAndNamesIt(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("s.tremor", "event.n * 2")
	r := h.Run("{\"n\":1}\n\n{\"n\":\n{\"m\":0}\n{\"n\":3}", "run", "s.tremor")
	Same(t, r.Stdout, "2\n6\n")
	Contains(t, r.Stderr, "stdin, line 3: invalid JSON at byte 6", "stdin, line 4: s.tremor:1:", `{"m":0}`)
	if r.Status != 1 {
		t.Errorf("status %d", r.Status)
	}
	if r := h.Run(`{"m":0}`, "run", "s.tremor"); r.Status != 0 {
		t.Errorf("status %d after an error in the script alone", r.Status)
	}
}

func TestRunFlags(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("same.tremor", "event")
	h.Write("ports.tremor", `emit event => "#{event}"`)
	h.Write("clock.tremor", "use tremor::system; system::ingest_ns()")
	h.Write("pairs.trickle", "define window w from tumbling with size = 2 end; select aggr::stats::count() from in[w] into out")
	const ports = "\"out\"\n\"side\"\n\"err\"\n"
	for _, c := range []struct{ args, in, want string }{
		{"ports.tremor", ports, "\"out\"\n\"side\"\n"},
		{"ports.tremor --port side", ports, "\"side\"\n"},
		{"ports.tremor --port all", ports, ports},
		{"clock.tremor --clock step", "0\n0\n0\n", "0\n1\n2\n"},
		{"pairs.trickle", "0\n0\n0\n", "2\n1\n"},
		{"pairs.trickle --flush=false", "0\n0\n0\n", "2\n"},
		{"same.tremor --pretty", `{"a":[]}`, "{\n  \"a\": []\n}\n"},
		{"same.tremor --preprocessor none", "{\n\"a\": 1\n}[2]", "{\"a\":1}\n[2]\n"},
		{"same.tremor -d influx -e json-sorted", "m v=1i 5\n", `{"fields":{"v":1},"measurement":"m","tags":{},"timestamp":5}` + "\n"},
		{"same.tremor --postprocessor base64 --postprocessor separate", "[1]\n", "WzFd\n"},
		{`same.tremor -d {"name":"csv","config":{"header":true}}`, "a,b\n1,\"x\ny\"\n", `{"a":"1","b":"x\ny"}` + "\n"},
	} {
		if r := h.Run(c.in, append([]string{"run"}, strings.Fields(c.args)...)...); r.Stdout != c.want || r.Status != 0 {
			t.Errorf("%s: got %+v, want %q", c.args, r, c.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	wide := func(s string) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
			b = append(b, byte(unit), byte(unit>>8))
		}
		return string(b)
	}
	h := NewHome(t)
	for codec, clean := range map[string]string{
		"json": "{\"a\":\"é\"}\n[2]\n", "csv": "a,é\n1,2\n", "yaml": "a: é\nb:\n  - 1\n---\nc: 2\n", "string": "é one\ntwo\n",
	} {
		h.Write("same.tremor", "event")
		h.Write("main.troy", Relay(`file with codec = "`+codec+`", config = {"path": "input", "mode": "read"} end`, Passthrough, Stdout))
		want := h.Run(clean, "run", "same.tremor", "-d", codec).Stdout
		if strings.Count(want, "\n") != 2 {
			t.Fatalf("%s gives %q", codec, want)
		}
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for _, saved := range []string{crlf, "\ufeff" + clean, wide(crlf), "\n" + strings.ReplaceAll(clean, "\n", "\n\n"), clean[:len(clean)-1]} {
			h.Write("input", saved)
			for _, args := range [][]string{{"run", "same.tremor", "-d", codec, "-i", "input"}, {"run", "main.troy"}} {
				if r := h.Run("", args...); r.Stdout != want || r.Status != 0 {
					t.Errorf("%v on %q: got %+v, want %q", args, saved, r, want)
				}
			}
		}
	}
}

func TestCheckPointsAtTheFault(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	for source, want := range map[string][]string{
		`tcp_sever with codec = "json" end`:                                         {"main.troy:3:32: ", "`tcp_server`", "^"},
		`tcp_server with codec = "jsn", config = {"url": ":0"} end`:                 {"main.troy:3:56: ", "`json`"},
		`tcp_server with codec = "json", config = {"ulr": ":0"} end`:                {"main.troy:3:74: ", "`url`"},
		`tcp_server with codec = "json", confg = {} end`:                            {"main.troy:3:64: ", "`config`"},
		`tcp_server with config = {"url": ":0"} end`:                                {"main.troy:3:", "needs a codec"},
		`stdio with codec = "json", preprocessors = ["separate", "base46"] end`:     {"main.troy:3:88: ", "`base64`"},
		`metronome with codec = "json", config = {"interval": 1} end`:               {"main.troy:3:47: ", "takes no `codec`"},
		`file with codec = "json", config = {"path": "made", "mode": "append"} end`: {"main.troy:12:", "no output port `out`"},
	} {
		h.Write("main.troy", Relay(source, Passthrough, Stdout))
		r := h.Run("", "check", "main.troy")
		if Contains(t, r.Stderr, want...); r.Status != 1 {
			t.Errorf("%s: status %d", source, r.Status)
		}
	}
}

func TestCheckOpensNothing(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("kept", "precious")
	h.Write("main.troy", Relay(`file with codec = "json", config = {"path": "absent", "mode": "read"} end`, Passthrough,
		`file with codec = "json", config = {"path": "kept", "mode": "truncate"} end`))
	if r := h.Run("", "check", "main.troy"); r != (Result{}) {
		t.Errorf("got %+v", r)
	}
	// Nor does a run whose input is missing get as far as the output.
	if r := h.Run("", "run", "main.troy"); r.Status != 1 || !strings.Contains(r.Stderr, "absent") || h.Read("kept") != "precious" {
		t.Errorf("got %+v, and the file holds %q", r, h.Read("kept"))
	}
}

func TestAQueryThatReadsNothingIsRefused(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("q.trickle", "define script s script event end;")
	if r := h.Run("1\n", "run", "q.trickle"); r.Status != 1 || !strings.Contains(r.Stderr, "create script NAME") {
		t.Errorf("got %+v", r)
	}
}

func TestBadUsageIsStatus2(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("s.tremor", "event")
	for _, args := range []string{
		"", "rnu", "server", "run", "run --nope s.tremor", "run s.txt", "run s.tremor -d jsn", "run s.tremor --clock moon",
		"run s.tremor -i s.tremor -o s.tremor", "run s.tremor -r 0", "check",
	} {
		if r := h.Run("", strings.Fields(args)...); r.Status != 2 || r.Stderr == "" {
			t.Errorf("%q: got %+v", args, r)
		}
	}
}

func TestAConsoleAnswersEachLineAtOnceAndExitsOnRequest(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("parts/shout.tremor", `define pipeline loud into out, stop pipeline
		select string::uppercase(event) from in where event != "bye" into out;
		select {"graceful": false} from in where event == "bye" into stop;
	end;`)
	h.Write("main.troy", `define flow main flow
		use tremor::connectors; use parts::shout;
		create connector console from connectors::console; create connector exit from connectors::exit;
		create pipeline loud from shout::loud;
		connect /connector/console to /pipeline/loud; connect /pipeline/loud to /connector/console;
		connect /pipeline/loud/stop to /connector/exit;
	end; deploy flow main;`)
	p := h.Start("run", "main.troy")
	Send(t, p.Stdin, "one\n")
	p.Stdout.AwaitLines(t, 1)
	Send(t, p.Stdin, "two\nbye\n")
	if r := p.Wait(); r != (Result{Stdout: "ONE\nTWO\n"}) {
		t.Errorf("got %+v", r)
	}
}

func TestMetronome(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(`metronome with config = {"interval": "5ms"} end`, "select event.id from in into out;", Stdout))
	Same(t, strings.Join(p.Stdout.AwaitLines(t, 3)[:3], " "), "0 1 2")
}

func TestAKeyThatIsFirstReadLateAndAfterAnEdit(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("s.tremor", `let event.site = "x"; match event.n of case 900 => event.time case _ => drop end`)
	var input strings.Builder
	for n := range 901 {
		fmt.Fprintf(&input, `{"time":"t%d","other":"abcdefgh","n":%[1]d}`+"\n", n)
	}
	Same(t, h.Run(input.String(), "run", "s.tremor").Stdout, "\"t900\"\n")
}
