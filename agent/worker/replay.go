package worker

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"temblor/agent/deadletter"
	"temblor/codec"
	"temblor/codec/exact"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/stdlib"
)

// route is where a dead letter enters again. It is stored: see docs/formats.md before changing it.
type route struct {
	kind byte
	node string
	// port is the node's input. For toOutlet it is the release that made the envelope, which only that release can read.
	port string
	// envelope is the ingest time and metadata, as package exact stores them, or for toOutlet the sink's own.
	envelope, event string
}

const (
	toDecoder  = 'd' // the letter's data, through the connector's codec as it now is
	toPipeline = 'p'
	toSink     = 's'
	toOutlet   = 'o' // the letter's data, as an encoded message
)

func (r *route) parts() []*string { return []*string{&r.node, &r.port, &r.envelope, &r.event} }

func (r route) String() string {
	stored := []byte{r.kind}
	for _, part := range r.parts() {
		stored = append(binary.AppendUvarint(stored, uint64(len(*part))), *part...)
	}
	return string(stored)
}

func parseRoute(stored string) (r route, ok bool) {
	if stored == "" {
		return r, false
	}
	r.kind = stored[0]
	in := exact.Reader{Rest: value.View(stored[1:])}
	for _, part := range r.parts() {
		*part = value.Borrow(in.Take(in.Number()))
	}
	return r, in.Err == nil && (r.kind == toOutlet || len(r.envelope) >= exact.IngestSize)
}

// SinkRoute returns the route of an event that a sink rejected with the given Shipment.Note.
func SinkRoute(stage connector.Stage, note []byte) string {
	switch stage {
	case connector.Encoding:
		return string(note)
	case connector.Delivering:
		return route{kind: toOutlet, port: stdlib.Version, envelope: string(note)}.String()
	default:
		return ""
	}
}

func (w *worker) eventRoute(kind byte, node, port string, e event.Event) string {
	if !w.group.Routes {
		return ""
	}
	stored := exact.New(w.group.Limits)
	envelope, metaErr := stored.NewEnveloper().Append(nil, w.ctx.IngestNS, e.Meta)
	payload, valueErr := stored.NewEncoder().Encode(nil, e.Value)
	if metaErr != nil || valueErr != nil {
		return ""
	}
	return route{kind, node, port, value.Borrow(envelope), value.Borrow(payload)}.String()
}

// pipelineRoute leads the event in hand back to its first pipeline. It decodes the event again,
// since scripts edit in place. What a window or batch emitted has no way back in.
func (w *worker) pipelineRoute() string {
	if !w.group.Routes || w.ctx.Derived() {
		return ""
	}
	if w.frame == nil {
		return w.replaying
	}
	if w.batch.Remarks[w.frame.Remark].Fault != nil {
		return ""
	}
	input := w.entry.input
	v, err := w.entry.decoder(w.batch.Stream).Decode(w.batch.Data(w.frame), &input)
	if err != nil {
		return ""
	}
	return w.eventRoute(toPipeline, w.outermost.Pipeline.Name, w.outermost.Port, event.Event{Value: v, Meta: w.entry.meta(w)})
}

// Replay offers the group those of the letters that it has the entrance for. settled is called for
// those, once, when all that they led to is delivered or rejected anew. It returns the others.
func (g *Group) Replay(letters []deadletter.Stored, settled func(taken []uint64, delivered bool)) (rest []deadletter.Stored) {
	var taken []uint64
	rest = letters
	ack := event.NewAck(func(delivered bool) { settled(taken, delivered) })
	ran := g.run(func(w *worker) {
		w.job(ack, connector.Shipment{Credit: g.credit}, func() {
			rest = slices.DeleteFunc(slices.Clone(letters), func(l deadletter.Stored) bool {
				w.arena.Reset()
				w.replaying = l.Route
				entered := w.replay(&l.Letter)
				if w.replaying = ""; entered {
					taken = append(taken, l.ID)
				}
				return entered
			})
		})
	})
	if !ran {
		ack.Release(true)
	}
	return rest
}

// Roomy reports whether the group may be given more to replay.
func (g *Group) Roomy() bool { return g.credit.Admitted() }

func (w *worker) replay(l *deadletter.Letter) (entered bool) {
	r, ok := parseRoute(l.Route)
	if !ok {
		return false
	}
	named := func(n *Node) bool { return n.Flow == l.Flow && n.Name == cmp.Or(r.node, l.Node) }
	var sink *packer
	if i := slices.IndexFunc(w.packers, func(p *packer) bool { return named(p.sink.Node) }); i >= 0 {
		sink = w.packers[i]
	}
	if r.kind == toOutlet {
		if sink == nil || r.envelope != "" && r.port != stdlib.Version {
			return false
		}
		parcel := sink.sink.Outlet.NewParcel(len(l.Data))
		parcel.Add(append(parcel.Buffer(), l.Data...), value.View(r.envelope))
		sink.sink.Outlet.Send(parcel, 1, w.shipment)
		return true
	}

	stored, input := exact.New(w.group.Limits), codec.Input{Arena: &w.arena}
	ingestNS, storedMeta := exact.Open(value.View(r.envelope))
	w.ctx.IngestNS, w.ctx.Origin, input.Now = ingestNS, nil, ingestNS
	v, err := stored.NewDecoder(codec.Demand{}).Decode(value.View(r.event), &input)
	if err != nil {
		return false
	}
	meta := stored.Meta(&w.arena, storedMeta)
	switch r.kind {
	case toSink:
		if sink != nil {
			sink.input(r.port)(&w.ctx, v, meta)
		}
		return sink != nil
	case toPipeline:
		for p, instance := range w.instances {
			if named(p.Node) && instance.graph.Input(r.port) != nil {
				instance.input(r.port)(&w.ctx, v, meta)
				return true
			}
		}
	case toDecoder:
		for _, n := range w.entries {
			if named(n.Node) && n.out != nil {
				if v, err = n.Codec.NewDecoder(n.demand).Decode(l.Data, &input); err == nil {
					n.out(&w.ctx, v, meta)
				} else if !errors.Is(err, codec.ErrNoEvent) {
					n.fail(w, l.Data, connector.Decoding, err, func() string { return l.Route })
				}
				return true
			}
		}
	}
	return false
}
