package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"temblor/agent/station/task"
)

func summarise(s task.Session) string {
	state := string(s.State)
	if s.Mode != "" {
		state += " (" + string(s.Mode) + ")"
	}
	return fmt.Sprintf("%s: %d events discarded, %d results to receive", state, s.Discarded, s.Results)
}

func stillRunning(s task.Session) string {
	var busy []string
	for _, stream := range s.Streams {
		if stream.Depth > 0 {
			busy = append(busy, fmt.Sprintf("%d in %s", stream.Depth, stream.Pipe))
		}
	}
	if len(busy) == 0 {
		return "no pipe has events, but windows or sinks are not done"
	}
	return "its pipes have events, " + strings.Join(busy, ", ")
}

func printSessions(list []task.Session) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "ID\tFLOW\tSTATE\tOPENED\tRESULTS\tDISCARDED")
	for _, s := range list {
		state := string(s.State)
		if s.Failure != "" {
			state += " (failed)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\n", s.ID, s.Flow, state, s.Opened.Format(time.RFC3339), s.Results, s.Discarded)
	}
}

func printStreams(s task.Session) {
	fmt.Printf("session %s of the flow %s, opened %s\n%s\n", s.ID, s.Flow, s.Opened.Format(time.RFC3339), summarise(s))
	if s.Failure != "" {
		fmt.Println("failed:", s.Failure)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nSTREAM\tTRANSPORT\tSTATE\tDEPTH\tSTATIONS")
	for _, stream := range s.Streams {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", stream.Pipe, stream.Transport, stream.State, stream.Depth, cmp.Or(strings.Join(stream.Stations, ","), "-"))
	}
}
