package file_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"temblor/egress/deliver/delivertest"
	"temblor/egress/file"
	"temblor/pipeline/connector"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sinkTo(rig *delivertest.Rig, path, mode string) *connector.Connector {
	c := new(connector.Connector)
	file.Sink(path, mode, rig.Env, c)
	return c
}

func TestModes(t *testing.T) {
	for mode, want := range map[string]string{"write": "ab", "truncate": "ab", "append": "12345ab", "overwrite": "ab345"} {
		rig, path := delivertest.New(t), filepath.Join(t.TempDir(), "out")
		must(t, os.WriteFile(path, []byte("12345"), 0o600))
		rig.Replayable = true
		drain := rig.Start(t.Context(), sinkTo(rig, path, mode))
		rig.Offer("a", "")
		rig.Offer("b")
		drain()
		if got, _ := os.ReadFile(path); string(got) != want || rig.Settled.Load() != 2 {
			t.Errorf("%s: got %q, want %q", mode, got, want)
		}
	}
}

func TestANamedPipeWaitsForItsReader(t *testing.T) {
	rig, path := delivertest.New(t), filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	drain := rig.Start(t.Context(), sinkTo(rig, path, "append"))
	want := strings.Repeat("more than a pipe holds\n", 20000)
	rig.Offer(want)
	got := make(chan []byte)
	go func() {
		content, _ := os.ReadFile(path)
		got <- content
	}()
	if drain(); string(<-got) != want {
		t.Error("the reader did not get what was sent")
	}
}

func TestABlockedPipeDoesNotHoldUpTheEnd(t *testing.T) {
	read, write, err := os.Pipe()
	must(t, err)
	defer write.Close()
	defer read.Close()
	rig := delivertest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	drain := rig.Start(ctx, &connector.Connector{Sink: file.NewWriter(write, rig.Env)})
	rig.Offer(strings.Repeat("x", 1<<20))
	_, err = io.ReadFull(read, make([]byte, 1))
	must(t, err)
	cancel()
	if drain(); rig.Settled.Load() != 0 {
		t.Error("what was not written was settled")
	}
}

func BenchmarkFile(b *testing.B) {
	rig := delivertest.New(b)
	rig.Measure(b, sinkTo(rig, filepath.Join(b.TempDir(), "out"), "write"))
}

func BenchmarkPipe(b *testing.B) {
	read, write, err := os.Pipe()
	must(b, err)
	defer write.Close()
	go func() { _, _ = io.Copy(io.Discard, read); _ = read.Close() }()
	rig := delivertest.New(b)
	rig.Measure(b, &connector.Connector{Sink: file.NewWriter(write, rig.Env)})
}
