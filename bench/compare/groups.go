package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"temblor/bench/scenario"
	"temblor/bench/survey"
)

func (c *comparison) headline(ctx context.Context) {
	outcomes := c.ratios(ctx, "Headline", c.againstPeers(scenario.Headline()...))
	switch {
	case c.chart == "":
	case len(outcomes) == 0:
		c.failed(errors.New("there are no ratios to draw: give -fluent-bit or -telegraf"))
	default:
		c.failed(os.WriteFile(c.chart, chart(outcomes), 0o644))
	}
}

func (c *comparison) workloads(ctx context.Context) {
	queued, direct := scenario.Queued(), c.side(scenario.Reshape(), scenario.Temblor)
	direct.name = "Temblor without wal"
	filter := c.side(scenario.Filter(), scenario.FluentBit)
	filter.name += ", json-filter"
	c.ratios(ctx, "Workloads", append(c.againstPeers(scenario.Containers("none"), scenario.Containers("gzip"), scenario.Statsd()),
		contest{queued.Name, queued.Goal, c.side(queued, scenario.Temblor), direct},
		contest{"classifier", 4, c.jobSide(survey.Classifier(), c.temblor()), filter}))
}

func (c *comparison) temblor() survey.Runner { return survey.Runner{*c.binaries[scenario.Temblor]} }

// jobSide runs a job on the whole load.
func (c *comparison) jobSide(job survey.Job, runner survey.Runner) side {
	return side{job.Name, func(ctx context.Context) (scenario.Result, error) {
		trial, err := job.Stage(ctx, runner, c.load, 0)
		if err != nil {
			return scenario.Result{}, err
		}
		defer trial.Close()
		return trial.Run(ctx, runner)
	}}
}

func (c *comparison) shapes(ctx context.Context) {
	scenarios := scenario.Shapes()
	for _, path := range c.logs {
		if s, err := scenario.FromLog(path); !c.failed(err) {
			scenarios = append(scenarios, s)
		}
	}
	c.ratios(ctx, "Shapes", c.againstPeers(scenarios...))
}

func (c *comparison) transports(ctx context.Context) {
	c.ratios(ctx, "Transports", c.againstPeers(scenario.Transports()...))
}

// delayGoal bounds the 99th percentile of a trickle's delay.
const delayGoal = 5 * time.Millisecond

func (c *comparison) trickle(ctx context.Context) {
	row := c.table("Trickle", "Events", "Agent", "CPU, ms a second", "Delay p50, ms", "Delay p99, ms", "Ratio", "Goal")
	for _, k := range c.againstPeers(scenario.Trickles()...) {
		if !c.wants(ctx, k.name) {
			continue
		}
		o, ok := c.hold(ctx, k, byCPU)
		if !ok {
			continue
		}
		line := func(s side, r scenario.Result, ratio, goals string) {
			row(k.name, s.name, milliseconds(perSecond(r.CPU, r.Wall)), milliseconds(delay(r, 50)), milliseconds(delay(r, 99)), ratio, goals)
		}
		prompt := fmt.Sprint("p99 under ", delayGoal)
		if delay(o.our, 99) >= delayGoal {
			prompt += ", missed"
		}
		if !o.opposed() {
			line(k.ours, o.our, "", prompt)
			continue
		}
		line(k.ours, o.our, times(o.ratio()), goal(o.ratio(), k.goal)+"; "+prompt)
		line(k.theirs, o.their, "", "")
	}
}

func delay(r scenario.Result, percentile int) time.Duration {
	return r.Delays[(len(r.Delays)-1)*percentile/100]
}

func perSecond(used, span time.Duration) time.Duration {
	return time.Duration(float64(used) / span.Seconds())
}
