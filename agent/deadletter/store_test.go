package deadletter

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"temblor/egress/wal/segment"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(n int) Letter {
	return Letter{time.Unix(1_700_000_000, int64(n)).UTC(), "main", "in", "decode", "no good", "/var/log/a", int64(n), fmt.Appendf(nil, "\xff\x00event %d", n), ""}
}

func open(t *testing.T, dir string, maxBytes int64) (*Store, *bytes.Buffer) {
	t.Helper()
	var log bytes.Buffer
	s, err := Open(dir, maxBytes, slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s, &log
}

func add(t *testing.T, s *Store, from, to int) {
	t.Helper()
	for n := from; n <= to; n++ {
		s.Add(sample(n))
	}
	must(t, s.Flush())
}

// ids checks that each letter is the sample of its id.
func ids(t *testing.T, dir string) (found []uint64) {
	t.Helper()
	for letter, err := range Read(dir) {
		must(t, err)
		if want := sample(int(letter.ID)); !reflect.DeepEqual(letter.Letter, want) {
			t.Fatalf("got %v, want %v", letter.Letter, want)
		}
		found = append(found, letter.ID)
	}
	return found
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

func TestEditsBesideAnOpenStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "letters")
	s, _ := open(t, dir, 1<<20)
	expect(t, fmt.Sprint(s.Stats(), ids(t, dir), s.Flush()), "{0 0 0} [] <nil>")
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("the folder was made before the first letter")
	}
	add(t, s, 1, 4)
	removed, err := Remove(dir, []uint64{4, 2, 99})
	must(t, err)
	add(t, s, 5, 5)
	expect(t, fmt.Sprint(removed, ids(t, dir), s.Stats().Letters), "2 [1 3 5] 3")
	removed, err = Purge(dir)
	must(t, err)
	expect(t, fmt.Sprint(removed, ids(t, dir), s.Stats()), "3 [] {0 0 0}")
	add(t, s, 6, 6)
	must(t, s.Close())
	s, _ = open(t, dir, 1<<20)
	add(t, s, 7, 7)
	expect(t, ids(t, dir), "[6 7]")
	names, _ := filepath.Glob(dir + "/*")
	for _, name := range names {
		info, err := os.Stat(name)
		must(t, err)
		expect(t, info.Mode(), "-rw-------")
	}
}

func TestTheOldestGoWhenItIsFull(t *testing.T) {
	dir := t.TempDir()
	s, log := open(t, dir, 16<<10)
	add(t, s, 1, 600)
	kept, stats := ids(t, dir), s.Stats()
	if stats.Bytes > 16<<10 || stats.Bytes < 12<<10 || stats.Letters != int64(len(kept)) || kept[0] != uint64(stats.Evicted)+1 || kept[len(kept)-1] != 600 {
		t.Fatalf("%+v with %v", stats, kept)
	}
	expect(t, strings.Count(log.String(), "is full"), "1")
}

func TestConcurrentUseLosesNothing(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, 1<<20)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 200 {
				s.Add(sample(0))
				_ = s.Flush()
			}
		})
	}
	total := 0
	purge := func() {
		n, err := Purge(dir)
		must(t, err)
		total += n
	}
	for range 5 {
		purge()
	}
	writers.Wait()
	purge()
	expect(t, total, "800")
}

func golden(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	return dir
}

func TestVersion1StillOpens(t *testing.T) {
	dir := golden(t, "v1")
	s, _ := open(t, dir, 1<<20)
	add(t, s, 4, 4)
	expect(t, ids(t, dir), "[1 3 4]")
}

func TestALaterVersionIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	later, err := segment.Open(dir, segment.Format{Magic: format().Magic, Version: format().Version + 1})
	must(t, err)
	must(t, errors.Join(later.Append(new(sample(1)).appendRecord(nil)), later.Close()))
	path := later.Files()[0].Path(dir)
	before, _ := os.ReadFile(path)
	_, openErr := Open(dir, 1<<20, slog.Default())
	_, purgeErr := Purge(dir)
	var readErr error
	for _, readErr = range Read(dir) {
	}
	for _, err := range []error{openErr, purgeErr, readErr} {
		if _, refused := errors.AsType[*segment.VersionError](err); !refused {
			t.Errorf("got %v", err)
		}
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestReadGoesOnAfterDamage(t *testing.T) {
	dir := golden(t, "v1")
	path := segment.File{First: 1}.Path(dir)
	content, _ := os.ReadFile(path)
	content[60] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	var seen []string
	for letter, err := range Read(dir) {
		_, damaged := errors.AsType[*DamageError](err)
		seen = append(seen, fmt.Sprint(letter.ID, damaged))
	}
	expect(t, seen, "[3 false 0 true]")
}

func FuzzParseLetter(f *testing.F) {
	f.Add(new(sample(1)).appendRecord(nil)[segment.RecordOverhead+1:])
	f.Fuzz(func(t *testing.T, body []byte) {
		if letter, ok := parseLetter(append([]byte{present}, body...)); ok && !bytes.HasSuffix(body, letter.Data) {
			t.Fatalf("%q is not from %q", letter.Data, body)
		}
	})
}
