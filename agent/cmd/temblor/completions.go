package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"temblor/codec/config"
)

func completionsCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:       "completions [bash|zsh|fish|powershell]",
		Aliases:   []string{"completion"},
		Short:     "Print the completions for a shell, by default $SHELL",
		Example:   "  source <(temblor completions bash)",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: shells,
		RunE: work(func(cmd *cobra.Command, args []string) error {
			switch shell, root := append(args, filepath.Base(os.Getenv("SHELL")))[0], cmd.Root(); shell {
			case "bash":
				return root.GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				return root.GenZshCompletion(os.Stdout)
			case "fish":
				return root.GenFishCompletion(os.Stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(os.Stdout)
			default:
				return usageError{config.OneOf("shell", shell, shells...)}
			}
		}),
	}
}
