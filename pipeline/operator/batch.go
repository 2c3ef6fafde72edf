package operator

import (
	"math"
	"slices"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

type batchSettings struct {
	Count   int            `config:"count,required" doc:"Events in a batch."`
	Timeout *time.Duration `config:"timeout" doc:"How long the first event of a batch may wait."`
}

// Validate implements config.Validator.
func (s *batchSettings) Validate() error {
	if s.Count < 1 {
		return config.Invalid("count", "must be at least 1")
	}
	return nil
}

func (s *batchSettings) define() Definition {
	return Definition{Outputs: []string{outPort}, ReadsMeta: true, Batching: true, Start: func(w Wiring) Node {
		b := &batch{batchSettings: s, out: w.Port(outPort).Receive, batches: w.Batches}
		return Node{Receive: b.receive, Timed: b, State: b}
	}}
}

type batch struct {
	*batchSettings
	out     event.Receiver
	batches *Batches
	members []member
	hold    event.Hold
	// saved is how many members a journal has, and stale means that it has some that are gone.
	saved int
	stale bool
}

type member struct {
	event.Event
	ingestNS int64
	// inner is the members of an event that is a batch itself.
	inner []member
}

func (b *batch) receive(ctx *event.Context, v, meta value.Value) {
	b.members = append(b.members, member{event.Event{Value: v, Meta: meta}.Keep(), ctx.IngestNS, slices.Clone(b.batches.membersOf(v))})
	b.hold.Add(ctx)
	if len(b.members) == b.Count {
		b.Flush(ctx)
	} else {
		b.Tick(ctx)
	}
}

func (b *batch) NextTick() int64 {
	if len(b.members) == 0 || b.Timeout == nil {
		return 0
	}
	first := b.members[0].ingestNS
	return first + min(int64(*b.Timeout), math.MaxInt64-first-1) + 1
}

func (b *batch) Tick(ctx *event.Context) {
	if due := b.NextTick(); due != 0 && due <= ctx.IngestNS {
		b.Flush(ctx)
	}
}

func (b *batch) Flush(ctx *event.Context) {
	if len(b.members) == 0 {
		return
	}
	array := ctx.Arena.NewArray(len(b.members))
	for _, m := range b.members {
		array.Append(m.describe(ctx.Arena))
	}
	outer, now := *b.batches, ctx.IngestNS
	*b.batches, ctx.IngestNS = Batches{array, b.members}, b.members[0].ingestNS
	b.hold.Seal(ctx)
	// Sharing makes a script that edits the batch edit a copy, which is then no batch.
	b.hold.Emit(ctx, b.out, event.Event{Value: array.Value().Share()})
	b.hold.Release(ctx)
	*b.batches, ctx.IngestNS = outer, now
	clear(b.members)
	b.members, b.saved, b.stale = b.members[:0], 0, b.stale || b.saved > 0
}

func (m *member) describe(arena *value.Arena) value.Value {
	meta := m.Meta
	if meta.IsNull() {
		meta = arena.NewRecord(0).Value()
	}
	data := arena.NewRecord(5)
	data.Set("value", m.Value)
	data.Set("meta", meta)
	data.Set("ingest_ns", value.Int(m.ingestNS))
	data.Set("kind", value.Null())
	data.Set("is_batch", value.Bool(m.inner != nil))
	record := arena.NewRecord(1)
	record.Set("data", data.Value())
	return record.Value()
}

// Batches knows the batch that is passing through a pipeline. Inside the pipeline a batch is one
// event, an array. If it reaches an output unchanged, its members leave one by one.
type Batches struct {
	array   *value.Array
	members []member
}

func (b *Batches) membersOf(v value.Value) []member {
	if v.Array() != b.array {
		return nil
	}
	return b.members
}

// Unpack returns a receiver that gives next the members of a batch, and any other event as it is.
func (b *Batches) Unpack(next event.Receiver) event.Receiver {
	return func(ctx *event.Context, v, meta value.Value) {
		whole := member{event.Event{Value: v, Meta: meta}, ctx.IngestNS, b.membersOf(v)}
		outer := ctx.Batch
		if whole.inner != nil {
			ctx.Batch = ctx.NewBatch()
		}
		whole.unpack(ctx, next)
		ctx.IngestNS, ctx.Batch = whole.ingestNS, outer
	}
}

func (m *member) unpack(ctx *event.Context, next event.Receiver) {
	if m.inner == nil {
		ctx.IngestNS = m.ingestNS
		next(ctx, m.Value, m.Meta)
	}
	for i := range m.inner {
		m.inner[i].unpack(ctx, next)
	}
}
