package main

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/perf/benchmath"
)

const (
	// tolerance is the slowdown that passes.
	tolerance = 0.05
	// allocationTolerance lets what is allocated once a batch vary with the size of batches.
	allocationTolerance = 0.02
)

// samples are a benchmark's costs per event, one from each run.
type samples struct{ cpu, allocations []float64 }

// change compares medians, by the test that benchstat uses.
type change struct {
	base, head, p float64
	significant   bool
}

func compare(base, head []float64) change {
	sample := func(values []float64) *benchmath.Sample {
		return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	}
	median := func(s *benchmath.Sample) float64 { return benchmath.AssumeNothing.Summary(s, 0.95).Center }
	before, after := sample(base), sample(head)
	test := benchmath.AssumeNothing.Compare(before, after)
	return change{median(before), median(after), test.P, test.P < test.Alpha}
}

type verdict struct {
	cpu, allocations change
	// fault is "" if the benchmark passes.
	fault string
}

func judge(base, head samples) verdict {
	v := verdict{cpu: compare(base.cpu, head.cpu), allocations: compare(base.allocations, head.allocations)}
	switch {
	case v.allocations.significant && v.allocations.head > v.allocations.base+allocationTolerance:
		v.fault = "allocates more"
	case v.cpu.significant && v.cpu.head > v.cpu.base*(1+tolerance):
		v.fault = "slower"
	}
	return v
}

// confirm measures a benchmark, and a suspect twice more, afresh and at greater length. Noise seldom
// strikes the same side three times.
func confirm(runs int, measure func(runs int) (base, head samples, err error)) (v verdict, err error) {
	for _, n := range []int{runs, runs * 3 / 2, runs * 2} {
		base, head, err := measure(n)
		if err != nil {
			return v, err
		}
		if v = judge(base, head); v.fault == "" {
			break
		}
	}
	return v, nil
}

// review gives print a table's row for each benchmark, and returns the faults.
func review(base, head []string, examine func(name string) (verdict, error), print func(row string)) (faults []string, err error) {
	if len(base) == 0 {
		return nil, errors.New("the base has none of the hot-path benchmarks")
	}
	for _, name := range base {
		if !slices.Contains(head, name) {
			print(fmt.Sprintf("| %s | | | | | | | vanished |", name))
			faults = append(faults, name+": vanished")
			continue
		}
		v, err := examine(name)
		if err != nil {
			return nil, err
		}
		word := "ok"
		if v.fault != "" {
			word, faults = v.fault, append(faults, name+": "+v.fault)
		}
		print(fmt.Sprintf("| %s | %.0f | %.0f | %+.1f%% | %.3f | %.3f | %.3f | %s |",
			name, v.cpu.base, v.cpu.head, 100*(v.cpu.head/v.cpu.base-1), v.cpu.p, v.allocations.base, v.allocations.head, word))
	}
	for _, name := range head {
		if !slices.Contains(base, name) {
			print(fmt.Sprintf("| %s | | | | | | | new |", name))
		}
	}
	return faults, nil
}

const heading = "| Benchmark | Base, CPU ns/event | Head | Change | p | Base, allocations/event | Head | Verdict |\n|---|--:|--:|--:|--:|--:|--:|---|"
