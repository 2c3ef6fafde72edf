package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"temblor/bench/scenario"
	"temblor/bench/survey"
)

func (c *comparison) scaling(ctx context.Context) {
	c.portablePath(ctx)
	c.cores(ctx)
	c.idle(ctx)
}

func (c *comparison) portablePath(ctx context.Context) {
	if c.portable == "" {
		fmt.Println("\nThe portable path is left out: there is no -portable binary.")
		return
	}
	var contests []contest
	for _, s := range []scenario.Scenario{scenario.Filter(), scenario.Reshape()} {
		vector := c.side(s, scenario.Temblor)
		vector.name = "Temblor with AVX2"
		contests = append(contests, contest{"portable-" + s.Name, 0.6, c.sideWith("portable", s, scenario.Temblor, c.portable), vector})
	}
	c.ratios(ctx, "The portable path", contests)
}

func (c *comparison) cores(ctx context.Context) {
	const name, wanted = "two-cores-classifier", 1.7
	if !c.wants(ctx, name) {
		return
	}
	cpus, err := twoCPUs()
	if c.failed(err) {
		return
	}
	trial, err := survey.Classifier().Stage(ctx, c.temblor(), c.load, 0)
	if c.failed(err) {
		return
	}
	defer trial.Close()
	on := func(list string) side {
		runner := append(survey.Runner{"taskset", "--cpu-list", list}, c.temblor()...)
		return side{run: func(ctx context.Context) (scenario.Result, error) { return trial.Run(ctx, runner) }}
	}
	k := contest{ours: on(fmt.Sprint(cpus[0], ",", cpus[1])), theirs: on(fmt.Sprint(cpus[0]))}
	if o, ok := c.hold(ctx, k, func(r scenario.Result) time.Duration { return r.Wall }); ok {
		ratio := o.their.Wall.Seconds() / o.our.Wall.Seconds()
		c.table("Two cores against one, fed by a file", "Pipeline", "One core, ms", "Two cores, ms", "Ratio", "Goal")(
			name, milliseconds(o.their.Wall), milliseconds(o.our.Wall), times(ratio), goal(ratio, wanted))
	}
}

// twoCPUs returns the first and the last that this process may use, which are the least likely to share a core.
func twoCPUs() ([2]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return [2]int{}, err
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if len(cpus) < 2 {
		return [2]int{}, errors.New("two cores against one needs two cores")
	}
	return [2]int{cpus[0], cpus[len(cpus)-1]}, nil
}

func (c *comparison) idle(ctx context.Context) {
	row := c.table("At rest", "Agent", "Ready, ms", "Resident MiB", "CPU, ms a second", "Binary as given, MiB")
	for _, p := range programs() {
		if *c.binaries[p] == "" || !c.wants(ctx, "idle") {
			continue
		}
		if cells, err := c.rest(ctx, p); !c.failed(err) {
			row(cells...)
		}
	}
}

func (c *comparison) rest(ctx context.Context, p scenario.Program) ([]string, error) {
	s := scenario.Filter()
	if p == scenario.Telegraf {
		s = scenario.InfluxRelay()
	}
	binary, err := exec.LookPath(*c.binaries[p])
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(binary)
	if err != nil {
		return nil, err
	}
	var ready, used []time.Duration
	resident := 0
	for range c.runs {
		r, err := s.Idle(ctx, p, binary, c.load)
		if err != nil {
			return nil, fmt.Errorf("idle, %s: %w", p, err)
		}
		ready, used, resident = append(ready, r.Ready), append(used, perSecond(r.CPU, c.load.Span)), max(resident, r.Resident)
	}
	slices.Sort(ready)
	slices.Sort(used)
	return []string{string(p), milliseconds(ready[c.runs/2]), mebibytes(resident), milliseconds(used[c.runs/2]), mebibytes(int(file.Size()))}, nil
}
