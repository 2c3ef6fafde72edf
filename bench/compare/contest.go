package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"temblor/bench/scenario"
)

// side is one party to a contest. Without run, it is absent.
type side struct {
	name string
	run  func(context.Context) (scenario.Result, error)
}

type contest struct {
	name         string
	goal         float64
	ours, theirs side
}

// outcome is a contest's median runs. theirs is zero if that side was absent.
type outcome struct {
	contest
	our, their scenario.Result
}

func (o outcome) opposed() bool { return o.their.Events > 0 }

func (o outcome) ratio() float64 { return o.our.PerCPUSecond() / o.their.PerCPUSecond() }

func (c *comparison) side(s scenario.Scenario, p scenario.Program) side {
	if p == "" {
		return side{name: "none"}
	}
	return c.sideWith(string(p), s, p, *c.binaries[p])
}

func (c *comparison) sideWith(name string, s scenario.Scenario, p scenario.Program, binary string) side {
	if binary == "" {
		return side{name: name + " (not given)"}
	}
	return side{name, func(ctx context.Context) (scenario.Result, error) { return s.Run(ctx, p, binary, c.load) }}
}

func (c *comparison) againstPeers(scenarios ...scenario.Scenario) (contests []contest) {
	for _, s := range scenarios {
		contests = append(contests, contest{s.Name, s.Goal, c.side(s, scenario.Temblor), c.side(s, s.Peer)})
	}
	return contests
}

func byCPU(r scenario.Result) time.Duration { return r.CPU }

// hold alternates the sides, so that a change in the machine's speed hits both. It gives the median run of
// each by a cost, with the highest peak.
func (c *comparison) hold(ctx context.Context, k contest, cost func(scenario.Result) time.Duration) (outcome, bool) {
	var all [2][]scenario.Result
	for range c.runs {
		for i, s := range []side{k.ours, k.theirs} {
			if s.run == nil {
				continue
			}
			r, err := s.run(ctx)
			if c.failed(err) {
				return outcome{}, false
			}
			all[i] = append(all[i], r)
		}
	}
	return outcome{k, median(all[0], cost), median(all[1], cost)}, true
}

func median(runs []scenario.Result, cost func(scenario.Result) time.Duration) (middle scenario.Result) {
	if len(runs) == 0 {
		return middle
	}
	slices.SortFunc(runs, func(a, b scenario.Result) int { return cmp.Compare(cost(a), cost(b)) })
	middle = runs[len(runs)/2]
	for _, r := range runs {
		middle.Peak = max(middle.Peak, r.Peak)
	}
	return middle
}

// ratios holds the wanted contests, and prints them as a table.
func (c *comparison) ratios(ctx context.Context, title string, contests []contest) (outcomes []outcome) {
	row := c.table(title, "Scenario", "Temblor, events/CPU-s", "Peak MiB", "Against", "Events/CPU-s", "Peak MiB", "Ratio", "Goal")
	for _, k := range contests {
		if !c.wants(ctx, k.name) {
			continue
		}
		o, ok := c.hold(ctx, k, byCPU)
		switch {
		case !ok:
		case o.opposed():
			row(k.name, speed(o.our), mebibytes(o.our.Peak), k.theirs.name, speed(o.their), mebibytes(o.their.Peak), times(o.ratio()), goal(o.ratio(), k.goal))
			outcomes = append(outcomes, o)
		default:
			row(k.name, speed(o.our), mebibytes(o.our.Peak), k.theirs.name, "", "", "", "")
		}
	}
	return outcomes
}

func speed(r scenario.Result) string {
	thousands := r.PerCPUSecond() / 1000
	if thousands < 100 {
		return fmt.Sprintf("%.1fk", thousands)
	}
	return fmt.Sprintf("%.0fk", thousands)
}

func mebibytes(bytes int) string { return fmt.Sprint(bytes >> 20) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func times(ratio float64) string {
	if ratio < 2 {
		return fmt.Sprintf("%.2fx", ratio)
	}
	return fmt.Sprintf("%.1fx", ratio)
}

func goal(ratio, wanted float64) string {
	if ratio < wanted {
		return fmt.Sprintf("%gx, missed", wanted)
	}
	return fmt.Sprintf("%gx", wanted)
}
