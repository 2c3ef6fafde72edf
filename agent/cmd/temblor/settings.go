package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"temblor/agent"
	"temblor/agent/logging"
	"temblor/agent/statedir"
	"temblor/codec"
	"temblor/codec/config"
	"temblor/pipeline/graph"
)

// settings are the flags that several commands share.
type settings struct {
	instance  string
	stateDir  string
	limits    codec.Limits
	grace     time.Duration
	logLevel  choice
	logFormat choice
}

func newSettings() *settings {
	return &settings{
		instance: "tremor", limits: codec.DefaultLimits(), grace: 10 * time.Second,
		logLevel: choiceOf("info", "debug", "warn", "error"), logFormat: choiceOf("text", "json"),
	}
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
}

// choiceOf returns a choice whose default is the first.
func choiceOf(allowed ...string) choice { return choice{allowed[0], allowed} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(v string) error {
	c.value = v
	return config.OneOf("value", v, c.allowed...)
}

const instanceUsage = "the agent's name, which system::instance() returns"

func (s *settings) addGlobalFlags(root *cobra.Command) {
	root.Flags().StringVarP(&s.instance, "instance", "i", s.instance, instanceUsage)
	root.Flags().StringP("logger-config", "l", "", "")
	_ = root.Flags().MarkDeprecated("logger-config", "it is ignored; use --log-level and --log-format")
	root.PersistentFlags().StringVar(&s.stateDir, "state-dir", "",
		"the folder for offsets, queues and dead letters (default $TEMBLOR_STATE_DIR, $STATE_DIRECTORY or ~/.local/state/temblor)")
}

func (s *settings) addLimitFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	size := func(target *int, setting, usage string) {
		flags.Var((*config.Size)(target), strings.TrimPrefix(setting, "--"), usage)
	}
	size(&s.limits.Event, codec.EventSetting, "the largest event")
	size(&s.limits.Decompressed, codec.DecompressedSetting, "the most that one compressed message may expand to")
	size(&s.limits.Memory, codec.MemorySetting, "the memory for all data in flight")
	flags.IntVarP(&s.limits.Depth, strings.TrimPrefix(codec.DepthSetting, "--"), "r", s.limits.Depth, "the most levels of nesting or recursion")
	cmd.PreRunE = func(*cobra.Command, []string) error { return s.checkLimits(flags) }
}

func (s *settings) checkLimits(flags *pflag.FlagSet) error {
	// Offsets within a batch have 32 bits, and the stack has to hold the nesting.
	const largestEvent, deepest, leastMemory = 1 << 30, 100_000, 1 << 20
	l := &s.limits
	if !flags.Changed(strings.TrimPrefix(codec.MemorySetting, "--")) {
		l.Memory = max(l.Memory, 4*l.Event)
	} else if !flags.Changed(strings.TrimPrefix(codec.EventSetting, "--")) {
		l.Event = min(l.Event, l.Memory/4)
	}
	switch {
	case l.Memory < leastMemory || l.Memory < 4*l.Event:
		return errors.New(codec.MemorySetting + " must be at least 1MiB, and four times " + codec.EventSetting)
	case l.Event < 1 || l.Event > largestEvent:
		return errors.New(codec.EventSetting + " must be from 1 byte to 1GiB")
	case l.Depth < 1 || l.Depth > deepest:
		return errors.New(codec.DepthSetting + " must be from 1 to 100000")
	default:
		return nil
	}
}

// addAgentFlags is for the commands that run flows.
func (s *settings) addAgentFlags(cmd *cobra.Command) {
	s.addLimitFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&s.instance, "instance", s.instance, instanceUsage)
	flags.DurationVar(&s.grace, "grace", s.grace, "how long sinks get to drain after a signal")
	flags.Var(&s.logLevel, "log-level", "the least important messages to log")
	flags.Var(&s.logFormat, "log-format", "how to write the log, on standard error")
}

func (s *settings) compiling() graph.Options {
	return graph.Options{Path: filepath.SplitList(os.Getenv("TREMOR_PATH")), Limits: s.limits, Instance: s.instance}
}

func (s *settings) logHandler(w io.Writer) slog.Handler {
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.logLevel.value))
	if s.logFormat.value == "json" {
		return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})
	}
	return slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})
}

// agentOptions returns all but Keep, and the log's handler for the caller to flush at the end.
func (s *settings) agentOptions() (agent.Options, *logging.Summariser) {
	return s.agentOptionsLogging(s.logHandler(os.Stderr))
}

func (s *settings) agentOptionsLogging(handler slog.Handler) (agent.Options, *logging.Summariser) {
	summariser := logging.Summarise(handler, 30*time.Second)
	return agent.Options{
		Limits: s.limits, Instance: s.instance, Grace: s.grace, State: statedir.Find(s.stateDir), Log: slog.New(summariser),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}, summariser
}
