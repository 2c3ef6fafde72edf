package clients

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"temblor/agent/apptest"
	"temblor/egress/file"
)

// A limit on file size fails a write midway as a full disk does, and can be lifted from outside.
func TestAFullFileHoldsWholeLinesAndResumes(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"append", "write"} {
		home := apptest.NewHome(t)
		p := home.Serve(apptest.Relay(stdin, apptest.Passthrough, sink("file", `"path": "out", "mode": %q`, mode)))
		var usual unix.Rlimit
		apptest.Must(t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, nil, &usual))
		apptest.Must(t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 10_050, Max: usual.Max}, nil))
		all := numbered(0, 1000, 100)
		feed(t, p, all)
		p.AwaitLog(`cannot deliver.*file too large`)
		apptest.Eventually(t, "only whole lines", func() bool { return home.Read("out") == all[:10_000] })
		apptest.Must(t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &usual, nil))
		p.AwaitLog(`delivering again`)
		apptest.Eventually(t, "every line, once", func() bool { return home.Read("out") == all })
	}
}

func TestStandardErrorIsAPort(t *testing.T) {
	t.Parallel()
	p := relay(t, apptest.Stdout, `define pipeline twice pipeline select event * 2 from in into out; end; create pipeline twice;
		connect /connector/source to /pipeline/twice; connect /pipeline/twice to /connector/sink/stderr;`)
	feed(t, p, "21\n22\n")
	p.Stdout.Expect(t, "21\n22\n")
	p.AwaitLog(`(?m)^42\n44$`)
}

func TestAClosedPipeEndsTheAgent(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("main.troy", apptest.Relay(stdin, apptest.Passthrough, apptest.Stdout))
	read, write, err := os.Pipe()
	apptest.Must(t, err)
	defer write.Close()
	apptest.Must(t, read.Close())
	cmd := home.Command(t.Context(), "server", "run", "--no-api", "main.troy")
	cmd.Stdin, cmd.Stdout = strings.NewReader("1\n"), write
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != file.ClosedPipeStatus {
		t.Errorf("it ended with %v", err)
	}
}

// mirrored is a flow in which a dead sink holds the source back, and the file `out` shows what was sent.
func mirrored(source string, dead *apptest.Collector) string {
	return apptest.Relay(source, apptest.Passthrough, dead.Sink(),
		`define connector mirror from file with codec = "string", config = {"path": "out", "mode": "append"} end;`,
		`create connector mirror; connect /pipeline/job to /connector/mirror;`)
}

// serveWithinAFile returns once a mirrored flow has begun on all, which is the file `in` and standard input.
func serveWithinAFile(t *testing.T, flow string) (home *apptest.Home, p *apptest.Process, all string) {
	t.Helper()
	home, all = apptest.NewHome(t), numbered(0, 20_000, 1001)
	home.Write("in", all)
	home.Wrapper = []string{"sh", "-c", `exec "$@" < in`, "sh"}
	p = home.Serve(flow, "--grace", "1s")
	apptest.Eventually(t, "the mirror to begin", func() bool { return home.Read("out") != "" })
	return home, p, all
}

const stdinLines = `stdio with codec = "string", preprocessors = ["separate"] end`

func TestStoppingWithinAFileSendsNoHalfLine(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{
		"file": `file with codec = "string", config = {"path": "in", "mode": "read"} end`, "stdio": stdinLines,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, p, all := serveWithinAFile(t, mirrored(source, apptest.NewCollector(t)))
			p.Stop()
			got := home.Read("out")
			if len(got) >= len(all) {
				t.Fatal("the source was not held back")
			}
			apptest.Same(t, got, all[:len(got)])
		})
	}
}

func TestAReplacedStdioGoesOnFromAWholeLine(t *testing.T) {
	t.Parallel()
	dead := apptest.NewCollector(t)
	home, p, all := serveWithinAFile(t, mirrored(stdinLines, dead))
	home.Write("main.troy", mirrored(strings.Replace(stdinLines, `"string"`, `{"name": "string"}`, 1), dead))
	p.Signal(syscall.SIGHUP)
	p.AwaitLog(`msg=reloaded`)
	dead.Listen()
	apptest.Eventually(t, "the last line", func() bool { return strings.HasSuffix(home.Read("out"), all[len(all)-1001:]) })
	apptest.Same(t, home.Read("out"), all)
}
