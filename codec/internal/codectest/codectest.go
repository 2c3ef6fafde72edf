// Package codectest holds the checks that every codec goes through. Values are spelt in JSON.
package codectest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// Now is the ingest time of every frame: five seconds into 2027.
const Now = 1798761605 * int64(time.Second)

// NoEvent is the outcome of a frame or a value that makes no event.
const NoEvent = "no event"

// Constructor is a codec package's New.
type Constructor func(settings value.Value, limits codec.Limits) (codec.Codec, error)

// Subject is a codec under test.
type Subject struct {
	codec.Codec
	// Peer is the sender of every frame.
	Peer string
}

// New configures a codec with the default limits.
func New(tb testing.TB, build Constructor, settings string) Subject {
	tb.Helper()
	return Limited(tb, build, settings, codec.DefaultLimits())
}

// Limited configures a codec.
func Limited(tb testing.TB, build Constructor, settings string, limits codec.Limits) Subject {
	tb.Helper()
	built, err := build(Parse(tb, settings), limits)
	if err != nil {
		tb.Fatal(err)
	}
	return Subject{Codec: built}
}

// Parse returns the value of a JSON text.
func Parse(tb testing.TB, text string) value.Value {
	tb.Helper()
	v, err := json.Parse(text, nil, codec.DefaultLimits())
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return v
}

// Show returns v as JSON.
func Show(v value.Value) string {
	text, err := json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	return outcome(string(text), err)
}

// Fails is the outcome of an error that mentions the given text.
func Fails(mention string) string { return "error: " + mention }

func outcome(result string, err error) string {
	switch {
	case errors.Is(err, codec.ErrNoEvent):
		return NoEvent
	case err != nil:
		return Fails(err.Error())
	default:
		return result
	}
}

func matches(got, want string) bool {
	if mention, fails := strings.CutPrefix(want, Fails("")); fails {
		return strings.HasPrefix(got, Fails("")) && strings.Contains(got, mention)
	}
	return got == want
}

func expect(tb testing.TB, input, got, want string) {
	tb.Helper()
	if !matches(got, want) {
		tb.Errorf("%.300q\n got %.600s\nwant %.600s", input, got, want)
	}
}

// Cases are inputs and their outcomes. They go through one decoder or encoder, in order.
type Cases [][2]string

// Input returns the input for one frame.
func (s Subject) Input() *codec.Input {
	return &codec.Input{Arena: new(value.Arena), Now: Now, Peer: s.Peer}
}

// Decode returns the value of a frame, which must be sound.
func (s Subject) Decode(tb testing.TB, frame string) value.Value {
	tb.Helper()
	v, err := s.NewDecoder(codec.Demand{}).Decode([]byte(frame), s.Input())
	if err != nil {
		tb.Fatalf("%.300q: %v", frame, err)
	}
	return v
}

// Encode returns the outcome of encoding v.
func (s Subject) Encode(v value.Value) string { return encode(s.NewEncoder(), v) }

func encode(encoder codec.Encoder, v value.Value) string {
	const before = "earlier messages\n"
	message, err := encoder.Encode([]byte(before), v)
	text, kept := strings.CutPrefix(string(message), before)
	if err == nil && !kept {
		return "overwrote the buffer: " + text
	}
	return outcome(text, err)
}

// Decodes checks frames against their values.
func (s Subject) Decodes(tb testing.TB, cases Cases) {
	tb.Helper()
	decoder := s.NewDecoder(codec.Demand{})
	for _, c := range cases {
		v, err := decoder.Decode([]byte(c[0]), s.Input())
		expect(tb, c[0], outcome(Show(v), err), c[1])
	}
}

// Encodes checks values against their messages.
func (s Subject) Encodes(tb testing.TB, cases Cases) {
	tb.Helper()
	encoder := s.NewEncoder()
	for _, c := range cases {
		expect(tb, c[0], encode(encoder, Parse(tb, c[0])), c[1])
	}
}

// EncodesValue is Encodes for a value that JSON cannot spell.
func (s Subject) EncodesValue(tb testing.TB, v value.Value, want string) {
	tb.Helper()
	expect(tb, v.Kind().String(), s.Encode(v), want)
}

// Relays checks frames against the messages that their values make.
func (s Subject) Relays(tb testing.TB, cases Cases) {
	tb.Helper()
	for _, c := range cases {
		expect(tb, c[0], s.Encode(s.Decode(tb, c[0])), c[1])
	}
}

// Repairs checks that a frame with invalid UTF-8 gives the wanted value, and counts as one repair.
func (s Subject) Repairs(tb testing.TB, frame, want string) {
	tb.Helper()
	in := s.Input()
	v, err := s.NewDecoder(codec.Demand{}).Decode([]byte(frame), in)
	expect(tb, frame, outcome(Show(v), err), want)
	if in.Repaired != 1 {
		tb.Errorf("%q: counted %d repairs, want 1", frame, in.Repaired)
	}
}
