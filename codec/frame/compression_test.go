package frame_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
)

func eachAlgorithm(t *testing.T, test func(t *testing.T, algorithm string)) {
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) { test(t, algorithm) })
	}
}

// detecting returns a `decompress` that is told the algorithm only if it must be.
func detecting(algorithm string) string {
	if algorithm == "brotli" {
		return using("decompress", "br")
	}
	return "'decompress'"
}

func TestConcatenatedMembersWhereverAReadEnds(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, algorithm string) {
		long := strings.Repeat("abc", 40)
		input := encodeStream(t, using("compress", algorithm), "one\nt", "", "wo\n", long+"\n", "four")
		s, want := setup{chain: detecting(algorithm)}, []string{"one", "two", long, "four"}
		everySplit(t, s.decoding(t), input, func(got *recorder) { got.expect(t, want...) })
		checkResuming(t, s, input, want, true)
	})
}

func TestAFlushedStreamIsDecodedAtOnce(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, algorithm string) {
		w, messages := newWriter(t, "'separate',"+using("streaming-compress", algorithm))
		r, got := setup{chain: detecting(algorithm)}.open(t)
		events, sent := logLines(seeded(1), 20, 300), 0
		deliver := func() {
			for _, m := range *messages {
				write(r, m)
				sent += len(m)
			}
			*messages = nil
		}
		for i, event := range events {
			if must(t, w.Write([]byte(event), 0)); !w.Holding() {
				t.Fatal("an unflushed event is not held")
			}
			if must(t, w.Flush()); w.Holding() {
				t.Fatal("a flushed event is held")
			}
			deliver()
			got.expect(t, events[:i+1]...)
		}
		must(t, w.Close())
		if deliver(); r.Held() != 0 || r.Settled() != int64(sent) {
			t.Errorf("after the end: holds %d, settled at %d of %d", r.Held(), r.Settled(), sent)
		}
	})
}

func TestTextIsDecodedAfterDecompression(t *testing.T) {
	input := encodeStream(t, using("compress", "gzip"), utf16LE("\uFEFFé\r\nb"))
	everySplit(t, setup{chain: "'decompress'", lines: true}.decoding(t), input, func(got *recorder) { got.expect(t, "é", "b") })
}

func TestDamageIsRejectedOnce(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, algorithm string) {
		d := setup{chain: using("decompress", algorithm)}.decoding(t)
		good := encodeStream(t, using("compress", algorithm), "a\n")
		member := encodeStream(t, using("compress", algorithm), logLine(seeded(1), 200))
		for cut := 11; cut < len(member); cut++ {
			r, got := open(d)
			write(r, good+member[:cut])
			r.Close()
			got.expect(t, "a", rejected)
			got.expectCause(t, "cannot decompress "+algorithm)

			r, got = open(d)
			r.Message([]byte(member[:cut]), 1)
			r.Message([]byte(good), 1)
			got.expect(t, rejected, "a\n")
		}
		if algorithm == "brotli" {
			return // It has no checksum.
		}
		damaged := []byte(member)
		damaged[len(damaged)/2] ^= 1
		r, got := open(d)
		r.Message(damaged, 1)
		got.expect(t, rejected)
	})
}

func TestBombs(t *testing.T) {
	const limit, member, members = 256 << 10, 1 << 20, 32
	eachAlgorithm(t, func(t *testing.T, algorithm string) {
		good := encodeStream(t, using("compress", algorithm), "\nok")
		bomb := bytes.Repeat([]byte(encodeStream(t, using("compress", algorithm), strings.Repeat("0", member))), members)
		d := setup{chain: detecting(algorithm), decompressed: limit, event: limit}.decoding(t)

		r, got := open(d)
		if used := allocated(func() { r.Message(bomb, 1) }); used > 12<<20 {
			t.Errorf("a message allocated %d", used)
		}
		r.Message([]byte(good), 1)
		got.expect(t, rejected, "\nok")
		got.expectCause(t, "262144 bytes (--max-decompressed-size)")

		// A stream may be of any length: only its frames are limited.
		r, got = open(d)
		if used := allocated(func() { r.Write(bomb, 1) }); used > 12<<20 {
			t.Errorf("a stream allocated %d", used)
		}
		write(r, good)
		r.Close()
		got.expect(t, rejected, "ok")
		got.expectCause(t, "--max-event-size")
	})
}

func TestALargeMessageIsMeasuredBeforeItIsKept(t *testing.T) {
	member := []byte(encodeStream(t, using("compress", "zstd"), strings.Repeat("0123456789abcdef", 64<<10)))
	r, got := setup{chain: "'decompress'"}.open(t)
	bomb := bytes.Repeat(member, 10000)
	if used := allocated(func() { r.Message(bomb, 1) }); used > 24<<20 {
		t.Errorf("a bomb allocated %d", used)
	}
	got.expectCause(t, "--max-decompressed-size")
	r.Message(bomb[:5*len(member)], 1)
	got.expect(t, rejected, strings.Repeat("0123456789abcdef", 5*64<<10))
}

func TestClaimedSizesAreNotAllocated(t *testing.T) {
	xz := []byte(encodeStream(t, using("compress", "xz"), "a"))
	xz[16] = 38 // a window of 2 GiB
	binary.LittleEndian.PutUint32(xz[20:], crc32.ChecksumIEEE(xz[12:20]))
	for message, cause := range map[string]string{
		string(xz):                              "--max-decompressed-size",
		"\x28\xb5\x2f\xfd\x00\x98\x09\x00\x00a": "--max-decompressed-size", // a window of 512 MiB
		"\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x70\x09\x00\x00a":                          "--max-decompressed-size", // one segment of 1.75 GiB
		"\xff\x06\x00\x00sNaPpY\x00\x09\x00\x00\x00\x00\x00\x00\x80\x80\x80\x80\x01": "snappy",                  // a block of 256 MiB
	} {
		r, got := setup{chain: "'decompress'"}.open(t)
		if used := allocated(func() { r.Message([]byte(message), 1) }); used > 1<<20 {
			t.Errorf("%q allocated %d", message, used)
		}
		got.expectCause(t, cause)
	}
}

func TestUnfinishedStreamsLeaveNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	for _, algorithm := range algorithms {
		member := encodeStream(t, using("compress", algorithm), "a\n")
		for _, sheds := range []bool{false, true} {
			r, got := setup{chain: detecting(algorithm)}.open(t)
			if write(r, member[:len(member)-1]); r.Held() == 0 {
				t.Errorf("%s: holds nothing", algorithm)
			}
			if sheds {
				r.Shed(errors.New("out of memory"))
				write(r, member)
				got.expectCause(t, "out of memory; the rest of the stream is skipped")
			} else {
				r.Abandon()
			}
			if r.Held() != 0 || !sheds && len(got.causes) > 0 {
				t.Errorf("%s: holds %d, rejected %v", algorithm, r.Held(), got.causes)
			}
		}
	}
	for range 5000 {
		if runtime.NumGoroutine() <= before {
			return
		}
		time.Sleep(time.Millisecond)
	}
	t.Errorf("%d goroutines, from %d", runtime.NumGoroutine(), before)
}

// zlib and snappy have no common tool, so other readers stand in for one.
func TestAgainstOtherReaders(t *testing.T) {
	data := logLine(seeded(1), 200<<10)
	inflated, err := zlib.NewReader(strings.NewReader(encodeStream(t, using("compress", "zlib"), data)))
	must(t, err)
	unsnapped := snappy.NewReader(strings.NewReader(encodeStream(t, using("compress", "snappy"), data[:3], data[3:])))
	for _, reader := range []io.Reader{inflated, unsnapped} {
		if got, err := io.ReadAll(reader); err != nil || string(got) != data {
			t.Errorf("%T read %d bytes: %v", reader, len(got), err)
		}
	}
}

func TestAgainstTheTools(t *testing.T) {
	random := seeded(1)
	noise := make([]byte, 70<<10)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	// Noise makes the formats store blocks, and zeros makes them repeat one byte.
	parts := []string{strings.Join(logLines(random, 1000, 400), "\n"), "", string(noise), strings.Repeat("\x00", 300<<10), "end"}
	data := strings.Join(parts, "")
	for tool, variants := range map[string][]string{
		"gzip":   {"-1", "-9"},
		"zstd":   {"-1", "-19", "--no-check", "--long=24"},
		"xz":     {"-0", "-9", "--check=sha256", "--check=none", "--check=crc32", "-T2 --block-size=100000"},
		"lz4":    {"-1", "-9 -B4 -BD", "-B5 -BX --no-frame-crc"},
		"brotli": {"-q 1", "-q 6 -w 24"},
	} {
		t.Run(tool, func(t *testing.T) {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skipf("%s is not installed", tool)
			}
			run := func(flags, input string) string {
				t.Helper()
				command := exec.CommandContext(t.Context(), tool, strings.Fields("-c "+flags)...)
				command.Stdin = strings.NewReader(input)
				output, err := command.Output()
				must(t, err)
				return string(output)
			}
			d := setup{chain: detecting(tool), codec: "binary"}.decoding(t)
			for _, flags := range variants {
				compressed := run(flags, data) + run(flags, "") + run(flags, "more")
				r, got := open(d)
				r.Message([]byte(compressed), 1)
				got.expect(t, data+"more")
				r, got = open(d)
				writeBy(r, compressed, func() int { return 1 + random.IntN(5000) })
				if r.Close(); strings.Join(got.frames, "") != data+"more" {
					t.Errorf("%s as a stream: %v", flags, got.causes)
				}
			}

			w, stream := newWriter(t, using("streaming-compress", tool))
			for _, part := range parts {
				must(t, errors.Join(w.Write([]byte(part), 0), w.Flush()))
			}
			must(t, w.Close())
			ours := slices.Concat([]string{strings.Join(*stream, "")},
				encode(t, using("compress", tool), parts...), encode(t, with("compress", "'level':9,'algorithm':'"+tool+"'"), data))
			for i, want := range slices.Concat([]string{data}, parts, []string{data}) {
				if run("-d", ours[i]) != want {
					t.Errorf("the tool read message %d differently", i)
				}
			}
		})
	}
}
