package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"temblor/agent/scaffold"
	"temblor/agent/terminal"
)

func newCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new NAME",
		Short: "Start a project: a flow, a module and their tests",
		Args:  cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			if err := scaffold.Create(args[0]); err != nil {
				return err
			}
			_, err := fmt.Printf("Created %s. In that folder, try:\n  temblor run main.troy < tests/errors/in.jsonl\n  temblor test\n", terminal.Line(args[0]))
			return err
		}),
	}
}
