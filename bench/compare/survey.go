package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"temblor/bench/scenario"
	"temblor/bench/survey"
)

// finding is a job's median run, without the cost of starting.
type finding struct {
	scenario.Result
	name  string
	bytes int
}

func (f finding) perByte() float64 { return float64(f.CPU) / float64(f.bytes) }

func (c *comparison) survey(ctx context.Context) {
	jobs := slices.DeleteFunc(survey.All(), func(j survey.Job) bool { return !c.wants(ctx, j.Name) })
	if len(jobs) == 0 {
		return
	}
	startup := time.Hour
	for range 5 {
		once, err := c.temblor().Startup(ctx)
		if c.failed(err) {
			return
		}
		startup = min(startup, once)
	}
	plain, ok := c.examine(ctx, survey.Plain(), startup)
	if !ok {
		return
	}
	findings := []finding{plain}
	for _, job := range jobs {
		if f, ok := c.examine(ctx, job, startup); ok {
			findings = append(findings, f)
		}
	}
	slices.SortFunc(findings, func(a, b finding) int { return cmp.Compare(b.perByte(), a.perByte()) })
	row := c.table("Survey, by distance from the plain cost of moving the same bytes", "Job", "Bytes an event", "CPU ns an event", "Peak MiB", "Distance")
	for _, f := range findings {
		row(f.name, fmt.Sprint(f.bytes/f.Events), fmt.Sprint(int(f.CPU)/f.Events), mebibytes(f.Peak), times(f.perByte()/plain.perByte()))
	}
}

func (c *comparison) examine(ctx context.Context, job survey.Job, startup time.Duration) (finding, bool) {
	// Smaller rounds keep the slowest jobs within the budget.
	const split = 4
	load := c.load
	if job.Breadth == 0 {
		load.Distinct, load.Rounds = max(1, load.Distinct/split), load.Rounds*split
	}
	trial, err := job.Stage(ctx, c.temblor(), load, c.budget)
	if c.failed(err) {
		return finding{}, false
	}
	defer trial.Close()
	o, ok := c.hold(ctx, contest{ours: side{run: func(ctx context.Context) (scenario.Result, error) { return trial.Run(ctx, c.temblor()) }}}, byCPU)
	o.our.CPU = max(o.our.CPU-startup, time.Microsecond)
	return finding{o.our, job.Name, trial.Bytes}, ok
}
