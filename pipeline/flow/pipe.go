package flow

import (
	"fmt"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Local is the transport of a pipe that names none.
const Local = "local"

const maxPartitions = 256

// Pipe is the clauses of a `connect` statement.
type Pipe struct {
	// Filter and Key are nil if there is no `where` or `by`.
	Filter, Key *resolve.Program
	// With is the frozen record that PipeSettings was read from.
	With value.Value
	PipeSettings

	clause *syntax.Define // the statement as a definition, which is what knows how to locate settings
}

// PipeSettings are the keys of a pipe's `with` clause.
type PipeSettings struct {
	Transport  config.Named      `config:"transport" doc:"What carries the pipe between stations: a name, or a record with name and config."`
	Partitions *int              `config:"partitions" doc:"How many copies of what the pipe leads to share its events."`
	Stations   map[string]string `config:"stations" doc:"The labels that a station must have to run what the pipe leads to."`
}

// Validate implements config.Validator.
func (s *PipeSettings) Validate() error {
	if s.Partitions != nil && (*s.Partitions < 1 || *s.Partitions > maxPartitions) {
		return config.Invalid("partitions", fmt.Sprint("it must be from 1 to ", maxPartitions))
	}
	return nil
}

func newPipe(in *body.Body, c *syntax.Connect) *Pipe {
	if c.Filter == nil && c.Key == nil && c.With == nil {
		return nil
	}
	options := in.Args.Options()
	options.Unreadable, options.Hint = tree.State|tree.Group|tree.Window, "a pipe sees only the event, its metadata and the flow's arguments"
	resolved := func(e syntax.Expr) *resolve.Program {
		if e == nil {
			return nil
		}
		return body.Must(in.Scope.Expression(e, options))
	}
	p := &Pipe{Filter: resolved(c.Filter), Key: resolved(c.Key), clause: &syntax.Define{Name: syntax.Ident{Span: c.Span}, With: c.With}}
	with := body.Instance{Definition: &resolve.Definition{Define: p.clause, Scope: in.Scope}, Args: in.Args}.Settings()
	if with.Unknown {
		with.Value = value.Null()
	}
	body.Must(0, p.Configure(with.Value))
	return p
}

// Configure replaces the `with` clause by a frozen record.
func (p *Pipe) Configure(with value.Value) error {
	p.With, p.PipeSettings = with, PipeSettings{Transport: config.Named{Name: Local}}
	return p.Locate(config.Bind(with, &p.PipeSettings))
}

// Locate gives err, which may be nil, a position, as Connector.Locate does.
func (p *Pipe) Locate(err error) error {
	if err == nil {
		return nil
	}
	return body.Locate(p.clause, err)
}

// Demand returns what the pipe reads of its events. Like the methods below, it takes a nil pipe.
func (p *Pipe) Demand() (demand codec.Demand) {
	if p != nil && p.Filter != nil {
		demand = p.Filter.Demand
	}
	if p != nil && p.Key != nil {
		demand = demand.Union(p.Key.Demand)
	}
	return demand
}

// Sender takes an event as an event.Receiver does, or says why it cannot.
type Sender func(ctx *event.Context, e event.Event) error

// Filtered returns next behind the pipe's filter, for one goroutine.
func (p *Pipe) Filtered(next Sender) Sender {
	if p == nil || p.Filter == nil {
		return next
	}
	holds, frame := compile.NewPredicate(p.Filter, compile.Options{}), new(compile.Frame)
	return func(ctx *event.Context, e event.Event) error {
		frame.Context, frame.Event, frame.Meta = ctx, e.Value, e.Meta
		if passes, err := holds(frame); !passes {
			return err
		}
		return next(ctx, e)
	}
}

// NewKey returns what finds an event's partition key, for one goroutine, or nil if the pipe has none.
func (p *Pipe) NewKey() func(ctx *event.Context, e event.Event) (value.Value, error) {
	if p == nil || p.Key == nil {
		return nil
	}
	key, frame := compile.NewExpression(p.Key, compile.Options{}), new(compile.Frame)
	return func(ctx *event.Context, e event.Event) (value.Value, error) {
		frame.Context, frame.Event, frame.Meta = ctx, e.Value, e.Meta
		return key(frame)
	}
}

func (p *Pipe) same(other *Pipe) bool {
	if p == nil || other == nil {
		return p == other
	}
	return value.Equal(p.With, other.With) && graph.Fingerprint(p.Filter, p.Key) == graph.Fingerprint(other.Filter, other.Key)
}
