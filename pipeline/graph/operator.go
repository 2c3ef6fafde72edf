package graph

import (
	"errors"

	"temblor/codec/config"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/operator"
	"temblor/pipeline/syntax"
)

func (b *builder) operator(n *node, definition body.Instance) {
	n.Kind, n.Label = KindOperator, definition.Type.String()
	if fault, ok := errors.AsType[*config.Error](operator.CheckKind(n.Label)); ok {
		panic(syntax.Errorf(definition.Type, "%s", fault.Message).WithHint(fault.Hint))
	}
	settings := definition.Settings()
	if n.anyOutput = settings.Unknown; settings.Unknown {
		return
	}
	d, err := operator.Define(n.Label, settings.Value)
	if err != nil {
		panic(body.Locate(definition.Define, err))
	}
	b.behaviour = append(b.behaviour, n.Label, settings)
	b.plan.stateful = b.plan.stateful || !d.Stateless
	b.plan.batching = b.plan.batching || d.Batching
	b.plan.demand.Meta = b.plan.demand.Meta || d.ReadsMeta
	n.outputs = append([]string{ErrPort}, d.Outputs...)
	n.start = func(w *wiring) running { return w.startOperator(d) }
}

func (w *wiring) startOperator(d operator.Definition) running {
	n := d.Start(operator.Wiring{
		Port: func(name string) operator.Port {
			r := w.port(name)
			return operator.Port{Receive: r.receive, Connected: r.connected, Healthy: r.healthy}
		},
		Fail: w.failure(), Reject: w.rejecter(), Batches: &w.instance.batches,
	})
	r := running{route: route{receive: n.Receive}, timed: n.Timed}
	if n.State != nil {
		w.keeps("", n.State)
	}
	if n.Healthy != nil {
		r.health = []*check{{n.Healthy}}
	}
	return r
}
