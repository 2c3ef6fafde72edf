package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"temblor/agent"
	"temblor/agent/station/memory"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

func checkCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE|FOLDER...",
		Short: "Compile flows, queries and scripts, and validate their connectors",
		Long: "Compile flows, queries and scripts, and validate every connector's configuration. Nothing is opened.\n" +
			"A folder stands for the .troy files in it, checked together as `server run` would deploy them.",
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(_ *cobra.Command, paths []string) error {
			var faults []error
			for _, path := range paths {
				faults = append(faults, check(s, path))
			}
			return errors.Join(faults...)
		}),
	}
	s.addLimitFlags(cmd)
	return cmd
}

func check(s *settings, path string) error {
	if info, err := os.Stat(path); filepath.Ext(path) != ".troy" && (err != nil || !info.IsDir()) {
		if err := checkExtension(path); err != nil {
			return err
		}
		_, err := graph.Load(path, s.compiling())
		return err
	}
	files, err := flowFiles([]string{path})
	if err != nil {
		return err
	}
	flows, err := flow.LoadToCheck(files, s.compiling())
	if err != nil {
		return err
	}
	options, _ := s.agentOptions()
	options.DebugConnectors = true
	a := agent.New(options)
	memory.Attach(a)
	return a.Check(flows)
}
