package worker

import (
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

// Instance is a pipeline within one worker. The compiled graph reaches the outside only through
// ports, so a reload can wire the same instance, with its state, into a new worker.
type Instance struct {
	graph    *graph.Instance
	ports    map[string]*port
	node     *Node
	pipeline *Pipeline
	worker   *worker

	// Since the last report.
	entered, emitted, filtered, rejected int64
}

type port struct {
	name    string
	next    event.Receiver
	outlets []*connector.Outlet
}

// instantiate needs the pipelines downstream of p to be instantiated.
func (w *worker) instantiate(p *Pipeline) error {
	instance := p.State
	if instance == nil {
		instance = &Instance{ports: map[string]*port{}}
	}
	instance.node, instance.pipeline, instance.worker = p.Node, p, w
	w.instances[p] = instance
	for _, port := range instance.ports {
		instance.wire(port)
	}
	if instance.graph != nil {
		return nil
	}
	var err error
	if instance.graph, err = p.Plan.Start(p.Name, instance.output); err == nil && !p.Plan.Stateless() {
		p.State = instance
	}
	return err
}

func (i *Instance) wire(p *port) {
	targets := i.pipeline.targets(p.name)
	p.next, p.outlets = i.worker.fanOut(targets), nil
	reach(targets, map[*Node]bool{}, func(t Target) {
		if t.Sink != nil {
			p.outlets = append(p.outlets, t.Sink.Outlet)
		}
	})
}

func (i *Instance) output(name string) graph.Output {
	p, known := i.ports[name]
	if !known {
		p = &port{name: name}
		i.ports[name] = p
		i.wire(p)
	}
	count := &i.emitted
	if name == graph.ErrPort {
		if count = &i.rejected; p.next == nil {
			return graph.Output{} // so that the graph rejects these events, with their cause
		}
	}
	return graph.Output{Healthy: p.healthy, Receive: func(ctx *event.Context, v, meta value.Value) {
		if tap := i.node.Tap.Load(); tap != nil {
			(*tap)(ctx, p.name, event.Event{Value: v, Meta: meta})
		}
		if p.next != nil {
			*count++
			p.next(ctx, v, meta)
		}
	}}
}

func (p *port) healthy() bool {
	for _, outlet := range p.outlets {
		if !outlet.Healthy() {
			return false
		}
	}
	return true
}

func (i *Instance) input(name string) event.Receiver {
	receive, w := i.graph.Input(name), i.worker
	return func(ctx *event.Context, v, meta value.Value) {
		outer, before := w.inside, i.emitted+i.rejected
		if w.inside = i; outer == nil {
			w.outermost.Pipeline, w.outermost.Port = i.pipeline, name
		}
		receive(ctx, v, meta)
		w.inside = outer
		if i.entered++; i.emitted+i.rejected == before {
			i.filtered++
		}
	}
}

func (i *Instance) report() {
	if i.entered|i.emitted|i.rejected == 0 {
		return
	}
	c := &i.node.Counters
	c.EventsIn.Add(i.entered)
	c.EventsOut.Add(i.emitted)
	c.Filtered.Add(i.filtered)
	c.Rejected[connector.Evaluating].Add(i.rejected)
	i.entered, i.emitted, i.filtered, i.rejected = 0, 0, 0, 0
}
