package operator

import (
	"fmt"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

type passthrough struct{}

func (*passthrough) define() Definition {
	return Definition{Outputs: []string{outPort}, Stateless: true, Start: func(w Wiring) Node {
		return Node{Receive: w.Port(outPort).Receive}
	}}
}

type counter struct{}

func (*counter) define() Definition {
	return Definition{Outputs: []string{outPort}, Start: func(w Wiring) Node {
		out, countKey, eventKey := w.Port(outPort).Receive, value.NewKey("count"), value.NewKey("event")
		var count int64
		return Node{State: journal.Numbers(nil, &count), Receive: func(ctx *event.Context, v, meta value.Value) {
			count++
			record := ctx.Arena.NewRecord(2)
			record.Add(&countKey, value.Int(count))
			record.Add(&eventKey, v)
			out(ctx, record.Value(), meta)
		}}
	}}
}

type history struct {
	Op   string `config:"op,required" doc:"The name that this step goes by."`
	Name string `config:"name,required" doc:"The metadata key of the history."`
}

func (h *history) define() Definition {
	return Definition{Outputs: []string{outPort}, ReadsMeta: true, Start: func(w Wiring) Node {
		out := w.Port(outPort).Receive
		var seen int64
		return Node{State: journal.Numbers(nil, &seen), Receive: func(ctx *event.Context, v, meta value.Value) {
			// Tremor's event ids: the source, the stream, and two counters.
			entry := value.String(ctx.Arena.Commit(fmt.Appendf(ctx.Arena.Spare(), "evt: %s(0:0:%d:%[2]d)", h.Op, seen)))
			seen++
			record := ctx.Arena.NewRecord(1)
			if meta.Record() != nil {
				record = meta.Record().Own(ctx.Arena)
			}
			if entries, _ := record.OwnField(h.Name); entries.Array() != nil {
				entries.Array().Append(entry)
			} else {
				record.Set(h.Name, ctx.Arena.ArrayOf(entry))
			}
			out(ctx, v, record.Value())
		}}
	}}
}
