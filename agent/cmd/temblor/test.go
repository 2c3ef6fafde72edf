package main

import (
	"os"

	"github.com/spf13/cobra"

	"temblor/pipeline/unit"
)

func testCommand(s *settings) *cobra.Command {
	var o unit.Options
	suites := &cobra.Command{
		Use:   "unit FILE|FOLDER",
		Short: "Run std::test suites",
		Args:  cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			o.SearchPath, o.Limits, o.Instance = os.Getenv("TREMOR_PATH"), s.limits, s.instance
			failed, err := unit.Run(args[0], o, os.Stdout)
			if err == nil && failed > 0 {
				return exitStatus(statusFailed)
			}
			return err
		}),
	}
	suites.Flags().StringSliceVarP(&o.Includes, "includes", "i", nil, "run only the tests with one of these tags")
	suites.Flags().StringSliceVarP(&o.Excludes, "excludes", "e", nil, "skip the tests with one of these tags")
	suites.Flags().BoolVarP(&o.Verbose, "verbose", "v", false, "list the tests that pass, too")
	s.addLimitFlags(suites)
	return group("test", "Run tests written in the language", suites)
}
