package aggregate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"temblor/codec/value"
	"temblor/pipeline/aggregate"
)

// over splits the samples among rows at random, merges those, and returns the function's result.
func over(t *testing.T, name string, samples []float64, random *rand.Rand) value.Value {
	t.Helper()
	function, found := aggregate.Lookup(name)
	call, err := function.Call(value.Null())
	if !found || err != nil {
		t.Fatal(name, found, err)
	}
	table := aggregate.NewTable([]aggregate.Call{call})
	total := table.New()
	for len(samples) > 0 {
		part, n := table.New(), min(len(samples), random.IntN(600))
		for _, sample := range samples[:n] {
			if err := call.Accept(value.Float(sample)); err != nil {
				t.Fatal(err)
			}
			table.Add(part, []value.Value{value.Float(sample)})
		}
		table.Merge(total, part)
		table.Free(part)
		samples = samples[n:]
	}
	results := make([]value.Value, 1)
	table.Results(nil, total, results)
	return results[0]
}

func TestMergedRowsAgreeWithArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		offset := math.Pow10(3 + random.IntN(9))
		samples := make([]float64, 2+random.IntN(1<<random.IntN(12)))
		var sum, squares float64
		for i := range samples {
			samples[i] = offset + math.Floor(random.ExpFloat64()*1e4)
			sum += samples[i]
		}
		n, sorted := float64(len(samples)), slices.Sorted(slices.Values(samples))
		for _, sample := range samples {
			squares += (sample - sum/n) * (sample - sum/n)
		}
		for _, c := range []struct {
			name      string
			path      []string
			want, off float64
		}{
			{"stats::count", nil, n, 0},
			{"stats::sum", nil, sum, 0},
			{"stats::mean", nil, sum / n, 0},
			{"stats::min", nil, sorted[0], 0},
			{"stats::max", nil, sorted[len(sorted)-1], 0},
			{"stats::var", nil, squares / (n - 1), 1e-9},
			{"stats::stdev", nil, math.Sqrt(squares / (n - 1)), 1e-9},
			{"win::first", nil, samples[0], 0},
			{"win::last", nil, samples[len(samples)-1], 0},
			{"stats::hdr", []string{"count"}, n, 0},
			{"stats::hdr", []string{"mean"}, sum / n, 0.01},
			{"stats::hdr", []string{"max"}, sorted[len(sorted)-1], 0.01},
			{"stats::hdr", []string{"percentiles", "0.9"}, sorted[int(math.Ceil(0.9*n))-1], 0.01},
			{"stats::dds", []string{"count"}, n, 0},
			{"stats::dds", []string{"sum"}, sum, 0},
			{"stats::dds", []string{"min"}, sorted[0], 0},
			{"stats::dds", []string{"percentiles", "0.9"}, sorted[int(0.9*(n-1))], 0.011},
		} {
			got, _ := over(t, "aggr::"+c.name, samples, random).Get(c.path...)
			if math.Abs(got.Float()-c.want) > c.off*c.want {
				t.Errorf("%s %v of %v samples: got %v, want %v", c.name, c.path, n, got.Float(), c.want)
			}
		}
		items := over(t, "aggr::win::collect_flattened", samples, random).Array().Items()
		if !slices.EqualFunc(items, samples, func(v value.Value, f float64) bool { return v.Float() == f }) {
			t.Errorf("collected %d values out of order", len(samples))
		}
	}
}

func TestSketchesTakeTheirWholeRange(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, samples := range map[string][]float64{
		"aggr::stats::hdr": {0, 4e18, 4e18, 4e18},
		"aggr::stats::dds": {-1e300, 0.00123, 0.00123, 1e300},
	} {
		result := over(t, name, samples, random)
		median, _ := result.Get("percentiles", "0.5")
		if want := samples[1]; math.Abs(median.Float()-want) > 0.02*want {
			t.Errorf("%s: the median is %v, want %v", name, median.Float(), want)
		}
	}
}
