package frame_test

import (
	"slices"
	"testing"

	"temblor/codec/frame"
)

// FuzzFraming holds every chain to the same frames however its input is cut.
func FuzzFraming(f *testing.F) {
	var decodings []*frame.Decoding
	for _, c := range allCases() {
		// Where a codec gives up on a broken, oversized document depends on how much of it is in sight.
		if c.event == 0 || c.chain != "" || c.codec == "influx" {
			f.Add(uint8(len(decodings)), uint8(3), c.input)
			decodings = append(decodings, c.decoding(f))
		}
	}
	f.Fuzz(func(t *testing.T, which, size uint8, input string) {
		d := decodings[int(which)%len(decodings)]
		whole, want := open(d)
		write(whole, input)
		whole.Close()
		cut, got := open(d)
		writeBy(cut, input, func() int {
			if cut.Settled() > int64(len(input)) {
				t.Fatalf("settled at %d", cut.Settled())
			}
			return 1 + int(size)
		})
		cut.Close()
		if got.expect(t, want.frames...); !slices.Equal(got.lines, want.lines) {
			t.Fatalf("got lines %v, want %v", got.lines, want.lines)
		}
	})
}

// FuzzDecompress holds a stream to the bytes that the same input gives as a message.
func FuzzDecompress(f *testing.F) {
	var decodings []*frame.Decoding
	for i, algorithm := range algorithms {
		f.Add(uint8(i), uint8(9), encodeStream(f, using("compress", algorithm), "a", "abababababababababababababababababab"))
		decodings = append(decodings, setup{chain: using("decompress", algorithm), codec: "binary", decompressed: 1 << 20}.decoding(f))
	}
	f.Fuzz(func(t *testing.T, which, size uint8, input string) {
		d := decodings[int(which)%len(decodings)]
		var message, stream counter
		if d.NewReader(&message).Message([]byte(input), 1); message.frames+message.rejections != 1 {
			t.Fatalf("a message gave %+v", message)
		}
		if message.rejections == 1 {
			return
		}
		r := d.NewReader(&stream)
		writeBy(r, input, func() int { return 1 + int(size) })
		if r.Close(); stream.bytes != message.bytes || stream.rejections != 0 {
			t.Fatalf("a stream gave %+v, a message %+v", stream, message)
		}
	})
}

// FuzzGELF feeds chunks of 14 bytes, of which three come from the input.
func FuzzGELF(f *testing.F) {
	f.Add([]byte{1, 0, 2, 2, 1, 3, 1, 1, 2})
	d := setup{chain: "'gelf-chunking'", event: 5}.decoding(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		r, got := open(d)
		now := int64(0)
		for ; len(input) >= 3; input = input[3:] {
			now += 1e9
			r.Message(gelfChunk(uint64(input[0]%4), input[1]%4, input[2]%4, string([]byte{'0' + input[1]%4, '.'})), now)
		}
		if r.Tick(now + 1e10); r.Held() != 0 || r.Deadline() != 0 {
			t.Fatalf("holds %d until %d", r.Held(), r.Deadline())
		}
		for _, message := range got.frames {
			if message != rejected && message != "0." && message != "0.1." {
				t.Fatalf("assembled %q", message)
			}
		}
	})
}
