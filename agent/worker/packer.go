package worker

import (
	"errors"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// packer is a Sink within one worker: it encodes events into the next parcel.
type packer struct {
	sink      *Sink
	worker    *worker
	encoder   codec.Encoder
	addresser connector.Addresser
	picker    connector.EncoderPicker
	suffix    string        // if that is all that the postprocessors add
	writer    *frame.Writer // if it is not, and they keep no state

	event    event.Event // in hand, for the addresser
	parcel   *connector.Parcel
	events   int
	batch    uint64 // the Context.Batch of the last message
	lastSize int
	envelope []byte
	scratch  []byte
}

func (w *worker) packer(s *Sink) *packer {
	for _, p := range w.packers {
		if p.sink == s {
			return p
		}
	}
	p := &packer{sink: s, worker: w, encoder: s.encoder()}
	if s.NewAddresser != nil {
		p.addresser = s.NewAddresser()
		p.picker, _ = p.addresser.(connector.EncoderPicker)
	}
	if suffix, only := s.Encoding.Suffix(); only {
		p.suffix = suffix
	} else if !s.Encoding.Stateful() {
		p.writer = s.Encoding.NewWriter(func(message []byte) { p.add(append(p.parcel.Buffer(), message...)) })
	}
	w.packers = append(w.packers, p)
	return p
}

func (p *packer) input(port string) event.Receiver {
	return func(ctx *event.Context, v, meta value.Value) {
		if tap := p.sink.Tap.Load(); tap != nil {
			(*tap)(ctx, port, event.Event{Value: v, Meta: meta})
		}
		w := p.worker
		if p.parcel != nil && (p.parcel.Size() >= fullParcel || p.parcel.Len() >= fullMessages) && !p.continues(ctx.Batch) {
			w.group.awaitTurn(w.position)
			w.awaitMemory()
			p.send()
		}
		if p.parcel == nil {
			p.parcel = p.sink.Outlet.NewParcel(p.lastSize)
		}
		if err := p.pack(ctx, port, v, meta); err == nil {
			p.events++
		} else if !errors.Is(err, codec.ErrNoEvent) {
			from := w.shipment
			from.Note = []byte(w.eventRoute(toSink, p.sink.Name, port, event.Event{Value: v, Meta: meta}))
			p.sink.Outlet.Reject(w.render(v), connector.Encoding, err, from)
		}
	}
}

// A parcel leaves before its batch is done when it has this many bytes or messages. There is room
// for a whole batch of events that have grown somewhat.
const (
	fullParcel   = 2*connector.ReadSize - 16<<10
	fullMessages = 16384
)

func (p *packer) pack(ctx *event.Context, port string, v, meta value.Value) (err error) {
	encoder := p.encoder
	if p.addresser != nil {
		p.event.Value, p.event.Meta = v, meta
		if p.envelope, err = p.addresser.Address(p.envelope[:0], port, ctx, &p.event); err != nil {
			return err
		}
		if p.picker != nil {
			if picked := p.picker.Encoder(); picked != nil {
				encoder = picked
			}
		}
	}
	if p.writer != nil {
		if p.scratch, err = encoder.Encode(p.scratch[:0], v); err != nil {
			return err
		}
		return p.writer.Write(p.scratch, ctx.IngestNS)
	}
	buffer, err := encoder.Encode(p.parcel.Buffer(), v)
	if err != nil {
		return err
	}
	if len(p.suffix) == 1 {
		buffer = append(buffer, p.suffix[0])
	} else {
		buffer = append(buffer, p.suffix...)
	}
	p.add(buffer)
	return nil
}

func (p *packer) add(buffer []byte) {
	batch := p.worker.ctx.Batch
	if p.continues(batch) {
		p.parcel.Extend(buffer)
	} else {
		p.parcel.Add(buffer, p.envelope)
	}
	p.batch = batch
}

// continues reports whether an event of the given batch belongs to the parcel's last message.
func (p *packer) continues(batch uint64) bool {
	return batch != 0 && batch == p.batch && p.sink.JoinsBatches && p.parcel.Len() > 0 && p.parcel.Size() < p.worker.group.Limits.Event
}

// send needs the worker to have its turn.
func (p *packer) send() {
	parcel, events, w := p.parcel, p.events, p.worker
	if parcel == nil {
		return
	}
	p.parcel, p.events, p.lastSize = nil, 0, min(parcel.Size()+parcel.Size()/8, fullParcel)
	if cap(p.scratch) > fullParcel {
		p.scratch = nil
	}
	switch {
	case parcel.Len() == 0:
		parcel.Discard()
	case p.sink.Encoding.Stateful():
		p.sink.process(parcel, w.shipment, w.ctx.IngestNS)
	default:
		p.sink.Outlet.Send(parcel, events, w.shipment)
	}
}
