package json

import (
	"slices"
	"strings"
	"testing"
)

// split feeds stream to a splitter in reads that end at the given cuts.
func split(t *testing.T, stream string, cuts ...int) []string {
	t.Helper()
	var frames []string
	s, from := &splitter{limits: limits}, 0
	for i, to := range append(cuts, len(stream), len(stream)) {
		for from < to {
			n, frame, _ := s.Split([]byte(stream[from:to]), i == len(cuts)+1)
			if n == 0 {
				break
			}
			if from += n; frame != nil {
				frames = append(frames, string(frame))
			}
		}
	}
	if from != len(stream) {
		t.Fatalf("%q is left over", stream[from:])
	}
	return frames
}

func TestSplitAtEveryByte(t *testing.T) {
	for _, c := range []struct {
		between string
		frames  []string
	}{
		{"", []string{`{"a":"}\"{"}`, `[1,[2]]`, `"s\\"`, `12`, `{}`, `true`, `"é"`, `3.5`}},
		{"\r\n\r\n", []string{"{\n  \"a\": [\n{\"b\": 1},\n[2]\n]\n}", `null`, `-1`}},
		{"\n", []string{`{"a":1`, `{"ok":1}`, `{"a":`, `{"ok":2}`, `{"a":"x`, `{"ok":3}`, `{"a":1,`, `{"ok":4}`, `not json {`, `{"ok":5}`}},
		{"\n", []string{`{"a":[1}`, `[`, `{"ok":1}`, `{"ok":2}`, `}`, `{"a":"\`, `{"a":{"b"{"c":1}`, `{"ok":3}`, `{"a":`, `{"ok":4}`}},
	} {
		stream := strings.Join(c.frames, c.between)
		for cut := range len(stream) {
			if got := split(t, stream, cut); !slices.Equal(got, c.frames) {
				t.Fatalf("cut at %d: got %q, want %q", cut, got, c.frames)
			}
		}
	}
}

func FuzzSplitIgnoresWhereReadsEnd(f *testing.F) {
	f.Add("{\"a\":\n{\"b\":[1,\"\\\"\"]}\n7 x\n[]", 3)
	f.Fuzz(func(t *testing.T, stream string, cut int) {
		cut = min(max(cut, 0), len(stream))
		if whole, parts := split(t, stream), split(t, stream, cut); !slices.Equal(whole, parts) {
			t.Errorf("whole %q, in parts %q", whole, parts)
		}
	})
}
