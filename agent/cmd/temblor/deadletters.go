package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"temblor/agent"
	"temblor/agent/api"
	"temblor/agent/deadletter"
	"temblor/agent/statedir"
	"temblor/agent/terminal"
)

// selection picks dead letters. An empty part picks all.
type selection struct {
	IDs   []uint64 `json:"ids"`
	Flow  string   `json:"flow"`
	Node  string   `json:"node"`
	Stage string   `json:"stage"`
}

func (s *selection) has(l deadletter.Stored) bool {
	matches := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	_, listed := slices.BinarySearch(s.IDs, l.ID)
	return (listed || len(s.IDs) == 0) && matches(s.Flow, l.Flow) && matches(s.Node, l.Node) && matches(s.Stage, l.Stage)
}

func (s *selection) everything() bool { return len(s.IDs) == 0 && s.Flow+s.Node+s.Stage == "" }

// letterCommands are the commands on one state folder's dead letters.
type letterCommands struct {
	*settings
	selection
	raw, asJSON, all bool
}

func deadLettersCommand(s *settings) *cobra.Command {
	c := &letterCommands{settings: s}
	list := c.command("list", "List rejected events, one a line", c.list)
	show := c.command("show", "Print rejected events whole", c.show)
	replay := c.command("replay", "Offer rejected events to the running agent again", c.replay)
	purge := c.command("purge", "Erase rejected events", c.purge)
	for _, cmd := range []*cobra.Command{list, show} {
		cmd.Flags().BoolVar(&c.asJSON, "json", false, "print JSON lines")
	}
	show.Flags().BoolVar(&c.raw, "raw", false, "print only the events, as they were, one a line")
	show.MarkFlagsMutuallyExclusive("raw", "json")
	purge.Flags().BoolVar(&c.all, "all", false, "erase every one")
	return group("dead-letters", "List, show, replay and purge the events that a server rejected", list, show, replay, purge)
}

func (c *letterCommands) command(name, short string, run func(ctx context.Context) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " [ID...]", Short: short, RunE: work(func(cmd *cobra.Command, args []string) error {
		for _, arg := range args {
			id, err := strconv.ParseUint(arg, 10, 64)
			if err != nil {
				return usageError{fmt.Errorf("%q is not the id of a dead letter", arg)}
			}
			c.IDs = append(c.IDs, id)
		}
		slices.Sort(c.IDs)
		c.IDs = slices.Compact(c.IDs)
		return run(cmd.Context())
	})}
	cmd.Flags().StringVar(&c.Flow, "flow", "", "only those of this flow")
	cmd.Flags().StringVar(&c.Node, "node", "", "only those of this connector or pipeline")
	cmd.Flags().StringVar(&c.Stage, "stage", "", "only those of this stage: decode, evaluate, encode or deliver")
	return cmd
}

// dir is the named state folder's store, else the user's own, else the packaged service's.
func (c *letterCommands) dir() string {
	state := statedir.Find(c.stateDir)
	if _, err := os.Stat(state.DeadLetters()); err != nil && !state.Chosen {
		if _, err := os.Stat(statedir.Packaged); err == nil {
			state = statedir.Find(statedir.Packaged)
		}
	}
	return state.DeadLetters()
}

// each visits the selected letters. It is an error if one that was named is not there.
func (c *letterCommands) each(visit func(out *bufio.Writer, l deadletter.Stored)) error {
	out, found := bufio.NewWriter(os.Stdout), 0
	var faults []error
	for l, err := range deadletter.Read(c.dir()) {
		if err != nil {
			faults = append(faults, err)
		} else if c.has(l) {
			visit(out, l)
			found++
		}
	}
	if found < len(c.IDs) {
		faults = append(faults, fmt.Errorf("%d of the %d ids match no dead letter", len(c.IDs)-found, len(c.IDs)))
	}
	return errors.Join(append(faults, out.Flush())...)
}

func place(l deadletter.Stored) string {
	if l.Line > 0 {
		return fmt.Sprintf("%s, line %d", l.Source, l.Line)
	}
	return l.Source
}

func (c *letterCommands) list(context.Context) error {
	return c.each(func(out *bufio.Writer, l deadletter.Stored) {
		if c.asJSON {
			writeLetter(out, l, nil)
			return
		}
		fmt.Fprintf(out, "%-6d %s  %s  %-8s  %s\n", l.ID, l.Time.Format(time.RFC3339), terminal.Printable(l.Flow+"/"+l.Node), l.Stage, terminal.Printable(l.Reason))
	})
}

func (c *letterCommands) show(context.Context) error {
	return c.each(func(out *bufio.Writer, l deadletter.Stored) {
		switch event := bytes.TrimSuffix(l.Data, []byte("\n")); {
		case c.raw:
			fmt.Fprintf(out, "%s\n", event)
		case c.asJSON:
			writeLetter(out, l, l.Data)
		default:
			for _, row := range [][2]string{
				{"id", fmt.Sprint(l.ID)}, {"time", l.Time.Format(time.RFC3339Nano)}, {"node", l.Flow + "/" + l.Node}, {"stage", l.Stage},
				{"from", place(l)}, {"reason", l.Reason}, {"event", string(event)},
			} {
				if row[1] != "" {
					fmt.Fprintf(out, "%-7s %s\n", row[0], terminal.Printable(row[1]))
				}
			}
			fmt.Fprintln(out)
		}
	})
}

func writeLetter(out *bufio.Writer, l deadletter.Stored, data []byte) {
	record := struct {
		ID         uint64    `json:"id"`
		Time       time.Time `json:"time"`
		Flow       string    `json:"flow"`
		Node       string    `json:"node"`
		Stage      string    `json:"stage"`
		Reason     string    `json:"reason"`
		Source     string    `json:"source,omitempty"`
		Line       int64     `json:"line,omitempty"`
		Replayable bool      `json:"replayable"`
		Text       string    `json:"event,omitempty"`
		Bytes      []byte    `json:"event_base64,omitempty"`
	}{l.ID, l.Time, l.Flow, l.Node, l.Stage, l.Reason, l.Source, l.Line, l.Route != "", "", data}
	if utf8.Valid(data) {
		record.Text, record.Bytes = string(data), nil
	}
	_ = json.NewEncoder(out).Encode(record) // out keeps the error for its Flush
}

func (c *letterCommands) purge(context.Context) (err error) {
	var removed int
	switch {
	case c.everything() != c.all:
		return usageError{errors.New("give either --all, or ids or filters")}
	case c.all:
		removed, err = deadletter.Purge(c.dir())
	default:
		var ids []uint64
		listing := c.each(func(_ *bufio.Writer, l deadletter.Stored) { ids = append(ids, l.ID) })
		removed, err = deadletter.Remove(c.dir(), ids)
		err = errors.Join(listing, err)
	}
	fmt.Println("erased", removed)
	return err
}

const replayPath = "/v1/dead-letters/replay"

func (c *letterCommands) replay(ctx context.Context) error {
	client, err := api.Find(c.stateDir)
	if err != nil {
		return fmt.Errorf("%w; replaying needs one, but `dead-letters show --raw` prints the events without", err)
	}
	outcome, err := api.Call[agent.Replayed](ctx, client, http.MethodPost, replayPath, c.selection)
	if err != nil {
		return err
	}
	fmt.Println("replayed", outcome.Offered)
	if outcome.Left > 0 {
		return fmt.Errorf("%d were left: they are not whole events, came from a window, or their node is not deployed", outcome.Left)
	}
	return nil
}

func serveReplay(server *api.Server, a *agent.Agent) {
	server.Handle(api.Owner, "POST "+replayPath, func(w http.ResponseWriter, r *http.Request) error {
		wanted, err := api.Decode[selection](w, r, 16<<20)
		if err != nil {
			return err
		}
		outcome, err := a.Replay(r.Context(), wanted.has)
		if err != nil {
			return err
		}
		return api.Answer(w, r, http.StatusOK, outcome)
	})
}
