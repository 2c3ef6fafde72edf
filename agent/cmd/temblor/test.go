package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"temblor/agent/pipetest"
	"temblor/pipeline/unit"
)

func testCommand(s *settings) *cobra.Command {
	const everything = "Run std::test suites and pipeline tests"
	cmd := testsCommand(s, "test", everything, true)
	cmd.Long = everything + ": all that are below PATH, by default the current folder.\n" +
		"A pipeline test is a folder with a " + pipetest.Manifest + ", an in.jsonl and an expected/PORT.jsonl for each port."
	cmd.AddCommand(testsCommand(s, "all", "Tremor's spelling of test", true), testsCommand(s, "unit", "Run std::test suites only", false))
	return cmd
}

func testsCommand(s *settings, name, short string, pipelines bool) *cobra.Command {
	var o pipetest.Options
	cmd := &cobra.Command{
		Use:   name + " [PATH]",
		Short: short,
		Args:  cobra.MaximumNArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			o.Compiling = s.compiling()
			failed, err := runTests(append(args, ".")[0], o, pipelines)
			if err == nil && failed > 0 {
				return exitStatus(statusFailed)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.Includes, "includes", "i", nil, "run only the tests with one of these tags")
	flags.StringSliceVarP(&o.Excludes, "excludes", "e", nil, "skip the tests with one of these tags")
	flags.BoolVarP(&o.Verbose, "verbose", "v", false, "list the tests that pass, too")
	if pipelines {
		flags.BoolVarP(&o.Update, "update", "u", false, "write what each pipeline gives to its expected files")
	}
	s.addLimitFlags(cmd)
	return cmd
}

func runTests(path string, o pipetest.Options, pipelines bool) (failed int, err error) {
	if !pipelines {
		return runSuites(path, o)
	}
	folders, err := pipetest.Find(path)
	if err != nil {
		return 0, err
	}
	if filepath.Base(path) != pipetest.Manifest {
		failed, err = runSuites(path, o)
	}
	// Short of a file that cannot be read, the suites' one error is that there are none.
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable || err == nil && folders == nil {
		return failed, err
	}
	if folders == nil {
		return 0, fmt.Errorf("%w, or make a folder with a %s", err, pipetest.Manifest)
	}
	return failed + pipetest.Run(folders, o, os.Stdout), nil
}

// runSuites lets a suite in a folder of tests use the modules of the project around it.
func runSuites(path string, o pipetest.Options) (failed int, err error) {
	return unit.Run(path, unit.Options{
		SearchPath: strings.Join(slices.Concat(o.Compiling.Path, projectAround(path)), string(filepath.ListSeparator)),
		Limits:     o.Compiling.Limits, Instance: o.Compiling.Instance, Includes: o.Includes, Excludes: o.Excludes, Verbose: o.Verbose,
	}, os.Stdout)
}

// projectAround returns the nearest folder, at or above path, that has a `tests` folder.
func projectAround(path string) []string {
	for folder := filepath.Clean(path); ; folder = filepath.Join(folder, "..") {
		if info, err := os.Stat(filepath.Join(folder, "tests")); err == nil && info.IsDir() {
			return []string{folder}
		}
		if absolute, err := filepath.Abs(folder); err != nil || absolute == filepath.Dir(absolute) {
			return nil
		}
	}
}
