// Package survey times each codec, processor, extractor, operator and window through `temblor run`.
//
// A job first runs on one round of input, and that output is checked in full. How long it took sets
// the number of rounds in the timed runs, so that slow and fast jobs take about as long.
package survey

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"temblor/bench/scenario"
)

// Job is one use of `temblor run`.
type Job struct {
	Name string
	Line func(g *scenario.Generator, n int) string
	// Breadth, if set, multiplies the number of distinct lines.
	Breadth int
	// Query is the passthrough unless set.
	Query string
	// Flags are those of the timed run. Prepare, if set, are those of a run that turns the lines into
	// its input, and ReadBack those of one that turns its output into lines.
	Prepare, Flags, ReadBack []string
	Check                    func(in, out []string) error
}

// Runner is a way to start Temblor: the binary, after any wrapper such as taskset.
type Runner []string

// Trial is a job that has passed its check, with its input on disk.
type Trial struct {
	// Bytes is the size of the input or of the output, whichever is larger.
	Bytes  int
	job    Job
	dir    string
	events int
}

const timeLimit = 2 * time.Minute

// Stage checks the job, and prepares as many of the load's rounds as take about the given CPU time; all if that is 0.
func (j Job) Stage(ctx context.Context, r Runner, load scenario.Load, budget time.Duration) (*Trial, error) {
	dir, err := os.MkdirTemp("", "survey")
	if err != nil {
		return nil, err
	}
	t := &Trial{job: j, dir: dir}
	if err := t.stage(ctx, r, load, budget); err != nil {
		t.Close()
		return nil, fmt.Errorf("%s: %w", j.Name, err)
	}
	return t, nil
}

func (t *Trial) stage(ctx context.Context, r Runner, load scenario.Load, budget time.Duration) error {
	lines := scenario.Lines(t.job.Line, load.Distinct*max(1, t.job.Breadth), load.Seed)
	round, err := t.convert(ctx, r, scenario.Join(lines), t.job.Prepare)
	if err != nil {
		return err
	}
	output, once, err := t.pass(ctx, r, round, t.job.Query, t.job.Flags)
	if err != nil {
		return err
	}
	text, err := t.convert(ctx, r, output, t.job.ReadBack)
	if err != nil {
		return err
	}
	if err := t.job.Check(lines, strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })); err != nil {
		return err
	}
	rounds := load.Rounds
	if budget > 0 {
		start, err := r.Startup(ctx)
		if err != nil {
			return err
		}
		rounds = min(rounds, int(budget/max(once.CPU-start, time.Millisecond)))
	}
	// In a second round, the groups of a window are found rather than made.
	rounds = max(rounds, min(2, load.Rounds))
	t.events, t.Bytes = len(lines)*rounds, max(len(round), len(output))*rounds
	return scenario.WriteRounds(t.path("in"), round, rounds)
}

// Run times the job once, from launch to exit. The output, which Stage has checked, is discarded:
// a file system would cost more than most jobs do.
func (t *Trial) Run(ctx context.Context, r Runner) (scenario.Result, error) {
	result, err := t.execute(ctx, r, t.job.Query, t.job.Flags, os.DevNull)
	if result.Events = t.events; err != nil {
		err = fmt.Errorf("%s: %w", t.job.Name, err)
	}
	return result, err
}

// Close removes the trial's files.
func (t *Trial) Close() { _ = os.RemoveAll(t.dir) }

// Startup returns the CPU time of a run without input.
func (r Runner) Startup(ctx context.Context) (time.Duration, error) {
	dir, err := os.MkdirTemp("", "survey")
	if err != nil {
		return 0, err
	}
	t := &Trial{dir: dir}
	defer t.Close()
	_, result, err := t.pass(ctx, r, nil, "", nil)
	return result.CPU, err
}

func (t *Trial) path(name string) string { return filepath.Join(t.dir, name) }

func (t *Trial) convert(ctx context.Context, r Runner, data []byte, flags []string) ([]byte, error) {
	if flags == nil {
		return data, nil
	}
	data, _, err := t.pass(ctx, r, data, "", flags)
	return data, err
}

func (t *Trial) pass(ctx context.Context, r Runner, input []byte, query string, flags []string) ([]byte, scenario.Result, error) {
	if err := os.WriteFile(t.path("in"), input, 0o600); err != nil {
		return nil, scenario.Result{}, err
	}
	result, err := t.execute(ctx, r, query, flags, t.path("out"))
	if err != nil {
		return nil, result, err
	}
	output, err := os.ReadFile(t.path("out"))
	return output, result, err
}

// execute fails if any event does.
func (t *Trial) execute(ctx context.Context, r Runner, query string, flags []string, output string) (result scenario.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	if err := os.WriteFile(t.path("job.trickle"), []byte(cmp.Or(query, scenario.Passthrough)), 0o600); err != nil {
		return result, err
	}
	args := []string{"run", t.path("job.trickle"), "-i", t.path("in"), "-o", output, "--state-dir", t.path("state"), "--log-level", "warn"}
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, r[0], slices.Concat(r[1:], args, flags)...)
	cmd.Stderr = &log
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return result, err
	}
	result.Peak, err = watch(cmd)
	if err == nil && log.Len() > 0 {
		err = errors.New("there were complaints")
	}
	if err != nil {
		return result, fmt.Errorf("run %s: %w\n%.600s", strings.Join(flags, " "), err, &log)
	}
	result.Wall, result.CPU = time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	return result, nil
}

// watch waits for a command, and samples its peak memory: the figure that wait4 gives includes the parent's.
func watch(cmd *exec.Cmd) (peak int, err error) {
	pid, ended := cmd.Process.Pid, make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(3 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return peak, err
		case <-tick:
			sample, _ := scenario.PeakMemory(pid)
			peak = max(peak, sample)
		}
	}
}
