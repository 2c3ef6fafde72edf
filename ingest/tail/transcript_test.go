package tail

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/frame"
	"temblor/codec/text"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// world runs a tailer on a fake disk, in the folder /d. The commands are those of do.
type world struct {
	t        testing.TB
	disk     *fakeDisk
	settings settings
	stages   []config.Named
	tailer   *tailer
	saved    []byte
	log      bytes.Buffer
	events   []string
	// held are the acknowledgements kept back, if it is not nil.
	held    []*event.Ack
	stalled bool
	writer  *inode
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, disk: newFakeDisk(), settings: settings{rotateWait: 5e9, rescanInterval: 3600e9, maxOpen: 8}}
	w.do("paths app.log")
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// newInlet returns an inlet for lines of text, and its budget.
func (w *world) newInlet() (*connector.Inlet, *connector.Budget) {
	limits := codec.DefaultLimits()
	lines, err := text.New(value.Null(), limits)
	w.must(err)
	decoding, err := frame.NewDecoding(frame.DecodeOptions{Preprocessors: w.stages, Codec: lines.Traits(), Limits: limits, Lines: true})
	w.must(err)
	budget, format := connector.NewBudget(limits.Memory), &connector.Format{Codec: lines, Decoding: decoding}
	return connector.NewInlet(w.t.Context(), budget, format, &connector.Env{Counters: new(connector.Counters)}), budget
}

func (w *world) start() {
	t := newTailer(w.settings, w.disk, slog.New(slog.NewTextHandler(&w.log, nil)))
	t.now, t.changed, t.failed = w.disk.now, func() {}, func() {}
	t.inlet, _ = w.newInlet()
	t.inlet.Attach(w.receive)
	if w.tailer, w.disk.notices = t, nil; w.saved != nil {
		w.must(t.restore(w.saved))
	}
	if t.scan(); w.saved == nil {
		w.saved = t.snapshot()
	}
}

func (w *world) receive(b *connector.Batch) {
	for i := range b.Frames {
		w.events = append(w.events, strings.TrimPrefix(b.Stream.Name, "/d/")+":"+string(b.Data(&b.Frames[i])))
	}
	if w.held != nil {
		w.held = append(w.held, b.Ack)
	} else {
		b.Ack.Release(true)
	}
	b.Release()
}

// run lets the tailer do all that it can in the given time.
func (w *world) run(span int64) {
	end := w.disk.now + span
	for t, rounds := w.tailer, 0; t != nil; rounds++ {
		if rounds > 100_000 {
			w.t.Fatal("the tailer never rests")
		}
		t.now = w.disk.now
		t.inlet.Pause(w.stalled)
		t.rewindFailed()
		for _, n := range w.disk.notices {
			t.notice(n)
		}
		if w.disk.notices = nil; t.scanAt <= t.now {
			t.scan()
		}
		if w.disk.opened > w.settings.maxOpen {
			w.t.Fatalf("%d files are open", w.disk.opened)
		}
		if !t.step() {
			next := earlier(t.scanAt, t.nextDue)
			if next > end {
				break
			}
			w.disk.now = max(w.disk.now, next)
		}
	}
	w.disk.now = end
}

func (w *world) end() {
	w.tailer.close()
	w.tailer, w.held = nil, nil
}

var wordPattern = regexp.MustCompile(`"(\\.|[^"])*"|\S+`)

// do runs one line of a transcript. In its words, BANNER stands for 2,000 bytes.
func (w *world) do(line string) {
	w.t.Helper()
	words := wordPattern.FindAllString(strings.ReplaceAll(line, "BANNER", strings.Repeat("=", 2000)), -1)
	for i, word := range words {
		if text, err := strconv.Unquote(word); err == nil {
			words[i] = text
		}
	}
	d, args := w.disk, words[1:]
	path := func(i int) string { return filepath.Join("/d", args[i]) }
	d.now += int64(time.Millisecond)
	switch words[0] {
	case "paths":
		w.settings.include, _ = parsePatterns("", pathsIn(args))
	case "exclude":
		w.settings.exclude, _ = parsePatterns("", pathsIn(args))
	case "from-end":
		w.settings.startAtEnd = true
	case "max-open":
		w.settings.maxOpen, _ = strconv.Atoi(args[0])
	case "preprocessors":
		w.stages = nil
		for _, name := range args {
			w.stages = append(w.stages, config.Named{Name: name})
		}
	case "append":
		w.writer = d.create(path(0))
		d.fill(w.writer, append(w.writer.data, args[1]...))
	case "append-again": // through the descriptor of the last append
		d.fill(w.writer, append(w.writer.data, args[0]...))
	case "create":
		d.create(path(0))
	case "truncate":
		d.fill(d.create(path(0)), nil)
	case "copy":
		d.fill(d.create(path(1)), slices.Clone(d.files[path(0)].data))
	case "move":
		d.rename(path(0), path(1))
	case "remove":
		d.remove(path(0))
	case "link":
		d.links[path(0)] = path(1)
		d.named(path(0))
	case "deny", "allow":
		d.files[path(0)].denied = words[0] == "deny"
	case "start":
		w.start()
	case "save":
		w.saved = w.tailer.snapshot()
	case "stop":
		w.tailer.stop()
		w.saved = w.tailer.snapshot()
		w.end()
	case "kill":
		w.end()
	case "stall", "resume":
		w.stalled = words[0] == "stall"
	case "hold":
		w.held = []*event.Ack{}
	case "ack", "fail":
		for _, ack := range w.held {
			ack.Release(words[0] == "ack")
		}
		w.held = nil
	case "wait":
		span, err := time.ParseDuration(args[0])
		w.must(err)
		w.run(int64(span))
	case "expect": // the events since the last, each with or without its path
		w.run(int64(50 * time.Millisecond))
		if !slices.EqualFunc(w.events, args, func(got, want string) bool { return got == want || strings.SplitN(got, ":", 2)[1] == want }) {
			w.t.Fatalf("%s: got %.60q\n%s", line, w.events, &w.log)
		}
		w.events = nil
	case "logged":
		if strings.Count(w.log.String(), args[0]) != 1 {
			w.t.Fatalf("%s: got %s", line, &w.log)
		}
	case "idle": // with this many files known, and open
		if got := fmt.Sprint(bytes.Count(w.tailer.snapshot(), []byte(`"inode"`)), d.opened, w.tailer.nextDue, w.tailer.lag); got != strings.Join(args, " ")+" 0 0" {
			w.t.Fatalf("%s: got %s", line, got)
		}
	default:
		w.t.Fatalf("unknown command in %s", line)
	}
}

func pathsIn(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, "/d/"+name)
	}
	return paths
}

func (w *world) play(script string) {
	w.t.Helper()
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		w.do(command)
	}
}

func TestTranscripts(t *testing.T) {
	content, err := os.ReadFile("testdata/transcripts.txt")
	if err != nil {
		t.Fatal(err)
	}
	for transcript := range strings.SplitSeq(string(content), "\n\n") {
		title, script, _ := strings.Cut(transcript, "\n")
		t.Run(strings.TrimPrefix(title, "# "), func(t *testing.T) { newWorld(t).play(script) })
	}
}

func TestVersion1StillOpens(t *testing.T) {
	content, err := os.ReadFile("testdata/v1/tail.state")
	w := newWorld(t)
	w.must(err)
	w.saved = loadGolden(t, content)
	w.play(`paths "*.log"; append app.log.1 "a\nb\n"; append app.log "c\nunfinished\n"; append "\xff.log" "x\ny\n"
		start; expect app.log:b app.log:unfinished "\xff.log:y"`)
}

func TestBusyFilesTakeTurns(t *testing.T) {
	w := newWorld(t)
	w.do("paths *.log")
	w.disk.fill(w.disk.create("/d/a.log"), bytes.Repeat([]byte(strings.Repeat("a", 1023)+"\n"), 2000))
	w.play(`append b.log "b\n"; start; wait 1s`)
	if at := slices.Index(w.events, "b.log:b"); at != connector.ReadSize/1024 || len(w.events) != 2001 {
		t.Fatalf("the small file came at %d of %d", at, len(w.events))
	}
}

// TestRandomHistories has every line arrive once and in order, or after kills at least once.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(1500) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		copies, kills := seed&1 != 0, seed&2 != 0
		var history []string
		do := func(format string, args ...any) {
			history = append(history, fmt.Sprintf(format, args...))
			w.play(history[len(history)-1])
		}
		do("paths app.log%s; max-open %d; create app.log; start; wait 1s", [...]string{"", "*"}[seed>>2&1], 1+seed>>3%4)
		lines, generations := 0, 0
		for range 30 {
			switch choice := random.IntN(10); {
			case choice < 4:
				lines++
				do(`append app.log "%d %s\n"`, lines, [...]string{"", "BANNER"}[random.IntN(2)])
			case choice < 6:
				for n := generations; n > 0; n-- {
					do("move app.log.%d app.log.%d", n, n+1)
				}
				pause := [...]string{"", "wait 1ms;"}[random.IntN(2)]
				if generations++; copies {
					do("copy app.log app.log.1;%s truncate app.log", pause)
				} else {
					do("move app.log app.log.1;%s create app.log", pause)
				}
			case choice < 8:
				do("wait %s", [...]string{"1ms", "30ms", "7s"}[random.IntN(3)])
			case choice < 9:
				do("%s", [...]string{"stall", "resume"}[random.IntN(2)])
			case w.tailer == nil:
				do("start")
			case kills:
				do("%s", [...]string{"kill", "save; kill"}[random.IntN(2)])
			default:
				do("stop")
			}
		}
		if w.tailer == nil {
			do("start")
		}
		do("resume; wait 20s")
		var got, want []int
		for _, e := range w.events {
			var n int
			_, _ = fmt.Sscan(e[strings.Index(e, ":")+1:], &n)
			got = append(got, n)
		}
		if kills {
			slices.SortFunc(got, cmp.Compare)
			got = slices.Compact(got)
		}
		for n := range lines {
			want = append(want, n+1)
		}
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %v after\n%s\n%s", seed, got, strings.Join(history, "; "), &w.log)
		}
	}
}

func TestNothingIsAllocatedForALine(t *testing.T) {
	w := newWorld(t)
	w.play("create app.log; start; wait 10s")
	w.tailer.inlet.Detach()
	w.tailer.inlet.Attach(func(b *connector.Batch) {
		b.Ack.Release(true)
		b.Release()
	})
	n, lines := w.disk.files["/d/app.log"], bytes.Repeat([]byte("a line\n"), 5000)
	if allocations := testing.AllocsPerRun(20, func() {
		w.disk.fill(n, append(n.data, lines...))
		w.run(1)
	}); allocations > 30 || w.tailer.lineages["/d/app.log"].files[0].cursor.Read != int64(len(n.data)) {
		t.Fatalf("%v allocations for 5,000 lines", allocations)
	}
}
