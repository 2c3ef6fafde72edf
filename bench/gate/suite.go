package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"
)

func command(ctx context.Context, dir string, env []string, words ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%.2000s%.2000s", strings.Join(words, " "), err, out, &complaints)
	}
	return out, nil
}

// lastRelease returns the newest tag before HEAD. A tag on HEAD itself names the release that is being made.
func lastRelease(ctx context.Context, repository string) (string, error) {
	tag, err := command(ctx, repository, nil, "git", "describe", "--tags", "--abbrev=0", "HEAD^")
	if err != nil {
		return "", errors.New("there is no earlier release to compare with, as no commit before HEAD has a tag; name one with `make bench-gate BASE=commit`")
	}
	return strings.TrimSpace(string(tag)), nil
}

// tree returns source if it is a folder. Otherwise it unpacks that commit into dir, and leaves the repository alone.
func tree(ctx context.Context, source, dir string, isFolder bool) (string, error) {
	if isFolder {
		return source, nil
	}
	archive := filepath.Join(dir, "tree.tar")
	if _, err := command(ctx, "", nil, "git", "archive", "--output", archive, "--prefix", "tree/", "--end-of-options", source); err != nil {
		return "", err
	}
	_, err := command(ctx, dir, nil, "tar", "-xf", archive)
	return filepath.Join(dir, "tree"), err
}

// suite is the path of one tree's benchmarks, compiled.
type suite string

// profile is each tree's own, so that the gate judges the code that is shipped, and a worse profile too.
const profile = "bench/training/cpu.pgo"

func build(ctx context.Context, source, dir string, isFolder bool) (suite, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	root, err := tree(ctx, source, dir, isFolder)
	if err != nil {
		return "", err
	}
	// With -trimpath, the same code gives the same binary wherever it is, and shares the build cache.
	binary := filepath.Join(dir, "bench.test")
	if _, err := command(ctx, root, []string{"CGO_ENABLED=0"}, "go", "test", "-c", "-trimpath", "-vet=off", "-pgo="+profile, "-o", binary, "./bench"); err != nil {
		return "", fmt.Errorf("building the benchmarks of %s: %w", source, err)
	}
	return suite(binary), nil
}

type result struct {
	name             string
	cpu, allocations float64
}

func (s suite) run(ctx context.Context, pattern, benchtime string) ([]result, error) {
	// One thread keeps an idle one's spinning out of the CPU time. Naming a binary spares building one that no benchmark uses.
	env := []string{"GOMAXPROCS=1", "TEMBLOR_TEST_BINARY=unused"}
	out, err := command(ctx, filepath.Dir(string(s)), env, string(s), "-test.run=^$", "-test.bench="+pattern, "-test.benchtime="+benchtime)
	if err != nil {
		return nil, err
	}
	return parse(out)
}

func parse(output []byte) (results []result, err error) {
	reader := benchfmt.NewReader(bytes.NewReader(output), "benchmarks")
	for reader.Scan() {
		r, isResult := reader.Result().(*benchfmt.Result)
		if !isResult {
			continue
		}
		// The reader turns nanoseconds into seconds.
		seconds, hasCPU := r.Value("cpu-sec/event")
		allocations, hasAllocations := r.Value("allocs/event")
		if !hasCPU || !hasAllocations {
			return nil, fmt.Errorf("%s does not report cpu-ns/event and allocs/event", r.Name)
		}
		results = append(results, result{r.Name.String(), seconds * 1e9, allocations})
	}
	return results, reader.Err()
}

func (s suite) names(ctx context.Context, pattern string) (names []string, err error) {
	results, err := s.run(ctx, pattern, "1x")
	for _, r := range results {
		names = append(names, r.name)
	}
	return names, err
}

// alternate runs one benchmark of both suites in the order ABBA, so that drift hits both alike. Each run is a
// process of its own, as the placing of memory differs between processes and shows in their speed.
func alternate(ctx context.Context, suites [2]suite, name string, runs int, length time.Duration) (base, head samples, err error) {
	pattern := "^Benchmark" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
	for i := range 2 * runs {
		side := (i + 1) / 2 % 2
		results, err := suites[side].run(ctx, pattern, length.String())
		if err == nil && len(results) != 1 {
			err = fmt.Errorf("%s gave %d results", name, len(results))
		}
		if err != nil {
			return base, head, err
		}
		into := [2]*samples{&base, &head}[side]
		into.cpu, into.allocations = append(into.cpu, results[0].cpu), append(into.allocations, results[0].allocations)
	}
	return base, head, nil
}
