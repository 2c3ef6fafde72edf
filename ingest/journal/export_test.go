package journal

import (
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

const (
	plainEntry = "__CURSOR=s=1;i=2;b=3\n__REALTIME_TIMESTAMP=1700000000000000\n__MONOTONIC_TIMESTAMP=5\n_BOOT_ID=0123456789abcdef0123456789abcdef\n" +
		"PRIORITY=6\nSYSLOG_FACILITY=3\n_UID=0\n_GID=0\n_PID=812\n_COMM=pumpd\n_EXE=/usr/sbin/pumpd\n_SYSTEMD_UNIT=pumpd.service\n" +
		"_HOSTNAME=edge-7\n_TRANSPORT=stdout\nSYSLOG_IDENTIFIER=pumpd\nMESSAGE=pressure is back within its limits after 3 s\n\n"
	oddEntry = "__CURSOR=c\n__REALTIME_TIMESTAMP=7\nA\n\x04\x00\x00\x00\x00\x00\x00\x00\n\n=\n\nA=x=y\nA\n\x01\x00\x00\x00\x00\x00\x00\x00\xff\nB=\n\n"
)

func split(stream string, chunkSize, limit int) (found []string) {
	s := splitter{limit: limit}
	for chunk := range slices.Chunk([]byte(stream), chunkSize) {
		s.feed(chunk, func(entry []byte, oversized bool) {
			if oversized {
				entry = append([]byte("oversized "), cursorOf(entry)...)
			}
			found = append(found, string(entry))
		})
	}
	return found
}

func TestSplitAtEveryBoundary(t *testing.T) {
	stream := oddEntry + plainEntry + "__CURSOR=big\nM=" + strings.Repeat("x", 2*headSize) + "\n\n" + oddEntry + "__CURSOR=unfinished\n"
	for size := 1; size <= len(stream); size += 1 + size/200 {
		if got := split(stream, size, headSize); !slices.Equal(got, []string{oddEntry, plainEntry, "oversized big", oddEntry}) {
			t.Fatalf("in chunks of %d: %.500q", size, got)
		}
	}
}

func TestDecode(t *testing.T) {
	v, err := entries{}.Decode([]byte(oddEntry), &codec.Input{Arena: new(value.Arena)})
	text, _ := json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	if want := `{"timestamp":7000,"A":["\n\n=\n","x=y","/w=="],"B":""}`; err != nil || string(text) != want {
		t.Errorf("got %s, %v, want %s", text, err, want)
	}
}

func FuzzExport(f *testing.F) {
	f.Add(oddEntry+plainEntry, uint8(3))
	f.Add("A\n\xff\xff\xff\xff\xff\xff\xff\xff\n\n", uint8(0))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		whole := split(stream, len(stream)+1, headSize)
		if pieces := split(stream, int(size)+1, headSize); !slices.Equal(pieces, whole) {
			t.Fatalf("in pieces %q, whole %q", pieces, whole)
		}
		for _, entry := range append(whole, stream) {
			if v, err := (entries{}).Decode([]byte(entry), &codec.Input{Arena: new(value.Arena)}); err == nil {
				if timestamp, _ := v.Get("timestamp"); timestamp.IsNull() {
					t.Fatalf("%q has no time", entry)
				}
			}
		}
	})
}

func reader(t testing.TB) (read func()) {
	s, in, chunk := splitter{limit: 1 << 20}, &codec.Input{Arena: new(value.Arena)}, []byte(plainEntry)
	decode := func(entry []byte, _ bool) {
		in.Arena.Reset()
		if _, err := (entries{}).Decode(entry, in); err != nil {
			t.Fatal(err)
		}
	}
	return func() { s.feed(chunk, decode) }
}

func TestAnEntryAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, reader(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEntry(b *testing.B) {
	b.SetBytes(int64(len(plainEntry)))
	for read := reader(b); b.Loop(); {
		read()
	}
}
