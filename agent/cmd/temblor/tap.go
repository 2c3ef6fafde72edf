package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"temblor/agent/api"
	"temblor/agent/terminal"
)

func tapCommand(s *settings) *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "tap NODE",
		Short: "Print a sample of the events that pass a node",
		Long: "Print a sample of the events that leave a source or a pipeline, or enter a sink, as JSON lines.\n" +
			"NODE is NAME, FLOW/NAME, or FLOW/connector/NAME or FLOW/pipeline/NAME. The flow never waits for a tap.",
		Example:           "  temblor tap parse\n  temblor tap main/logs --where 'event.status >= 500' --count 10",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.completeTargets(tappable),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			client, node, err := s.findTarget(cmd.Context(), args[0], tappable)
			if err != nil {
				return err
			}
			query := url.Values{}
			for _, name := range []string{"where", "port", "count", "rate"} {
				query.Set(name, cmd.Flag(name).Value.String())
			}
			lines, err := client.Do(cmd.Context(), http.MethodGet, node.path()+"/tap?"+query.Encode(), nil)
			if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == http.StatusBadRequest {
				return usageError{errors.New(terminal.Lines(strings.TrimSpace(refusal.Message)))}
			} else if err != nil {
				return err
			}
			defer lines.Close()
			fmt.Fprintf(os.Stderr, "temblor: tapping %s\n", node)
			return printTap(bufio.NewReader(lines), verbose)
		}),
	}
	flags := cmd.Flags()
	flags.StringP("where", "w", "", "show only the events for which this expression is true")
	flags.StringP("port", "p", "", "the one port to show (default all)")
	flags.UintP("count", "n", 0, "end after this many events (default never)")
	flags.Float64("rate", api.DefaultTapRate, "the most events to show in a second")
	flags.BoolVarP(&verbose, "verbose", "v", false, "wrap each event in a record with its port and ingest time")
	return cmd
}

func printTap(lines *bufio.Reader, verbose bool) error {
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var parts struct {
			Event  json.RawMessage
			Notice string
		}
		if err == nil {
			err = json.Unmarshal(line, &parts)
		}
		if err != nil {
			return fmt.Errorf("the tap has ended: %w", err)
		}
		if parts.Notice != "" {
			fmt.Fprintln(os.Stderr, "temblor:", terminal.Line(parts.Notice))
			continue
		}
		if verbose {
			parts.Event = bytes.TrimSpace(line)
		}
		if _, err := os.Stdout.Write(append(terminal.JSON(parts.Event), '\n')); errors.Is(err, syscall.EPIPE) {
			return nil // as after `| head`
		} else if err != nil {
			return err
		}
	}
}
