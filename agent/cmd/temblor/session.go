package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"temblor/agent/station/task"
)

// sessionCommands are what the commands below `session` share.
type sessionCommands struct {
	*settings
	cluster clusterFlags
	asJSON  bool
}

func sessionCommand(s *settings) *cobra.Command {
	c := &sessionCommands{settings: s}
	send := c.command("send ID", "Send the JSON lines on standard input into a session", c.send)
	s.addLimitFlags(send)
	cmd := group("session", "Run isolated sessions through a flow",
		c.command("open FLOW", "Open a session, and print its id", c.open), send,
		c.command("recv ID", "Print a session's results as JSON lines, until it is closed and has none left", c.receive),
		c.closeCommand(),
		c.command("list", "List the sessions", c.list),
		c.command("show ID", "Show a session and its streams", c.show),
	)
	cmd.PersistentFlags().BoolVar(&c.asJSON, "json", false, "print JSON")
	c.cluster.add(cmd.PersistentFlags())
	return cmd
}

// command makes a command that takes one argument, unless use names none.
func (c *sessionCommands) command(use, short string, run func(context.Context, task.Sessions, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: work(func(cmd *cobra.Command, args []string) error {
		argument := append(args, "")[0]
		if len(args) > 0 && argument == "" {
			return usageError{errors.New("the argument is empty")}
		}
		r, err := c.cluster.reach(cmd.Context(), c.settings)
		if err != nil {
			return err
		}
		defer r.done()
		return run(cmd.Context(), r.sessions, argument)
	})}
	if cmd.Name() == use {
		cmd.Args = cobra.NoArgs
	}
	return cmd
}

func (c *sessionCommands) open(ctx context.Context, sessions task.Sessions, flow string) error {
	id, err := sessions.Open(ctx, flow)
	if err != nil {
		return err
	}
	return printAs(c.asJSON, map[string]string{"id": id}, func() { fmt.Println(id) })
}

func (c *sessionCommands) receive(ctx context.Context, sessions task.Sessions, id string) error {
	err := sessions.Receive(ctx, id, func(lines []byte) error {
		_, err := os.Stdout.Write(lines)
		return err
	})
	if err != nil {
		return err
	}
	session, _ := sessions.Show(ctx, id) // an engine may forget a session with its last result
	return sessionFailure(session)
}

func sessionFailure(s task.Session) error {
	if s.Failure == "" {
		return nil
	}
	return fmt.Errorf("the session failed: %s", s.Failure)
}

func (c *sessionCommands) closeCommand() *cobra.Command {
	mode := choiceOf(string(task.Soft), string(task.Hard), string(task.Instant))
	var timeout time.Duration
	cmd := c.command("close ID", "Close a session, and wait until it is closed", func(ctx context.Context, sessions task.Sessions, id string) error {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		session, err := sessions.Close(ctx, id, task.CloseMode(mode.value))
		switch {
		case session.ID == "":
			return err
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("the session is still closing after %v: %s", timeout, stillRunning(session))
		case err == nil:
			err = sessionFailure(session)
		}
		return errors.Join(printAs(c.asJSON, session, func() { fmt.Println(summarise(session)) }), err)
	})
	cmd.Long = cmd.Short + ".\nsoft refuses new events and finishes all the work. hard finishes only the batches in hand, and instant not even those."
	cmd.Flags().Var(&mode, "mode", "how much work to finish")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "stop waiting after this long, and say what is still running; the closing goes on")
	return cmd
}

func (c *sessionCommands) list(ctx context.Context, sessions task.Sessions, _ string) error {
	list, err := sessions.List(ctx)
	if err != nil {
		return err
	}
	return printAs(c.asJSON, append([]task.Session{}, list...), func() { printSessions(list) })
}

func (c *sessionCommands) show(ctx context.Context, sessions task.Sessions, id string) error {
	session, err := sessions.Show(ctx, id)
	if err != nil {
		return err
	}
	return printAs(c.asJSON, session, func() { printStreams(session) })
}
