package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"temblor/agent"
	"temblor/agent/logging"
	"temblor/agent/systemd"
)

// service is a long-running command's dealings with systemd. Without systemd it changes nothing.
type service struct {
	*systemd.Manager
	settings *settings
	journal  *systemd.Journal // nil unless standard error is the journal
	log      *slog.Logger
	// stale means that the last reload failed.
	stale bool
}

// asService runs a command that stays running. The error that ends it becomes its last status.
func asService(s *settings, run func(*service) error) error {
	v := &service{settings: s, journal: systemd.JournalOn(os.Stderr), log: slog.Default()}
	v.Manager = systemd.Connect(func(err error) { v.log.Warn("cannot notify systemd; the flows go on", "error", err) })
	err := run(v)
	if _, silent := errors.AsType[exitStatus](err); err == nil || silent {
		v.Status("Stopped")
		return err
	}
	v.Status("Failed: " + err.Error())
	if v.journal == nil {
		return err
	}
	v.report(err)
	return exitStatus(statusFailed)
}

// agentOptions is the settings', with a log that suits the journal if that is where it goes.
func (v *service) agentOptions() (agent.Options, *logging.Summariser) {
	handler := v.settings.logHandler(os.Stderr)
	if v.journal != nil {
		handler = v.journal.Handler(v.settings.logHandler)
	}
	options, summariser := v.settings.agentOptionsLogging(handler)
	v.log = options.Log
	return options, summariser
}

func (v *service) report(err error) {
	if v.journal == nil {
		report(os.Stderr, err)
		return
	}
	v.journal.At(slog.LevelError, func(w io.Writer) { report(w, err) })
}

// patience is how long a reload or a drain may take before it counts as stuck. A reload can wait
// out the grace period twice, if it has to go back, and then has queues to open.
func (v *service) patience() time.Duration { return 2*max(v.settings.grace, 0) + 2*time.Minute }

// reloading tells systemd of a reload, and of its outcome.
func (v *service) reloading(a *agent.Agent, reload func() error) error {
	v.Reloading(v.patience())
	err := reload()
	v.stale = err != nil
	v.Ready(v.status(a))
	return err
}

func (v *service) stopping() { v.Stopping(v.patience()) }

// status asks every node for its figures, so an agent that is stuck on a lock feeds no watchdog.
// Backpressure is not being stuck: a restart would not bring a sink back.
func (v *service) status(a *agent.Agent) string {
	if !v.Present() {
		return ""
	}
	text := fmt.Sprint("Flows running: ", len(a.Flows()))
	if v.stale {
		text += "; the last reload failed, so they are the earlier ones"
	}
	for _, node := range a.Report() {
		if node.Problem != "" {
			text += fmt.Sprintf("; %s/%s: %s", node.Flow, node.Name, node.Problem)
		}
	}
	return text
}
