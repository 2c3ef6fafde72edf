package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"temblor/agent/diagram"
	"temblor/pipeline/graph"
)

func graphCommand(s *settings, name string) *cobra.Command {
	format, detail := choiceOf("dot", "mermaid"), false
	cmd := &cobra.Command{
		Use:     name + " FILE|FOLDER",
		Short:   "Draw flows, a query or a script, as DOT or Mermaid",
		Example: "  temblor graph main.troy | dot -Tsvg > main.svg\n  temblor graph --format mermaid errors.trickle",
		Args:    cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			d, err := draw(s, args[0], detail)
			if err != nil {
				return err
			}
			text := d.DOT
			if format.value == "mermaid" {
				text = d.Mermaid
			}
			_, err = os.Stdout.WriteString(text())
			return err
		}),
	}
	cmd.Flags().VarP(&format, "format", "f", "the language to draw in")
	cmd.Flags().BoolVar(&detail, "detail", false, "draw the nodes inside a flow's pipelines, too")
	return cmd
}

func draw(s *settings, path string, detail bool) (*diagram.Diagram, error) {
	if info, err := os.Stat(path); filepath.Ext(path) == ".troy" || err == nil && info.IsDir() {
		flows, err := loadFlows(s, []string{path})
		if err == nil && len(flows) == 0 {
			err = fmt.Errorf("%s deploys no flow, so there is nothing to draw", path)
		}
		return diagram.Flows(flows, detail), err
	}
	if err := checkExtension(path); err != nil {
		return nil, err
	}
	plan, err := graph.Load(path, s.compiling())
	if err != nil {
		return nil, err
	}
	if len(plan.Nodes()) == 0 {
		return nil, errors.New(path + " only defines things, so there is nothing to draw")
	}
	return diagram.Query(plan), nil
}

// dbgCommand is Tremor's spelling of `graph`.
func dbgCommand(s *settings) *cobra.Command {
	cmd := group("dbg", "Tremor's spelling of graph", graphCommand(s, "dot"))
	for name, short := range map[string]string{"no-banner": "b", "no-highlight": "n", "raw": "r"} {
		cmd.PersistentFlags().BoolP(name, short, false, "accepted and ignored: the output is always plain")
	}
	return cmd
}
