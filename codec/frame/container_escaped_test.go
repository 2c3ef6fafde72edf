package frame_test

import (
	"slices"
	"strings"
	"testing"
)

// checkDockerLayout compares Docker's own layout, which is copied, with one that has to be decoded.
func checkDockerLayout(t *testing.T, log, stream, time string) {
	t.Helper()
	d := setup{chain: "'container'", codec: "json"}.decoding(t)
	read := func(opening string) *recorder {
		r, got := open(d)
		line := opening + `"log":"` + log + `","stream":"` + stream + `","time":"` + time + "\"}\n"
		write(r, line+"t stderr P held\n"+line+"t stdout F end\nt stderr F end\n")
		return got
	}
	read("{").expect(t, read("{ ").frames...)
}

func TestDockerLayoutsAgree(t *testing.T) {
	usual := []string{"a", "word ", "0123456789", `\"`, `\"`, `\\`, `\n`, `\r`, `\t`, "n", "r", "é", "\uFFFD", "\x7f"}
	odd := []string{`"`, `\`, `\/`, `\u003c`, `\u000a`, `\b`, `\f`, `\x`, "\xE9", "\t", "\xA2", "\xDC"}
	random := seeded(1)
	text := func(most int) (s string) {
		for range random.IntN(most) {
			from := usual
			if random.IntN(25) == 0 {
				from = odd
			}
			s += from[random.IntN(len(from))]
		}
		return s
	}
	for i := range 10_000 {
		checkDockerLayout(t, text(20)+strings.Repeat(`\n`, min(1, i%8)), []string{"stdout", "stderr", "stdout", "stdin", "stdabc"}[i%5], text(4))
	}
}

func FuzzDockerLayouts(f *testing.F) {
	f.Add(`{\"level\":\"info\"}\n`, "stdout", "2024-01-02T03:04:05Z")
	f.Fuzz(func(t *testing.T, log, stream, time string) {
		if !strings.Contains(log+stream+time, "\n") {
			checkDockerLayout(t, log, stream, time)
		}
	})
}

// Many lines at once are transcribed in runs, and one at a time they are not.
func TestContainerRunsAgreeWithSingleLines(t *testing.T) {
	kinds := []string{
		`{"log":"a \"b\"\n","stream":"stdout","time":"t"}`, `{"log":"c\n","stream":"stderr","time":"t"}`, "t stdout F d\xE9\r",
		"t stderr F " + strings.Repeat("\x01", 30), "t stdout F", `{"log":"held","stream":"stdout","time":"t"}`, "t stderr P held", "", "nonsense",
	}
	random := seeded(2)
	for range 200 {
		d := setup{chain: "'container'", codec: "json", event: 150 + random.IntN(200)}.decoding(t)
		singly, want := open(d)
		var all strings.Builder
		for range 300 {
			line := kinds[random.IntN(2+random.IntN(len(kinds)-1))] + "\n"
			write(singly, line)
			all.WriteString(line)
		}
		together, got := open(d)
		write(together, all.String())
		got.expect(t, want.frames...)
		if !slices.Equal(got.lines, want.lines) || together.Settled() != singly.Settled() {
			t.Fatalf("got lines %v up to %d, want %v up to %d", got.lines, together.Settled(), want.lines, singly.Settled())
		}
	}
}
