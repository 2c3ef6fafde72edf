// Command compare runs the speed scenarios through Temblor and its peers, and prints the ratios.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"

	"temblor/bench/scenario"
)

type comparison struct {
	binaries map[scenario.Program]*string
	load     scenario.Load
	runs     int
}

func main() {
	c := comparison{binaries: map[scenario.Program]*string{
		scenario.Temblor:   flag.String("temblor", "bin/temblor", "Temblor's binary"),
		scenario.FluentBit: flag.String("fluent-bit", "", "Fluent Bit's binary"),
		scenario.Telegraf:  flag.String("telegraf", "", "Telegraf's binary"),
	}}
	only := flag.String("only", "", "a regular expression that picks scenarios")
	flag.IntVar(&c.load.Distinct, "distinct", 20_000, "distinct input lines")
	flag.IntVar(&c.load.Rounds, "rounds", 50, "how often they are sent")
	flag.Uint64Var(&c.load.Seed, "seed", 1, "the generator's seed")
	flag.IntVar(&c.runs, "runs", 3, "runs of each program, of which the median counts")
	flag.Parse()
	if err := c.print(*only); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func (c comparison) print(only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Println("| Scenario | Temblor, events/CPU-s | Peak MiB | Peer | Peer, events/CPU-s | Peak MiB | Ratio | Goal |")
	fmt.Println("|---|--:|--:|---|--:|--:|--:|--:|")
	for _, s := range scenario.All() {
		if !wanted.MatchString(s.Name) {
			continue
		}
		results, err := c.measure(ctx, s)
		if err != nil {
			return err
		}
		ours, theirs := results[scenario.Temblor], "not given | | |"
		if peer, ran := results[s.Peer]; ran {
			theirs = fmt.Sprintf("%s | %.1fx |", figures(peer), ours.PerCPUSecond()/peer.PerCPUSecond())
		}
		fmt.Printf("| %s | %s | %s | %s %gx |\n", s.Name, figures(ours), s.Peer, theirs, s.Goal)
	}
	return nil
}

func figures(r scenario.Result) string {
	return fmt.Sprintf("%.0fk | %d", r.PerCPUSecond()/1000, r.Peak>>20)
}

// measure alternates the programs, so that a change in the machine's speed hits both. It returns
// the median run of each, with the highest peak.
func (c comparison) measure(ctx context.Context, s scenario.Scenario) (map[scenario.Program]scenario.Result, error) {
	all := map[scenario.Program][]scenario.Result{}
	for range c.runs {
		for _, p := range []scenario.Program{scenario.Temblor, s.Peer} {
			if *c.binaries[p] == "" {
				continue
			}
			r, err := s.Run(ctx, p, *c.binaries[p], c.load)
			if err != nil {
				return nil, err
			}
			all[p] = append(all[p], r)
		}
	}
	medians := map[scenario.Program]scenario.Result{}
	for p, runs := range all {
		slices.SortFunc(runs, func(a, b scenario.Result) int { return cmp.Compare(a.CPU, b.CPU) })
		median := runs[len(runs)/2]
		for _, r := range runs {
			median.Peak = max(median.Peak, r.Peak)
		}
		medians[p] = median
	}
	return medians, nil
}
