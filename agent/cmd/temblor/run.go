package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"temblor/agent"
	"temblor/agent/station/memory"
	"temblor/agent/terminal"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
)

type runFlags struct {
	scriptFlags
	clock       choice
	flush       bool
	interactive bool
}

func runCommand(s *settings) *cobra.Command {
	f := runFlags{clock: choiceOf("wall", "step")}
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a flow, query or script until its input ends",
		Long: "Run a flow (.troy) until its input ends, or pass standard input through a query (.trickle) or a script (.tremor).\n" +
			"Events that fail are printed on standard error. The status is 1 if any could not be decoded or delivered.",
		Example: "  temblor run errors.trickle -i app.log\n  temblor run main.troy",
		Args:    cobra.ExactArgs(1),
		RunE:    work(func(_ *cobra.Command, args []string) error { return run(s, &f, args[0]) }),
	}
	f.add(cmd)
	cmd.Flags().Var(&f.clock, "clock", "with step, event n has the ingest time n ns and no ticks fire")
	cmd.Flags().BoolVar(&f.flush, "flush", true, "emit open windows and partial batches at the end")
	cmd.Flags().BoolVar(&f.interactive, "interactive", false, "show each event on standard error as it enters and leaves")
	s.addAgentFlags(cmd)
	return cmd
}

func run(s *settings, f *runFlags, file string) error {
	flows, err := loadToRun(s, f, file)
	if err != nil {
		return err
	}
	options, log := s.agentOptions()
	defer log.Flush()
	options.DebugConnectors, options.StepClock, options.KeepWindowsOpen = true, f.clock.value == "step", !f.flush
	options.Keep = printLetters()
	if f.interactive {
		options.Tap = trace(json.Style{Pretty: f.pretty}, s.limits)
	}
	a, signals := agent.New(options), stopSignals()
	defer showProgress(a, flows)()
	memory.Attach(a)
	if err := a.Deploy(flows); err != nil {
		return err
	}

	status := 0
	select {
	case <-a.InputEnded():
		drain(a, -1, signals)
	case exit := <-a.Exits():
		status = exit.Status
		drain(a, graceAfter(a.Grace, exit.Graceful), signals)
	case received := <-signals:
		drain(a, graceAfter(a.Grace, received != syscall.SIGQUIT), signals)
	}
	if status == 0 && (a.Failed() || lostInput(a.Report())) {
		status = statusFailed
	}
	return exitStatus(status)
}

func loadToRun(s *settings, f *runFlags, file string) ([]*flow.Flow, error) {
	if filepath.Ext(file) != ".troy" {
		if err := checkExtension(file); err != nil {
			return nil, err
		}
		return f.wrap(file, s.compiling())
	}
	flows, err := flow.Load([]string{file}, s.compiling())
	if err == nil && len(flows) == 0 {
		err = fmt.Errorf("%s deploys no flow; end it with `deploy flow NAME;`", file)
	}
	for _, each := range flows {
		if door := each.Door(); door != nil && err == nil {
			err = door.LocateType("`temblor run` has no sessions", "deploy this flow with `temblor server run`")
		}
	}
	return flows, err
}

// lostInput reports whether a connector rejected anything. What fails in a pipeline is the program's affair.
func lostInput(nodes []connector.NodeReport) bool {
	for _, node := range nodes {
		for stage, n := range node.Rejected {
			if n > 0 && stage != connector.Evaluating.String() {
				return true
			}
		}
	}
	return false
}

func trace(style json.Style, limits codec.Limits) *worker.Tap {
	return new(worker.Tap(func(_ *event.Context, port string, e event.Event) {
		prefix := ">> "
		if port == "out" {
			prefix = "<< "
		}
		if text, err := json.Append([]byte(prefix), e.Value, style, limits); err == nil {
			_, _ = os.Stderr.Write(append(terminal.JSON(text), '\n'))
		}
	}))
}
