package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"temblor/agent/api"
	"temblor/agent/station/cluster"
	"temblor/agent/station/cluster/stationapi"
	"temblor/agent/station/sessionapi"
	"temblor/pipeline/stdlib"
)

// loneLease spares a station that is a cluster by itself the waking. Nobody waits for it to run out.
const loneLease = time.Minute

type stationFlags struct {
	serverFlags
	cluster clusterFlags
	labels  map[string]string
}

func stationCommand(s *settings) *cobra.Command {
	var f stationFlags
	cmd := &cobra.Command{
		Use:   "station",
		Short: "Run a share of a cluster's flows until a signal comes",
		Long: "Join a cluster, and run the parts of its deployed flows that this station's labels match.\n" +
			"Without --nats the station is a cluster by itself, which stores in the state folder and opens no port.\n" +
			"SIGTERM and SIGINT finish the steps in hand and stop; SIGQUIT, or a second signal, is brief about it.",
		Args: cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			f.api.off = f.api.off || !cmd.Flags().Changed("api-host")
			return asService(s, func(v *service) error { return runStation(s, v, &f) })
		}),
	}
	f.add(cmd, s)
	host := cmd.Flags().Lookup("api-host")
	host.DefValue, host.Usage = "", "where to serve the API on TCP; nowhere unless given"
	f.cluster.add(cmd.Flags())
	cmd.Flags().StringToStringVar(&f.labels, "label", nil, "a label, as KEY=VALUE; may be repeated")
	cmd.AddCommand(stationListCommand(s))
	return cmd
}

func runStation(s *settings, v *service, f *stationFlags) error {
	stops := stopSignals()
	signal.Ignore(syscall.SIGHUP) // its flows come from the registry
	c, err := f.cluster.load(s.limits)
	if err != nil {
		return err
	}
	maps.Copy(c.Labels, f.labels)
	options, log := v.agentOptions()
	defer log.Flush()
	if c.NATS == nil {
		c.Lease = max(c.Lease, loneLease)
		if err := options.State.Lock(); err != nil {
			return err
		}
	}
	letters, err := f.prepare(&options)
	if err != nil {
		return err
	}
	defer letters.Close()
	if c.Name == "" {
		if c.Name, err = stationName(options.State); err != nil {
			return err
		}
	}

	starting, started := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	defer started()
	client, disconnect, err := c.connect(starting, options, true)
	if err != nil {
		return unlessStopped(starting, err)
	}
	defer disconnect()
	control := api.NewServer(options.Log)
	defer control.Close()
	monitor := &api.Monitor{Agent: stationapi.Agent{Client: client}, Instance: s.instance, Limits: s.limits, Letters: letters.Store}
	monitor.Serve(control)
	sessionapi.Mount(control, client)
	stationapi.Mount(control, client)
	if err := f.api.listen(control, options.State, options.Log); err != nil {
		return err
	}
	removePID, err := f.writePID()
	if err != nil {
		return err
	}
	defer removePID()
	station, err := client.Join(starting, cluster.Identity{Name: c.Name, Labels: c.Labels, Lease: c.Lease})
	if err != nil {
		return unlessStopped(starting, err)
	}
	monitor.Enter(api.Running)
	options.Log.Info("ready", "version", stdlib.Version, "station", c.Name)
	status := func() string { return fmt.Sprint("Flows deployed: ", len(client.Programs())) }
	v.Ready(status())

	var received os.Signal
	for received == nil {
		select {
		case <-v.Due():
			v.Alive(status())
		case received = <-stops:
		}
	}
	v.stopping()
	monitor.Enter(api.Draining)
	grace, end := context.WithCancel(context.Background())
	defer end()
	go endAfter(grace, end, graceAfter(s.grace, received != syscall.SIGQUIT), stops)
	station.Leave(grace)
	options.Log.Info("stopped")
	return nil
}

// unlessStopped drops an error that a signal caused.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}
