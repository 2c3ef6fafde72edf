package frame_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// records makes a case whose input is the records that are wanted, each on lines of its own.
func records(name, settings string, want ...string) framingCase {
	return framingCase{name: name, setup: setup{chain: with("multiline", settings)}, input: strings.Join(want, "\n") + "\n", want: want}
}

func multilineCases() []framingCase {
	indent := with("multiline", `'continuation':'^\\s'`)
	const traceback = "Traceback (most recent call last):\n  File \"pump.py\", line 3, in run\n    open_valve()\n"
	return []framingCase{
		records("start", `'start':'^\\d'`, "orphan", "another", "1 a\nb\n\n\nc", "2 d", "3 e\nf"),
		{"blank lines", setup{chain: indent}, "\r\na\r\n\r\n b\r\n\r\nc\r\n\r\n", []string{"a\n\n b", "c"}, []int64{2, 6}},
		{"oversized record", setup{chain: with("multiline", `'continuation':'^ ','max_length':5`)}, "a\n bc\nd\n e\n f\n g\nh\n", []string{"a\n bc", rejected, "h"}, []int64{1, 3, 7}},
		{"records in UTF-16", setup{chain: indent}, utf16LE("\uFEFFé\n 😀\nb\n c\nd\n"), []string{"é\n 😀", "b\n c", "d"}, nil},
		records("java", "'preset':'java'",
			"10:00 ERROR pump stopped\njava.io.IOException: dry\n\tat a.B.run(B.java:3)\nCaused by: a.B$Error\n\t... 2 more",
			"java.lang.NullPointerException\n\tat a.C.run(C.java:1)",
			"10:01 INFO interrupt cleared",
			"a.b.ValveError: stuck\n\tat a.V.f(V.java:9)",
			"Exception in thread \"main\" a.Exception: x\n\tat a.M.main(M.java:1)",
			"example.com: reached"),
		records("python", "'preset':'python'",
			"ERROR:root:no flow\n"+traceback+"KeyError: 'x'\n\nDuring handling of the above exception, another exception occurred:\n\n"+traceback+"Stop",
			traceback+"ValueError: y",
			"INFO:root:ready",
			traceback+"KeyboardInterrupt",
			"done"),
		records("go", "'preset':'go'",
			"serving (port 80)",
			"panic: nil map [recovered]\n\tpanic: again\n[signal SIGSEGV: code=0x1]\n\ngoroutine 7 [running]:\nmain.(*pump).run(0x1, {0x2})\n\t/p.go:3 +0x1d\n"+
				"created by main.main in goroutine 1\n\t/m.go:9\n\ngoroutine 1 [select]:\nmain.main()\n\t/m.go:11\nexit status 2",
			"restarted (twice)",
			"http: panic serving 10.0.0.1:9: oops\ngoroutine 9 [running]:\nnet/http.(*conn).serve()\n\t/s.go:1",
			"ready"),
	}
}

func containerCases() []framingCase {
	joined := "'container'," + with("multiline", `'continuation':'^ '`)
	return []framingCase{
		{"CRI", setup{chain: "'container'"}, "t1 stdout P ab\nt2 stderr F x\nt3 stdout F cd\nt4 stdout F\nt5 stdout F:z  e \n", []string{"x", "abcd", " e "}, []int64{2, 1, 5}},
		{"overlapping partials", setup{chain: "'container'"}, "t stdout P a\nt stderr P x\nt stdout F b\nt stderr F y\nt stdout P cut\n", []string{"ab", "xy", "cut"}, nil},
		{"Docker", setup{chain: "'container'"}, `{"log":"ab"}` + "\n" + `{"log":"x\r\n","stream":"stderr"}` + "\n" + `{"log":"cd\n"}` + "\n", []string{"x", "abcd"}, nil},
		{"as records", setup{chain: "'container'", codec: "json"}, "t1 stderr P \"a\xE9\nt2 stderr F \tb\n" + `{"log":"\u00e9\n","stream":"stdout","time":"t3"}`,
			[]string{"{\"time\":\"t1\",\"stream\":\"stderr\",\"message\":\"\\\"a\uFFFD\\tb\"}", `{"time":"t3","stream":"stdout","message":"é"}`}, nil},
		{"as messages", setup{chain: with("container", "'output':'message'"), codec: "json"}, "t stdout P {\nt stdout F }\n", []string{"{}"}, nil},
		{"not container lines", setup{chain: "'container'"}, "hello\nt stdin F a\nt stdout X a\nt stdout  a\n{\n{\"log\":1}\nt stdout F b\n",
			[]string{rejected, rejected, rejected, rejected, rejected, rejected, "b"}, nil},
		{"oversized partials", setup{chain: "'container'", event: 20}, strings.Repeat("t stdout P 12345678\n", 4) + "t stdout F 9\nt stdout F b\n", []string{rejected, "b"}, nil},
		{"multiline for each stream", setup{chain: joined, codec: "json"}, "t1 stderr F a\nt2 stdout F x\nt3 stderr F\nt4 stderr P  b\nt5 stdout F  y\nt6 stderr F c\n",
			[]string{`{"time":"t1","stream":"stderr","message":"a\n\n bc"}`, `{"time":"t2","stream":"stdout","message":"x\n y"}`}, []int64{1, 2}},
	}
}

func TestTheLastRecordLeavesAfterTheTimeout(t *testing.T) {
	const input, start = "ERR boom\n\tat f()\nINFO ok\n", int64(time.Hour)
	r, got := setup{chain: with("multiline", "'preset':'java','timeout':'2s'"), lines: true}.open(t)
	r.Write([]byte(input), start)
	if r.Deadline() != start+int64(2*time.Second) || r.Settled() != int64(strings.Index(input, "INFO")) {
		t.Errorf("deadline %d, settled at %d", r.Deadline(), r.Settled())
	}
	r.Tick(r.Deadline() - 1)
	got.expect(t, "ERR boom\n\tat f()")
	r.Tick(r.Deadline())
	got.expect(t, "ERR boom\n\tat f()", "INFO ok")
	if r.Deadline() != 0 || r.Held() != 0 || r.Settled() != int64(len(input)) {
		t.Errorf("deadline %d, holds %d, settled at %d", r.Deadline(), r.Held(), r.Settled())
	}
}

// However two streams interleave, a restart loses no record and delivers no fragment of one.
func TestResumingInterleavedStreams(t *testing.T) {
	d := setup{chain: "'container'," + with("multiline", `'continuation':'^ '`)}.decoding(t)
	for seed := range uint64(30) {
		random := seeded(seed)
		var log []string
		for i := range 40 {
			log = append(log, fmt.Sprintf("t %s %c %s%d.\n",
				[]string{"stdout", "stderr"}[random.IntN(2)], "PFFF"[random.IntN(4)], []string{" ", "", ""}[random.IntN(3)], i))
		}
		input := strings.Join(log, "")
		whole, want := open(d)
		write(whole, input)
		whole.Close()
		running, got := open(d)
		for _, line := range log {
			write(running, line)
			resumed, rest := open(d)
			resumed.Resume(nil, running.Settled())
			write(resumed, input[running.Settled():])
			resumed.Close()
			all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(got.frames, rest.frames))))
			if !slices.Equal(all, slices.Sorted(slices.Values(want.frames))) {
				t.Fatalf("seed %d, resumed at %d of\n%s: got %q and %q", seed, running.Settled(), input, got.frames, rest.frames)
			}
		}
		if running.Settled() == 0 {
			t.Errorf("seed %d: nothing settled", seed)
		}
	}
}
