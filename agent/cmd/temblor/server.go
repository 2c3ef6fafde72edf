package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"temblor/agent"
	"temblor/agent/api"
	"temblor/agent/station/memory"
	"temblor/agent/station/sessionapi"
	"temblor/codec/config"
	"temblor/pipeline/stdlib"
)

type serverFlags struct {
	pidFile         string
	api             apiFlags
	debugConnectors bool
	deadLetterSize  config.Size
}

func serverRunCommand(s *settings) *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "run FILE|FOLDER...",
		Short: "Deploy flows and run them until a signal comes",
		Long: "Deploy the flows in the given .troy files and folders.\n" +
			"SIGHUP reloads them. SIGTERM and SIGINT drain the sinks and stop; SIGQUIT, or a second signal, is brief about it.",
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(_ *cobra.Command, paths []string) error {
			return asService(s, func(v *service) error { return serve(s, v, &f, paths) })
		}),
	}
	f.add(cmd, s)
	return cmd
}

// add gives the flags to a command that runs flows as a service.
func (f *serverFlags) add(cmd *cobra.Command, s *settings) {
	f.deadLetterSize = 256 << 20
	flags := cmd.Flags()
	flags.StringVarP(&f.pidFile, "pid", "p", "", "a file to write the process id to")
	f.api.add(cmd)
	flags.BoolVarP(&f.debugConnectors, "debug-connectors", "d", false, "allow the connectors that are meant for tests")
	flags.Var(&f.deadLetterSize, "dead-letter-size", "the most disk space for dead letters; the oldest go first")
	s.addAgentFlags(cmd)
}

// prepare completes the options. It locks the state folder, and opens the dead letters for the caller to close.
func (f *serverFlags) prepare(options *agent.Options) (*agent.LetterBox, error) {
	options.DebugConnectors, options.AbruptExit = f.debugConnectors, f.debugConnectors

	letters := agent.NewLetterBox(options.Log, printLetters())
	err := options.State.Lock()
	if err == nil {
		err = letters.Open(options.State, int64(f.deadLetterSize))
	} else if !options.State.Chosen {
		// Flows that need the folder fail by themselves, and the others need not.
		options.Log.Warn("running without a state folder; rejected events are printed on standard error", "error", err)
		err = nil
	}
	if err != nil {
		return nil, err
	}
	options.Keep, options.Routes = letters.Keep, letters.Store != nil
	return letters, nil
}

func (f *serverFlags) writePID() (remove func(), err error) {
	if f.pidFile == "" {
		return func() {}, nil
	}
	return func() { _ = os.Remove(f.pidFile) }, os.WriteFile(f.pidFile, fmt.Appendln(nil, os.Getpid()), 0o644)
}

func serve(s *settings, v *service, f *serverFlags, paths []string) error {
	stops, reloads := stopSignals(), make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	flows, err := loadFlows(s, paths)
	if err != nil {
		return err
	}
	options, log := v.agentOptions()
	defer log.Flush()
	letters, err := f.prepare(&options)
	if err != nil {
		return err
	}
	defer letters.Close()

	a, control := agent.New(options), api.NewServer(options.Log)
	defer control.Close()
	sessionapi.Mount(control, memory.Attach(a))
	serveReplay(control, a)
	monitor := &api.Monitor{Agent: a, Instance: s.instance, Limits: s.limits, Letters: letters.Store}
	monitor.Serve(control)
	if err := f.api.listen(control, options.State, options.Log); err != nil {
		return err
	}
	if err := a.Deploy(flows); err != nil {
		return err
	}
	removePID, err := f.writePID()
	if err != nil {
		drain(a, briefGrace, stops)
		return err
	}
	defer removePID()
	shedStartupPages()
	monitor.Enter(api.Running)
	a.Log.Info("ready", "version", stdlib.Version, "flows", len(flows))
	v.Ready(v.status(a))

	stop := func(graceful bool) {
		monitor.Enter(api.Draining)
		v.stopping()
		a.Log.Info("stopped", "undelivered", drain(a, graceAfter(a.Grace, graceful), stops))
	}
	for {
		select {
		case <-v.Due():
			v.Alive(v.status(a))
		case <-reloads:
			if err := v.reloading(a, func() error { return reload(s, v, a, paths) }); errors.Is(err, agent.ErrNoFlows) {
				stop(true)
				return exitStatus(statusFailed)
			}
		case exit := <-a.Exits():
			stop(exit.Graceful)
			return exitStatus(exit.Status)
		case received := <-stops:
			stop(received != syscall.SIGQUIT)
			return nil
		}
	}
}

func reload(s *settings, v *service, a *agent.Agent, paths []string) error {
	flows, err := loadFlows(s, paths)
	if err == nil {
		err = a.Deploy(flows)
	}
	if err == nil {
		a.Log.Info("reloaded", "flows", len(flows))
		return nil
	}
	v.report(err)
	if errors.Is(err, agent.ErrNoFlows) {
		a.Log.Error("the reload failed, and so did going back; stopping")
	} else {
		// Each attempt is the operator's own doing, so it is not held back as a repeat.
		a.Log.With("signal", "SIGHUP").Error("the reload failed; the earlier flows go on")
	}
	return err
}
