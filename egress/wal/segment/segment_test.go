package segment

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
)

func testFormat() Format { return Format{"TESTTEST", 1} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func record(body string) []byte {
	r := append(Begin(nil), body...)
	End(r, 1)
	return r
}

func written(t testing.TB, bodies ...string) (dir string, content []byte) {
	t.Helper()
	dir = t.TempDir()
	log, err := Open(dir, testFormat())
	must(t, err)
	for _, body := range bodies {
		must(t, log.Append(record(body)))
	}
	must(t, log.Close())
	content, err = os.ReadFile(File{First: 1}.Path(dir))
	must(t, err)
	return dir, content
}

func scan(t testing.TB, content []byte) (found []string, accounted int64) {
	t.Helper()
	var s Scanner
	for s.Reset(bytes.NewReader(content)); ; {
		r, err := s.Next(int64(len(content)))
		if errors.Is(err, io.EOF) {
			return found, accounted + s.Skipped
		}
		must(t, err)
		found, accounted = append(found, fmt.Sprint(r.First, " ", string(r.Body))), accounted+int64(RecordOverhead+len(r.Body))
	}
}

func TestAnyFlippedByteCostsOneRecordAtMost(t *testing.T) {
	_, quoted := written(t, "impostor")
	dir, content := written(t, "first", string(quoted), "", "last")
	whole, _ := scan(t, content)
	for i := range content {
		damaged := slices.Clone(content)
		damaged[i] ^= 0x02
		must(t, os.WriteFile(File{First: 1}.Path(dir), damaged, 0o600))
		_, err := List(dir, testFormat())
		must(t, err)
		found, _ := scan(t, damaged)
		if len(found) != len(whole)-min(1, i/FileOverhead) || slices.ContainsFunc(found, func(r string) bool { return !slices.Contains(whole, r) }) {
			t.Fatalf("byte %d: got %q", i, found)
		}
	}
}

func TestAnyCutIsRepaired(t *testing.T) {
	dir, content := written(t, "one", "two")
	path := File{First: 1}.Path(dir)
	for size := range content {
		must(t, os.WriteFile(path, content[:size], 0o600))
		log, err := Open(dir, testFormat())
		must(t, err)
		must(t, errors.Join(log.Append(record("new")), log.Close()))
		want, intact := `["1 new"]`, FileOverhead
		if first := FileOverhead + len(record("one")); size >= first {
			want, intact = `["1 one" "2 new"]`, first
		}
		repaired, _ := os.ReadFile(path)
		if found, _ := scan(t, repaired); fmt.Sprintf("%q", found) != want || log.Torn != int64(max(0, size-intact)) {
			t.Fatalf("cut to %d: got %q, with %d torn", size, found, log.Torn)
		}
	}
}

func TestRollbackAndRoll(t *testing.T) {
	dir, _ := written(t, "synced")
	log, err := Open(dir, testFormat())
	must(t, err)
	must(t, log.Append(record("taken back")))
	log.Rollback()
	must(t, errors.Join(log.Append(record("kept")), log.Roll(10), log.Close()))
	content, _ := os.ReadFile(File{First: 1}.Path(dir))
	found, _ := scan(t, content)
	log, err = Open(dir, testFormat())
	must(t, errors.Join(err, log.Close()))
	if fmt.Sprint(found, log.Next()) != "[1 synced 2 kept] 10" {
		t.Fatal(found, log.Next())
	}
	if _, err := Open(dir, Format{"ANOTHER!", 1}); err == nil {
		t.Error("another kind of log was opened")
	}
}

func FuzzScanner(f *testing.F) {
	_, content := written(f, "one", "two")
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, accounted := scan(t, content); accounted != int64(max(0, len(content)-FileOverhead)) {
			t.Fatalf("%d of %d bytes are accounted for", accounted, len(content))
		}
	})
}
