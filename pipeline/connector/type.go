package connector

import (
	"io"
	"log/slog"
	"reflect"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
)

// Type is a kind of connector, as `define connector NAME from TYPE` names it.
type Type struct {
	Name string
	// Doc is the type's entry in the reference, in Markdown: what it does, and its metadata.
	Doc string
	// Structured types have a data format of their own, and take no codec or processors.
	Structured bool
	// DefaultCodec is used when none is configured. If it is "", one must be.
	DefaultCodec string
	// Debug types need --debug-connectors under `server run`.
	Debug bool

	// Defaults is the configuration struct, holding its defaults.
	Defaults reflect.Value
	// New binds the `config` record and makes a connector. It opens nothing.
	New func(settings value.Value, env *Env) (*Connector, error)
}

// Define completes t for the configuration struct C. build returns *config.Error for bad settings.
func Define[C any](t Type, defaults C, build func(c C, env *Env) (*Connector, error)) Type {
	t.Defaults = reflect.ValueOf(defaults)
	t.New = func(settings value.Value, env *Env) (*Connector, error) {
		c := defaults
		if err := config.Bind(settings, &c); err != nil {
			return nil, err
		}
		return build(c, env)
	}
	return t
}

// Env is what the agent lends to one connector.
type Env struct {
	// Flow and Name identify the instance, also across restarts.
	Flow, Name string
	Log        *slog.Logger
	Limits     codec.Limits
	Counters   *Counters
	Reconnect  Reconnect
	// Reads and Writes say whether `out`, and any input port, is connected.
	Reads, Writes bool
	// Codec is the configured codec's name, or "" if the user gave none.
	Codec string
	// NewFormat returns another codec with this connector's preprocessors.
	NewFormat func(codec config.Named) (*Format, error)
	// StateDir returns this instance's private folder, making it if need be. Not before Open.
	StateDir func() (string, error)
	// Exit asks the agent to drain and end with the given status; if not graceful, to be brief about it.
	Exit func(status int, graceful bool)
	// Report returns the current figures of every node in the agent.
	Report func() []NodeReport

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}
