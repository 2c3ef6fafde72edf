package frame_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"temblor/codec/frame"
)

func prefixed(size byte, data string) string {
	return "\x00\x00\x00\x00\x00\x00\x00" + string(size) + data
}

func utf16LE(text string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = append(raw, byte(unit), byte(unit>>8))
	}
	return string(raw)
}

type framingCase struct {
	name string
	setup
	input string
	want  []string
	// lines are the frames' line numbers, if they are to be checked.
	lines []int64
}

func framingCases() []framingCase {
	const separate, bom = "'separate'", "\uFEFF"
	long := strings.Repeat("x", 90)
	return []framingCase{
		{"lines", setup{chain: separate}, "a\nbb\n\n\r\nc\r\nd", []string{"a", "bb", "c", "d"}, []int64{1, 2, 5, 6}},
		{"blank lines kept", setup{chain: with("separate", "'keep_blank':true")}, "a\n\r\nb\n", []string{"a", "", "b"}, nil},
		{"binary is untouched", setup{chain: separate, codec: "binary"}, bom + "a\r\n\nb", []string{bom + "a\r", "", "b"}, nil},
		{"remove-empty", setup{chain: "'separate','remove-empty'", codec: "binary"}, "\na\n\nb\n", []string{"a", "b"}, []int64{2, 4}},
		{"other separator", setup{chain: with("separate", "'separator':'|'")}, "a\n|b\r|c", []string{"a\n", "b\r", "c"}, []int64{0, 0, 0}},
		{"long separator", setup{chain: with("separate", "'separator':'aab'")}, "xaaabyabaabzaa", []string{"xa", "yab", "zaa"}, nil},
		{"oversized line", setup{chain: separate, event: 4}, "abcd\r\nabcde\nb\n" + long + "\nc\n" + long, []string{"abcd", rejected, "b", rejected, "c", rejected}, []int64{1, 2, 3, 4, 5, 6}},
		{"oversized, long separator", setup{chain: with("separate", "'separator':'<=>','max_length':4")}, "abcd<=>" + long + "<=<=>b", []string{"abcd", rejected, "b"}, nil},
		{"max_length above the limit", setup{chain: with("separate", "'max_length':100") + ",'remove-empty'", event: 4}, long + "\n", []string{long}, nil},

		{"UTF-8 mark", setup{chain: separate}, bom + "a\r\nb\r\n", []string{"a", "b"}, nil},
		{"nearly a mark", setup{chain: separate}, "\xEF\xBBa\n", []string{"\xEF\xBBa"}, nil},
		{"only part of a mark", setup{chain: separate}, "\xFF", []string{"\xFF"}, nil},
		{"UTF-16LE", setup{chain: separate}, "\xFF\xFE\x0A\x01\x0A\x00" + utf16LE("😀\r\n\r\nz"), []string{"Ċ", "😀", "z"}, []int64{1, 2, 4}},
		{"UTF-16BE", setup{chain: separate}, "\xFE\xFF\x01\x0A\x00\x0A\x00b", []string{"Ċ", "b"}, nil},
		{"UTF-16 cut short", setup{chain: separate}, utf16LE(bom+"a\nb") + "c", []string{"a", "b\uFFFD"}, nil},
		{"configured encoding", setup{chain: separate, encoding: "latin1"}, "caf\xE9\n\xE0\n", []string{"café", "à"}, nil},
		{"Shift JIS", setup{chain: separate, encoding: "shift_jis"}, "\x93\xFA\n\x96\x7Ba\nb\n", []string{"日", "本a", "b"}, nil},
		{"a mark beats the setting", setup{chain: separate, encoding: "latin1"}, bom + "é\nè\n", []string{"é", "è"}, nil},
		{"UTF-16 documents", setup{codec: "json"}, utf16LE(bom + "{\r\n\"é\":1}[2]\r\n3"), []string{"{\r\n\"é\":1}", "[2]", "3"}, []int64{1, 2, 3}},

		{"documents", setup{codec: "json"}, "{\"a\":\n1}{}\n\n[\"}\"] 7", []string{"{\"a\":\n1}", "{}", `["}"]`, "7"}, []int64{1, 2, 4, 4}},
		{"a broken document", setup{codec: "json"}, "{\"a\":[\n{}\n{}\n[1]\n", []string{`{"a":[`, "{}", "{}", "[1]"}, []int64{1, 2, 3, 4}},
		{"oversized document", setup{codec: "json", event: 8}, "[1]{\n \"a\": \"\\\"}" + long + "\",\n \"b\": {}\n}[2]\n[3]", []string{"[1]", rejected, "[2]", "[3]"}, []int64{1, 1, 4, 5}},
		{"the codec's lines", setup{codec: "influx", event: 4}, "a\r\n\n" + long + "\nabcd\r\nb", []string{"a", rejected, "abcd", "b"}, []int64{1, 3, 4, 5}},
		{"records replace separate", setup{chain: separate, codec: "csv"}, "\"a\nb\"\nc\n", []string{"\"a\nb\"", "c"}, []int64{1, 3}},
		{"records replace lines", setup{lines: true, codec: "csv"}, "\"a\nb\"\nc", []string{"\"a\nb\"", "c"}, nil},
		{"lines asked for", setup{lines: true, codec: "json"}, "{}{}\n[\n", []string{"{}{}", "["}, nil},
		{"lines asked for, with base64", setup{lines: true, chain: "'base64'"}, "YQ==\nYg==\n", []string{"a", "b"}, nil},
		{"lines asked for, not compressed", setup{lines: true, chain: "'decompress'"}, "xa\n(b\n", []string{"xa", "(b"}, nil},

		{"base64 lines", setup{chain: "'separate','base64'"}, bom + "YQ==\r\n!\r\nYWI\nY\n", []string{"a", rejected, "ab", rejected}, []int64{1, 2, 3, 4}},
		{"base64 stream", setup{chain: "'base64','separate'"}, "YQo=Ym\nIK\r\nYw", []string{"a", "bb", "c"}, nil},
		{"bad base64 stream", setup{chain: "'base64','separate'"}, "YQo=!!!\nYgo=", []string{"a", rejected, "b"}, nil},
		{"length-prefixed", setup{chain: "'length-prefixed'"}, prefixed(2, "a\n") + prefixed(0, "") + prefixed(1, "b") + prefixed(0, ""), []string{"a\n", "", "b", ""}, nil},
		{"a prefix like a mark", setup{chain: "'length-prefixed'"}, "\xFF\xFE\x00\x00\x00\x00\x00\x00ab", []string{rejected}, nil},
		{"oversized length", setup{chain: "'length-prefixed'", event: 4}, prefixed(90, long) + prefixed(4, "abcd"), []string{rejected, "abcd"}, nil},
		{"cut in the body", setup{chain: "'length-prefixed'"}, prefixed(1, "a") + prefixed(5, "ab"), []string{"a", rejected}, nil},
		{"cut in the prefix", setup{chain: "'length-prefixed'"}, prefixed(1, "a") + "\x00\x00", []string{"a", rejected}, nil},
		{"textual", setup{chain: "'textual-length-prefixed'"}, "3 a b0 10 0123456789\r\n1 c\n", []string{"a b", "", "0123456789", "c"}, nil},
		{"bad textual prefixes", setup{chain: "'textual-length-prefix'"}, "1 a12x y\n1 b" + strings.Repeat("9", 30) + " z\n1 cq", []string{"a", rejected, "b", rejected, "c", rejected}, nil},
		{"frames of lines", setup{chain: "'textual-length-prefixed','separate'"}, "3 a\nb1 c", []string{"a", "b", "c"}, []int64{1, 2, 1}},
		{"ingest-ns", setup{chain: "'length-prefixed','ingest-ns'"}, prefixed(9, prefixed(5, "a")) + prefixed(2, "ab"), []string{"a", rejected}, nil},
		{"ingest-ns on a stream", setup{chain: "'ingest-ns'"}, prefixed(5, "a\nb\n"), []string{"a", "b"}, nil},
		{"GELF on a stream", setup{chain: "'decompress','gelf-chunking','decompress'", codec: "json"}, "{}\x00{\n}\x00", []string{"{}", "{\n}"}, nil},
	}
}

func allCases() []framingCase {
	return slices.Concat(framingCases(), codecCases(), multilineCases(), containerCases())
}

func TestFramesWhereverAReadEnds(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) {
			everySplit(t, c.decoding(t), c.input, func(got *recorder) {
				got.expect(t, c.want...)
				if c.lines != nil && !slices.Equal(got.lines, c.lines) {
					t.Fatalf("got lines %v, want %v", got.lines, c.lines)
				}
			})
		})
	}
}

// A Reader that resumes at Settled must lose nothing, and make nothing that was not there.
func TestResumingAtSettled(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) {
			// Where streams overlap or a stage has no offsets, a frame may come twice.
			repeats := strings.Contains(c.chain, "container") || strings.HasPrefix(c.chain, "'base64',")
			checkResuming(t, c.setup, c.input, c.want, repeats)
		})
	}
}

func checkResuming(t *testing.T, s setup, input string, want []string, repeats bool) {
	t.Helper()
	d := s.decoding(t)
	for _, size := range []int{1, 5, len(input)} {
		for stop := range len(input) + 1 {
			before, got := open(d)
			writeBy(before, input[:stop], func() int { return size })
			before.Abandon()
			at := before.Settled()
			after, rest := open(d)
			after.Resume([]byte(input[:min(len(input), 16)]), at)
			write(after, input[at:])
			after.Close()
			twice := len(got.frames) + len(rest.frames) - len(want)
			skipping := twice == 1 && got.frames[len(got.frames)-1] == rejected
			if twice < 0 || twice > 0 && !repeats && !skipping || len(rest.frames) > len(want) ||
				!slices.Equal(rest.frames, want[len(want)-len(rest.frames):]) || after.Settled() != int64(len(input)) {
				t.Fatalf("stopped at %d, resumed at %d: got %q and then %q, want %q", stop, at, got.frames, rest.frames, want)
			}
		}
	}
}

func TestSettledIsTheEndOfTheLastLine(t *testing.T) {
	for input, want := range map[string]int64{"one\ntw": 4, "\uFEFFa\r\n\n": 7, utf16LE("\uFEFFĊ😀\ntw"): 10, "\xFF\xFEa\x00\n\x00b": 6} {
		r, _ := setup{lines: true}.open(t)
		if write(r, input); r.Settled() != want {
			t.Errorf("%q: settled at %d, want %d", input, r.Settled(), want)
		}
	}
}

func TestMessages(t *testing.T) {
	for _, c := range []struct {
		setup
		messages, want []string
	}{
		{setup{}, []string{"a\nb\n", "\uFEFFc", utf16LE("\uFEFFd"), "e"}, []string{"a\nb\n", "c", "d", "e"}},
		{setup{codec: "binary", event: 2}, []string{"a\n", "", "abc"}, []string{"a\n", "", rejected}},
		{setup{codec: "influx"}, []string{"a\nb", "", "c\n"}, []string{"a", "b", "c"}},
		{setup{codec: "syslog"}, []string{"<1>a\n\tb\n", "<1>c\n<1>d", "4 <1>e"}, []string{"<1>a\n\tb", "<1>c", "<1>d", "<1>e"}},
		{setup{codec: "json"}, []string{"{}[", "1"}, []string{"{}", "[", "1"}},
		{setup{chain: "'separate'", event: 2}, []string{"a\nb", "long", "c"}, []string{"a", "b", rejected, "c"}},
		{setup{chain: "'length-prefixed'"}, []string{prefixed(2, "a"), prefixed(1, "b")}, []string{rejected, "b"}},
		{setup{chain: "'remove-empty'"}, []string{"", "a"}, []string{"a"}},
		{setup{chain: with("multiline", "'preset':'java'")}, []string{"a", "\tb", "c"}, []string{"a\n\tb", "c"}},
	} {
		r, got := c.open(t)
		for _, m := range c.messages {
			r.Message([]byte(m), 1)
		}
		r.Close()
		got.expect(t, c.want...)
	}
}

func TestEachReadIsAFrame(t *testing.T) {
	for _, s := range []setup{{codec: "binary"}, {chain: with("separate", "'buffered':false")}} {
		r, got := s.open(t)
		write(r, "ab")
		write(r, "c")
		r.Close()
		got.expect(t, "ab", "c")
	}
}

func TestIngestTimeReachesEveryFrame(t *testing.T) {
	r, got := setup{chain: "'ingest-ns','separate'"}.open(t)
	r.Message([]byte(encodeStream(t, "'ingest-ns'", "a\nb")), 1)
	if got.expect(t, "a", "b"); !slices.Equal(got.times, []int64{7, 7}) {
		t.Errorf("got times %v", got.times)
	}
}

// unfinished are framers, with what begins a frame, and what ends it and makes the frame "1".
var unfinished = []struct {
	setup
	begin, end string
}{
	{setup{chain: "'separate'"}, "x", "\n1\n"},
	{setup{codec: "influx"}, "x", "\n1\n"},
	{setup{codec: "json"}, `["x`, "\"]1\n"},
	{setup{chain: "'textual-length-prefixed'"}, "4194305 x", "1 1"},
}

func TestOversizedFramesAreNotKept(t *testing.T) {
	const limit = 64 << 10
	block := []byte(strings.Repeat("x", 4<<10))
	for _, c := range unfinished {
		c.event = limit
		r, got := c.open(t)
		write(r, c.begin)
		used := allocated(func() {
			for range 1023 {
				r.Write(block, 1)
			}
		})
		if used > 8*limit || r.Held() != 0 || r.Settled() != 0 {
			t.Errorf("%+v: allocated %d, holds %d, settled at %d", c, used, r.Held(), r.Settled())
		}
		write(r, string(block)+c.end)
		got.expect(t, rejected, "1")
		if got.expectCause(t, "65536 bytes (--max-event-size)"); len(got.samples[0]) > 1024 {
			t.Errorf("%+v: a sample of %d bytes", c, len(got.samples[0]))
		}
	}
}

func TestShedding(t *testing.T) {
	cause := errors.New("out of memory")
	for _, c := range unfinished {
		r, got := c.open(t)
		r.Shed(cause)
		if write(r, c.begin); r.Held() == 0 {
			t.Errorf("%+v: holds nothing", c)
		}
		r.Shed(cause)
		if r.Shed(cause); r.Held() != 0 {
			t.Errorf("%+v: still holds %d", c, r.Held())
		}
		r.Write([]byte(strings.Repeat("x", 4<<20)), 1)
		if write(r, c.end); r.Held() != 0 {
			t.Errorf("%+v: holds %d with nothing unfinished", c, r.Held())
		}
		got.expect(t, rejected, "1")
		got.expectCause(t, cause.Error())
	}
}

func TestALyingPrefixAllocatesNothing(t *testing.T) {
	r, got := setup{chain: "'textual-length-prefixed'"}.open(t)
	if write(r, "8000000 abc"); r.Held() > 1024 {
		t.Errorf("holds %d", r.Held())
	}
	r.Close()
	got.expectCause(t, "7999997 bytes short")
}

func TestAStreamThatCannotGoOnSaysSo(t *testing.T) {
	for _, preprocessor := range []string{"'length-prefixed'", using("decompress", "gzip")} {
		r, got := setup{chain: preprocessor}.open(t)
		write(r, "plain text, by mistake\n")
		write(r, "and more of it\n")
		r.Close()
		if got.expect(t, rejected); !errors.Is(got.causes[0], frame.ErrRestSkipped) {
			t.Errorf("%s: got %v", preprocessor, got.causes)
		}
	}
}

func TestIdleReadersAreSmall(t *testing.T) {
	const readers = 1000
	d := setup{chain: "'separate'", codec: "json"}.decoding(t)
	var out counter
	line := []byte("{}\n")
	each := allocated(func() {
		for range readers {
			d.NewReader(&out).Write(line, 1)
		}
	}) / readers
	if each > 768 || out.frames != readers {
		t.Errorf("%d bytes a reader, %d frames", each, out.frames)
	}
}
