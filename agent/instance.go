package agent

import (
	"context"
	"fmt"

	"temblor/agent/deadletter"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/frame"
	"temblor/codec/json"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

// Settings are the keys of a connector's `with` clause.
type Settings struct {
	Codec          *config.Named       `config:"codec" doc:"The wire format: a name, or a record with name and config."`
	Config         value.Value         `config:"config" doc:"The settings of the connector's type."`
	Preprocessors  []config.Named      `config:"preprocessors" doc:"What input passes through before the codec."`
	Postprocessors []config.Named      `config:"postprocessors" doc:"What output passes through after the codec."`
	Reconnect      connector.Reconnect `config:"reconnect" doc:"How to wait between attempts."`
	MetricsEvery   uint32              `config:"metrics_interval_s" doc:"Accepted for Tremor's sake: every connector is always counted."`
}

// instance is one connector of a deployed flow.
type instance struct {
	*connector.Connector
	*worker.Node
	typeName string
	settings value.Value
	usage    usage
	locate   func(error) error
	env      *connector.Env
	codec    codec.Codec
	inlet    *connector.Inlet
	sink     *worker.Sink // nil if it takes no input

	abandon          context.CancelFunc // stops its streams waiting for memory
	reading, writing task
	started, retired bool
}

func (a *Agent) newInstance(node *worker.Node, c *flow.Connector, u usage) (*instance, error) {
	t, known := typeNamed(c.Type)
	switch {
	case !known:
		return nil, c.LocateType("there is no connector type `"+c.Type+"`", spell.Hint(c.Type, typeNames()))
	case t.Debug && u.created && !a.DebugConnectors:
		return nil, c.LocateType("the connector type `"+c.Type+"` is meant for tests", "run the server with --debug-connectors")
	}
	made := &instance{Node: node, typeName: t.Name, settings: c.Settings, usage: u, locate: c.Locate}
	if err := a.configure(made, t); err != nil {
		return nil, c.Locate(err)
	}
	return made, nil
}

func (a *Agent) configure(c *instance, t connector.Type) error {
	s := Settings{Reconnect: connector.DefaultReconnect()}
	if err := config.Bind(c.settings, &s); err != nil {
		return err
	}
	c.env = &connector.Env{
		Flow: c.Flow, Name: c.Name, Log: a.Log.With("flow", c.Flow, "connector", c.Name), Limits: a.Limits,
		Counters: &c.Counters, Reconnect: s.Reconnect, Reads: c.usage.reads, Writes: c.usage.writes,
		NewFormat: func(named config.Named) (*connector.Format, error) {
			format, err := catalog.New(named, a.Limits)
			if err != nil {
				return nil, err
			}
			return a.newFormat(c, format, s)
		},
		StateDir: func() (string, error) { return a.stateDir(c) },
		Exit:     a.root().askExit, Report: a.root().Report, Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Stderr,
	}
	if s.Codec != nil {
		c.env.Codec = s.Codec.Name
	}
	var err error
	if c.Connector, err = t.New(s.Config, c.env); err != nil {
		return config.Under(err, "config")
	}
	wire, err := a.codecOf(c, t, s)
	if err != nil {
		return err
	}
	format, err := a.newFormat(c, wire, s)
	if err != nil {
		return config.Under(err, "preprocessors")
	}
	c.codec = wire
	encoding, err := frame.NewEncoding(frame.EncodeOptions{Postprocessors: s.Postprocessors, Codec: wire.Traits(), Limits: a.Limits, Stream: c.ByteStream})
	if err != nil {
		return config.Under(err, "postprocessors")
	}
	var patience context.Context
	patience, c.abandon = context.WithCancel(context.Background())
	c.inlet = connector.NewInlet(patience, a.budget, format, c.env)
	if c.Sink != nil && (c.usage.writes || c.usage.reads && c.Responds) {
		outlet := connector.NewOutlet(a.budget, &c.Counters, func(data []byte, stage connector.Stage, cause error, from connector.Shipment) {
			if from.Returned {
				a.keep(c, stage, data, from.Note, cause.Error())
			} else {
				c.inlet.Return(data, stage, cause, from)
			}
		})
		c.sink = &worker.Sink{
			Node: c.Node, Outlet: outlet, Codec: wire, Encoding: encoding,
			NewAddresser: c.NewAddresser, JoinsBatches: c.JoinsBatches, Begun: c.Begun,
		}
	}
	return nil
}

func (a *Agent) codecOf(c *instance, t connector.Type, s Settings) (codec.Codec, error) {
	if t.Structured {
		for key, given := range map[string]bool{"codec": s.Codec != nil, "preprocessors": len(s.Preprocessors) > 0, "postprocessors": len(s.Postprocessors) > 0} {
			if given {
				message := fmt.Sprintf("a `%s` connector has a format of its own, and takes no `%s`", t.Name, key)
				return nil, &config.Error{Path: []string{key}, AtKey: true, Message: message, Hint: "remove it"}
			}
		}
		if c.Codec != nil {
			return c.Codec, nil
		}
		return json.Styled(json.Style{}, a.Limits), nil
	}
	if s.Codec == nil && t.DefaultCodec == "" {
		return nil, &config.Error{Message: "a `" + t.Name + "` connector needs a codec", Hint: `add codec = "json", or another, to its ` + "`with` clause"}
	}
	if s.Codec == nil {
		s.Codec = &config.Named{Name: t.DefaultCodec}
	}
	wire, err := catalog.New(*s.Codec, a.Limits)
	return wire, config.Under(err, "codec")
}

func (a *Agent) newFormat(c *instance, wire codec.Codec, s Settings) (*connector.Format, error) {
	o := frame.DecodeOptions{Preprocessors: s.Preprocessors, Codec: wire.Traits(), Limits: a.Limits}
	if c.Connector != nil {
		o.Encoding, o.Lines = c.Encoding, c.Lines
	}
	decoding, err := frame.NewDecoding(o)
	return &connector.Format{Codec: wire, Decoding: decoding}, err
}

func (c *instance) encodesLike(other *instance) bool {
	same := func(key string) bool {
		mine, _ := c.settings.Get(key)
		theirs, _ := other.settings.Get(key)
		return value.Equal(mine, theirs)
	}
	return c.sink != nil && other.sink != nil && c.typeName == other.typeName && same("codec") && same("postprocessors")
}

func (c *instance) close() {
	if c.Resource == nil {
		return
	}
	if err := c.Resource.Close(); err != nil {
		c.env.Log.Error("closing failed", "error", err)
	}
}

// keep saves an event that has nowhere left to go.
func (a *Agent) keep(c *instance, stage connector.Stage, data, note []byte, reason string) {
	c.Counters.Rejected[stage].Add(1)
	a.Keep(c.letter(stage, data, note, reason))
}

func (c *instance) letter(stage connector.Stage, data, note []byte, reason string) deadletter.Letter {
	return c.Letter(stage, data, reason, worker.SinkRoute(stage, note))
}

func (a *Agent) askExit(status int, graceful bool) {
	a.exiting.Store(true)
	select {
	case a.exits <- Exit{status, graceful}:
	default:
	}
}
