package durable

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"temblor/agent/apptest"
)

const asJSON = `codec = "json",`

func printing(source string) string {
	return apptest.Relay(source, apptest.Passthrough, apptest.Stdout)
}

func TestARotatedFileOutlastsAStalledSink(t *testing.T) {
	t.Parallel()
	home, sink := apptest.NewHome(t), apptest.NewCollector(t)
	home.Write("app.log", "")
	home.Serve(apptest.Relay(tailOf(asJSON, `"rotate_wait": "100ms"`), apptest.Passthrough, sink.Sink()), "--memory-budget", "1MiB", "--max-event-size", "64KiB")
	appendTo(t, home.Path("app.log"), apptest.Numbered(0, 100_000))
	apptest.Must(t, os.Rename(home.Path("app.log"), home.Path("app.log.1")))
	appendTo(t, home.Path("app.log"), apptest.Numbered(100_000, 100_100))
	time.Sleep(time.Second)
	apptest.Must(t, os.Remove(home.Path("app.log.1")))
	time.Sleep(time.Second)
	sink.Listen().Expect(t, apptest.Numbered(0, 100_100))
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	// A step is a run of the agent, after text is appended to the file or replaces it in place.
	type step struct {
		text, want string
		replaces   bool
	}
	for name, c := range map[string]struct {
		config string
		steps  []step
	}{
		"reused inode":    {"", []step{{"old\n", `"old"`, false}, {"fresh line\n", `"fresh line"`, true}}},
		"unfinished line": {"", []step{{"one\ntw", `"one"`, false}, {"o\n", `"two"`, false}}},
		"mark and CRLF":   {"", []step{{"\xEF\xBB\xBFa\r\nb\r\n", `"a"` + "\n" + `"b"`, false}, {"c\r\n", `"c"`, false}}},
		"UTF-16":          {"", []step{{"\xFF\xFE\x0A\x01\x0A\x00x", `"Ċ"`, false}, {"\x00\x0A\x00", `"x"`, false}}},
		"Latin-1":         {`"encoding": "latin1"`, []step{{"caf\xE9\n\xE9", `"café"`, false}, {"t\xE9\n", `"été"`, false}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := apptest.NewHome(t)
			for _, step := range c.steps {
				if step.replaces {
					home.Write("app.log", "")
				}
				appendTo(t, home.Path("app.log"), step.text)
				stopAfter(t, home.Serve(printing(tailOf("", c.config))), step.want+"\n")
			}
		})
	}
}

func TestACSVHeaderOutlastsARestart(t *testing.T) {
	t.Parallel()
	const with = `codec = {"name": "csv", "config": {"header": true}},`
	const one, two = `{"a":"1","b":"2"}` + "\n", `{"a":"3","b":"4"}` + "\n"
	long := strings.Repeat("b", 40_000)
	// The file has before at the first start, and gains after while the agent is stopped.
	for name, c := range map[string]struct{ config, before, first, after, second string }{
		"plain":          {"", "a,b\n1,2\n", one, "3,4\n", two},
		"unfinished row": {"", "a,b\n1,2\n3,", one, "4\n", two},
		"from the end":   {`"start_at": "end"`, "a,b\n", "", "3,4\n", two},
		"mark and blank": {"", "\xEF\xBB\xBF\r\na,b\r\n1,2\r\n", one, "3,4\r\n", two},
		"UTF-16":         {"", "\xFF\xFEa\x00,\x00b\x00\n\x001\x00,\x002\x00\n\x00", one, "3\x00,\x004\x00\n\x00", two},
		"hole":           {"", strings.Repeat("\x00", 16<<10+3) + "a,b\n1,2\n", one, "3,4\n", two},
		"sep line":       {"", "sep=;\na;b\n1;2\n", one, "3;\"4\n5\"\n", `{"a":"3","b":"4\n5"}` + "\n"},
		"long header":    {"", "a," + long + "\n1,2\n", strings.Replace(one, "b", long, 1), "3,4\n", strings.Replace(two, "b", long, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, flow := apptest.NewHome(t), printing(tailOf(with, c.config))
			home.Write("app.log", c.before)
			stopAfter(t, home.Serve(flow), c.first)
			appendTo(t, home.Path("app.log"), c.after)
			stopAfter(t, home.Serve(flow), c.second)
		})
	}
}

func TestALongLineGoesToErrOnce(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("app.log", "a\n"+strings.Repeat("x", 1<<20)+"\nb\n")
	flow := apptest.Relay(tailOf("", ""), apptest.Passthrough+" select event.error from in/faults into out;", apptest.Stdout,
		"connect /connector/source/err to /pipeline/job/faults;")
	stopAfter(t, home.Serve(flow, "--max-event-size", "64KiB"), "\"a\"\n\"the event is larger than 65536 bytes (--max-event-size)\"\n\"b\"\n")
	appendTo(t, home.Path("app.log"), "c\n")
	stopAfter(t, home.Serve(flow, "--max-event-size", "64KiB"), "\"c\"\n")
}

func TestTheLastMultilineEventComesAfterItsTimeout(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("app.log", "ERR boom\n\tat f()\nINFO ok\n")
	flow := printing(tailOf(`preprocessors = [{"name": "multiline", "config": {"start": "^[A-Z]", "timeout": "200ms"}}],`, ""))
	stopAfter(t, home.Serve(flow), `"ERR boom\n\tat f()"`+"\n"+`"INFO ok"`+"\n")
	appendTo(t, home.Path("app.log"), "WARN more\n")
	stopAfter(t, home.Serve(flow), `"WARN more"`+"\n")
}

func TestContainerFragmentsSpanARotation(t *testing.T) {
	t.Parallel()
	const at = "2026-01-02T03:04:05.000000001Z "
	for _, generations := range [][2]string{
		{at + "stdout P ab\n" + at + "stderr F x\n", at + "stdout F cd\n"},
		{`{"log":"ab"}` + "\n" + `{"log":"x\n","stream":"stderr"}` + "\n", `{"log":"cd\n"}` + "\n"},
	} {
		home := apptest.NewHome(t)
		home.Write("pod/0.log", generations[0])
		apptest.Must(t, os.Symlink("pod/0.log", home.Path("app.log")))
		p := home.Serve(printing(tailOf(`preprocessors = [{"name": "container", "config": {"output": "message"}}],`, "")))
		p.Stdout.Expect(t, "\"x\"\n")
		apptest.Must(t, os.Rename(home.Path("pod/0.log"), home.Path("pod/0.log.20260102-030405")))
		home.Write("pod/0.log", generations[1])
		stopAfter(t, p, "\"x\"\n\"abcd\"\n")
	}
}

func TestLogrotate(t *testing.T) {
	t.Parallel()
	logrotate, err := exec.LookPath("logrotate")
	if err != nil {
		if logrotate, err = exec.LookPath("/usr/sbin/logrotate"); err != nil {
			t.Skip("logrotate is not installed")
		}
	}
	for _, mode := range []string{"create", "copytruncate"} {
		for _, glob := range []string{"app.log", "app.log*"} {
			t.Run(mode+" "+glob, func(t *testing.T) {
				t.Parallel()
				home, sink := apptest.NewHome(t), apptest.NewCollector(t).Listen()
				home.Write("app.log", "")
				home.Write("rotate.conf", fmt.Sprintf("%s {\n%s\nrotate 20\ncompress\ndelaycompress\n}\n", home.Path("app.log"), mode))
				flow := strings.Replace(apptest.Relay(tailOf(asJSON, ""), apptest.Passthrough, sink.Sink()), "app.log", glob, 1)
				p, n := home.Serve(flow), 0
				write := func() {
					appendTo(t, home.Path("app.log"), apptest.Numbered(n, n+5000))
					n += 5000
				}
				for round := range 8 {
					down := round%3 == 2
					if write(); down {
						p.Stop()
						write()
					}
					if out, err := exec.Command(logrotate, "-f", "-s", home.Path("rotate.state"), home.Path("rotate.conf")).CombinedOutput(); err != nil {
						t.Fatalf("%v: %s", err, out)
					}
					if write(); down {
						p = home.Serve(flow)
					}
					sink.AwaitLines(t, n)
				}
				p.Stop()
				sink.Expect(t, apptest.Numbered(0, n))
			})
		}
	}
}

func TestAThousandFilesInFewDescriptors(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("logs/skipped.log", "no\n")
	p := home.Serve(apptest.Relay(`tail with config = {"paths": ["logs/**/*.log"], "exclude": ["skip*"], "max_open_files": 50, "rescan_interval": "1h"} end`,
		`select "#{$tail.path} #{event}" from in into out;`, apptest.Stdout))
	var want []string
	for round := range 2 {
		for i := range 1000 {
			path := home.Path(fmt.Sprintf("logs/%d/deeper/f%d.log", i%10, i))
			apptest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			appendTo(t, path, fmt.Sprintln(round))
			want = append(want, fmt.Sprintf(`"%s %d"`, path, round))
		}
		p.Stdout.AwaitLines(t, len(want))
	}
	if open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID())); len(open) > 70 {
		t.Errorf("%d descriptors are open", len(open))
	}
	got := p.Stdout.AwaitLines(t, len(want))
	slices.Sort(got)
	slices.Sort(want)
	apptest.Same(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestALaterCheckpointIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	const path, content = "state/flows/main/source/tail.state", "temblor tail 2 00000000\n"
	home := apptest.NewHome(t)
	home.Write(path, content)
	home.Write("main.troy", printing(tailOf("", "")))
	result := home.Run("", "server", "run", "--no-api", "main.troy")
	if apptest.Contains(t, result.Stderr, "format version 2"); result.Status == 0 || home.Read(path) != content {
		t.Errorf("status %d, and the file has %q", result.Status, home.Read(path))
	}
}

func TestCBHearsOfEveryLine(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("in.json", `{"cb":"ack"}`+"\n"+`{"cb":["fail"]}`+"\n"+`"dropped"`+"\n")
	home.Write("main.troy", apptest.Relay(`cb with config = {"paths": ["in.json"], "timeout": "1m"} end`, `select event from in where event != "dropped" into out;`, "cb"))
	result := home.Run("", "server", "run", "--no-api", "--debug-connectors", "main.troy")
	apptest.Contains(t, result.Stderr, "All required CB events received.\nGot acks: {0: [0, 2]}\nGot fails: {0: [1]}\n")
}

func TestManyFilesBehindAStalledSinkHoldBackNoOther(t *testing.T) {
	t.Parallel()
	home, stalled := apptest.NewHome(t), apptest.NewCollector(t)
	for i := range 100 {
		home.Write(fmt.Sprintf("logs/%d.log", i), strings.Repeat(strings.Repeat("x", 999)+"\n", 100))
	}
	home.Write("logs/other.log", "first\n")
	p := home.Serve(apptest.Relay(`tail with config = {"paths": ["logs/*.log"]} end`,
		`use std::string; select event from in where string::len(event) > 9 into out; select event from in where string::len(event) <= 9 into err;`,
		stalled.Sink(), `define connector printer from `+apptest.Stdout+`; create connector printer; connect /pipeline/job/err to /connector/printer;`))
	p.Stdout.AwaitLines(t, 1)
	appendTo(t, home.Path("logs/other.log"), "second\n")
	p.Stdout.Expect(t, "\"first\"\n\"second\"\n")
	stalled.Listen().AwaitLines(t, 100*100)
}
