package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"temblor/agent"
	"temblor/agent/api"
	"temblor/agent/station/cluster"
	"temblor/agent/station/cluster/stationapi"
	"temblor/agent/station/program"
	"temblor/agent/station/sessionapi"
	"temblor/agent/station/task"
)

// remote is what a client command talks to.
type remote struct {
	sessions task.Sessions
	registry stationapi.Registry
	done     func()
}

// clientOptions are for flows of which only the entrance runs here, where there is no dead-letter store.
func clientOptions(s *settings) agent.Options {
	options, _ := s.agentOptions()
	options.DebugConnectors, options.Keep = true, printLetters()
	return options
}

// reach connects to the outside cluster if the flags name one, and else to the local process.
func (f *clusterFlags) reach(ctx context.Context, s *settings) (remote, error) {
	c, err := f.load(s.limits)
	if err != nil {
		return remote{}, err
	}
	if c.NATS == nil {
		local, err := api.Find(s.stateDir)
		return remote{sessionapi.Client{API: local}, stationapi.Client{API: local}, func() {}}, err
	}
	client, done, err := c.connect(ctx, clientOptions(s), false)
	return remote{client, client, done}, err
}

// registryCommand gives cmd the flags that find a cluster, and runs it against that cluster's registry.
func registryCommand(s *settings, cmd *cobra.Command, run func(context.Context, stationapi.Registry, []string) error) *cobra.Command {
	var f clusterFlags
	f.add(cmd.Flags())
	cmd.RunE = work(func(cmd *cobra.Command, args []string) error {
		r, err := f.reach(cmd.Context(), s)
		if err != nil {
			return err
		}
		defer r.done()
		return run(cmd.Context(), r.registry, args)
	})
	return cmd
}

func deployCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "deploy FILE.troy", Short: "Deploy a file's flows, with their modules, to the stations", Args: cobra.ExactArgs(1)}
	s.addLimitFlags(cmd)
	return registryCommand(s, cmd, func(ctx context.Context, registry stationapi.Registry, args []string) error {
		bundles, err := program.Bundles(args[0], s.compiling())
		if err == nil && len(bundles) == 0 {
			err = fmt.Errorf("%s deploys no flow", args[0])
		}
		// All are checked here first, where a fault can be shown with its line.
		for i := 0; i < len(bundles) && err == nil; i++ {
			_, err = program.Compile(bundles[i], clientOptions(s))
		}
		for i := 0; i < len(bundles) && err == nil; i++ {
			if err = registry.Deploy(ctx, bundles[i]); err == nil {
				fmt.Println("deployed", bundles[i].Flow)
			}
		}
		return err
	})
}

func undeployCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "undeploy FLOW", Short: "Remove a flow from the stations, with its state", Args: cobra.ExactArgs(1)}
	cmd.Long = cmd.Short + ".\nIt refuses while a session is open or has results, and waits until what the flow's sources have read is through."
	force := cmd.Flags().Bool("force", false, "discard open sessions, results and queued events")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long to wait for queued events")
	return registryCommand(s, cmd, func(ctx context.Context, registry stationapi.Registry, args []string) error {
		err := registry.Undeploy(ctx, cluster.Removal{Flow: args[0], Force: *force, Timeout: *timeout})
		if err == nil {
			fmt.Println("undeployed", args[0])
		}
		return err
	})
}

func stationListCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the live stations, and what each runs", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return registryCommand(s, cmd, func(ctx context.Context, registry stationapi.Registry, _ []string) error {
		stations, err := registry.Stations(ctx)
		if err != nil {
			return err
		}
		return printAs(*asJSON, stations, func() { printStations(stations) })
	})
}

func printStations(stations []cluster.StationInfo) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "STATION\tLABELS\tTASKS")
	for _, s := range stations {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
			labels = append(labels, key+"="+s.Labels[key])
		}
		lines := strings.Join(slices.Concat(s.Tasks, s.Faults), "\n\t\t")
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, cmp.Or(strings.Join(labels, ","), "-"), cmp.Or(lines, "-"))
	}
}
