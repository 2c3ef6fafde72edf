package agent

import (
	"errors"

	"temblor/codec/config"
	filesink "temblor/egress/file"
	natssink "temblor/egress/nats"
	filesource "temblor/ingest/file"
	natssource "temblor/ingest/nats"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/natsclient"
	"temblor/pipeline/flow"
)

// These types have a half in ingest and a half in egress, or in neither.

func stdioType() connector.Type {
	return connector.Define(connector.Type{
		Name: "stdio",
		Doc:  "Reads standard input. Writes what reaches its ports `in` and `stdout` to standard output, and `stderr` to standard error.",
	}, struct{}{}, func(_ struct{}, env *connector.Env) (*connector.Connector, error) {
		c := new(connector.Connector)
		filesink.Stdio(env, c)
		if env.Reads {
			filesource.Stdin(env, c)
		}
		return c, nil
	})
}

type fileConfig struct {
	Path      string      `config:"path,required" doc:"The file. One that is read is decompressed if its name ends in .xz."`
	Mode      string      `config:"mode,required" doc:"One of read, append, truncate, write (the same as truncate) and overwrite (in place)."`
	ChunkSize config.Size `config:"chunk_size" doc:"The most to read at once."`
}

func fileType() connector.Type {
	return connector.Define(connector.Type{
		Name: "file",
		Doc:  "Reads a file once, to its end, with `$file.path` as metadata; or writes one. To follow a file, use `tail`.",
	}, fileConfig{ChunkSize: connector.ReadSize}, func(f fileConfig, env *connector.Env) (*connector.Connector, error) {
		if err := config.OneOf("mode", f.Mode, "read", "write", "append", "truncate", "overwrite"); err != nil {
			return nil, config.Under(err, "mode")
		}
		if f.ChunkSize < 1 {
			return nil, config.Invalid("chunk_size", "it must be 1 or more")
		}
		c := new(connector.Connector)
		if f.Mode == "read" {
			filesource.Source(f.Path, min(int(f.ChunkSize), env.Limits.Event), c)
		} else {
			filesink.Sink(f.Path, f.Mode, env, c)
		}
		return c, nil
	})
}

type natsConfig struct {
	natsclient.Connector
	natssource.SourceConfig
	natssink.SinkConfig
}

const natsDoc = "Subscribes to NATS subjects, and publishes to them. The metadata `$nats` of a message has its `subject`, its `headers` (arrays of " +
	"strings) and any `reply` subject; from JetStream, also `sequence`, `timestamp` and `deliveries`. An event to publish may give " +
	"`subject`, `headers` and `reply` in `$nats.publish`.\n\n" +
	"Core NATS keeps nothing: the source misses what is published while it is away, and drops and counts what arrives when it has been held " +
	"back for too long. The sink knows only that the server has read an event.\n\n" +
	"With `jetstream`, nothing is lost. The source acknowledges a message once it is delivered, and until then tells the server that it is " +
	"in hand. The sink waits for a stream to confirm each event. A retry can repeat one, unless it has a `Nats-Msg-Id` header."

func natsType() connector.Type {
	defaults := natsConfig{SinkConfig: natssink.DefaultSinkConfig()}
	return connector.Define(connector.Type{Name: "nats", Doc: natsDoc}, defaults, func(n natsConfig, env *connector.Env) (*connector.Connector, error) {
		if err := n.Check(); err != nil {
			return nil, err
		}
		var (
			c      connector.Connector
			halves natsHalves
			err    error
		)
		if env.Reads {
			halves[0], err = natssource.Source(n.Connector, n.SourceConfig, env, &c)
		}
		if env.Writes && err == nil {
			halves[1], err = natssink.Sink(n.Connector, n.SinkConfig, env, &c)
		}
		c.Resource = halves
		return &c, err
	})
}

// natsHalves is the source and the sink, of which either may be nil.
type natsHalves [2]connector.Resource

func (h natsHalves) Open() error  { return h.each(connector.Resource.Open) }
func (h natsHalves) Close() error { return h.each(connector.Resource.Close) }

func (h natsHalves) each(do func(connector.Resource) error) (err error) {
	for _, half := range h {
		if half != nil {
			err = errors.Join(err, do(half))
		}
	}
	return err
}

// doorType makes a connector that does nothing: engines stand in for it with queues.
func doorType() connector.Type {
	return connector.Define(connector.Type{
		Name: flow.DoorType, Structured: true,
		Doc: "The way into and out of a [session](sessions.md). What `temblor session send` is given leaves by `out`, and what reaches `in` " +
			"is kept, as JSON, until `temblor session recv` has printed it. A flow has at most one.",
	}, struct{}{}, func(struct{}, *connector.Env) (*connector.Connector, error) {
		return &connector.Connector{Responds: true}, nil
	})
}
