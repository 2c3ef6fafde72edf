package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"temblor/agent/api"
	"temblor/agent/dashboard"
	"temblor/agent/terminal"
)

// answerTime is how long a running agent gets to answer a question.
const answerTime = 10 * time.Second

// overview finds the running agent, and asks for its figures.
func (s *settings) overview(ctx context.Context) (*api.Client, api.Overview, error) {
	client, err := api.Find(s.stateDir)
	if err != nil {
		return nil, api.Overview{}, err
	}
	o, err := askOverview(ctx, client)
	return client, o, err
}

func askOverview(ctx context.Context, client *api.Client) (api.Overview, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	o, err := api.Get[api.Overview](ctx, client, api.OverviewPath)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the agent at %s has not answered in %s", client.Socket, answerTime)
	}
	return o, err
}

// outputWidth is the terminal's, or else $COLUMNS, or else enough for everything.
func outputWidth() int {
	if terminal.Is(os.Stdout) {
		columns, _ := terminal.Size(os.Stdout)
		return columns
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		return columns
	}
	return 1000
}

func statusCommand(s *settings) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the health and totals of the running agent",
		Long:  "Show the health and totals of the running agent. The status is 1 if it is unhealthy, or there is none.",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			_, o, err := s.overview(cmd.Context())
			if err != nil {
				return err
			}
			text := []byte(dashboard.Status(o, outputWidth()))
			if asJSON {
				if text, err = json.MarshalIndent(o, "", "  "); err != nil {
					return err
				}
				text = append(terminal.JSON(text), '\n')
			}
			if _, err = os.Stdout.Write(text); err == nil && !o.Healthy {
				return exitStatus(statusFailed)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every figure as JSON")
	return cmd
}

func topCommand(s *settings) *cobra.Command {
	var interval time.Duration
	var once bool
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the rates, errors and backpressure of each node",
		Long:  "Watch the rates, errors and backpressure of each node; q quits. Without a terminal, print one frame.",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			if interval < 100*time.Millisecond {
				return usageError{errors.New("--interval must be 100ms or more")}
			}
			client, err := api.Find(s.stateDir)
			if err != nil {
				return err
			}
			fetch := func(ctx context.Context) (api.Overview, error) { return askOverview(ctx, client) }
			if once || !terminal.Is(os.Stdout) || os.Getenv("TERM") == "dumb" {
				return dashboard.Once(cmd.Context(), os.Stdout, fetch, interval, outputWidth())
			}
			return dashboard.Live(cmd.Context(), os.Stdin, os.Stdout, fetch, interval)
		}),
	}
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "the time between frames, over which rates are taken")
	cmd.Flags().BoolVar(&once, "once", false, "print one frame, even on a terminal")
	return cmd
}

func pauseCommand(s *settings) *cobra.Command {
	return patchCommand(s, "pause", "Stop a source, or all of a flow's, from reading", api.Paused)
}

func resumeCommand(s *settings) *cobra.Command {
	return patchCommand(s, "resume", "Let a paused source or flow read again", api.Running)
}

func patchCommand(s *settings, verb, short string, state api.State) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " FLOW|CONNECTOR",
		Short:             short,
		Example:           "  temblor " + verb + " main\n  temblor " + verb + " main/logs",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.completeTargets(pausable),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			client, t, err := s.findTarget(cmd.Context(), args[0], pausable)
			if err != nil {
				return err
			}
			if _, err = api.Call[api.Patch](cmd.Context(), client, http.MethodPatch, t.path(), api.Patch{Status: state}); err == nil {
				_, err = fmt.Printf("%s is %s\n", t, state)
			}
			return err
		}),
	}
}
