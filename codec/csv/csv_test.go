package csv_test

import (
	stdcsv "encoding/csv"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/csv"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

const typical = `2027-01-01T00:00:01Z,edge-07,warn,"the ""cache"" is slow, again",218.85,`

func TestDecode(t *testing.T) {
	c := codectest.New(t, csv.New, "null")
	c.Decodes(t, codectest.Cases{
		{typical, `["2027-01-01T00:00:01Z","edge-07","warn","the \"cache\" is slow, again","218.85",""]`},
		{"\"a\r\nb\", 5\" disk,\"\"\r\n", `["a\nb"," 5\" disk",""]`},
		{"sep=;", `["sep=;"]`}, {" \r", codectest.NoEvent},
		{`a,"b`, codectest.Fails("field 2: the quote is not closed")}, {`"a"b`, codectest.Fails("closing quote")},
		{`"a";"b"`, codectest.Fails("separated by ';', not ','")}, {"a\nb", codectest.Fails("more than one row")},
		{strings.Repeat(",", 1<<20), codectest.Fails(codec.MemorySetting)},
	})
	c.Repairs(t, "\xe9,\xe9", `["�","�"]`)
}

func TestHeader(t *testing.T) {
	c := codectest.New(t, csv.New, `{"header":true}`)
	c.Reads(t, "\r\na,b\r\n1,\"x\r\ny\"\r\n\r\n1\r\n1,2,3\r\n3,4", `{"a":"1","b":"x\ny"}`,
		codectest.Fails("1 fields for 2"), codectest.Fails("3 fields for 2"), `{"a":"3","b":"4"}`)
	c.Reads(t, "a,b\r1,2\r3,4\r", codectest.Fails("CR alone"))
	c.Reads(t, "a,,a\n1,2,3", `{"a":"1","column_2":"2","a_3":"3"}`)
	c.Reads(t, "sep=;\r\na;b\r\n1,5;\"x\ny\"", `{"a":"1,5","b":"x\ny"}`)
	c.Reads(t, "a;b\n1,5;2\n", codectest.Fails("separated by ';'"), codectest.Fails("separated by ';'"))
	c.Reads(t, "\"a;b\"\n1;2\n", `{"a;b":"1;2"}`)
	codectest.New(t, csv.New, `{"header":true,"columns":["x"]}`).Reads(t, "a\n1", `{"x":"1"}`)
	codectest.New(t, csv.New, `{"delimiter":"\t","columns":["x","y"]}`).Reads(t, "\t\n1,2", `{"x":"","y":""}`, codectest.Fails("separated by ','"))
}

func TestEncode(t *testing.T) {
	codectest.New(t, csv.New, "null").Encodes(t, codectest.Cases{
		{`["a,b","x\"y\n",1.5,true,null,{"k":1}]`, "\"a,b\",\"x\"\"y\n\",1.5,true,,\"{\"\"k\"\":1}\""},
		{`[""]`, `""`}, {`{"a":1}`, codectest.Fails("`header`")},
	})
	codectest.New(t, csv.New, `{"header":true,"delimiter":";"}`).Encodes(t, codectest.Cases{
		{`7`, codectest.Fails("must be an array")},
		{`{"a":1,"b;":2}`, "a;\"b;\"\n1;2"}, {`{"b;":4,"a":3}`, "3;4"}, {`{"b;":5}`, ";5"}, {`[6,7]`, "6;7"},
		{`{"a":1,"c":2}`, codectest.Fails(`"c" is not among the columns`)}, {`[1]`, codectest.Fails("1 fields for 2")},
	})
}

func randomRow(r codectest.Random) value.Value {
	return r.Array(1+r.IntN(4), func() value.Value { return value.String(strings.ReplaceAll(r.Text(""), "\r\n", "\r \n")) })
}

func TestRoundTrip(t *testing.T) {
	codectest.New(t, csv.New, "null").RoundTrips(t, randomRow)
	codectest.New(t, csv.New, `{"delimiter":"\t"}`).RoundTrips(t, randomRow)
}

func TestAnotherReaderAgrees(t *testing.T) {
	c, r := codectest.New(t, csv.New, "null"), codectest.NewRandom()
	for range 2000 {
		row := randomRow(r)
		got, err := stdcsv.NewReader(strings.NewReader(c.Encode(row) + "\n")).Read()
		if err != nil || !slices.EqualFunc(got, row.Array().Items(), func(s string, v value.Value) bool { return s == v.Str() }) {
			t.Fatalf("%s was read as %q, %v", codectest.Show(row), got, err)
		}
	}
}

func TestFraming(t *testing.T) {
	c := codectest.New(t, csv.New, `{"max_multiline":30}`)
	c.Splits(t, "a,\"b\r\n\"\"\n\",\"\n\"\r\n5\" disk,x\nlast", "a,\"b\r\n\"\"\n\",\"\n\"", `5" disk,x`, "last")
	c.Splits(t, "sep=;\na;\"b\nc\"\n", "sep=;", "a;\"b\nc\"")
}

func TestAStrayQuoteCostsOneLine(t *testing.T) {
	c, long := codectest.New(t, csv.New, `{"max_multiline":30}`), strings.Repeat("x", 30)
	c.Splits(t, "a,\"stray\nb,c\nd,\"e\"\n", `a,"stray`, "b,c", `d,"e"`)
	c.Splits(t, "a,\"stray\nb,c\n\"d\ne\"\n", `a,"stray`, "b,c", "\"d\ne\"")
	c.Splits(t, "a,\"stray\nb,c\n", `a,"stray`, "b,c")
	c.Splits(t, "\"stray\n"+long+"\n5\"\n", `"stray`, long, `5"`)
}

// Each of these lines leaves a quote open, whether or not one was open before it.
func TestManyStrayQuotesAreSearchedOnce(t *testing.T) {
	const line, count = "x\",\"y\n", 200_000
	splitter, data := codectest.New(t, csv.New, "null").Traits().NewSplitter(), []byte(strings.Repeat(line, count))
	for len(data) > 0 {
		n, _, _ := splitter.Split(data, true)
		if n != len(line) {
			t.Fatalf("a row of %d bytes", n)
		}
		data = data[n:]
	}
}

func TestAllocations(t *testing.T) {
	codectest.New(t, csv.New, "null").AllocatesNothing(t, typical)
	codectest.New(t, csv.New, `{"columns":["a","b"]}`).AllocatesNothing(t, "1,2")
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, csv.New, `{"max_multiline":4096}`).Fuzz(f, typical, "sep=;\r\n\"a\nb\";c\n\"d\ne")
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, csv.New, "null").Benchmark(b, typical, codectest.Numbered(`$,"text, $",`, 200))
}
