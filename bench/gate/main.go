// Command gate fails if the hot paths of one version are slower than another's, or allocate more.
//
// It compiles the benchmarks of package bench in both, runs each in alternation, and compares their CPU
// time per event with benchstat's statistics. A suspect is measured again before it counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const hotPaths = "^BenchmarkQuery$/^(json-filter|json-reshape|influx-relay|access-regex|syslog|classifier|dissect|grok|mean-1000)$" +
	"|^BenchmarkCodec$/^(to-msgpack|from-statsd)$|^BenchmarkSocket$/^json-reshape$"

// leastRuns is the fewest with which a difference can be significant.
const leastRuns = 4

type gate struct {
	base, head, pattern string
	folders             bool
	runs                int
	length              time.Duration
}

func main() {
	var g gate
	flag.StringVar(&g.base, "base", "", "the commit to compare with (default the last tag before HEAD)")
	flag.StringVar(&g.head, "head", "HEAD", "the commit to judge")
	flag.BoolVar(&g.folders, "folders", false, "take -base and -head as folders, not commits")
	flag.StringVar(&g.pattern, "bench", hotPaths, "the benchmarks, as go test takes them")
	flag.IntVar(&g.runs, "runs", 20, "runs of each benchmark on each side")
	flag.DurationVar(&g.length, "benchtime", 30*time.Millisecond, "the length of a run")
	flag.Parse()
	if err := g.run(); err != nil {
		fmt.Fprintln(os.Stderr, "gate:", err)
		os.Exit(1)
	}
}

func (g gate) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case g.runs < leastRuns:
		return fmt.Errorf("-runs must be %d or more", leastRuns)
	case g.folders && (g.base == "" || g.head == "HEAD"):
		return errors.New("-folders needs both -base and -head")
	case g.base == "":
		if g.base, err = lastRelease(ctx, "."); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "gate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Printf("Comparing %s with %s.\n\n", g.head, g.base)
	var (
		suites [2]suite
		names  [2][]string
	)
	for i, source := range []string{g.base, g.head} {
		if suites[i], err = build(ctx, source, filepath.Join(dir, fmt.Sprint(i)), g.folders); err != nil {
			return err
		}
		if names[i], err = suites[i].names(ctx, g.pattern); err != nil {
			return err
		}
	}
	fmt.Println(heading)
	faults, err := review(names[0], names[1], func(name string) (verdict, error) {
		return confirm(g.runs, func(runs int) (base, head samples, err error) { return alternate(ctx, suites, name, runs, g.length) })
	}, func(row string) { fmt.Println(row) })
	if err != nil {
		return err
	}
	if len(faults) > 0 {
		return errors.New("failed:\n  " + strings.Join(faults, "\n  "))
	}
	fmt.Println("\nThe gate passed.")
	return nil
}
