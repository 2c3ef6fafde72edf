package frame_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"
)

func gelfChunk(id uint64, number, count byte, data string) []byte {
	return append(append(binary.BigEndian.AppendUint64([]byte{0x1e, 0x0f}, id), number, count), data...)
}

func TestGELFChunksInAnyOrder(t *testing.T) {
	random := seeded(1)
	events := logLines(random, 20, 900)
	chunks := encode(t, using("compress", "zlib")+","+with("gelf-chunking", "'chunk_size':40"), events...)
	random.Shuffle(len(chunks), func(i, j int) { chunks[i], chunks[j] = chunks[j], chunks[i] })
	r, got := setup{chain: "'gelf-chunking','decompress'"}.open(t)
	for _, chunk := range chunks {
		if len(chunk) > 40 {
			t.Fatalf("a chunk of %d bytes", len(chunk))
		}
		message := []byte(chunk)
		r.Message(message, 1)
		clear(message)
	}
	slices.Sort(got.frames)
	if got.expect(t, slices.Sorted(slices.Values(events))...); r.Held() != 0 || r.Deadline() != 0 {
		t.Errorf("holds %d until %d", r.Held(), r.Deadline())
	}
}

func TestGELFOddChunks(t *testing.T) {
	r, got := setup{chain: "'gelf-chunking'", event: 4}.open(t)
	for _, m := range [][]byte{
		[]byte("{}"), []byte("\x1f\x3c[]"), []byte("\x1e\x0fshort"), gelfChunk(1, 2, 2, "past"),
		gelfChunk(2, 1, 2, "b"), gelfChunk(2, 1, 2, "again"), gelfChunk(2, 0, 3, "count"), gelfChunk(2, 0, 2, "a"),
		gelfChunk(3, 0, 3, "too"), gelfChunk(3, 1, 3, "large"), gelfChunk(3, 2, 3, "!"),
	} {
		r.Message(m, 1)
	}
	r.Close()
	got.expect(t, "{}", "[]", rejected, rejected, rejected, "ab", rejected)
}

func TestGELFMessagesExpire(t *testing.T) {
	r, got := setup{chain: "'gelf-chunking'"}.open(t)
	r.Message(gelfChunk(1, 0, 2, "a"), 1)
	r.Message(gelfChunk(2, 0, 2, "b"), 2)
	if r.Deadline() != 1+int64(5*time.Second) {
		t.Fatalf("deadline %d", r.Deadline())
	}
	r.Tick(r.Deadline())
	got.expectCause(t, "has 1 of its 2 chunks")
	r.Message(gelfChunk(2, 1, 2, "c"), r.Deadline()-1)
	got.expect(t, rejected, "bc")
}

func TestGELFMemoryIsBounded(t *testing.T) {
	const messages = 10000
	for _, data := range []string{"", strings.Repeat("x", 1000)} {
		var out counter
		r := setup{chain: "'gelf-chunking'", event: 64 << 10}.decoding(t).NewReader(&out)
		for id := range uint64(messages) {
			if r.Message(gelfChunk(id, 0, 255, data), 1); r.Held() > 400<<10 {
				t.Fatalf("holds %d", r.Held())
			}
		}
		if r.Close(); out.rejections != messages {
			t.Errorf("%d rejections", out.rejections)
		}
	}
}
