package influx_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"temblor/codec"
	"temblor/codec/influx"
	"temblor/codec/json"
	"temblor/codec/value"
)

// agreeWithTheLibrary checks that leaving fields for later changes no verdict and no value.
func agreeWithTheLibrary(t *testing.T, line []byte) (accepted bool) {
	t.Helper()
	in := codec.Input{Arena: new(value.Arena)}
	got, gotErr := new(influx.Decoder).Decode(line, &in)
	want, wantErr := (&influx.Decoder{Eager: true}).Decode(line, &in)
	if (gotErr == nil) != (wantErr == nil) || !value.Equal(got, want) {
		t.Fatalf("%q: %v, but the library says %v", line, gotErr, wantErr)
	}
	if gotErr != nil {
		return false
	}
	// What is copied from the line must be what would have been written.
	encode := func(point value.Value) string {
		point = point.Own(in.Arena)
		tags, _ := point.Record().OwnField("tags")
		tags.Record().Set("e", value.String("f g"))
		out, err := influx.Config{Version: 1}.Codec(codec.DefaultLimits()).NewEncoder().Encode(nil, point)
		again, _ := (&influx.Decoder{Eager: true}).Decode(out, &in)
		text, _ := json.Append(nil, again, json.Style{Sorted: true}, codec.DefaultLimits())
		return fmt.Sprint(string(text), err == nil)
	}
	if copied, written := encode(got), encode(value.Freeze(want).Own(in.Arena)); copied != written {
		t.Fatalf("%q became %s, want %s", line, copied, written)
	}
	return true
}

const ordinaryLine = `cpu,host=a,dc=b idle=37.5,n=-81i,whole=7,up=true,down=false,state="a b,c=d" 1700000000000000000`

func TestOrdinaryFieldsAgreeWithTheLibrary(t *testing.T) {
	const noise = "\"=, .-i0eut#\t\x7f\xc3\\"
	r, accepted := rand.New(rand.NewPCG(5, 6)), 0
	for range 20_000 {
		line := []byte(ordinaryLine)
		for range r.IntN(3) {
			line[r.IntN(len(line))] = noise[r.IntN(len(noise))]
		}
		if agreeWithTheLibrary(t, line[:len(line)-r.IntN(2)*r.IntN(len(line))]) {
			accepted++
		}
	}
	if accepted < 5000 {
		t.Errorf("only %d lines were valid", accepted)
	}
}

func FuzzOrdinaryFields(f *testing.F) {
	f.Add([]byte(ordinaryLine))
	f.Fuzz(func(t *testing.T, line []byte) { agreeWithTheLibrary(t, line) })
}
