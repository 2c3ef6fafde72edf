// Command temblor ships logs and metrics through flows written in Tremor's languages.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"temblor/codec/spell"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

const (
	statusFailed = 1
	statusUsage  = 2
)

// exitStatus ends the process with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// failure is an error in doing the work. Any other error that a command returns is bad usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError is bad usage that only shows once a command has begun.
type usageError struct{ error }

// work adapts a command's function, so that its errors are failures.
func work(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, usage := errors.AsType[usageError](err); err == nil || usage {
			return err
		}
		return failure{err}
	}
}

func main() {
	// A closed standard output then fails a write, and the agent can drain.
	signal.Ignore(syscall.SIGPIPE)
	cmd, err := rootCommand().ExecuteC()
	if err == nil {
		return
	}
	if status, silent := errors.AsType[exitStatus](err); silent {
		os.Exit(int(status))
	}
	if failed, ok := errors.AsType[failure](err); ok {
		report(os.Stderr, failed.error)
		os.Exit(statusFailed)
	}
	fmt.Fprintf(os.Stderr, "temblor: %v\nRun `%s --help` for usage.\n", err, cmd.CommandPath())
	os.Exit(statusUsage)
}

// report prints each of err's faults, with its source line if it has one.
func report(w io.Writer, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			report(w, each)
		}
	} else if positioned, ok := errors.AsType[*syntax.Error](err); ok {
		fmt.Fprintln(w, strings.TrimRight(positioned.Report(), "\n"))
	} else {
		fmt.Fprintln(w, "temblor:", err)
	}
}

func rootCommand() *cobra.Command {
	s := newSettings()
	root := group("temblor", "Ship logs and metrics through flows written in Tremor's languages",
		runCommand(s), checkCommand(s), testCommand(s), deadLettersCommand(s), sessionCommand(s),
		statusCommand(s), topCommand(s), tapCommand(s), pauseCommand(s), resumeCommand(s),
		graphCommand(s, "graph"), dbgCommand(s), newCommand(), completionsCommand(),
		stationCommand(s), deployCommand(s), undeployCommand(s),
		group("server", "Run flows as a service", serverRunCommand(s)),
	)
	root.Version, root.SilenceErrors, root.SilenceUsage, root.TraverseChildren = stdlib.Version, true, true, true
	s.addGlobalFlags(root)
	return root
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		if len(args) > 0 {
			return fmt.Errorf("there is no command `%s`; %s", args[0], spell.Hint(args[0], names))
		}
		cmd.SetOut(os.Stderr)
		_ = cmd.Help()
		return exitStatus(statusUsage)
	}, Args: cobra.ArbitraryArgs}
	cmd.AddCommand(commands...)
	return cmd
}
