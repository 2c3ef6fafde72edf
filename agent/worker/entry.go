package worker

import (
	"bytes"
	"errors"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// entry is a Source within one worker.
type entry struct {
	*Source
	demand   codec.Demand
	out, err event.Receiver
	decoders map[*connector.Format]codec.Decoder
	input    codec.Input
}

// handle is the hot loop: it runs each frame of a batch through the pipelines.
func (n *entry) handle(w *worker, b *connector.Batch) {
	var decoder codec.Decoder
	var meta value.Value
	if !b.Returned {
		decoder = n.decoder(b.Stream)
	}
	if n.demand.Meta {
		meta = b.Stream.Meta()
	}
	ctx, tap, decoded := &w.ctx, n.Tap.Load(), 0
	described := n.demand.Meta && n.Describe != nil
	n.input = codec.Input{Arena: &w.arena}
	for i := range b.Frames {
		f := &b.Frames[i]
		remark := &b.Remarks[f.Remark]
		w.arena.Reset()
		w.frame, ctx.Origin, ctx.IngestNS = f, remark.Origin, f.IngestNS
		if w.group.StepClock {
			ctx.IngestNS = w.steps
		}
		if remark.Fault != nil {
			if remark.Stage == connector.Decoding {
				b.Stream.NoteFault(f.Line, remark.Fault)
			}
			n.fail(w, b.Data(f), remark.Stage, remark.Fault, func() string { return SinkRoute(remark.Stage, b.Note(remark)) })
			continue
		}
		n.input.Now, n.input.Peer, n.input.JSON = ctx.IngestNS, remark.Origin.Host, remark.JSON
		v, err := decoder.Decode(b.Data(f), &n.input)
		if err != nil {
			if !errors.Is(err, codec.ErrNoEvent) {
				b.Stream.NoteFault(f.Line, err)
				n.fail(w, b.Data(f), connector.Decoding, err, func() string { return w.eventRoute(toDecoder, n.Name, "", event.Event{Meta: n.meta(w)}) })
			}
			continue
		}
		decoded++
		w.steps++
		if described {
			meta = n.Describe(&w.arena, b.Note(remark))
		}
		if tap != nil {
			(*tap)(ctx, "out", event.Event{Value: v, Meta: meta})
		}
		if n.out != nil {
			n.out(ctx, v, meta)
		}
	}
	n.Counters.EventsIn.Add(int64(decoded))
	n.Counters.Repaired.Add(int64(n.input.Repaired))
}

// meta builds the metadata of the frame in hand afresh.
func (n *entry) meta(w *worker) value.Value {
	if n.Describe != nil {
		return n.Describe(&w.arena, w.batch.Note(&w.batch.Remarks[w.frame.Remark]))
	}
	return w.batch.Stream.Meta()
}

func (n *entry) decoder(s *connector.Stream) codec.Decoder {
	decoder, known := n.decoders[s.Format]
	if known {
		return decoder
	}
	if s.Decoder != nil {
		return s.Decoder
	}
	if decoder = s.Format.Codec.NewDecoder(n.demand); s.Format.Codec.Traits().StatefulDecoder {
		s.Decoder = decoder
		return decoder
	}
	if n.decoders == nil {
		n.decoders = map[*connector.Format]codec.Decoder{}
	}
	n.decoders[s.Format] = decoder
	return decoder
}

// fail sends bytes that could not be decoded, encoded or delivered to the connector's `err` port.
func (n *entry) fail(w *worker, data []byte, stage connector.Stage, cause error, route func() string) {
	n.Counters.Rejected[stage].Add(1)
	if n.err == nil {
		w.reject(n.Node, stage, bytes.Clone(data), cause.Error(), route())
		return
	}
	if answer, brings := errors.AsType[*event.Answer](cause); brings {
		n.err(&w.ctx, answer.Event.Value, answer.Event.Meta)
		return
	}
	payload := value.Bytes(data)
	if text, repaired := w.arena.ValidUTF8(value.Borrow(data)); !repaired {
		payload = value.String(text)
	}
	failure := event.Failure(&w.ctx, payload, cause)
	message, _ := failure.Get("error")
	record, meta := failure.Record(), w.arena.NewRecord(1)
	record.Set("source", value.String(n.Flow+"::"+n.Name))
	record.Set("stage", value.String(stage.String()))
	if w.frame != nil && w.frame.Line > 0 {
		record.Set("line", value.Int(w.frame.Line))
	}
	meta.Set("error", message)
	n.err(&w.ctx, failure, meta.Value())
}
