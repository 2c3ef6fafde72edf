package agent

import (
	"context"
	"errors"
	"slices"

	"temblor/agent/station/transport"
	"temblor/agent/worker"
	"temblor/codec/config"
	"temblor/pipeline/connector"
	"temblor/pipeline/flow"
)

// Host runs the flows that need sessions for an Agent, whose methods of the same names it completes.
type Host interface {
	Check(flows []*flow.Flow) error
	// Deploy ends the running flows that are not the same as one of these, then starts the others.
	Deploy(flows []*flow.Flow) error
	Drain(ctx context.Context) (kept int)
	// AwaitInput reports whether every ordinary source came to its end before ctx did.
	AwaitInput(ctx context.Context) bool
	Memory() int64
	Flows() []*flow.Flow
	Report() []connector.NodeReport
	Pause(flowName, name string, paused bool) (found bool)
	Node(flowName, name string, isConnector bool) *worker.Node
}

// SetFailed is how a Host makes Failed true.
func (a *Agent) SetFailed() { a.failed.Store(true) }

type noHost struct{}

func (noHost) Check(flows []*flow.Flow) error {
	if len(flows) == 0 {
		return nil
	}
	return errors.New("this command cannot run the flow `" + flows[0].Name + "`, which has a `session` connector or a cycle")
}

func (noHost) Deploy([]*flow.Flow) error              { return nil }
func (noHost) Drain(context.Context) int              { return 0 }
func (noHost) AwaitInput(context.Context) bool        { return true }
func (noHost) Memory() int64                          { return 0 }
func (noHost) Flows() []*flow.Flow                    { return nil }
func (noHost) Report() []connector.NodeReport         { return nil }
func (noHost) Pause(string, string, bool) bool        { return false }
func (noHost) Node(string, string, bool) *worker.Node { return nil }

func splitFlows(flows []*flow.Flow) (direct, hosted []*flow.Flow) {
	for _, f := range flows {
		if f.NeedsSessions() {
			hosted = append(hosted, f)
		} else {
			direct = append(direct, f)
		}
	}
	return direct, hosted
}

// replaceWithHosted ends hosted flows first and starts them last, as a port may move between the two kinds.
func (a *Agent) replaceWithHosted(next *deployment, hosted []*flow.Flow) error {
	wasDirect, wasHosted := a.current.Load().flows, a.Host.Flows()
	unchanged := slices.DeleteFunc(slices.Clone(wasHosted), func(f *flow.Flow) bool { return !slices.ContainsFunc(hosted, f.Same) })
	err := errors.Join(a.Host.Deploy(unchanged), a.replace(next))
	var again error
	if err == nil {
		if err = a.Host.Deploy(hosted); err == nil {
			a.watch(next)
			return nil
		}
		if next, again = a.prepare(wasDirect); again == nil {
			again = errors.Join(a.Host.Deploy(unchanged), a.replace(next))
		}
	}
	if again = errors.Join(again, a.Host.Deploy(wasHosted)); again != nil {
		return errors.Join(err, again, ErrNoFlows)
	}
	a.watch(a.current.Load())
	return err
}

func checkTransports(f *flow.Flow) error {
	var faults []error
	for _, link := range f.Links {
		if p := link.Pipe; p != nil {
			err := transport.Validate(p.Transport.Name, p.Transport.Config)
			if fault, placed := errors.AsType[*config.Error](err); placed && (len(fault.Path) > 0 || !p.Transport.Config.IsNull()) {
				err = config.Under(err, "config")
			}
			faults = append(faults, p.Locate(config.Under(err, "transport")))
		}
	}
	return errors.Join(faults...)
}
