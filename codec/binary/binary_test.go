package binary_test

import (
	"strings"
	"testing"

	"temblor/codec/binary"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

func TestEncodeOtherKinds(t *testing.T) {
	codectest.New(t, binary.New, "null").Encodes(t, codectest.Cases{{`"é\n"`, "é\n"}, {`[1, "a"]`, `[1,"a"]`}})
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, binary.New, "null").RoundTrips(t, func(r codectest.Random) value.Value {
		return value.Bytes([]byte(r.Text("") + r.Pick("", "\xff")))
	})
}

func TestAllocations(t *testing.T) {
	codectest.New(t, binary.New, "null").AllocatesNothing(t, "\xff\r\n")
}

func FuzzCodec(f *testing.F) { codectest.New(f, binary.New, "null").Fuzz(f, "\xff\r\n") }

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, binary.New, "null").Benchmark(b, "\xff\x00\x01", strings.Repeat("\xff", 16<<10))
}
