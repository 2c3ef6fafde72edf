package json

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/codec/vector"
)

var limits = codec.DefaultLimits()

// oracle decodes with encoding/json.
func oracle(text string) (value.Value, bool) {
	if !stdjson.Valid([]byte(text)) {
		return value.Value{}, false
	}
	tokens := stdjson.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return oracleValue(tokens, 1)
}

func oracleValue(tokens *stdjson.Decoder, depth int) (value.Value, bool) {
	var heap *value.Arena
	token, _ := tokens.Token()
	switch token := token.(type) {
	case string:
		return value.String(token), true
	case bool:
		return value.Bool(token), true
	case stdjson.Number:
		if n, err := token.Int64(); err == nil {
			return value.Int(n), true
		}
		if n, err := strconv.ParseUint(token.String(), 10, 64); err == nil {
			return value.Uint(n), true
		}
		f, err := token.Float64()
		return value.Float(f), err == nil
	case stdjson.Delim:
		record, array := heap.NewRecord(0), heap.NewArray(0)
		for tokens.More() {
			var key value.Value
			if token == '{' {
				key, _ = oracleValue(tokens, depth)
			}
			v, ok := oracleValue(tokens, depth+1)
			if !ok {
				return v, false
			}
			record.Set(key.Str(), v)
			array.Append(v)
		}
		_, _ = tokens.Token()
		if token == '{' {
			return record.Value(), depth <= limits.Depth
		}
		return array.Value(), depth <= limits.Depth
	default:
		return value.Null(), true
	}
}

// checker holds every decoder, and the encoder, to the oracle.
type checker struct {
	arena      value.Arena
	lazy, deep scanner
	tape       *tape
	memory     memory
	taped      int
}

func newChecker() *checker {
	c := &checker{tape: newTape()}
	c.lazy = scanner{limits: limits, arena: &c.arena}
	c.deep = scanner{limits: limits, arena: &c.arena, deep: true}
	return c
}

func (c *checker) check(t *testing.T, text string) {
	t.Helper()
	c.arena.Reset()
	want, valid := oracle(text)
	agree := func(decoder string, got value.Value, accepted bool) {
		t.Helper()
		if accepted != valid {
			t.Fatalf("%s accepts %q: %v, want %v", decoder, text, accepted, valid)
		}
		if !valid {
			return
		}
		out, err := Append(nil, got, Style{}, limits)
		var compact bytes.Buffer
		if err != nil || !utf8.Valid(out) || stdjson.Compact(&compact, out) != nil || compact.Len() != len(out) {
			t.Fatalf("%s: %q is encoded as %q, %v", decoder, text, out, err)
		}
		if again, _ := oracle(string(out)); !value.Equal(again, want) || !value.Equal(got, want) {
			t.Fatalf("%s misreads %q as %s", decoder, text, out)
		}
	}
	got, _, err := c.lazy.document(text)
	agree("the span index", got, err == nil)
	// Reading keys one by one teaches the scanner habits, and is what they could get wrong.
	for pass := 0; pass < 2 && want.Record() != nil && valid; pass++ {
		glimpsing := scanner{limits: limits, arena: &c.arena, memory: &c.memory}
		got, _, _ = glimpsing.document(text)
		for _, f := range want.Record().Fields() {
			if member, _ := got.Get(f.Key); !value.Equal(member, f.Value) {
				t.Fatalf("%q is misread in %q", f.Key, text)
			}
		}
		agree("the selective span index", got, true)
	}
	got, _, err = (&scanner{limits: limits, arena: &c.arena, memory: &c.memory}).document(text)
	agree("the span index that knows earlier layouts", got, err == nil)
	c.memory.habits = value.Habits{}
	got, _, err = c.deep.document(text)
	agree("the eager span index", got, err == nil)
	if c.tape != nil {
		if got, ok := c.tape.decode(text, &c.deep); ok {
			agree("the tape", got, true)
			c.taped++
		}
	}
}

var corners = []string{
	``, ` `, `1`, `-`, `-0`, `01`, `[-01.5]`, `[1.]`, `[.5]`, `[1e]`, `[1E+2]`, `[1e400]`, `[1e-400]`, `[+1]`, `[1.5.2]`, `[1-2]`,
	`[9223372036854775807,9223372036854775808,18446744073709551615,18446744073709551616,-9223372036854775808,-9223372036854775809]`,
	"[true\x00junk]", `["\u,,,,"]`, "\u00a0[1]", "[1]\u2003", `["\ud800"]`, `["\udc00"]`, `["\ud800\u0041"]`, `["\ud83d\ude00"]`,
	"[\"caf\xe9\"]", "{\"\xff\":1}", `"\`, `"\u12`, `["a\\",1]`, `["\"\"\"","\\\\",2]`, `{"k":1,"k":2}`, `{"\u006b":1,"k":2}`, `{"":0}`,
	`{"a" : [ 1 , { } , [ ] ] }`, `{"a":1,}`, `[1,]`, `{"a"}`, `[1}`, `{"a":1]`, `[1][2]`, `{}{}`, "[\"\t\"]", `nul`, `[truex]`,
	strings.Repeat("[", 1024) + strings.Repeat("]", 1024), strings.Repeat("[", 1025) + strings.Repeat("]", 1025),
	"[" + strings.Repeat("9", 400) + "]", `["` + strings.Repeat("x", 9000) + `\n",1]`,
}

func randomText(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	space := func() string { return pick("", "", "", "", "", "", "", "", "", "", "", "", "", "", " ", "\r\n\t") }
	quoted := func() string {
		var s string
		for range r.IntN(4) {
			s += pick("a", "b", "key", "é", "日本", `\n`, `\"`, `\\`, `\/`, "{]", "12", strings.Repeat("long ", r.IntN(30)))
			if r.IntN(40) == 0 {
				s += pick(`\u00e9`, `\ud83d\ude00`, `\ud83d`, "\xc3")
			}
		}
		return `"` + s + `"`
	}
	kind := r.IntN(4)
	if depth == 0 || kind < 2 && depth < 4 {
		if kind%2 == 0 {
			return quoted()
		}
		return pick("null", "true", "false", "0", "-12", "1.50", "2e-3", strconv.FormatUint(r.Uint64(), 10))
	}
	parts := make([]string, r.IntN(6))
	for i := range parts {
		if parts[i] = space() + randomText(r, depth-1) + space(); kind%2 == 0 {
			parts[i] = space() + quoted() + space() + ":" + parts[i]
		}
	}
	return [...]string{"{", "["}[kind%2] + strings.Join(parts, ",") + [...]string{"}", "]"}[kind%2]
}

func TestDecodersAgreeWithEncodingJSON(t *testing.T) {
	c, r := newChecker(), rand.New(rand.NewPCG(1, 2))
	for _, text := range corners {
		c.check(t, text)
	}
	for range 3000 {
		text := []byte(randomText(r, 4))
		c.memory = memory{} // so that it learns this layout, and meets the damaged ones with it
		c.check(t, string(text))
		const noise = "\"\\{}[],:0-.e \x00\x80tu"
		text[r.IntN(len(text))] = noise[r.IntN(len(noise))]
		c.check(t, string(text))
		c.check(t, string(text[:r.IntN(len(text))]))
	}
	if c.tape != nil && c.taped < 1500 {
		t.Errorf("the tape decoder took only %d documents", c.taped)
	}
}

func TestEveryDamageToAKnownLayoutIsSeen(t *testing.T) {
	const known = `{"a":"x","quite a long key, this one":{"c":1.5, "d":{"e":"y"},"z":{}},"f":[true],"g":["h","i"],"a":null,"s":"the very end"}`
	c := newChecker()
	for i := range len(known) {
		for _, noise := range []string{"", `"`, `\`, "{", "}", "[", ",", ":", "0", " ", "\x00", "\xff", "é", `\n`, `","`} {
			c.memory = memory{}
			c.check(t, known)
			if len(c.memory.layouts.steps) == 0 {
				t.Fatal("the layout was not learned")
			}
			c.check(t, known[:i]+noise+known[i+1:])
			c.check(t, known[:i]+noise+known[i:])
			c.check(t, known[:i])
		}
	}
}

func FuzzDecodersAgree(f *testing.F) {
	const nested = `{"a":"x","b":{"c":1.5,"d":{"e":"y"}},"f":[true],"a":null}`
	f.Add(nested, nested)
	for _, text := range corners {
		f.Add(text, text)
	}
	c := newChecker()
	f.Fuzz(func(t *testing.T, earlier, text string) {
		c.memory = memory{}
		c.check(t, earlier)
		c.check(t, text)
	})
}

func TestMarksAgreeWithABytewiseScan(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for size := range 300 {
		text := make([]byte, size)
		for i := range text {
			if text[i] = 'a'; r.IntN(1+size%70) == 0 {
				text[i] = byte(r.Uint32())
			}
		}
		for _, marker := range []func([]byte, string){mark, markPortably} {
			marks := make([]byte, vector.MarksSize(size))
			marker(marks, string(text))
			for i, want := size, size; i >= 0; i-- {
				if i < size && (text[i] < ' ' || text[i] > 0x7f || text[i] == '"' || text[i] == '\\') {
					want = i
				}
				if got, scanned := vector.MarksIn(marks).Next(i), nextSpecial(string(text), i); got != want || scanned != want || nextSpecialPortably(string(text), i) != want {
					t.Fatalf("from %d in %q: mark at %d and %d, want %d", i, text, got, scanned, want)
				}
			}
		}
	}
}

func TestEditsSplice(t *testing.T) {
	set := func(r *value.Record) { r.Set("k", value.Int(3)) }
	for _, c := range []struct {
		in   string
		edit func(*value.Record)
		want string
	}{
		{`{"a":9007199254740993,"b":18446744073709551615,"c":1.50,"d":-0}`, set, `{"a":9007199254740993,"b":18446744073709551615,"c":1.50,"d":-0,"k":3}`},
		{`{"k":1,"k":2}`, set, `{"k":3}`},
		{`{"k":1,"a":"\u00e9","k":2}`, func(r *value.Record) { r.Delete("k") }, `{"a":"\u00e9"}`},
		{`{"a":1,"k":2,"b":[1, 2.0],"c":{"x": 1e0}}`, set, `{"a":1,"k":3,"b":[1,2.0],"c":{"x":1e0}}`},
		{"{\"m\":\"caf\xe9 open\"}\r", set, `{"m":"caf� open","k":3}`},
		{`{"a":{"b":1,"c":2},"z":0}`, func(r *value.Record) { inner, _ := r.OwnField("a"); set(inner.Record()) }, `{"a":{"b":1,"c":2,"k":3},"z":0}`},
	} {
		var arena value.Arena
		v, err := Parse(c.in, &arena, limits)
		if err != nil {
			t.Fatal(err)
		}
		r := v.Record().Own(&arena)
		c.edit(r)
		if got, _ := Append(nil, r.Value(), Style{}, limits); string(got) != c.want {
			t.Errorf("%s became %s, want %s", c.in, got, c.want)
		}
	}
}

// TestEditsDoNotDependOnHabits edits each document as a decoder that has seen many like it leaves
// it, and as a fresh one does.
func TestEditsDoNotDependOnHabits(t *testing.T) {
	keys := []string{"a", "b", "id", "level", "msg", "k1", "k2", "new"}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 9))
		members := make([]string, 1+r.IntN(7))
		for i := range members {
			members[i] = `"` + keys[r.IntN(len(keys)-1)] + `":` + [...]string{`1.50`, `"x\ny"`, `{"a":[1]}`, `"a plain string"`}[r.IntN(4)]
		}
		text, plan := []byte("{"+strings.Join(members, ",")+"}"), r.Uint64()
		var constants []value.Key
		for _, key := range keys {
			constants = append(constants, value.NewKey(key))
		}
		edit := func(v value.Value, arena *value.Arena, round int) string {
			r := rand.New(rand.NewPCG(plan, uint64(round/4)))
			original, record, read := v, v.Record(), arena.NewArray(0)
			for range 4 {
				if r.IntN(3) == 0 {
					original = record.Value().Share()
				}
				switch record = record.Own(arena); r.IntN(11) {
				case 0, 1, 2:
					record.Set(keys[r.IntN(len(keys))], value.Int(7))
				case 3, 4:
					record.Delete(keys[r.IntN(len(keys))])
				case 5:
					if inner, _ := record.OwnField(keys[r.IntN(len(keys))]); inner.Record() != nil {
						inner.Record().Delete("a")
					}
				case 6:
					record = value.Keep(record.Value()).Record()
				case 7, 8:
					found, _ := record.Find(&constants[r.IntN(len(keys))])
					read.Append(found)
				case 9:
					taken, _ := record.Take(&constants[r.IntN(len(keys))])
					read.Append(taken)
				}
			}
			out, _ := Append(nil, arena.ArrayOf(record.Value(), original, read.Value()), Style{}, limits)
			reread, _ := oracle(string(out))
			out, _ = Append(nil, reread, Style{}, limits)
			return string(out)
		}
		in, used := codec.Input{Arena: new(value.Arena)}, Styled(Style{}, limits).NewDecoder(codec.Demand{})
		for round := range 12 {
			in.Arena.Reset()
			habitual, _ := used.Decode(text, &in)
			fresh, _ := Parse(string(text), in.Arena, limits)
			if got, want := edit(habitual, in.Arena, round), edit(fresh, in.Arena, round); got != want {
				t.Fatalf("%s, round %d: got %s, want %s", text, round, got, want)
			}
		}
	}
}

func TestRepairsAreCounted(t *testing.T) {
	in := codec.Input{Arena: new(value.Arena)}
	d := Styled(Style{}, limits).NewDecoder(codec.Demand{})
	for _, text := range []string{"\"caf\xe9\"", `"café"`} {
		if _, err := d.Decode([]byte(text), &in); err != nil || in.Repaired != 1 {
			t.Errorf("after %q: %d repairs, %v", text, in.Repaired, err)
		}
	}
}

func TestErrorsNameCauseAndPlace(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1 "b"}`:                "invalid JSON at byte 8: expected `,` or `}`, found '\"'",
		`{"a":"x`:                    "invalid JSON at byte 8: expected the rest of the string, found the end",
		strings.Repeat("[", 500_000): "the nesting is deeper than 1024 levels (--recursion-limit)",
	} {
		if _, err := Parse(text, nil, limits); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStyles(t *testing.T) {
	v, _ := Parse(`{"b":[{"z":1,"y":{}}],"a":[]}`, nil, limits)
	if got, _ := Append(nil, v, Style{Sorted: true}, limits); string(got) != `{"a":[],"b":[{"y":{},"z":1}]}` {
		t.Errorf("sorted: %s", got)
	}
	var want bytes.Buffer
	_ = stdjson.Indent(&want, []byte(`{"b":[{"z":1,"y":{}}],"a":[]}`), "", "  ")
	if got, _ := Append(nil, v, Style{Pretty: true}, limits); string(got) != want.String() {
		t.Errorf("pretty: %s", got)
	}
}

func TestFloatsStayFloats(t *testing.T) {
	for f, want := range map[float64]string{1: "1.0", -0.25: "-0.25", 1e21: "1e21", 1.5e-7: "1.5e-7", 1e-300: "1e-300", 1e15: "1000000000000000.0"} {
		if got := AppendFloat(nil, f); string(got) != want {
			t.Errorf("%v is written %s, want %s", f, got, want)
		}
	}
	if _, err := Append(nil, value.Float(math.NaN()), Style{}, limits); !errors.Is(err, errNotFinite) {
		t.Errorf("NaN: %v", err)
	}
}

func TestEncodingRefusesAValueThatDoubles(t *testing.T) {
	var arena value.Arena
	v := value.Int(1)
	for range 200 {
		v = arena.ArrayOf(v, v)
	}
	small := limits
	small.Event = 1 << 16
	if _, err := Append(nil, v, Style{}, small); err == nil || !strings.Contains(err.Error(), codec.EventSetting) {
		t.Errorf("got %v", err)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	line := []byte(fmt.Sprintf(`{"a":"x\ny","b":{"c":[1,2.5]},"d":"%s"}`, strings.Repeat("é", 100)))
	f, in := Styled(Style{}, limits), codec.Input{Arena: new(value.Arena)}
	d, e, out := f.NewDecoder(codec.Demand{}), f.NewEncoder(), []byte(nil)
	if n := testing.AllocsPerRun(100, func() {
		in.Arena.Reset()
		v, _ := d.Decode(line, &in)
		inner, _ := v.Record().Own(in.Arena).OwnField("b")
		inner.Record().Set("e", value.String("\t"))
		out, _ = e.Encode(out[:0], v)
	}); n != 0 {
		t.Errorf("%v allocations an event", n)
	}
}

func TestIsPlainASCIISeesEveryByteEverywhere(t *testing.T) {
	for _, size := range []int{1, 2, 7, 8, 9, 17, 31, 32, 33, 70} {
		for at := range size {
			for c := range 256 {
				b := []byte(strings.Repeat(" !#]", 18)[:size])
				b[at] = byte(c)
				if want := c >= ' ' && c < 0x80 && c != '"' && c != '\\'; IsPlainASCII(string(b)) != want {
					t.Fatalf("IsPlainASCII(%q) is not %v", b, want)
				}
			}
		}
	}
}
