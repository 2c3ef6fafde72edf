// Command compare measures Temblor, beside its peers where they can do the job, and prints Markdown tables.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"temblor/bench/scenario"
)

type comparison struct {
	binaries map[scenario.Program]*string
	portable string
	chart    string
	logs     []string
	load     scenario.Load
	budget   time.Duration
	runs     int
	rows     *regexp.Regexp
	// printed counts the rows, and failures holds why some are missing.
	printed  int
	failures []error
}

type group struct {
	name  string
	print func(c *comparison, ctx context.Context)
}

func groups() []group {
	return []group{
		{"headline", (*comparison).headline}, {"workloads", (*comparison).workloads}, {"shapes", (*comparison).shapes},
		{"transports", (*comparison).transports}, {"trickle", (*comparison).trickle}, {"scaling", (*comparison).scaling},
		{"survey", (*comparison).survey},
	}
}

const onlyUsage = "GROUPS or GROUPS/ROWS, both regular expressions, or ROWS alone for the first two groups.\n" +
	"The groups are headline (the default), workloads, shapes, transports, trickle, scaling and survey; or all"

func main() {
	c := &comparison{binaries: map[scenario.Program]*string{
		scenario.Temblor:   flag.String("temblor", "bin/temblor", "Temblor's binary"),
		scenario.FluentBit: flag.String("fluent-bit", "", "Fluent Bit's binary"),
		scenario.Telegraf:  flag.String("telegraf", "", "Telegraf's binary"),
	}}
	only := flag.String("only", "", onlyUsage)
	flag.StringVar(&c.portable, "portable", "", "Temblor's binary, built with -tags noasm")
	flag.StringVar(&c.chart, "chart", "", "an SVG file in which to draw the headline ratios")
	flag.Func("log", "a log `file` to add to the shapes; may be repeated", func(path string) error {
		c.logs = append(c.logs, path)
		return nil
	})
	flag.IntVar(&c.load.Distinct, "distinct", 20_000, "distinct input lines; fewer where they are large")
	flag.IntVar(&c.load.Rounds, "rounds", 50, "how often they are sent; less often outside the headline")
	flag.Uint64Var(&c.load.Seed, "seed", 1, "the generator's seed")
	flag.DurationVar(&c.load.Span, "span", 5*time.Second, "the length of a trickle or an idle spell")
	flag.DurationVar(&c.budget, "budget", 100*time.Millisecond, "the CPU time that a run of the survey aims at")
	flag.IntVar(&c.runs, "runs", 3, "runs of each program, of which the median counts")
	flag.Parse()
	if err := c.print(*only); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func (c *comparison) print(only string) error {
	if min(c.runs, c.load.Distinct, c.load.Rounds) < 1 || c.load.Span <= 0 {
		return errors.New("-runs, -distinct, -rounds and -span must be above 0")
	}
	chosen, rows, err := choose(only)
	if err != nil {
		return err
	}
	c.rows = rows
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.printSetting(ctx)
	for _, g := range chosen {
		g.print(c, ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.printed == 0 && len(c.failures) == 0 {
		return fmt.Errorf("nothing matches %q. -only takes %s", only, onlyUsage)
	}
	return errors.Join(c.failures...)
}

func choose(only string) (chosen []group, rows *regexp.Regexp, err error) {
	names, rest, _ := strings.Cut(cmp.Or(only, "headline"), "/")
	if pattern, err := regexp.Compile("^(" + names + ")$"); err == nil {
		for _, g := range groups() {
			if pattern.MatchString(g.name) || names == "all" {
				chosen = append(chosen, g)
			}
		}
	}
	if chosen == nil {
		chosen, rest = groups()[:2], only
	}
	rows, err = regexp.Compile(rest)
	return chosen, rows, err
}

func (c *comparison) wants(ctx context.Context, row string) bool {
	return ctx.Err() == nil && c.rows.MatchString(row)
}

// failed notes an error, if there is one, so that the other rows still run.
func (c *comparison) failed(err error) bool {
	if err != nil {
		c.failures = append(c.failures, err)
	}
	return err != nil
}

// table returns a function that prints a row, under the heading if it is the first. Every column but
// the first is set to the right.
func (c *comparison) table(title string, columns ...string) func(cells ...string) {
	heading := fmt.Sprintf("\n### %s\n\n| %s |\n|---|%s\n", title, strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
	return func(cells ...string) {
		fmt.Printf("%s| %s |\n", heading, strings.Join(cells, " | "))
		heading = ""
		c.printed++
	}
}
