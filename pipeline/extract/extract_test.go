package extract_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract"
)

const (
	noMatch    = ""
	accessLine = `192.0.2.44 - ann [02/Mar/2026:10:00:01 +0000] "GET /shop/items/991?page=2 HTTP/1.1" 200 5120 ` +
		`"https://example.org/shop" "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"`
)

var cases = []struct{ name, pattern, text, want string }{
	{"base64", "", "aMOpIQ==", `"hé!"`},
	{"base64", "", "aMOpIQ", `"hé!"`},
	{"base64", "", "aMO\npIQ", noMatch},
	{"base64", "", "a", noMatch},
	{"json", "", `{"a": [1, null]}`, `{"a":[1,null]}`},
	{"json", "", `{"a"`, noMatch},
	{"influx", "", "cpu,core=1 load=0.5", `{"measurement":"cpu","tags":{"core":"1"},"fields":{"load":0.5},"timestamp":7}`},
	{"influx", "", "cpu", noMatch},
	{"datetime", "%F %R", "1970-01-02 00:01", "86460000000000"},
	{"datetime", "%F %R", "1970-02-30 00:01", noMatch},
	{"cidr", "", "172.16.9.1/12", `{"prefix":[172,16,0,0],"mask":[255,240,0,0]}`},
	{"cidr", "10.0.0.0/8, 2001:db8::/32", "10.1.2.3", `{"prefix":[10,1,2,3],"mask":[255,255,255,255]}`},
	{"cidr", "", "2001:db8::/33", `{"prefix":[8193,3512,0,0,0,0,0,0],"mask":[65535,65535,32768,0,0,0,0,0]}`},
	{"cidr", "10.0.0.0/8", "11.1.2.3", noMatch},
	{"cidr", "10.0.0.0/8", "10.0.0.0/7", noMatch},
	{"glob", "*disk*", "a disk", "true"},
	{"glob", "disk", "a disk", noMatch},
	{"glob", "[warn]*", "[warn] x", "true"},
	{"glob", "*.log", "a/b.log", "true"},
	{"glob", "é?[!a-c][]-]*.(", "é日d-\n.(", "true"},
	{"glob", "?[!a-c]", "xb", noMatch},
	{"glob", "/var/**/x?", "/var/x1", "true"},
	{"glob", "/var/**/x?", "/var/a/bx1", noMatch},
	{"kv", "", "a:1 lone b: c:1:2 a:3", `{"a":"3","b":""}`},
	{"kv", `%{key}=>%{val}\t%{key}:%{val};`, "a=>1\tb:2=;c=>3;", `{"a":"1","b":"2=","c":"3"}`},
	{"kv", "&", "a=1&b=2", noMatch},
	{"dissect", "<%{n:int}> %{} %{f:float} %{rest}", "<-4> x 1e2 y z", `{"n":-4,"f":100.0,"rest":"y z"}`},
	{"dissect", "%{n:int}", "4x", noMatch},
	{"dissect", "%{a}!", "x!y", noMatch},
	{"dissect", `%{?k}=%{&k}\t%{+m},%{+m}`, "up=1\ta,b", `{"up":"1","m":"a b"}`},
	{"dissect", "%{?k}=%{&k}", "=1", noMatch},
	{"dissect", "%{a}%{_(.)}:%{_}%{b}%{_}", "x..:  y", `{"a":"x","b":"y"}`},
	{"dissect", "%{a}%{_(.)}:%{b}", "x:y", `{"a":"x","b":"y"}`},
	{"re", `(?<a>\w+)(-)(?P<b>\d)?`, "née-x", `{"a":"née"}`},
	{"re", `(?<a>x)|(?<a>y)`, "y", `{"a":"y"}`},
	{"re", `^b`, "ab", noMatch},
	{"rerg", `(?<k>\w)=(?<v>\d)?`, "a=1 b= c=3", `{"k":["a","b","c"],"v":["1","3"]}`},
	{"rerg", `(?<k>\d)`, "none", noMatch},
	{"grok", `%{IP:ip} %{URIPATHPARAM:url} %{NUMBER:ms:float}(?: %{INT:n:int})?`, "::1 /?q 1.5", `{"ip":"::1","url":"/?q","ms":1.5}`},
	{"grok", `^%{ID:a=[a-f]+}-%{ID:b}$`, "x\nab-cd\ny", `{"a":"ab","b":"cd"}`},
	{"grok", `%{SYSLOGLINE}`, "Mar  2 10:00:01 web-1 sshd[77]: hello",
		`{"timestamp":"Mar  2 10:00:01","logsource":"web-1","program":"sshd","pid":"77","message":"hello"}`},
	{"grok", `%{COMMONAPACHELOG}`, accessLine, `{"clientip":"192.0.2.44","ident":"-","auth":"ann","timestamp":"02/Mar/2026:10:00:01 +0000",` +
		`"verb":"GET","request":"/shop/items/991?page=2","httpversion":"1.1","response":"200","bytes":"5120"}`},
	{"grok", `%{UUID}`, "no", noMatch},
}

func compile(t testing.TB, name, pattern string, unspecialised bool) extract.Extractor {
	t.Helper()
	x, err := extract.Compile(name, pattern, extract.Options{Limits: codec.DefaultLimits(), Unspecialised: unspecialised})
	if err != nil {
		t.Fatalf("%s|%s|: %v", name, pattern, err)
	}
	return x
}

func extracted(t *testing.T, x extract.Extractor, arena *value.Arena, text string) string {
	t.Helper()
	v, matched := x.Extract(&event.Context{Arena: arena, IngestNS: 7}, value.String(text), true)
	if !matched {
		return noMatch
	}
	encoded, err := json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	if err != nil || !utf8.Valid(encoded) {
		t.Fatalf("%q: %v", encoded, err)
	}
	return string(encoded)
}

func TestExtractors(t *testing.T) {
	for _, c := range cases {
		for _, arena := range []*value.Arena{new(value.Arena), nil} {
			x, ctx := compile(t, c.name, c.pattern, arena == nil), &event.Context{Arena: arena}
			if got := extracted(t, x, arena, c.text); got != c.want {
				t.Errorf("%s|%s| on %q: got %s, want %s", c.name, c.pattern, c.text, got, c.want)
			}
			if _, matched := x.Extract(ctx, value.String(c.text), false); matched != (c.want != noMatch) {
				t.Errorf("%s|%s| on %q: the mere test gives %v", c.name, c.pattern, c.text, matched)
			}
			if _, matched := x.Extract(ctx, value.Bytes([]byte(c.text)), true); matched {
				t.Errorf("%s|%s| matches a binary", c.name, c.pattern)
			}
		}
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	for _, c := range cases {
		x, ctx := compile(t, c.name, c.pattern, false), &event.Context{Arena: new(value.Arena)}
		n := testing.AllocsPerRun(20, func() {
			x.Extract(ctx, value.String(c.text), true)
			ctx.Arena.Reset()
		})
		if n > 0 && c.want != noMatch {
			t.Errorf("%s|%s|: %v allocations", c.name, c.pattern, n)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, c := range [][3]string{
		{"regex", "", "no extractor"}, {"re", "(", "missing closing )"}, {"cidr", "10.0.0.0/33", "not a network"},
		{"datetime", "%Q", "`%Q`"}, {"glob", "a[b", "not closed"}, {"kv", "%{key} %{val}", "overlap"}, {"kv", "%{key}=", "no `%{val}`"},
		{"dissect", "%{a}%{b}", "delimiter"}, {"dissect", "%{a", "closing"}, {"dissect", "%{a:bool}", "unknown type"},
		{"dissect", "%{&a}", "earlier"}, {"dissect", "%{_} ", "padding"}, {"dissect", `\x`, "escape"},
		{"grok", "%{WROD}", "WORD"}, {"grok", "%{WORD", "closing"},
	} {
		if _, err := extract.Compile(c[0], c[1], extract.Options{}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s|%s|: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestOwnGrokPatterns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "patterns")
	if err := os.WriteFile(path, []byte("# ours\nORDER #%{INT:order}\nLOOP a%{LOOP}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TEMBLOR_GROK_PATTERNS", path)
	if got := extracted(t, compile(t, "grok", "%{ORDER}", false), nil, "see #12"); got != `{"order":"12"}` {
		t.Errorf("got %s", got)
	}
	if _, err := extract.Compile("grok", "%{LOOP}", extract.Options{}); err == nil || !strings.Contains(err.Error(), "by itself") {
		t.Errorf("got %v", err)
	}
}

func FuzzSpecialisationChangesNothing(f *testing.F) {
	for _, c := range cases {
		f.Add(c.name, c.pattern, c.text)
	}
	f.Fuzz(func(t *testing.T, name, pattern, text string) {
		general, err := extract.Compile(name, pattern, extract.Options{Limits: codec.DefaultLimits(), Unspecialised: true})
		if err != nil || !utf8.ValidString(pattern) || !utf8.ValidString(text) {
			return
		}
		if got, want := extracted(t, compile(t, name, pattern, false), new(value.Arena), text), extracted(t, general, nil, text); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func BenchmarkAccessLog(b *testing.B) {
	for name, pattern := range map[string]string{
		"re": `^(?<ip>\S+) - (?<user>[^ ]+) \[(?<at>[^\]]+)\] "(?<verb>[A-Z]+) (?<url>[^ ]+) [^"]+" (?<code>\d+) (?<size>\d+) ` +
			`"(?<from>[^"]*)" "(?<agent>[^"]*)"$`,
		"dissect":  `%{ip} - %{user} [%{at}] "%{verb} %{url} %{}" %{code} %{size} "%{from}" "%{agent}"`,
		"grok":     `%{COMBINEDAPACHELOG}`,
		"rerg":     `(?<word>[a-z]+/[0-9]+)`,
		"datetime": `%d/%b/%Y:%T %z`,
	} {
		text := accessLine
		if name == "datetime" {
			text = "02/Oct/2026:10:00:01 +0100"
		}
		x, ctx := compile(b, name, pattern, false), &event.Context{Arena: new(value.Arena)}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, matched := x.Extract(ctx, value.String(text), true); !matched {
					b.Fatal("no match")
				}
				ctx.Arena.Reset()
			}
		})
	}
}
