package agent

import (
	"errors"
	"fmt"
	"slices"

	"temblor/agent/worker"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// deployment is a set of flows with their connectors and pipelines, from validated to running.
type deployment struct {
	flows      []*flow.Flow
	connectors []*instance
	pipelines  []*worker.Pipeline
	groups     []*worker.Group
	watching   task // for the end of input
	// queues, in a Part, take the events of the links that leave it.
	queues map[int]flow.Sender
}

// prepare validates flows and makes their connectors, unopened.
func (a *Agent) prepare(flows []*flow.Flow) (*deployment, error) {
	d, running := &deployment{flows: flows}, a.current.Load()
	node := func(flowName, name string, isConnector bool) *worker.Node {
		if n := running.node(flowName, name, isConnector); n != nil {
			return n
		}
		n := &worker.Node{Flow: flowName, Name: name}
		if isConnector {
			n.Tap.Store(a.Tap)
		}
		return n
	}
	var faults []error
	for _, f := range flows {
		faults = append(faults, checkTransports(f))
		for _, c := range slices.Concat(f.Connectors, f.Unused) {
			created := slices.Contains(f.Connectors, c)
			made, err := a.newInstance(node(f.Name, c.Name, true), c, usageOf(f, c.Name, created))
			if err != nil {
				faults = append(faults, err)
			} else if created {
				d.connectors = append(d.connectors, made)
				faults = append(faults, made.checkLinks(f))
			}
		}
		for _, p := range f.Pipelines {
			d.pipelines = append(d.pipelines, &worker.Pipeline{Node: node(f.Name, p.Name, false), Plan: p.Plan})
		}
	}
	return d, errors.Join(faults...)
}

// usage is how a flow uses a connector.
type usage struct{ created, reads, writes bool }

func usageOf(f *flow.Flow, name string, created bool) usage {
	u := usage{created: created}
	for _, link := range f.Links {
		u.reads = u.reads || link.From.Connector && link.From.Name == name && link.From.Port == graph.OutPort
		u.writes = u.writes || link.To.Connector && link.To.Name == name
	}
	return u
}

func (c *instance) checkLinks(f *flow.Flow) error {
	outputs, inputs := []string{graph.ErrPort}, []string(nil)
	if c.Source != nil || c.Responds {
		outputs = []string{graph.OutPort, graph.ErrPort}
	}
	if c.Sink != nil || c.typeName == flow.DoorType {
		inputs = append([]string{graph.InPort}, c.Inputs...)
	}
	check := func(end flow.End, direction string, ports []string) error {
		if !end.Connector || end.Name != c.Name || slices.Contains(ports, end.Port) {
			return nil
		}
		hint := spell.Hint(end.Port, ports)
		if end.Port == graph.OutPort || len(ports) == 0 {
			hint = fmt.Sprintf("as configured, this `%s` connector has no %s", c.typeName, direction)
		}
		return end.Locate(fmt.Sprintf("the connector `%s` has no %s port `%s`", c.Name, direction, end.Port), hint)
	}
	var faults []error
	for _, link := range f.Links {
		faults = append(faults, check(link.From, "output", outputs), check(link.To, "input", inputs))
	}
	return errors.Join(faults...)
}

// inherit takes over the connectors and the state of old that are unchanged and still there.
func (d *deployment) inherit(old *deployment) {
	for i, c := range d.connectors {
		was := old.connector(c.Flow, c.Name)
		if was != nil && !was.retired && was.typeName == c.typeName && was.usage == c.usage && value.Equal(was.settings, c.settings) {
			d.connectors[i] = was
		}
	}
	for _, p := range d.pipelines {
		was := old.pipeline(p.Flow, p.Name)
		if was != nil && was.Plan.Fingerprint() == p.Plan.Fingerprint() && old.wiresErr(was) == d.wiresErr(p) {
			p.State = was.State
		}
	}
}

func (d *deployment) wiresErr(p *worker.Pipeline) bool {
	return slices.ContainsFunc(d.flows, func(f *flow.Flow) bool {
		return f.Name == p.Flow && slices.ContainsFunc(f.Links, func(l flow.Link) bool {
			return !l.From.Connector && l.From.Name == p.Name && l.From.Port == graph.ErrPort
		})
	})
}

// survivors returns the connectors that were not retired, with no flows around them.
func (d *deployment) survivors() *deployment {
	return &deployment{connectors: slices.DeleteFunc(slices.Clone(d.connectors), func(c *instance) bool { return c.retired })}
}

// open opens every new connector, or none. Sources come first, so that a missing input does not
// cost an output file its content.
func (d *deployment) open() error {
	var opened []*instance
	for _, sources := range []bool{true, false} {
		for _, c := range d.connectors {
			if c.started || c.Resource == nil || (c.Source != nil) != sources {
				continue
			}
			if err := c.Resource.Open(); err != nil {
				for _, c := range opened {
					c.close()
				}
				return c.locate(fmt.Errorf("the connector `%s` cannot start: %w", c.Name, err))
			}
			opened = append(opened, c)
		}
	}
	return nil
}

// adoptQueues hands what retired sinks had not delivered to successors that would have encoded it alike.
func (d *deployment) adoptQueues(old *deployment) {
	for _, c := range d.connectors {
		if was := old.connector(c.Flow, c.Name); was != nil && was != c && c.encodesLike(was) {
			c.sink.Outlet.Adopt(was.sink.Outlet)
		}
	}
}

// wire resolves the flows' links, and returns every connector as a source: each has an `err` port.
func (d *deployment) wire() []*worker.Source {
	sources := map[*instance]*worker.Source{}
	var all []*worker.Source
	for _, c := range d.connectors {
		sources[c] = &worker.Source{
			Node: c.Node, Inlet: c.inlet, Codec: c.codec, Describe: c.Describe, Acknowledges: c.Acknowledges, Lends: c.Lends, Live: c.Live,
		}
		all = append(all, sources[c])
	}
	for _, f := range d.flows {
		for i, link := range f.Links {
			to := d.target(f, link)
			if queue := d.queues[i]; queue != nil {
				to = worker.Target{Queue: queue}
			}
			if to.Pipe, to.From = link.Pipe, d.node(f.Name, link.From.Name, link.From.Connector); to.From == nil {
				continue // it starts in another part of the flow
			}
			if !link.From.Connector {
				d.pipeline(f.Name, link.From.Name).Link(link.From.Port, to)
			} else if from := sources[d.connector(f.Name, link.From.Name)]; link.From.Port == graph.ErrPort {
				from.Err = append(from.Err, to)
			} else {
				from.Out = append(from.Out, to)
			}
		}
	}
	return all
}

func (d *deployment) target(f *flow.Flow, link flow.Link) worker.Target {
	to := worker.Target{Port: link.To.Port}
	if !link.To.Connector {
		to.Pipeline = d.pipeline(f.Name, link.To.Name)
	} else if c := d.connector(f.Name, link.To.Name); c != nil {
		to.Sink = c.sink
	}
	return to
}

func (d *deployment) node(flowName, name string, isConnector bool) *worker.Node {
	if isConnector {
		if c := d.connector(flowName, name); c != nil {
			return c.Node
		}
	} else if p := d.pipeline(flowName, name); p != nil {
		return p.Node
	}
	return nil
}

func (d *deployment) connector(flowName, name string) *instance {
	if i := slices.IndexFunc(d.connectors, func(c *instance) bool { return c.Flow == flowName && c.Name == name }); i >= 0 {
		return d.connectors[i]
	}
	return nil
}

func (d *deployment) pipeline(flowName, name string) *worker.Pipeline {
	if i := slices.IndexFunc(d.pipelines, func(p *worker.Pipeline) bool { return p.Flow == flowName && p.Name == name }); i >= 0 {
		return d.pipelines[i]
	}
	return nil
}
