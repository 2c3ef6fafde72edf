package host

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

const store = `kv with config = {"path": "data"} end`

func events(t *testing.T, lines []string) string {
	t.Helper()
	var all []string
	for _, line := range lines {
		event, _, _ := strings.Cut(strings.TrimPrefix(line, `{"event":`), `,"meta":`)
		all = append(all, event)
	}
	return strings.Join(all, "\n")
}

func TestKVCommands(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(ask(store))
	var want []string
	for _, step := range [][]string{
		{`{"get": "a"}`, `0`, `null`},
		{`{"put": "a"}`, `{"y": 1.50, "x": 2}`, `{"x":2,"y":1.50}`},
		{`{"cas": "a", "old": {"y": 1.5, "x": 2}}`, `"b"`, `null`},
		{`{"cas": "a"}`, `"c"`, `{"fault":"CAS error: expected c but found b."}`},
		{`{"swap": "a"}`, `3`, `"b"`},
		{`{"cas": "", "old": null}`, `"empty key"`, `null`},
		{`{"cas": "z"}`, `4`, `null`},
		{`{"scan": ""}`, `0`, `"empty key"`, `3`, `4`},
		{`{"scan": "a", "end": "z"}`, `0`, `3`},
		{`{"scan": "", "end": ""}`, `0`},
		{`{"delete": "a"}`, `0`, `3`},
		{`{"delete": "a"}`, `0`, `null`},
		{`{"get": 1}`, `0`, "{\"fault\":\"`$kv.get` must be a string or binary, not integer\"}"},
		{`{"get": "` + strings.Repeat("k", 40000) + `"}`, `0`, "{\"fault\":\"the key in `$kv.get` is longer than 32767 bytes\"}"},
	} {
		Send(t, p.Stdin, fmt.Sprintf("[{\"kv\": %s}, %s]\n", step[0], step[1]))
		want = append(want, step[2:]...)
		Same(t, events(t, p.Stdout.AwaitLines(t, len(want))), strings.Join(want, "\n"))
	}
	Send(t, p.Stdin, `[{"kv": {"get": "z"}, "correlation": {"id": [7]}}, 0]`+"\n")
	Same(t, p.Stdout.AwaitLines(t, len(want)+1)[len(want)], `{"event":4,"meta":{"kv":{"op":"get","ok":"eg=="},"correlation":{"id":[7]}}}`)
}

func TestKVKeepsWhatItAnsweredThroughAKill(t *testing.T) {
	t.Parallel()
	const count = 20000
	home := NewHome(t)
	p := home.Serve(ask("kv"))
	var puts strings.Builder
	for n := range count {
		fmt.Fprintf(&puts, "[{\"kv\": {\"put\": \"%06d\"}}, {\"n\": %d}]\n", n, n)
	}
	Send(t, p.Stdin, puts.String())
	p.Stdout.AwaitLines(t, count)
	p.Kill()
	p = home.Serve(ask("kv"))
	// The scan takes several rounds, and the write behind it must not get in between.
	Send(t, p.Stdin, `[{"kv": {"scan": ""}}, 0]`+"\n"+fmt.Sprintf("[{\"kv\": {\"swap\": \"%06d\"}}, 0]\n", count-1))
	Same(t, events(t, p.Stdout.AwaitLines(t, count+1))+"\n", Numbered(0, count)+Numbered(count-1, count))
}

func TestKVRefusesAStoreItCannotUse(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Write("data/kv.db", strings.Repeat("not a store", 5000))
	home.Write("main.troy", ask(store))
	Contains(t, home.Run("", "server", "run", "--no-api", "main.troy").Stderr, "data/kv.db: invalid database")
	Same(t, home.Read("data/kv.db"), strings.Repeat("not a store", 5000))
}

func TestKVScanCanFeedMoreCommandsThanMemoryHolds(t *testing.T) {
	t.Parallel()
	const count = 20000
	p := NewHome(t).Serve(Relay(stdin, `define script fill script
			let $kv = match event of case "scan" => {"scan": ""} case _ => {"put": "#{100000 + event.n}`+strings.Repeat("-", 400)+`"} end; event
		end; create script fill; select event from in into fill; select event from fill into out;`, "kv",
		`define connector print from `+Stdout+`; create connector print;`,
		`define pipeline evict into out, done pipeline
			define script remove script let $kv = {"delete": $kv.ok}; event end; create script remove;
			select event from in where $kv.op == "scan" into remove; select event from remove into out;
			select event from in where $kv.op == "delete" into done;
		end; create pipeline evict;`,
		`connect /connector/sink to /pipeline/evict; connect /pipeline/evict to /connector/sink; connect /pipeline/evict/done to /connector/print;`),
		"--memory-budget=8MiB", "--max-event-size=1MiB")
	Send(t, p.Stdin, Numbered(0, count)+`"scan"`+"\n")
	expect(t, p, Numbered(0, count))
}

func TestKVCommandsWaitWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	home, large := NewHome(t), `"`+strings.Repeat("x", 1<<20)+`"`
	home.Wrapper = []string{tool(t, "prlimit", "util-linux"), "--fsize=200000:unlimited"}
	p := home.Serve(ask(store))
	Send(t, p.Stdin, `[{"kv": {"swap": "a"}}, `+large+"]\n"+`[{"kv": {"get": "a"}}, 0]`+"\n")
	p.AwaitLog("cannot write to the store")
	Same(t, p.Stdout.String(), "")
	Must(t, exec.Command("prlimit", "--fsize=unlimited", "--pid", strconv.Itoa(p.PID())).Run())
	Same(t, events(t, p.Stdout.AwaitLines(t, 2)), "null\n"+large)
}
