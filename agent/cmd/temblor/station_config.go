package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"temblor/agent"
	"temblor/agent/statedir"
	"temblor/agent/station/cluster"
	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/program"
	"temblor/agent/station/task"
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/codec/yaml"
	"temblor/pipeline/connector/natsclient"
)

// stationConfig is the file that --config names. Clients read the same one.
type stationConfig struct {
	NATS    *natsclient.Settings `config:"nats" doc:"An outside cluster. Without it, a station embeds JetStream."`
	Name    string               `config:"name" doc:"The station's name, unique in the cluster. Made up and kept in the state folder unless set."`
	Labels  map[string]string    `config:"labels" doc:"What a pipe's stations setting is matched against."`
	Lease   time.Duration        `config:"lease" doc:"How long the station may be silent before others take its work."`
	Backlog config.Size          `config:"backlog" doc:"How much a session may have queued before its entrance waits."`
}

// Validate implements config.Validator.
func (c *stationConfig) Validate() error {
	switch {
	case c.Name != "" && !ledger.IsID(c.Name):
		return config.Invalid("name", "must be up to 80 lower-case letters, digits and hyphens")
	case c.Lease < time.Second || c.Lease > time.Hour:
		return config.Invalid("lease", "must be from 1s to 1h")
	case c.Backlog < 1:
		return config.Invalid("backlog", "must be at least a byte")
	case c.NATS != nil:
		return config.Under(c.NATS.Check(), "nats")
	default:
		return nil
	}
}

// clusterFlags say where the cluster is.
type clusterFlags struct{ url, file string }

func (f *clusterFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "nats", "", "the servers of an outside NATS cluster, with commas between")
	flags.StringVar(&f.file, "config", "", "a station's settings, in YAML or JSON, with those of the cluster's TLS and credentials")
}

func (f *clusterFlags) load(limits codec.Limits) (stationConfig, error) {
	c := stationConfig{Lease: cluster.DefaultLease, Backlog: cluster.DefaultBacklog, Labels: map[string]string{}}
	if f.file != "" {
		if err := bindYAML(f.file, &c, limits); err != nil {
			return c, fmt.Errorf("--config %s: %w", f.file, err)
		}
	}
	if f.url == "" {
		return c, nil
	}
	if c.NATS == nil {
		c.NATS = &natsclient.Settings{}
	}
	if err := errors.Join(c.NATS.Servers.Bind(value.String(f.url)), c.NATS.Check()); err != nil {
		return c, usageError{fmt.Errorf("--nats: %w", err)}
	}
	return c, nil
}

func bindYAML(path string, target *stationConfig, limits codec.Limits) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	format, err := yaml.New(value.Null(), limits)
	if err != nil {
		return err
	}
	document, err := format.NewDecoder(codec.Demand{Whole: true}).Decode(text, &codec.Input{Arena: new(value.Arena)})
	if err != nil {
		return err
	}
	return config.Bind(document, target)
}

// connect returns a client of the cluster, and what to call when it is no longer needed. A
// station waits for an outside cluster until ctx ends, and without one embeds its own.
func (c *stationConfig) connect(ctx context.Context, o agent.Options, isStation bool) (*cluster.Client, func(), error) {
	var conn *jet.Conn
	var err error
	if c.NATS != nil {
		conn, err = jet.Dial(ctx, *c.NATS, isStation, o.Log)
	} else if err = o.State.Lock(); err == nil {
		conn, err = jet.Embed(filepath.Join(o.State.Path, "station"), o.Log)
	}
	if err != nil {
		return nil, nil, err
	}
	options := cluster.Options{Backlog: int64(c.Backlog), Log: o.Log, Compile: func(b task.Bundle) (task.Program, error) { return program.Compile(b, o) }}
	client, err := cluster.NewClient(ctx, conn, options)
	for isStation && errors.Is(err, jet.ErrUnanswered) {
		o.Log.Warn("waiting for JetStream", "error", err)
		client, err = cluster.NewClient(ctx, conn, options)
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return client, func() { client.Release(); conn.Close() }, nil
}

// stationName keeps a name in the state folder, so that a restart need not wait for its own lease to run out.
func stationName(state *statedir.Dir) (string, error) {
	host, _ := os.Hostname()
	fresh := fmt.Sprintf("%.40s-%.6s", regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(host), "-"), task.NewID())
	if state.Lock() != nil {
		return fresh, nil
	}
	path := filepath.Join(state.Path, "station-name")
	kept, err := os.ReadFile(path)
	if name := strings.TrimSpace(string(kept)); ledger.IsID(name) {
		return name, nil
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(path, []byte(fresh+"\n"), 0o600)
	}
	return fresh, err
}
