package main

import (
	"github.com/spf13/cobra"
)

func deadLettersCommand(s *settings) *cobra.Command {
	return group("dead-letters", "Look at rejected events")
}
