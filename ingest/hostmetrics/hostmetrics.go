// Package hostmetrics samples the host through procfs, under Telegraf's names.
//
// At each interval the collectors run in turn, and one that fails costs only its own points. Disk
// usage goes last, after a flush, as it is the one that can wait on a file system.
package hostmetrics

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"
	"golang.org/x/sys/unix"

	"temblor/codec/config"
	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Interval   time.Duration `config:"interval" doc:"The time between samples."`
	Collectors []string      `config:"collectors" doc:"Which of cpu, mem, swap, diskio, net, system and disk to sample; all by default."`
	Procfs     string        `config:"procfs" doc:"Where procfs is mounted."`
	PerCPU     bool          `config:"percpu" doc:"Whether each CPU has a point, besides cpu-total."`
	IgnoreFS   []string      `config:"ignore_fs" doc:"The types of file system that disk leaves out."`
	Hostname   *string       `config:"hostname" doc:"The host tag, if not the host's name; \"\" for none."`
}

type collector struct {
	name    string
	collect func(*source, *poll.Points) error
}

var collectors = [...]collector{
	{"cpu", (*source).cpu}, {"mem", (*source).memory}, {"swap", (*source).swap},
	{"diskio", (*source).diskIO}, {"net", (*source).network}, {"system", (*source).system},
}

const diskCollector = "disk"

func collectorNames() (names []string) {
	for _, c := range collectors {
		names = append(names, c.name)
	}
	return append(names, diskCollector)
}

func defaults() Config {
	return Config{
		Interval: 10 * time.Second, Collectors: collectorNames(), Procfs: procfs.DefaultMountPoint, PerCPU: true,
		IgnoreFS: []string{"tmpfs", "devtmpfs", "devfs", "iso9660", "overlay", "aufs", "squashfs"},
	}
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if len(c.Collectors) == 0 {
		return config.Invalid("collectors", "name at least one")
	}
	for i, name := range c.Collectors {
		if err := config.OneOf("collector", name, collectorNames()...); err != nil {
			return config.Under(err, "collectors", strconv.Itoa(i))
		}
	}
	return poll.CheckInterval(c.Interval)
}

// Type returns the `host_metrics` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "host_metrics", Structured: true,
		Doc: "Samples the host at once and then at each interval, as `{measurement, tags, fields, timestamp}` with Telegraf's names: " +
			"`cpu` (from the second sample on), `mem`, `swap`, `disk`, `diskio`, `net` (without `lo`) and `system`, each with a `host` tag. " +
			"[Migrating](migrating.md#from-telegraf) lists the few of Telegraf's fields that it lacks. " +
			"A mount that does not answer is left out until it does. Samples that fall due while it is held back are skipped.",
	}, defaults(), func(c Config, env *connector.Env) (*connector.Connector, error) {
		s := &source{Config: c, env: env, statfs: unix.Statfs}
		return &connector.Connector{Source: s, Resource: s}, nil
	})
}

type source struct {
	Config
	env     *connector.Env
	proc    procfs.FS
	devices blockdevice.FS
	statfs  func(path string, result *unix.Statfs_t) error

	lastCPU    procfs.Stat
	lastIO     map[string]blockdevice.IOStats // by device
	lastIOTime int64
	probes     map[string]*probe // by mount point, until they return
}

func (s *source) Open() (err error) {
	if s.proc, err = procfs.NewFS(s.Procfs); err != nil {
		return fmt.Errorf("`procfs`: %w", err)
	}
	// The library insists on a second folder, for sysfs, which is never read.
	s.devices, err = blockdevice.NewFS(s.Procfs, s.Procfs)
	return err
}

func (s *source) Close() error { return nil }

func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	host, _ := os.Hostname()
	if s.Hostname != nil {
		host = *s.Hostname
	}
	stream := in.Open(connector.StreamOptions{Origin: event.Origin{Scheme: "temblor-host-metrics", Host: host}})
	defer stream.Close()
	points := &poll.Points{Emit: stream.Record, Host: host}
	faults := poll.Faults{Log: s.env.Log, Inlet: in, Key: "collector", Begins: "some host metrics are missing", Ends: "the host metrics are whole again"}
	poll.Every(ctx, stream, 0, s.Interval, func(now time.Time) {
		points.Timestamp = now.UnixNano()
		for _, c := range collectors {
			if slices.Contains(s.Collectors, c.name) {
				faults.Note(c.name, c.collect(s, points))
			}
		}
		if stream.Flush(); slices.Contains(s.Collectors, diskCollector) {
			if err := s.diskUsage(ctx, points); ctx.Err() == nil {
				faults.Note(diskCollector, err)
			}
		}
	})
	return nil
}
