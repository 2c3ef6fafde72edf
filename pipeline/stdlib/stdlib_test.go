package stdlib_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/stdlib"
)

var update = flag.Bool("update", false, "rewrite docs/stdlib.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/stdlib.md"
	if *update {
		if err := os.WriteFile(path, []byte(stdlib.Reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(path); err != nil || string(page) != stdlib.Reference() {
		t.Fatalf("docs/stdlib.md is stale (%v); run go test ./pipeline/stdlib -update", err)
	}
}

func newContext(arena *value.Arena) *event.Context {
	origin := &event.Origin{Scheme: "tcp", Host: "192.0.2.1", Port: 514, Path: []string{"a", "b"}}
	return &event.Context{Arena: arena, Limits: codec.DefaultLimits(), IngestNS: 7, Instance: "edge", Origin: origin}
}

func function(t *testing.T, name string) stdlib.Function {
	t.Helper()
	cut := strings.LastIndex(name, "::")
	for _, prefix := range []string{"std::", "tremor::", "cncf::"} {
		if m, found := stdlib.Lookup(prefix + name[:cut]); found {
			for _, f := range m.Functions {
				if f.Name == name[cut+2:] {
					return f
				}
			}
		}
	}
	t.Fatalf("no function %s", name)
	return stdlib.Function{}
}

func callOf(t *testing.T, f stdlib.Function, arity int) stdlib.Call {
	t.Helper()
	if f.Prepare == nil {
		return f.Call
	}
	call, err := f.Prepare(make([]*value.Value, arity))
	if err != nil {
		t.Fatal(err)
	}
	return call
}

// arguments reads a list of JSON values, in which a string that starts with "b:" is a binary in Latin-1.
func arguments(t *testing.T, list string) (args []value.Value) {
	t.Helper()
	array, err := json.Parse("["+list+"]", nil, codec.DefaultLimits())
	if err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	for _, arg := range array.Array().Items() {
		if text, isBinary := strings.CutPrefix(arg.Str(), "b:"); isBinary {
			var data []byte
			for _, r := range text {
				data = append(data, byte(r))
			}
			arg = value.Bytes(data)
		}
		args = append(args, value.Freeze(arg))
	}
	return args
}

func show(v value.Value, err error) string {
	text, _ := json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	if err != nil {
		return "error: " + err.Error()
	}
	return string(text)
}

// Each line of calls.txt is `function(arguments) => result`, or `=> error: part of the message`.
// A call marked `*` may allocate; no other that succeeds may.
func TestCalls(t *testing.T) {
	data, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		expression, want, _ := strings.Cut(strings.TrimSpace(line), ") => ")
		expression, mayAllocate := strings.CutPrefix(expression, "*")
		name, list, _ := strings.Cut(expression, "(")
		args := arguments(t, list)
		call, ctx := callOf(t, function(t, name), len(args)), newContext(new(value.Arena))
		message, fails := strings.CutPrefix(want, "error: ")
		for _, got := range []string{show(call(newContext(nil), args)), show(call(ctx, args))} {
			if got != want && (!fails || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, message)) {
				t.Errorf("%s) = %s, want %s", expression, got, want)
			}
		}
		run := func() {
			ctx.Arena.Reset()
			_, _ = call(ctx, args)
		}
		if !fails && !mayAllocate && testing.AllocsPerRun(10, run) > 0 {
			t.Errorf("%s) allocates", expression)
		}
	}
}

func TestAnyArgumentsGiveAResultOrAnError(t *testing.T) {
	pool := append(arguments(t, `null, true, 0, 1, -1, 3, 9223372036854775807, -9223372036854775808, 18446744073709551615, 0.5, -1e308,
		"", "é", "a{}b", "%", "%+", "$", "(?<x>.)", "${x}$1", "UTC", "+01:00", "b:ÿ", [], [1, "a"], [["k", 1]], [[[]], null], {},
		{"a": "b"}, {"timestamp": -1, "tz": 5}`), value.Float(math.NaN()), value.Float(math.Inf(1)))
	before, rng := show(new(value.Arena).ArrayOf(pool...), nil), rand.New(rand.NewPCG(7, 8))
	ctx := newContext(new(value.Arena))
	for _, path := range stdlib.Paths() {
		m, _ := stdlib.Lookup(path)
		for _, f := range m.Functions {
			call := callOf(t, f, len(f.Params))
			for range 1 + 3000*min(len(f.Params), 1) + 300 {
				args := make([]value.Value, len(f.Params))
				if f.Variadic {
					args = append(args, make([]value.Value, rng.IntN(4))...)
				}
				for i := range args {
					args[i] = pool[rng.IntN(len(pool))]
				}
				if v, err := call(ctx, args); err == nil && v.Kind() == value.KindString && !utf8.ValidString(v.Str()) {
					t.Fatalf("%s::%s gives %q", path, f.Name, v.Str())
				}
				ctx.Arena.Reset()
			}
		}
	}
	if after := show(new(value.Arena).ArrayOf(pool...), nil); after != before {
		t.Errorf("the arguments became %s", after)
	}
}

func TestLargeResultsAreRefused(t *testing.T) {
	doubling := new(value.Arena).ArrayOf()
	for range 60 {
		doubling = new(value.Arena).ArrayOf(doubling, doubling)
	}
	long, empty := value.String(strings.Repeat("x", 50_000)), value.String("")
	for name, args := range map[string][]value.Value{
		"array::flatten":     {doubling},
		"array::join":        {arguments(t, "["+strings.Repeat("0,", 99)+"0]")[0], long},
		"binary::into_bytes": {value.Bytes(long.Bytes())},
		"random::string":     {value.Int(1e12)},
		"range::range":       {value.Int(0), value.Int(1e12)},
		"re::replace_all":    {empty, long, long},
		"re::split":          {empty, long},
		"string::replace":    {long, empty, long},
		"string::split":      {long, empty},
	} {
		ctx := newContext(new(value.Arena))
		ctx.Limits.Memory = 1 << 20
		var limit *codec.LimitError
		if _, err := callOf(t, function(t, name), len(args))(ctx, args); !errors.As(err, &limit) || limit.Setting != codec.MemorySetting {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadConstantsAreFoundEarly(t *testing.T) {
	bad := value.String("(%Q")
	for _, name := range []string{"re::split", "datetime::parse", "datetime::format", "datetime::with_timezone"} {
		if _, err := function(t, name).Prepare([]*value.Value{&bad, &bad}); err == nil {
			t.Errorf("%s accepts %s", name, bad.Str())
		}
	}
}

func TestVaryingPatternsOutliveTheirEvents(t *testing.T) {
	call, ctx := callOf(t, function(t, "re::is_match"), 2), newContext(new(value.Arena))
	for i := range 3000 {
		pattern := ctx.Arena.Copy(fmt.Sprintf("^%d$", i%700))
		if got := show(call(ctx, []value.Value{value.String(pattern), value.String("12")})); got != fmt.Sprint(i%700 == 12) {
			t.Fatalf("%s gives %s", pattern, got)
		}
		ctx.Arena.Reset()
	}
}

func TestAddingASlotMovesKeysOnlyIntoIt(t *testing.T) {
	call, moved := function(t, "chash::jump").Call, 0
	for i := range 5000 {
		key := value.String(strings.Repeat("k", i%20) + fmt.Sprint(i))
		before, _ := call(nil, []value.Value{key, value.Int(9)})
		if after, _ := call(nil, []value.Value{key, value.Int(10)}); after.Int() == 9 {
			moved++
		} else if after != before {
			t.Fatalf("%s moved from %d to %d", key.Str(), before.Int(), after.Int())
		}
	}
	if moved < 400 || moved > 600 {
		t.Errorf("%d of 5000 keys moved", moved)
	}
}

func TestModulesAreWellFormed(t *testing.T) {
	for _, path := range stdlib.Paths() {
		if cut := strings.LastIndex(path, "::"); cut > 0 {
			if _, found := stdlib.Lookup(path[:cut]); !found {
				t.Errorf("%s has no parent", path)
			}
		}
	}
	zones, _ := stdlib.Lookup("std::datetime::timezones")
	call := callOf(t, function(t, "datetime::with_timezone"), 2)
	for _, zone := range zones.Constants {
		if _, err := call(newContext(nil), []value.Value{value.Int(0), zone.Value}); err != nil {
			t.Errorf("%s: %v", zone.Name, err)
		}
	}
}

func TestAssertAgreesWithEqualityOnInfinity(t *testing.T) {
	infinity := value.Float(math.Inf(1))
	got := show(function(t, "test::assert").Call(newContext(nil), []value.Value{value.Null(), infinity, infinity}))
	if got != "true" {
		t.Fatal(got)
	}
}
