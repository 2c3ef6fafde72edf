package durable

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"temblor/agent/apptest"
)

func setting(t *testing.T, name, fallback string) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
	apptest.Must(t, err)
	return n
}

// TestChaos shares TEMBLOR_CHAOS_KILLS kills among its four routes. TEMBLOR_CHAOS_SEED picks the faults.
func TestChaos(t *testing.T) {
	t.Parallel()
	kills, seed := setting(t, "TEMBLOR_CHAOS_KILLS", "12"), setting(t, "TEMBLOR_CHAOS_SEED", "1")
	routes := []string{"tail-tcp", "tail-http", "wal-tcp", "wal-http"}
	for i, route := range routes {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			chaos(t, route, (kills+i)/len(routes), rand.New(rand.NewPCG(uint64(seed), uint64(i))))
		})
	}
}

func appendEvent(dst []byte, n int) []byte {
	return fmt.Appendf(dst, `{"n":%d,"pad":"%s"}`, n, strings.Repeat(string(rune('a'+n%26)), n*7919%300))
}

// application writes numbered events to a log, in pieces that cut lines in two, and rotates it.
type application struct {
	path               string
	file               *os.File
	events, generation int
}

func (a *application) run(ctx context.Context, random *rand.Rand) (err error) {
	for a.file, err = openLog(a.path); err == nil && ctx.Err() == nil; {
		if err = a.write(random); err == nil && random.IntN(60) == 0 {
			err = a.rotate(random)
		}
	}
	return cmp.Or(err, a.file.Close())
}

func (a *application) write(random *rand.Rand) error {
	var text []byte
	for range 1 + random.IntN(60) {
		text = append(appendEvent(text, a.events), '\n')
		a.events++
	}
	cut := random.IntN(len(text))
	_, first := a.file.Write(text[:cut])
	time.Sleep(4 * time.Millisecond)
	_, second := a.file.Write(text[cut:])
	return cmp.Or(first, second)
}

func (a *application) rotate(random *rand.Rand) error {
	a.generation++
	rotated := fmt.Sprintf("%s.%d", a.path, a.generation)
	if random.IntN(2) == 0 {
		content, err := os.ReadFile(a.path)
		return cmp.Or(err, os.WriteFile(rotated, content, 0o644), a.file.Truncate(0))
	}
	renameErr := os.Rename(a.path, rotated)
	next, err := openLog(a.path)
	err = cmp.Or(renameErr, err, a.write(random), a.file.Close()) // it takes a moment to notice
	a.file = next
	return err
}

func chaos(t *testing.T, route string, kills int, random *rand.Rand) {
	through, protocol, _ := strings.Cut(route, "-")
	home, sink := apptest.NewHome(t), newReceiver(t, protocol, func(line []byte) bool {
		n, _ := numberOf(line)
		return n >= 0 && bytes.Equal(line, appendEvent(nil, n))
	})
	// Each flow may replace any of the pipeline, the source and the queue.
	flow := func() string {
		source := tailOf(asJSON, fmt.Sprintf(`"max_open_files": %d`, 4+100*random.IntN(2)))
		query := fmt.Sprintf("select event from in where event.n > %d into out;", -1-random.IntN(2))
		if through == "tail" {
			return apptest.Relay(source, query, sink.connector)
		}
		return throughQueue(source, query, `"max_size": "1MiB", "compression": "`+[...]string{"none", "zstd"}[random.IntN(2)]+`"`, apptest.Passthrough, sink.connector)
	}
	p := home.Serve(flow())
	app, appRandom, written := &application{path: home.Path("app.log")}, rand.New(rand.NewPCG(random.Uint64(), 0)), make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { written <- app.run(ctx, appRandom) }()

	outages, reloads := 0, 0
	for killed, down := 0, false; killed < kills; {
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		switch choice := random.IntN(8); {
		case choice < 4:
			p.Kill()
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			p = home.Serve(flow())
			killed++
		case down:
			down = false
		case choice < 5:
			down = true
			outages++
		default:
			home.Write("next.troy", flow())
			apptest.Must(t, os.Rename(home.Path("next.troy"), home.Path("main.troy")))
			p.Signal(syscall.SIGHUP)
			reloads++
		}
		sink.setDown(down)
	}
	stop()
	apptest.Must(t, <-written)
	sink.setDown(false)
	defer func() {
		got := sink.tally()
		t.Logf("%s: %d events; %d kills, %d outages, %d rotations, %d reloads; %d lost, %d corrupted, %d duplicates",
			route, app.events, kills, outages, app.generation, reloads, app.events-got.distinct, got.corrupted, got.duplicates)
		if got.corrupted > 0 {
			t.Fail()
		}
	}()
	apptest.Eventually(t, "every event", func() bool { return sink.tally().distinct >= app.events })
	p.Stop()
	if letters := home.Run("", "dead-letters", "list"); strings.Contains(letters.Stdout, "main") {
		t.Errorf("events were rejected:\n%.1000s", letters.Stdout)
	}
}
