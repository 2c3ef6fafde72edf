package codectest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

const trials = 2000

// readBack puts a message on a stream twice, and returns the events that are read from that.
func (s Subject) readBack(tb testing.TB, message []byte) (events []value.Value) {
	tb.Helper()
	decoder := s.NewDecoder(codec.Demand{})
	frames := []string{string(message), string(message)}
	if s.Traits().NewSplitter != nil {
		frames = s.split(tb, strings.Repeat(string(message)+s.Traits().Terminator, 2))
	}
	for _, frame := range frames {
		v, err := decoder.Decode([]byte(frame), s.Input())
		if err == nil {
			events = append(events, v)
		} else if !errors.Is(err, codec.ErrNoEvent) {
			tb.Fatalf("%.300q does not read back: %v", message, err)
		}
	}
	return events
}

// RoundTrips checks that generated values come back from a stream as they were.
func (s Subject) RoundTrips(tb testing.TB, generate func(r Random) value.Value) {
	tb.Helper()
	r := NewRandom()
	for range trials {
		v := generate(r)
		message, err := s.NewEncoder().Encode(nil, v)
		if err != nil {
			tb.Fatalf("%s: %v", Show(v), err)
		}
		events := s.readBack(tb, message)
		if len(events) != 2 || !value.Equal(events[0], v) || !value.Equal(events[1], v) {
			tb.Fatalf("%s\nwritten twice as %q\ncame back as %s", Show(v), message, Show(heap.ArrayOf(events...)))
		}
	}
}

// KeepsFraming checks that each generated value is refused, or makes exactly one readable event.
func (s Subject) KeepsFraming(tb testing.TB, generate func(r Random) value.Value) {
	tb.Helper()
	r, written := NewRandom(), 0
	for range trials {
		if s.makesOneEvent(tb, generate(r)) {
			written++
		}
	}
	if written < trials/10 {
		tb.Errorf("only %d of %d values were written", written, trials)
	}
}

func (s Subject) makesOneEvent(tb testing.TB, v value.Value) (written bool) {
	tb.Helper()
	message, err := s.NewEncoder().Encode(nil, v)
	if err != nil {
		return false
	}
	if events := s.readBack(tb, message); len(events) != 2 {
		tb.Fatalf("%s\nwritten twice as %q\ncame back as %d events", Show(v), message, len(events))
	}
	return true
}

// Fuzz checks that the frames of any stream do not depend on where reads end, that decoding leaves
// them alone and gives valid UTF-8, and that each event can be relayed as one.
func (s Subject) Fuzz(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		frames := s.split(t, stream)
		if bytewise := s.split(t, stream, everyByte(stream)...); !slices.Equal(frames, bytewise) {
			t.Fatalf("in one read %q, a byte at a time %q", frames, bytewise)
		}
		decoder := s.NewDecoder(codec.Demand{})
		_, _ = decoder.Decode([]byte(stream), s.Input()) // as a preprocessor might hand it over
		for _, frame := range frames {
			data := []byte(frame)
			v, err := decoder.Decode(data, s.Input())
			if string(data) != frame || err == nil && !isValidUTF8(v) {
				t.Fatalf("%q became %q, and the value %q", frame, data, Show(v))
			}
			if err == nil {
				s.makesOneEvent(t, v)
			}
		}
	})
}

func isValidUTF8(v value.Value) bool {
	return (v.Kind() != value.KindString || utf8.ValidString(v.Str())) &&
		!slices.ContainsFunc(wire.Items(v), func(item value.Value) bool { return !isValidUTF8(item) }) &&
		!slices.ContainsFunc(wire.Fields(v), func(f value.Field) bool { return !utf8.ValidString(f.Key) || !isValidUTF8(f.Value) })
}

// Steps returns what a worker does for each event: decoding frame, and encoding the last value decoded.
func (s Subject) Steps(tb testing.TB, frame string) (decode func() value.Value, encode func(value.Value)) {
	decoder, encoder, in, data, out := s.NewDecoder(codec.Demand{}), s.NewEncoder(), s.Input(), []byte(frame), []byte{}
	decode = func() value.Value {
		in.Arena.Reset()
		v, err := decoder.Decode(data, in)
		if err != nil {
			tb.Fatal(err)
		}
		return v
	}
	encode = func(v value.Value) {
		var err error
		if out, err = encoder.Encode(out[:0], v); err != nil {
			tb.Fatal(err)
		}
	}
	return decode, encode
}

// AllocatesNothing checks that decoding and encoding each frame allocate nothing.
func (s Subject) AllocatesNothing(tb testing.TB, frames ...string) {
	tb.Helper()
	for _, frame := range frames {
		decode, encode := s.Steps(tb, frame)
		if n := testing.AllocsPerRun(100, func() { encode(decode()) }); n > 0 {
			tb.Errorf("%.100q: %v allocations an event", frame, n)
		}
	}
}

// Benchmark measures decoding and encoding a small and a large frame.
func (s Subject) Benchmark(b *testing.B, small, large string) {
	for _, size := range [...]struct{ name, frame string }{{"small", small}, {"large", large}} {
		run := func(direction string, prepare func(b *testing.B) (step func())) {
			b.Run(direction+"/"+size.name, func(b *testing.B) {
				step := prepare(b)
				b.SetBytes(int64(len(size.frame)))
				b.ReportAllocs()
				for b.Loop() {
					step()
				}
			})
		}
		run("decode", func(b *testing.B) func() {
			decode, _ := s.Steps(b, size.frame)
			return func() { decode() }
		})
		run("encode", func(b *testing.B) func() {
			decode, encode := s.Steps(b, size.frame)
			v := decode()
			return func() { encode(v) }
		})
	}
}

// Numbered repeats pattern n times, with each `$` as the count so far.
func Numbered(pattern string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(pattern, "$", Show(value.Int(int64(i)))))
	}
	return text.String()
}

// Documents returns the messages of a small and a large nested event, for formats that carry any value.
func (s Subject) Documents(tb testing.TB) (small, large string) {
	const event = `{"host":"edge-07","level":"warn","message":"the cache is slow","http":{"status":204,"took":218.85},"tags":["a","b"],"cached":true}`
	return s.Encode(Parse(tb, event)), s.Encode(Parse(tb, "["+strings.Repeat(event+",", 100)+"null]"))
}

// BoundsItsOutput checks that a codec that carries any value refuses one too deep or too large.
func (s Subject) BoundsItsOutput(tb testing.TB) {
	tb.Helper()
	depth := codec.DefaultLimits().Depth
	if v := Nested(depth); !value.Equal(s.Decode(tb, s.Encode(v)), v) {
		tb.Error("a value at the depth limit came back changed")
	}
	s.EncodesValue(tb, Nested(depth+1), Fails(codec.DepthSetting))
	s.EncodesValue(tb, Bomb(), Fails("is larger than"))
}
