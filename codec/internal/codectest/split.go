package codectest

import (
	"slices"
	"testing"

	"temblor/codec"
)

// split returns the frames and errors of a stream that arrives in reads ending at the given places.
func (s Subject) split(tb testing.TB, stream string, readEnds ...int) (outcomes []string) {
	tb.Helper()
	if s.Traits().NewSplitter == nil {
		return []string{stream}
	}
	splitter, data, start := s.Traits().NewSplitter(), []byte(stream), 0
	for i, end := range append(readEnds, len(data)) {
		for atEnd := i == len(readEnds); start < end; {
			consumed, frame, err := splitter.Split(data[start:end:end], atEnd)
			if consumed == 0 && (atEnd || frame != nil || err != nil) {
				tb.Fatalf("%.300q: the splitter is stuck at byte %d", stream, start)
			}
			if consumed == 0 {
				break
			}
			if start += consumed; frame != nil || err != nil {
				outcomes = append(outcomes, outcome(string(frame), err))
			}
		}
	}
	return outcomes
}

func everyByte(stream string) []int {
	ends := make([]int, len(stream))
	for i := range ends {
		ends[i] = i + 1
	}
	return ends
}

// Splits checks the frames of a stream: cut in two at every byte, and read a byte at a time.
func (s Subject) Splits(tb testing.TB, stream string, want ...string) {
	tb.Helper()
	readings := [][]int{everyByte(stream)}
	for cut := range len(stream) + 1 {
		readings = append(readings, []int{cut})
	}
	for _, ends := range readings {
		if got := s.split(tb, stream, ends...); !slices.EqualFunc(got, want, matches) {
			tb.Fatalf("%q in reads ending at %v\n got %q\nwant %q", stream, ends, got, want)
		}
	}
}

// Reads checks the events and errors that a stream gives.
func (s Subject) Reads(tb testing.TB, stream string, want ...string) {
	tb.Helper()
	var got []string
	decoder := s.NewDecoder(codec.Demand{})
	for _, frame := range s.split(tb, stream) {
		v, err := decoder.Decode([]byte(frame), s.Input())
		if event := outcome(Show(v), err); event != NoEvent {
			got = append(got, event)
		}
	}
	if !slices.EqualFunc(got, want, matches) {
		tb.Errorf("%.300q\n got %.300q\nwant %.300q", stream, got, want)
	}
}
