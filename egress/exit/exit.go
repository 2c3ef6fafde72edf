// Package exit ends the agent when an event reaches it.
package exit

import (
	"context"
	"time"

	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
)

// Config is the connector's settings. An event's fields of the same names override them.
type Config struct {
	Delay    time.Duration `config:"delay" doc:"How long to go on after the first event."`
	Graceful bool          `config:"graceful" doc:"Whether sinks get the whole grace period to drain, rather than a second."`
}

// Type returns the `exit` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "exit", Structured: true, Debug: true,
		Doc: "Ends the agent when an event arrives. The event's `delay` and `graceful` fields override the settings. " +
			"Under `temblor run` open windows are flushed first. Under `server run --debug-connectors` they are not, in a flow " +
			"that has this connector: test flows written for Tremor expect only the windows that closed by themselves.",
	}, Config{Graceful: true}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		return &connector.Connector{Sink: sink{c, env}}, nil
	})
}

type sink struct {
	Config
	env *connector.Env
}

func (s sink) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	asked := false
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		if !asked {
			asked = true
			event, _ := json.Parse(value.Borrow(p.Payload(0)), nil, s.env.Limits)
			s.exit(event)
		}
		p.Delivered(0, p.Len())
	}
	return nil
}

func (s sink) exit(event value.Value) {
	if delay, _ := event.Get("delay"); delay.Kind() == value.KindInt {
		s.Delay = time.Duration(delay.Int())
	}
	if graceful, _ := event.Get("graceful"); graceful.Kind() == value.KindBool {
		s.Graceful = graceful.Bool()
	}
	time.AfterFunc(s.Delay, func() { s.env.Exit(0, s.Graceful) })
}
