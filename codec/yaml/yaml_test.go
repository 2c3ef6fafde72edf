package yaml_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
	"temblor/codec/yaml"
)

func TestDecode(t *testing.T) {
	c := codectest.New(t, yaml.New, "null")
	c.Decodes(t, codectest.Cases{
		{"z: 1\r\na:\r\n  - x\r\n  - |\r\n    two\r\n    lines\r\n", `{"z":1,"a":["x","two\nlines\n"]}`},
		{"[~, True, no, 0123, 1_000, 0x1F, 0o17, +5, 1e3, 18446744073709551615, 2027-01-01, '1']", `[null,true,"no","0123","1_000",31,15,5,1e3,18446744073709551615,"2027-01-01","1"]`},
		{"[!!str 1, !!float 1, !!int '2', !!binary YWJj, !Ref x]", `["1",1.0,2,"YWJj","x"]`},
		{"1: a\ntrue: b\n1: c", `{"1":"c","true":"b"}`},
		{"a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}\nc: *x", `{"a":{"p":1,"q":2},"b":{"q":3,"p":1},"c":{"p":1,"q":2}}`},
		{"null", "null"}, {"---\na\n---\n", `"a"`},
		{"", codectest.NoEvent}, {"# note\n---\n", codectest.NoEvent},
		{"a: 1\nb: c: d", codectest.Fails("line 2, column 5")}, {"a\n---\nb", codectest.Fails("more than one document")},
		{"&a [*a]", codectest.Fails("its own anchor")}, {"[a]: b", codectest.Fails("a key")}, {"!!int x", codectest.Fails("!!int")},
	})
	c.Repairs(t, "a: caf\xe9", `{"a":"caf�"}`)
}

func TestBombsAreRefused(t *testing.T) {
	laughs, tower := "a0: &a0 [lol, lol]\n", "a0: &a0 []\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		tower += fmt.Sprintf("a%d: &a%[1]d %s*a%d%s\n", i+1, strings.Repeat("[", 50), i, strings.Repeat("]", 50))
	}
	codectest.New(t, yaml.New, "null").Decodes(t, codectest.Cases{
		{laughs, codectest.Fails(codec.EventSetting)},
		{tower, codectest.Fails(codec.DepthSetting)},
		{strings.Repeat("[", 100_000), codectest.Fails(codec.DepthSetting)},
		{strings.Repeat("- ", 100_000), codectest.Fails(codec.DepthSetting)},
		{"[" + strings.Repeat("a,", 1<<20) + "]", codectest.Fails(codec.MemorySetting)},
	})
}

func TestEncode(t *testing.T) {
	c := codectest.New(t, yaml.New, "null")
	long := strings.Repeat("word ", 40) + "end"
	c.Encodes(t, codectest.Cases{
		{`{"z":1,"a":[true,null,{"b":2.0}],"e":{},"long":"` + long + `"}`, "z: 1\na:\n- true\n- null\n- b: 2.0\ne: {}\nlong: " + long + "\n"},
		{`["no","12:30","1","","2027-01-01",1e30]`, "- 'no'\n- '12:30'\n- '1'\n- ''\n- '2027-01-01'\n- 1.0e+30\n"},
		{`{"a":"x\n---\ny"}`, "a: |-\n  x\n  ---\n  y\n"},
	})
	c.EncodesValue(t, value.Float(math.Inf(-1)), "-.inf\n")
	c.BoundsItsOutput(t)
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, yaml.New, "null").RoundTrips(t, func(r codectest.Random) value.Value { return r.Value(3) })
}

func TestFraming(t *testing.T) {
	c := codectest.New(t, yaml.New, "null")
	c.Splits(t, "# c\n%YAML 1.1\n---\na: |\n  ---\r\n--- b\n...\n---\n---\n----\n---\n", "# c\n%YAML 1.1\n---\na: |\n  ---\r\n", "--- b\n", "---\n----\n")
	c.Splits(t, "{a: 1}\n{a: {b: 2}\n}\n---\nc", "{a: 1}\n", "{a: {b: 2}\n}\n", "---\nc")
	c.Reads(t, "a: [\n---\nb: 2\n", codectest.Fails("line"), `{"b":2}`)
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, yaml.New, "null").Fuzz(f, "a: &x [1, 2.5, '3']\nb: {<<: {c: *x}}\n---\n- |\n  x\n- !!binary YWJj\n...\n")
}

func BenchmarkCodec(b *testing.B) {
	c := codectest.New(b, yaml.New, "null")
	small, large := c.Documents(b)
	c.Benchmark(b, small, large)
}
