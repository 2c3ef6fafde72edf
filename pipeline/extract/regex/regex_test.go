package regex

import (
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func mustCompile(t testing.TB, pattern string, options Options) *Regex {
	t.Helper()
	r, err := Compile(pattern, options)
	if err != nil {
		t.Fatalf("%q: %v", pattern, err)
	}
	return r
}

func allSpans(r *Regex, text string) (all [][]int) {
	matches := r.All(text)
	for spans := matches.Next(); spans != nil; spans = matches.Next() {
		all = append(all, slices.Clone(spans))
	}
	return all
}

// asciiOnly finds what package regexp takes to be ASCII, and we do not.
var asciiOnly = regexp.MustCompile(`\\[bBdDsSwW]`)

func agree(t *testing.T, pattern string, oracle *regexp.Regexp, texts ...string) {
	t.Helper()
	scanner, general := mustCompile(t, pattern, Options{}), mustCompile(t, pattern, Options{General: true})
	for _, text := range texts {
		want := allSpans(general, text)
		if got := allSpans(scanner, text); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q on %q: scanner %v, automaton %v", pattern, text, got, want)
		}
		if asciiOnly.MatchString(pattern) && strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r == '\v' }) {
			continue
		}
		if theirs := oracle.FindAllStringSubmatchIndex(text, -1); !reflect.DeepEqual(theirs, want) {
			t.Fatalf("%q on %q: ours %v, regexp %v", pattern, text, want, theirs)
		}
	}
}

func randomPattern(rng *rand.Rand, depth int) string {
	atoms := []string{"a", "b", " ", "é", "ab", "aab ", "日", ".", "(?s:.)", "[ab]", "[^a]", "[^ ]", "[^é]", "[^ab]", "[a-é]",
		"(?i:k)", "(?i:aé)", `\n`, "^", "$", "(?m:^)", "(?m:$)", `\b`, `\B`, `\d`, `\S`, "", "ababababa"}
	repeats := []string{"", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1,3}", "{2,}", "{0,2}?", "{2,}?"}
	var pattern string
	for range 1 + rng.IntN(4) {
		atom := "(?:" + atoms[rng.IntN(len(atoms))] + ")"
		if depth > 0 && rng.IntN(3) == 0 {
			if atom = randomPattern(rng, depth-1); rng.IntN(2) == 0 {
				atom += "|" + randomPattern(rng, depth-1)
			}
			atom = []string{"(", "(?:"}[rng.IntN(2)] + atom + ")"
		}
		if atom += repeats[rng.IntN(len(repeats))]; rng.IntN(4) == 0 {
			atom = "(" + atom + ")"
		}
		pattern += atom
	}
	return pattern
}

func TestAgreesWithRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a", "b", "ab", " ", "1", "\n", "k", "ababababa", "é", "É", "日", "\u212a"}
	for range 6000 {
		texts := make([]string, 12)
		for i := range texts {
			for range rng.IntN(2 + 2*i) {
				texts[i] += pieces[rng.IntN(len(pieces)-4*(i%2))]
			}
		}
		pattern := randomPattern(rng, 2)
		agree(t, pattern, regexp.MustCompile(pattern), texts...)
	}
}

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(accessPattern, accessLine)
	f.Add(`(?i)(é+?|\w{1,3})\b.*?x$`, "Éé ab x")
	f.Add(`(?x) [[:alpha:]\W-] \u{41} # note`, "aA")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		ours, err := Compile(pattern, Options{})
		if err != nil {
			return
		}
		allSpans(ours, text) // not even invalid UTF-8 may panic
		if oracle, err := regexp.Compile(pattern); err == nil && utf8.ValidString(text) {
			agree(t, pattern, oracle, text)
		}
	})
}

func TestRustSyntax(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{`\w+`, "-naïve_日-", "naïve_日"},
		{`(?-u)\w+`, "naïve", "na"},
		{`(?-u:\w+)\w`, "naïve", "naï"},
		{`\d+`, "x٣4", "٣4"},
		{`\S+`, "a\u00a0b", "a"},
		{`[^\W\d]+`, "1éa2", "éa"},
		{`[\s-x]+`, "a -xb", " -x"},
		{`\bv.*`, "naïve vu", "vu"},
		{"(?x) a + # many\n \\  b", "aa b", "aa b"},
		{`(?x: a ) b`, "a b", "a b"},
		{`\u00e9\u{65e5}\U00000041`, "é日A", "é日A"},
		{`(?<a.b[0]>x)[]]`, "x]", "x]"},
	} {
		spans := mustCompile(t, c.pattern, Options{}).Find(c.text)
		if spans == nil || c.text[spans[0]:spans[1]] != c.want {
			t.Errorf("%q on %q: %v, want %q", c.pattern, c.text, spans, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`(\w`: "missing closing ) in `(\\w`", `(?=a)`: "look-around", `[a&&b]`: "not supported", `(?<>a)`: "group name",
		`(?z)`: "unknown flags", `(a)\1`: "`\\1`", strings.Repeat("a{1000}", 60): "too large", strings.Repeat(`[\W]`, 99): "too large",
	} {
		if _, err := Compile(pattern, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", pattern, err, want)
		}
	}
}

func TestCostlyPatternsFallBack(t *testing.T) {
	long := strings.Repeat("a", 40_000)
	for _, pattern := range []string{`^(a|aa)+$`, `^(a+)+$`, `(.*)(.*)(.*)ac`, `^(?:(a)|a)*b`, `a.*?a.*?ac`} {
		agree(t, pattern, regexp.MustCompile(pattern), long+"b", long+"bac")
		r := mustCompile(t, pattern, Options{})
		if r.Find(long + "b\nac"); r.general == nil {
			t.Errorf("%q stayed within its budget", pattern)
		}
	}
}

const (
	accessPattern = `^(?P<ip>[^ ]+) \S+ (?P<who>[^ ]+) \[(?P<at>[^\]]+)\] "(?P<verb>[A-Z]+) (?P<url>[^ ]+) [^"]+" ` +
		`(?P<code>[0-9]+) (?P<size>[0-9]+) "(?P<from>[^"]*)" "(?P<agent>[^"]*)"$`
	accessLine = `192.0.2.44 - ann [02/Mar/2026:10:00:01 +0000] "GET /shop/items/991?page=2 HTTP/1.1" 200 5120 ` +
		`"https://example.org/shop" "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"`
)

var logPatterns = map[string]string{
	"classes":    accessPattern,
	"lazy":       `^(\S+) \S+ (\S+) \[(.*?)\] "(\w+) (.*?)(?: HTTP/(\d\.\d))?" (\d{3}) (\d+|-) (.*)`,
	"unanchored": `(\d{1,3}(?:\.\d{1,3}){3}).*"(GET|POST|PUT) `,
	"absent":     `(\w+)=timeout`,
}

func TestLogPatternsNeedNoAutomatonNorMemory(t *testing.T) {
	for name, pattern := range logPatterns {
		agree(t, pattern, regexp.MustCompile(pattern), accessLine, accessLine[:90])
		r := mustCompile(t, pattern, Options{})
		if n := testing.AllocsPerRun(10, func() { r.Find(accessLine); r.Find(accessLine[:90]) }); n != 0 || r.general != nil {
			t.Errorf("%s: %v allocations, automaton used: %v", name, n, r.general != nil)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for name, pattern := range logPatterns {
		r := mustCompile(b, pattern, Options{})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.Find(accessLine)
			}
		})
	}
}
