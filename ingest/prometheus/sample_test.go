package prometheus

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"temblor/codec"
	"temblor/codec/value"
)

const typical = `http_request_duration_seconds_bucket{code="200",handler="/api/v1/query",le="0.25"} 1027.5`

func decode(line string) (value.Value, error) {
	return samples{}.Decode([]byte(" "+line), &codec.Input{Arena: new(value.Arena)})
}

// agree fails if expfmt reads line otherwise than we do, and reports whether both read it.
func agree(t *testing.T, line string) bool {
	ours, err := decode(line)
	oracle := expfmt.NewTextParser(model.UTF8Validation)
	if err != nil {
		return false
	}
	families, err := oracle.TextToMetricFamilies(strings.NewReader(line + "\n"))
	if err != nil || len(families) != 1 {
		return false
	}
	name, _ := ours.Get("measurement")
	family := families[name.Str()]
	if family == nil {
		t.Fatalf("%q: the name is %q, want that of %v", line, name.Str(), families)
	}
	theirs, got, want := family.GetMetric()[0], map[string]string{}, map[string]string{}
	for _, label := range theirs.GetLabel() {
		if label.GetValue() != "" {
			want[label.GetName()] = label.GetValue()
		}
	}
	tags, _ := ours.Get("tags")
	for _, tag := range tags.Record().FieldsWithRepeats() {
		got[tag.Key] += tag.Value.Str()
	}
	v, _ := ours.Get("fields", "value")
	timestamp, _ := ours.Get("timestamp")
	if !maps.Equal(got, want) || math.Float64bits(v.Float()) != math.Float64bits(theirs.GetUntyped().GetValue()) || timestamp.Int() != theirs.GetTimestampMs()*1e6 {
		t.Fatalf("%q: got %v %v %v, want %v", line, got, v.Float(), timestamp.Int(), theirs)
	}
	return true
}

func TestAgreesWithExpfmt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 5000 {
		line := pick("a{", "_b:c9 {", `{"dotted.é",`)
		for i := range random.IntN(5) {
			text := pick("", "x", `\\`, `\"`, `\n`, "é,}= #") + pick("", "y", `\\`)
			line += fmt.Sprintf(pick(`k%d="%s",`, ` k%d = "%s" ,`, `"k.%d"="%s",`), i, text)
		}
		line = strings.TrimSuffix(line, pick("", ",")) + "}" + pick(" ", "\t ") +
			pick("0", "007", "-0", "NaN", "+Inf", "-Inf", "1e-7", "123456789012345", "9007199254740993", fmt.Sprint(random.NormFloat64())) + pick("", " 1700000000123", " -5")
		if !agree(t, line) {
			t.Fatalf("%q was refused", line)
		}
	}
}

func TestRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"a": "a number", "a 0x1p3": "a number", "a-b 1": "column 2", "9a 1": "metric's name", `{b="c"} 1`: "metric's name",
		`a{b="c",b="d"} 1`: "repeated", `a{"b"} 1`: "repeated", `a{b="c} 1`: "never closed", `a{b=c} 1`: "quoted value", `a{b="c" d="e"} 1`: "`,`",
		"a 1 1.5": "timestamp", "a 1 9223372036854775": "timestamp", "a 1 2 3": "end of the line", "a{b=\"\xff\"} 1": "UTF-8",
	} {
		if _, err := decode(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func FuzzSample(f *testing.F) {
	f.Add(typical)
	f.Add(`{"a.b", "c d"="\"\n\\"} -Inf 17`)
	f.Fuzz(func(t *testing.T, line string) {
		if _, _ = decode(line); !strings.ContainsAny(line, "\r\n") {
			agree(t, line)
		}
	})
}

func decoder(t testing.TB) func() {
	frame, in := []byte("host:9100 "+typical), &codec.Input{Arena: new(value.Arena)}
	return func() {
		in.Arena.Reset()
		if _, err := (samples{job: "node"}).Decode(frame, in); err != nil {
			t.Fatal(err)
		}
	}
}

func TestASampleAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, decoder(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSample(b *testing.B) {
	for decode := decoder(b); b.Loop(); {
		decode()
	}
}

// BenchmarkExpfmt is what the library would cost for a sample.
func BenchmarkExpfmt(b *testing.B) {
	oracle, text := expfmt.NewTextParser(model.UTF8Validation), strings.NewReader(strings.Repeat(typical+"\n", b.N))
	b.ResetTimer()
	if _, err := oracle.TextToMetricFamilies(text); err != nil {
		b.Fatal(err)
	}
}
