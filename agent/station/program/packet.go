package program

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"temblor/agent/station/task"
	"temblor/codec"
	"temblor/codec/exact"
	"temblor/codec/json"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
	"temblor/pipeline/window"
)

// A packet for the door is JSON lines. Any other is packetVersion, then entries. An entry is four
// bytes with twice the size of what follows, plus one if that is an envelope, which holds for the
// values up to the next. Values and envelopes are those of package exact.
const (
	packetVersion = 1
	headerSize    = 4

	fullPacket = 256 << 10
	fullEvents = 2048
)

// outbox gathers what one goroutine sends into pipes.
type outbox struct {
	program *Program
	full    []task.Packet
	open    []*draft
	scratch []byte
	// lossless is agent.PartOptions's.
	lossless bool
}

// draft is the packet that is being filled for one partition of a pipe.
type draft struct {
	task.Packet
	envelope []byte // the last one in Data
	lastSize int
}

// fresh returns room for a packet like the last.
func (d *draft) fresh() []byte {
	return make([]byte, 0, 256+min(d.lastSize+d.lastSize/4, fullPacket+fullPacket/16))
}

func (p *Program) newOutbox() *outbox { return &outbox{program: p} }

// sender returns the way into a pipe, past its filter.
func (o *outbox) sender(pipe int) flow.Sender {
	p := o.program
	if p.plan.Pipes[pipe].To == task.Door {
		return o.resultSender(pipe)
	}
	drafts := make([]draft, p.plan.Tasks[p.plan.Pipes[pipe].To].Partitions)
	for i := range drafts {
		drafts[i].Pipe, drafts[i].Partition = pipe, i
	}
	choose, encoder, enveloper := chooser(p.link(pipe).Pipe, len(drafts)), p.codec.NewEncoder(), p.codec.NewEnveloper()
	return func(ctx *event.Context, e event.Event) error {
		partition, err := choose(ctx, e)
		if err != nil || o.drops(ctx) {
			return err
		}
		if o.scratch, err = enveloper.Append(o.scratch[:0], ctx.IngestNS, e.Meta); err != nil {
			return err
		}
		d := &drafts[partition]
		data, envelope := d.Data, d.envelope
		if d.Events == 0 {
			data = append(d.fresh(), packetVersion)
		}
		if string(o.scratch) != string(envelope) {
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(o.scratch))<<1|1), o.scratch...)
			envelope = data[len(data)-len(o.scratch):]
		}
		start := len(data)
		if data, err = encoder.Encode(append(roomy(data), 0, 0, 0, 0), e.Value); err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(data[start:], uint32(len(data)-start-headerSize)<<1)
		d.envelope = envelope
		o.add(d, data)
		return nil
	}
}

// roomy grows a packet in a few large steps, where append would take many small ones.
func roomy(data []byte) []byte {
	if free := cap(data) - len(data); free >= len(data)/8 || cap(data) >= fullPacket {
		return data
	}
	return append(make([]byte, 0, min(4*cap(data), fullPacket+fullPacket/16)), data...)
}

func cancelled(ctx *event.Context) bool { return ctx.Cancelled != nil && ctx.Cancelled.Load() }

// drops keeps the errors of cancelled scripts out of the pipes.
func (o *outbox) drops(ctx *event.Context) bool { return cancelled(ctx) && !o.lossless }

func (o *outbox) resultSender(pipe int) flow.Sender {
	d, door := &draft{Packet: task.Packet{Pipe: pipe}}, o.program.nodes[o.program.door]
	encoder := json.Styled(json.Style{}, o.program.agent.Limits).NewEncoder()
	return func(ctx *event.Context, e event.Event) error {
		if tap := door.Tap.Load(); tap != nil {
			(*tap)(ctx, "in", e)
		}
		if d.Data == nil {
			d.Data = d.fresh()
		}
		data, err := encoder.Encode(roomy(d.Data), e.Value)
		if err == nil && !o.drops(ctx) {
			o.add(d, append(data, '\n'))
		}
		return err
	}
}

// chooser returns what picks an event's partition: a hash of its key that is the same on every
// machine, or else each in turn. An event without a key is rejected however many there are.
func chooser(pipe *flow.Pipe, partitions int) func(*event.Context, event.Event) (int, error) {
	var spelling []byte
	key, turn := pipe.NewKey(), 0
	return func(ctx *event.Context, e event.Event) (int, error) {
		if key == nil {
			if turn++; turn == partitions {
				turn = 0
			}
			return turn, nil
		}
		v, err := key(ctx, e)
		if err != nil || partitions == 1 {
			return 0, err
		}
		spelling = window.AppendKey(spelling[:0], v)
		const goldenRatio = 0x9e3779b1 // a checksum is linear, so like keys need stirring
		return int(uint64(crc32.ChecksumIEEE(spelling)*goldenRatio) * uint64(partitions) >> 32), nil
	}
}

// add takes a draft's data, with one more event in it.
func (o *outbox) add(d *draft, data []byte) {
	if d.Data, d.Events = data, d.Events+1; d.Events == 1 {
		o.open = append(o.open, d)
	}
	if len(data) >= fullPacket || d.Events == fullEvents {
		o.finish(d)
	}
}

func (o *outbox) finish(d *draft) {
	if d.Events > 0 {
		if d.lastSize = len(d.Data); len(d.Data) < cap(d.Data)/4 && cap(d.Data) > 1024 {
			d.Data = bytes.Clone(d.Data)
		}
		o.full = append(o.full, d.Packet)
		d.Data, d.Events, d.envelope = nil, 0, nil
	}
}

// take returns all that has been sent since it was last called.
func (o *outbox) take() []task.Packet {
	for _, d := range o.open {
		o.finish(d)
	}
	packets := o.full
	if o.full, o.open = nil, o.open[:0]; cap(o.scratch) > fullPacket {
		o.scratch = nil
	}
	return packets
}

var errMalformed = errors.New("a packet is malformed, or was made by a later version")

// input is where the events of a pipe go.
type input struct {
	decoder  codec.Decoder
	withMeta bool
	receive  event.Receiver
}

// unpack passes a packet's events on, until ctx is cancelled, and returns how many it finished.
func (p *Program) unpack(ctx *event.Context, packet task.Packet, in input) (events int, err error) {
	data, to := packet.Data, p.link(packet.Pipe).To.Node()
	if len(data) == 0 || data[0] != packetVersion {
		return 0, errMalformed
	}
	var meta []byte
	scratch := &codec.Input{Arena: ctx.Arena}
	for data = data[1:]; len(data) > 0; {
		if len(data) < headerSize || int(binary.LittleEndian.Uint32(data)>>1) > len(data)-headerSize {
			return events, errMalformed
		}
		header := binary.LittleEndian.Uint32(data)
		entry := data[headerSize : headerSize+header>>1]
		if data = data[headerSize+len(entry):]; header&1 != 0 {
			if len(entry) < exact.IngestSize {
				return events, errMalformed
			}
			ctx.IngestNS, meta = exact.Open(entry)
			continue
		}
		ctx.Arena.Reset()
		var e event.Event
		if e.Value, err = in.decoder.Decode(entry, scratch); err != nil {
			// The sender's limits may be wider than these.
			p.agent.Keep(p.letter(to, connector.Decoding, bytes.Clone(entry), err.Error()))
			p.nodes[to].Counters.Rejected[connector.Decoding].Add(1)
			continue
		}
		if in.withMeta {
			e.Meta = p.codec.Meta(ctx.Arena, meta)
		}
		if in.receive(ctx, e.Value, e.Meta); cancelled(ctx) {
			break
		}
		events++
	}
	return events, nil
}
