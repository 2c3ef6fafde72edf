package influx_test

import (
	"math"
	"runtime"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/influx"
	"temblor/codec/internal/codectest"
	"temblor/codec/value"
)

const typical = `disk,dev=sda1,host=edge-07,region=north free=41.25,read=12.5,write=7.75,queue=81i,ok=true,state="slow" 1798761600123456789`

func fields(text string) string {
	return `{"measurement":"m","tags":{},"fields":{` + text + `},"timestamp":1}`
}

func tags(text string) string {
	return `{"measurement":"m","tags":{` + text + `},"fields":{"v":1.0},"timestamp":1}`
}

func TestDecode(t *testing.T) {
	c := codectest.New(t, influx.New, "null")
	c.Decodes(t, codectest.Cases{
		{`m a=82,b=-1.50,c=7i,d=18446744073709551615u,e=T,f=false,g="x y",h="" 1`, fields(`"a":82.0,"b":-1.50,"c":7,"d":18446744073709551615,"e":true,"f":false,"g":"x y","h":""`)},
		{`m a=.5,b=1.,c=007i,d=1E3,e=-9223372036854775808i 1`, fields(`"a":0.5,"b":1.0,"c":7,"d":1E3,"e":-9223372036854775808`)},
		{"  m,b=1,a=2   v=1   1  \r\n", tags(`"b":"1","a":"2"`)},
		{`m v=1`, `{"measurement":"m","tags":{},"fields":{"v":1.0},"timestamp":1798761605000000000}`},
		{`a\ b\,c,k\==v\ \, f\ =1 -5`, `{"measurement":"a b,c","tags":{"k=":"v ,"},"fields":{"f ":1.0},"timestamp":-5}`},
		{`m p="C:\temp\new\r",q="\\n \"x\" \\" 1`, fields(`"p":"C:\\temp\\new\\r","q":"\\n \"x\" \\"`)},
		{`m,p=C:\temp,q="\new v=1 1`, tags(`"p":"C:\\temp","q":"\"\\new"`)},
		{"m s=\"two\nlines\" 1", fields(`"s":"two\nlines"`)},
		{"", codectest.NoEvent}, {" \r", codectest.NoEvent}, {"# note\x01", codectest.NoEvent},
	})
	c.Repairs(t, "m s=\"caf\xe9\" 1", fields(`"s":"caf�"`))
}

func TestABadLineCostsOnlyItself(t *testing.T) {
	var cases codectest.Cases
	for line, mention := range map[string]string{
		`m`: "column 2", `m,t v=1`: "column 3", `m,t= v=1`: "tag value", "m\tv=1": "column 2", `m v="open`: "closing quote",
		`m a=1,b=NaN`: "column 9", `m v=1_0`: `"1_0"`, `m v=0x1p4`: `"0x1p4"`, `m v=-Inf`: "finite", `m v=1e999`: "finite", `m v=1e+`: "finite",
		`m v=9223372036854775808i`: "64-bit", `m v=-1u`: "unsigned", `m v=1.5i`: "integer", `m v=tru`: "true or false", `m v=1,`: "field key",
		`m v=1 9223372036854775808`: "timestamp", `m v=1 1-2`: "timestamp", `m v=1 1 x`: "after timestamp", "m v=1\nm v=2": "more than one line",
		"m v=1\rx": "timestamp", "m v=1 \r 5": "after timestamp", `m,p=E:\ v=1`: "column",
	} {
		cases = append(cases, [2]string{line, codectest.Fails(mention)}, [2]string{`m v=2i 1`, fields(`"v":2`)})
	}
	codectest.New(t, influx.New, "null").Decodes(t, cases)
}

func TestLinesOfEveryLength(t *testing.T) {
	var cases codectest.Cases
	for _, around := range []int{500, 1010, 40000, 65520, 100} {
		for n := around - 10; n < around+20; n++ {
			text := strings.Repeat("x", n)
			cases = append(cases, [2]string{`m s="` + text + `",v=2i 1`, fields(`"s":"` + text + `","v":2`)})
		}
	}
	codectest.New(t, influx.New, "null").Decodes(t, cases)
}

func TestNothingOfAnEarlierLineShows(t *testing.T) {
	codectest.New(t, influx.New, "null").Decodes(t, codectest.Cases{
		{`m s="a longer line" 1`, fields(`"s":"a longer line"`)}, {`m s="a`, codectest.Fails("closing quote")},
	})
}

func TestMemoryDoesNotGrowWithTheStream(t *testing.T) {
	// An exponent takes the line to the library.
	decode, _ := codectest.New(t, influx.New, "null").Steps(t, "m "+codectest.Numbered("field$=1,", 100)+"n=1e0")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 2000 {
		decode()
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 256<<10 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestPrecision(t *testing.T) {
	c := codectest.New(t, influx.New, `{"precision":"s"}`)
	c.Decodes(t, codectest.Cases{
		{`m v=1 1700000000`, `{"measurement":"m","tags":{},"fields":{"v":1.0},"timestamp":1700000000000000000}`},
		{`m v=1 1700000000000`, codectest.Fails("`precision`")},
	})
	c.Encodes(t, codectest.Cases{
		{`{"measurement":"m","fields":{"v":1},"timestamp":1700000000999999999}`, `m v=1i 1700000000`},
		{`{"measurement":"m","fields":{"v":1},"timestamp":-1}`, `m v=1i -1`},
	})
	if p, err := influx.ParsePrecision("u"); err != nil || p.Name(1) != "u" || p.Name(2) != "us" {
		t.Errorf("got %v, %v", p, err)
	}
	if _, err := influx.ParsePrecision("fortnight"); err == nil {
		t.Error("an unknown precision was accepted")
	}
}

func TestEncode(t *testing.T) {
	codectest.New(t, influx.New, "null").Encodes(t, codectest.Cases{
		{fields(`"s":"a\"b\\","i":7,"f":82.0,"b":true,"n":null`), `m b=true,f=82.0,i=7i,s="a\"b\\" 1`},
		{fields(`"s":"x\nevil v=1"`), `m s="x\nevil v=1" 1`},
		{tags(`"z":"a b,c","drive":"E:\\","empty":"","none":null,"n":5,"slash":"\\"`), `m,drive=E:,n=5,z=a\ b\,c v=1.0 1`},
		{tags(`"a":"1","a":"x\ny"`), `m,a=x\ny v=1.0 1`},
		{`{"measurement":"a b=c\\","fields":{"v":1}}`, `a\ b=c v=1i`},
		{`{"measurement":"#m","fields":{"v":1}}`, codectest.Fails("comment")},
		{`{"fields":{"v":1}}`, codectest.Fails(`"measurement" is missing`)},
		{`{"measurement":"m"}`, codectest.Fails(`"fields" is missing`)},
		{`{"measurement":"m","fields":{"v":1},"timestamp":9223372036854775807}`, codectest.Fails("range")},
		{`[]`, codectest.Fails("must be a record")},
		{fields(``), codectest.Fails("no field")},
		{fields(`"v":[1]`), codectest.Fails("found array")},
		{fields(`"v":18446744073709551615`), codectest.Fails("`version`")},
		{fields(`"time":1`), codectest.Fails("reserves")},
		{fields(`"a\\":1`), codectest.Fails("cannot be a key")},
		{tags(`"t":"` + strings.Repeat("x", 65536) + `"`), codectest.Fails("65535")},
	})
	codectest.New(t, influx.New, `{"keep_line_breaks":true}`).Encodes(t, codectest.Cases{{fields(`"s":"a\nb"`), "m s=\"a\nb\" 1"}})
	limits := codec.DefaultLimits()
	limits.Event = 10
	codectest.Limited(t, influx.New, "null", limits).Encodes(t, codectest.Cases{{fields(`"s":"0123456789"`), codectest.Fails(codec.EventSetting)}})
}

func point(measurement string, tags, fields value.Value) value.Value {
	return codectest.Members{"measurement": value.String(measurement), "tags": tags, "fields": fields, "timestamp": value.Int(1)}.Value()
}

func TestNaNCostsOnlyItsField(t *testing.T) {
	c, nan, none := codectest.New(t, influx.New, "null"), value.Float(math.NaN()), codectest.Members{}.Value()
	c.EncodesValue(t, point("m", none, codectest.Members{"a": nan, "b": value.Int(1), "c": value.Float(math.Inf(1))}.Value()), "m b=1i 1")
	c.EncodesValue(t, point("m", none, codectest.Members{"a": nan}.Value()), codectest.Fails("NaN"))
	c.Reads(t, "m v=1 1\nm v=NaN 1\nm v=2 1\n", fields(`"v":1.0`), codectest.Fails("column 5"), fields(`"v":2.0`))
}

func TestUnsigned(t *testing.T) {
	codectest.New(t, influx.New, "null").Relays(t, codectest.Cases{{`m a=7u,b=7i 1`, `m a=7i,b=7i 1`}})
	c := codectest.New(t, influx.New, `{"version":2}`)
	c.EncodesValue(t, value.Keep(c.Decode(t, `m a=7u,b=7i,c=18446744073709551615u 1`)), `m a=7u,b=7i,c=18446744073709551615u 1`)
}

func addTag(point value.Value) value.Value {
	record := point.Record().Own(point.Record().Arena())
	set, _ := record.OwnField("tags")
	set.Record().Set("site", value.String("fra1"))
	return record.Value()
}

func TestUntouchedSetsAreCopied(t *testing.T) {
	c := codectest.New(t, influx.New, "null")
	c.Relays(t, codectest.Cases{
		{typical, typical},
		{`m,b=1,a=2,b=3  z=1,y=T  1`, `m,a=2,b=3 z=1,y=T 1`},
		{`m,a=1,a=2 v=1 1`, `m,a=2 v=1 1`},
		{`m p="C:\temp" 1`, `m p="C:\\temp" 1`},
	})
	c.EncodesValue(t, addTag(c.Decode(t, typical)), strings.Replace(typical, " ", ",site=fra1 ", 1))
	swapped := c.Decode(t, `m,a=1 v=2 1`)
	tagSet, _ := swapped.Get("tags")
	fieldSet, _ := swapped.Get("fields")
	c.EncodesValue(t, point("m", fieldSet, tagSet), `m,v=2.0 a="1" 1`)
}

// awkwardPoint has any text anywhere. With exact set, it has only what line protocol can carry.
func awkwardPoint(r codectest.Random, exact bool) value.Value {
	name := func(without string) string {
		if !exact {
			return r.Text("") + r.Pick("", "x", "y")
		}
		return "x" + strings.ReplaceAll(r.Text(codectest.Controls+without), `\ `, " x") + "x"
	}
	key, without := func() string { return name(`\`) }, ""
	if exact {
		without = "\r\n"
	}
	return point(key(), r.Record(r.IntN(3), key, func() value.Value { return value.String(name("")) }),
		r.Record(1+r.IntN(3), key, func() value.Value { return r.Scalar(without) }))
}

func TestRoundTrip(t *testing.T) {
	c := codectest.New(t, influx.New, "null")
	c.RoundTrips(t, func(r codectest.Random) value.Value { return awkwardPoint(r, true) })
	c.KeepsFraming(t, func(r codectest.Random) value.Value { return awkwardPoint(r, false) })
}

func TestFraming(t *testing.T) {
	codectest.New(t, influx.New, "null").Splits(t, "a s=\"open\r\n\nb v=1", `a s="open`, "", "b v=1")
}

func TestAllocations(t *testing.T) {
	c := codectest.New(t, influx.New, "null")
	c.AllocatesNothing(t, typical, `m,z=a\ b,a=1 p="C:\temp",n=7u,f=3`)
	decode, encode := c.Steps(t, typical)
	if n := testing.AllocsPerRun(100, func() { encode(addTag(decode())) }); n > 0 {
		t.Errorf("adding a tag makes %v allocations", n)
	}
}

func FuzzCodec(f *testing.F) {
	codectest.New(f, influx.New, "null").Fuzz(f, typical, `a\ b,k\==v\, s="\t\"",u=1u`, "m v=1\r\n#c\nm s=\"\n\"")
}

func BenchmarkCodec(b *testing.B) {
	codectest.New(b, influx.New, "null").Benchmark(b, typical, "m"+codectest.Numbered(",t$=v$", 20)+" "+codectest.Numbered("field$=$.5,", 300)+"n=1i 1")
}

func BenchmarkAddTag(b *testing.B) {
	decode, encode := codectest.New(b, influx.New, "null").Steps(b, typical)
	b.ReportAllocs()
	for b.Loop() {
		encode(addTag(decode()))
	}
}
