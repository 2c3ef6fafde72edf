package main

import (
	"github.com/spf13/cobra"
)

func testCommand(s *settings) *cobra.Command {
	return group("test", "Run tests written in the language")
}
