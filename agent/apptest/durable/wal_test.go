package durable

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"temblor/agent/apptest"
)

func queueing(source, config, sink string) string {
	return throughQueue(source, apptest.Passthrough, config, apptest.Passthrough, sink)
}

// segments returns the files of a queue, and their size.
func segments(dir string) (paths []string, size int64) {
	paths, _ = filepath.Glob(dir + "/*.seg")
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return paths, size
}

// awaitTaken waits until the checkpoint of `source` shows that all of app.log is acknowledged.
func awaitTaken(t *testing.T, home *apptest.Home) {
	t.Helper()
	whole := fmt.Sprintf(`"resume":%d,`, len(home.Read("app.log")))
	apptest.Eventually(t, "the checkpoint", func() bool { return strings.Contains(home.Read("state/flows/main/source/tail.state"), whole) })
}

func padded(from, to int) string {
	return strings.ReplaceAll(apptest.Numbered(from, to), "}", `,"pad":"`+strings.Repeat("x", 200)+`"}`)
}

func TestValuesAndMetadataSurviveARestart(t *testing.T) {
	t.Parallel()
	for _, compression := range []string{"none", "zstd"} {
		home, down := apptest.NewHome(t), apptest.NewCollector(t)
		home.Write("app.log", `{"z":1.0,"a":[18446744073709551615,-0.0]}`+"\n")
		flow := func(sink string) string {
			return throughQueue(tailOf(asJSON, ""),
				`define script mark script let $raw = <<1, 2>>; {"b": <<255>>, "e": event} end; create script mark;
				select event from in into mark; select event from mark into out;`,
				`"compression": "`+compression+`"`,
				`select [type::as_string(event.b), event, type::as_string($raw), $tail.path] from in into out;`, sink)
		}
		p := home.Serve(flow(down.Sink()), "--grace", "100ms")
		awaitTaken(t, home)
		p.Stop()
		stopAfter(t, home.Serve(flow(apptest.Stdout)),
			`["bytes",{"b":"/w==","e":{"z":1.0,"a":[18446744073709551615,-0.0]}},"bytes","`+home.Path("app.log")+"\"]\n")
		appendTo(t, home.Path("app.log"), "2\n")
		stopAfter(t, home.Serve(flow(apptest.Stdout)), `["bytes",{"b":"/w==","e":2},"bytes","`+home.Path("app.log")+"\"]\n")
	}
}

func TestADamagedQueueDeliversWhatIsIntact(t *testing.T) {
	t.Parallel()
	home, sink := apptest.NewHome(t), apptest.NewCollector(t)
	home.Write("app.log", apptest.Numbered(0, 1000))
	flow := queueing(tailOf(asJSON, ""), `"path": "queue"`, sink.Sink())
	p := home.Serve(flow)
	awaitTaken(t, home)
	p.Kill()
	paths, _ := segments(home.Path("queue"))
	content, err := os.ReadFile(paths[0])
	apptest.Must(t, err)
	content[len(content)/2] ^= 0x10
	apptest.Must(t, os.WriteFile(paths[0], content[:len(content)-7], 0o600))

	sink.Listen()
	p = home.Serve(flow)
	p.AwaitLog(`torn write.*lost_bytes=`)
	p.AwaitLog(`damaged.*lost_events=8`)
	appendTo(t, home.Path("app.log"), apptest.Numbered(1000, 1001))
	lines := sink.AwaitLines(t, 985)
	hole := 0
	for lines[hole]+"\n" == apptest.Numbered(hole, hole+1) {
		hole++
	}
	apptest.Same(t, sink.String(), apptest.Numbered(0, hole)+apptest.Numbered(hole+8, 992)+apptest.Numbered(1000, 1001))
}

func TestAFullQueueHoldsItsSourceBack(t *testing.T) {
	t.Parallel()
	for config, limit := range map[string]int64{`"max_size": "1MiB"`: 1 << 20, `"chunk_size": 65536, "max_chunks": 4`: 256 << 10} {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			home, sink := apptest.NewHome(t), apptest.NewCollector(t)
			home.Write("app.log", padded(0, 30_000))
			p := home.Serve(queueing(tailOf(asJSON, ""), `"dir": "queue", `+config, sink.Sink()))
			p.AwaitLog(`the queue is full`)
			if _, size := segments(home.Path("queue")); size > limit || size < limit*9/10 {
				t.Errorf("the queue has %d bytes", size)
			}
			sink.Listen().Expect(t, padded(0, 30_000))
			p.Stop()
			if _, size := segments(home.Path("queue")); size != 0 {
				t.Errorf("%d bytes are left", size)
			}
		})
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	home, sink := apptest.NewHome(t), apptest.NewCollector(t)
	disk := home.Path("disk")
	apptest.Must(t, os.Mkdir(disk, 0o700))
	if err := syscall.Mount("none", disk, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("cannot mount a small file system (try `unshare -rm go test`): %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	home.Write("disk/ballast", strings.Repeat("x", 900<<10))
	home.Write("app.log", padded(0, 20_000))
	flow := queueing(tailOf(asJSON, ""), `"path": "disk/queue"`, sink.Sink())

	// Had anything unwritten been acknowledged, the first run would lose it.
	p := home.Serve(flow, "--grace", "100ms")
	p.AwaitLog(`holding their sources back.*no space left`)
	p.Stop()
	p = home.Serve(flow)
	p.AwaitLog(`holding their sources back.*no space left`)
	apptest.Must(t, os.Remove(home.Path("disk/ballast")))
	sink.Listen()
	p.AwaitLog(`queueing events again`)
	apptest.Eventually(t, "the last event", func() bool { return strings.Contains(sink.String(), padded(19_999, 20_000)) })
	// What was written of a batch that was never acknowledged comes twice.
	seen := map[string]bool{}
	lines := slices.DeleteFunc(sink.AwaitLines(t, 20_000), func(line string) (repeat bool) {
		repeat, seen[line] = seen[line], true
		return repeat
	})
	apptest.Same(t, strings.Join(lines, "\n")+"\n", padded(0, 20_000))
}

func TestMemoryLevelsOffDuringAnOutage(t *testing.T) {
	t.Parallel()
	const events = 2000
	home, sink := apptest.NewHome(t), newReceiver(t, "http", func(line []byte) bool { return len(line) > 64<<10 && json.Valid(line) })
	sink.setDown(true)
	p := home.Serve(queueing(apptest.Listener, `"path": "queue"`, sink.connector), "--memory-budget", "16MiB")
	conn, pad := p.Dial("source"), strings.Repeat("x", 64<<10)
	early := 0
	for n := range events {
		if n == events/4 {
			early = p.PeakMemory()
		}
		apptest.Send(t, conn, fmt.Sprintf(`{"n":%d,"pad":"%s"}`+"\n", n, pad))
	}
	apptest.Eventually(t, "the queue to fill", func() bool {
		_, size := segments(home.Path("queue"))
		return size > events<<16
	})
	if peak := p.PeakMemory(); peak-early > 48<<20 {
		t.Errorf("memory grew from %d to %d MiB over 94 MiB of backlog", early>>20, peak>>20)
	}
	sink.setDown(false)
	apptest.Eventually(t, "the backlog", func() bool { return sink.tally().distinct == events })
}

func TestAReloadKeepsWhatIsQueued(t *testing.T) {
	t.Parallel()
	home, sink := apptest.NewHome(t), apptest.NewCollector(t)
	home.Write("app.log", apptest.Numbered(0, 500))
	p := home.Serve(queueing(tailOf(asJSON, ""), "", sink.Sink()))
	awaitTaken(t, home)
	home.Write("main.troy", "define nonsense")
	p.Signal(syscall.SIGHUP)
	p.AwaitLog(`the earlier flows go on`)
	home.Write("main.troy", queueing(tailOf(asJSON, ""), "", sink.Sink())+"# unchanged\n")
	p.Signal(syscall.SIGHUP)
	p.AwaitLog(`msg=reloaded`)
	sink.Listen().Expect(t, apptest.Numbered(0, 500))
}

func TestAQueueHasOneUser(t *testing.T) {
	t.Parallel()
	first, second := apptest.NewHome(t), apptest.NewHome(t)
	flow := queueing(apptest.Listener, `"path": "`+first.Path("queue")+`"`, apptest.Stdout)
	first.Serve(flow)
	second.Write("main.troy", flow)
	apptest.Contains(t, second.Run("", "server", "run", "--no-api", "main.troy").Stderr, "another `wal` connector is using it")
}

// draining returns a flow that prints a queue which nothing adds to.
func draining(dir string) string {
	return apptest.Relay(`wal with config = {"path": "`+dir+`"} end`, "select [event, $] from in into out;", apptest.Stdout)
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	apptest.Must(t, os.CopyFS(home.Path("queue"), os.DirFS("testdata/wal-v1")))
	want, err := os.ReadFile("testdata/wal-v1.json")
	apptest.Must(t, err)
	home.Write("main.troy", draining("queue"))
	apptest.Same(t, home.Run("", "run", "main.troy").Stdout, string(want))
	apptest.Same(t, home.Run("", "run", "main.troy").Stdout, "")
}

func TestALaterCursorIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	home := apptest.NewHome(t)
	home.Write("queue/wal.cursor", "temblor wal-cursor 2 00000000\n")
	home.Write("queue/00000000000000000001.seg", "torn")
	home.Write("main.troy", draining("queue"))
	apptest.Contains(t, home.Run("", "run", "main.troy").Stderr, "format version 2")
	apptest.Same(t, home.Read("queue/00000000000000000001.seg"), "torn")
}
