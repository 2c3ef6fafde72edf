package main

import (
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// noisy returns samples whose CPU time is spread about cpu by the given share.
func noisy(r *rand.Rand, runs int, cpu, spread, allocations float64) (s samples) {
	for range runs {
		s.cpu, s.allocations = append(s.cpu, cpu*math.Exp(spread*r.NormFloat64())), append(s.allocations, allocations)
	}
	return s
}

func TestJudge(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		runs             int
		cpu, allocations float64
		want             string
	}{
		"unchanged":                  {20, 100, 0, ""},
		"faster":                     {20, 50, 0, ""},
		"slower within tolerance":    {20, 104, 0, ""},
		"slower":                     {20, 107, 0, "slower"},
		"too few runs to tell":       {2, 150, 0, ""},
		"allocation, though faster":  {20, 50, 1, "allocates more"},
		"allocation in a rare event": {20, 100, 0.05, "allocates more"},
		"allocation once a batch":    {20, 100, 0.004, ""},
	} {
		if v := judge(noisy(r, c.runs, 100, 0.005, 0), noisy(r, c.runs, c.cpu, 0.005, c.allocations)); v.fault != c.want {
			t.Errorf("%s: got %+v, want %q", name, v, c.want)
		}
	}
}

func TestConfirmTellsNoiseFromSlowdown(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for cpu, want := range map[float64]string{100: "", 125: "slower"} {
		for range 200 {
			v, err := confirm(20, func(runs int) (base, head samples, err error) {
				return noisy(r, runs, 100, 0.1, 0), noisy(r, runs, cpu, 0.1, 0), nil
			})
			if err != nil || v.fault != want {
				t.Fatalf("at %v: got %+v, %v", cpu, v, err)
			}
		}
	}
}

func TestASuspectMustFailEveryTime(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for bad, want := range []string{"", "", "", "slower"} {
		v, _ := confirm(20, func(runs int) (base, head samples, err error) {
			cpu := 100.0
			if bad--; bad >= 0 {
				cpu = 200
			}
			return noisy(r, runs, 100, 0.01, 0), noisy(r, runs, cpu, 0.01, 0), nil
		})
		if v.fault != want {
			t.Errorf("got %q, want %q", v.fault, want)
		}
	}
}

func TestReview(t *testing.T) {
	examine := func(name string) (verdict, error) {
		return verdict{fault: map[string]string{"slow": "slower"}[name]}, nil
	}
	rows := 0
	faults, err := review([]string{"same", "gone", "slow"}, []string{"same", "slow", "new"}, examine, func(string) { rows++ })
	if err != nil || rows != 4 || !slices.Equal(faults, []string{"gone: vanished", "slow: slower"}) {
		t.Errorf("got %d rows, %q, %v", rows, faults, err)
	}
	if _, err := review(nil, []string{"new"}, examine, func(string) {}); err == nil {
		t.Error("a base without benchmarks passed")
	}
}

func TestParse(t *testing.T) {
	got, err := parse([]byte("goos: linux\nBenchmarkQuery/grok \t 9\t 500 ns/op\t 0.5 allocs/event\t 250 cpu-ns/event\nPASS\n"))
	if err != nil || len(got) != 1 || got[0].name != "Query/grok" || math.Round(got[0].cpu) != 250 || got[0].allocations != 0.5 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parse([]byte("BenchmarkOther 9 500 ns/op\n")); err == nil {
		t.Error("a benchmark without costs per event was taken")
	}
}

func TestLastReleaseIsBeforeHead(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir := t.TempDir()
	release := func(tag string) {
		for _, words := range []string{"init", "commit --allow-empty -m " + tag, "tag " + tag} {
			line := strings.Fields("git -c user.name=test -c user.email=test@example.org " + words)
			if _, err := command(t.Context(), dir, []string{"GIT_CONFIG_GLOBAL=/dev/null"}, line...); err != nil {
				t.Fatal(err)
			}
		}
	}
	release("v1")
	if _, err := lastRelease(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "BASE=") {
		t.Errorf("with no earlier tag, got %v", err)
	}
	release("v2")
	if tag, err := lastRelease(t.Context(), dir); tag != "v1" {
		t.Errorf("got %q, %v", tag, err)
	}
}
