package graph

import (
	"errors"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
)

// ErrUnconnected is the cause of a rejection for an event that was sent to an unconnected `err` port.
var ErrUnconnected = errors.New("the event was sent to an `err` port that is not connected")

// route is the way into a node, or out of one of its ports.
type route struct {
	receive event.Receiver
	// connected is false if all that happens to an event is that it reaches an unconnected port.
	connected bool
	health    []*check
}

// check is the health of something downstream. Its address lets paths that meet ask only once.
type check struct{ healthy func() bool }

func (r *route) watch(checks []*check) {
	for _, c := range checks {
		if !slices.Contains(r.health, c) {
			r.health = append(r.health, c)
		}
	}
}

func (r route) healthy() bool {
	for _, c := range r.health {
		if !c.healthy() {
			return false
		}
	}
	return true
}

// wiring is what a node is started with: the nodes after it are running already.
type wiring struct {
	instance *Instance
	node     *node
}

func (w *wiring) start() running {
	switch n := w.node; {
	case n.Kind == KindOutput:
		return running{route: w.output(n.port)}
	case n.start == nil:
		return running{route: w.port(OutPort)}
	}
	r := w.node.start(w)
	r.connected = true
	if r.health == nil {
		for _, e := range w.node.edges {
			if e.fromPort != ErrPort {
				r.watch(w.instance.started[e.to].health)
			}
		}
	}
	return r
}

func (w *wiring) compiling() compile.Options {
	return compile.Options{Unspecialised: w.instance.plan.options.Unspecialised}
}

// output returns the route out of the pipeline.
func (w *wiring) output(port string) route {
	i := w.instance
	r, known := i.outputs[port]
	if known {
		return r
	}
	if out := i.output(port); out.Receive == nil {
		r = w.unconnected(port)
	} else {
		r = route{receive: out.Receive, connected: true}
		if out.Healthy != nil {
			r.health = []*check{{out.Healthy}}
		}
	}
	if i.plan.batching {
		r.receive = i.batches.Unpack(r.receive)
	}
	i.outputs[port] = r
	return r
}

func (w *wiring) unconnected(port string) route {
	if port != ErrPort {
		return route{receive: func(*event.Context, value.Value, value.Value) {}}
	}
	reject := w.rejecter()
	return route{receive: func(ctx *event.Context, v, meta value.Value) {
		reject(ctx, event.Event{Value: v, Meta: meta}, ErrUnconnected)
	}}
}

// port returns the route to everything that is wired to one of the node's ports.
func (w *wiring) port(name string) route {
	if w.node == w.instance.plan.open {
		return w.output(name)
	}
	var joined route
	var receivers []event.Receiver
	for _, e := range w.node.edges {
		if e.fromPort != name {
			continue
		}
		next := w.instance.started[e.to]
		if next.ports != nil {
			next.receive = next.ports[e.toPort]
		}
		receivers = append(receivers, next.receive)
		joined.connected = joined.connected || next.connected
		joined.watch(next.health)
	}
	switch {
	case len(receivers) == 0 && w.node.Kind == KindStream:
		return w.unconnected(w.node.port)
	case len(receivers) == 0:
		return w.unconnected(name)
	case len(receivers) == 1:
		joined.receive = receivers[0]
	default:
		joined.receive = func(ctx *event.Context, v, meta value.Value) {
			for _, receive := range receivers {
				receive(ctx, v.Share(), meta.Share())
			}
		}
	}
	return joined
}

// failure takes an event that a node could not handle.
type failure = func(ctx *event.Context, e event.Event, cause error)

func (w *wiring) rejecter() failure {
	name := w.node.Name
	if w.instance.name != "" {
		name = w.instance.name + "/" + name
	}
	return func(ctx *event.Context, e event.Event, cause error) { ctx.Rejected(name, e, cause) }
}

// failure returns the way to the nearest `err` port that is connected, or else to rejection. An
// `err` output that the program feeds by itself carries only that, as programs for Tremor expect.
func (w *wiring) failure() failure {
	i := w.instance
	nearest := w.port(ErrPort)
	if !i.plan.options.ExplicitErrors {
		for n := w.node.fallback; n != nil && !nearest.connected; n = n.fallback {
			if !n.fed {
				nearest = i.started[n].route
			}
		}
	}
	if !nearest.connected {
		return w.rejecter()
	}
	return func(ctx *event.Context, e event.Event, cause error) {
		nearest.receive(ctx, event.Failure(ctx, e.Value, cause), e.Meta)
	}
}
