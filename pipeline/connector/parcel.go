package connector

import (
	"sync/atomic"

	"github.com/valyala/bytebufferpool"

	"temblor/pipeline/event"
)

// Parcel is the encoded messages that one batch led to at one sink, in order. The sink settles each
// message exactly once, from any goroutine, by Delivered or Reject. With the last, the parcel and
// every slice of it expire.
type Parcel struct {
	outlet    *Outlet
	buffer    *bytebufferpool.ByteBuffer // the payloads, end to end
	messages  []message
	envelopes []byte
	events    int // more or fewer than messages, after some postprocessors

	shipment  Shipment
	cost      int64
	sentNS    int64
	unsettled atomic.Int64
	rejected  atomic.Int64
	// The sink's list of parcels in hand.
	older, newer *Parcel
}

type message struct {
	end                        uint32
	envelopeStart, envelopeEnd uint32
	settled                    bool
}

// Shipment is what a parcel inherits from its batch.
type Shipment struct {
	// Ack is released when the parcel is settled.
	Ack    *event.Ack
	Credit *Credit
	// Replayable means that the source offers the events again if Ack fails.
	Replayable bool
	// Returned is Batch.Returned.
	Returned bool
	// Note goes with one rejected event, for replaying it: a message's envelope, or what the worker makes.
	Note []byte
}

// Len returns the number of messages.
func (p *Parcel) Len() int { return len(p.messages) }

// Payload returns message i.
func (p *Parcel) Payload(i int) []byte { return p.Payloads(i, i+1) }

// Payloads returns messages from..to, end to end.
func (p *Parcel) Payloads(from, to int) []byte {
	return p.buffer.B[p.Offset(from):p.Offset(to):p.Offset(to)]
}

// Offset returns the bytes in the messages before i.
func (p *Parcel) Offset(i int) int {
	if i == 0 {
		return 0
	}
	return int(p.messages[i-1].end)
}

// Envelope returns what the Addresser made for message i.
func (p *Parcel) Envelope(i int) []byte {
	m := p.messages[i]
	return p.envelopes[m.envelopeStart:m.envelopeEnd:m.envelopeEnd]
}

// Run returns the end of the run of messages from i on that have the same envelope.
func (p *Parcel) Run(i int) int { return p.RunBefore(i, len(p.messages)) }

// RunBefore is Run for the messages before end.
func (p *Parcel) RunBefore(i, end int) int {
	if len(p.envelopes) == 0 {
		return end
	}
	first := p.messages[i]
	for i++; i < end && p.messages[i].envelopeEnd == first.envelopeEnd && p.messages[i].envelopeStart == first.envelopeStart; i++ {
	}
	return i
}

// Pressing reports whether the source is near to waiting for this parcel, so that a sink should not
// wait for more.
func (p *Parcel) Pressing() bool {
	credit := p.shipment.Credit
	return p.outlet.hastened.Load() || credit.account.used.Load() > credit.window/2 || !credit.account.admitted()
}

// Follows reports whether the parcel is charged to s. A sink that answers on s must not wait for
// room on it while it holds such a parcel.
func (p *Parcel) Follows(s *Stream) bool { return p.shipment.Credit == &s.credit }

// Delivered settles messages from..to as taken over by the destination.
func (p *Parcel) Delivered(from, to int) {
	p.outlet.counters.BytesOut.Add(int64(p.Offset(to) - p.Offset(from)))
	p.settle(from, to)
}

// Reject settles message i as one that can never be delivered. It goes to the connector's `err` port.
func (p *Parcel) Reject(i int, cause error) {
	from := p.shipment
	from.Note = p.Envelope(i)
	p.outlet.Reject(p.Payload(i), Delivering, cause, from)
	p.rejected.Add(1)
	p.settle(i, i+1)
}

func (p *Parcel) settle(from, to int) {
	if to-from < len(p.messages) {
		for i := from; i < to; i++ {
			p.messages[i].settled = true
		}
	}
	if to > from && p.unsettled.Add(int64(from-to)) == 0 {
		p.outlet.counters.EventsOut.Add(max(0, int64(p.events)-p.rejected.Load()))
		p.outlet.finish(p, true)
	}
}

// NewParcel returns an empty parcel for a worker to fill, with room for about size bytes.
func (o *Outlet) NewParcel(size int) *Parcel {
	p, pooled := o.budget.parcels.Get().(*Parcel)
	if !pooled {
		p = new(Parcel)
	}
	p.outlet, p.buffer = o, o.budget.buffers.get(size)
	return p
}

// Buffer returns the payloads so far, for the worker to append the next one to and pass to Add.
func (p *Parcel) Buffer() []byte {
	// Growing here, rather than by append, keeps to the pools.
	if n := len(p.messages); n > 0 && (cap(p.buffer.B)-len(p.buffer.B))*n < 2*len(p.buffer.B) {
		p.buffer = p.outlet.budget.buffers.grow(p.buffer, 2*len(p.buffer.B)/n)
	}
	return p.buffer.B
}

// Add ends a message.
func (p *Parcel) Add(buffer, envelope []byte) {
	p.buffer.B = buffer
	m := message{end: uint32(len(buffer))}
	if len(envelope) > 0 {
		if n := len(p.messages); n > 0 && string(p.Envelope(n-1)) == string(envelope) {
			m.envelopeStart, m.envelopeEnd = p.messages[n-1].envelopeStart, p.messages[n-1].envelopeEnd
		} else {
			m.envelopeStart = uint32(len(p.envelopes))
			p.envelopes = append(p.envelopes, envelope...)
			m.envelopeEnd = uint32(len(p.envelopes))
		}
	}
	p.messages = append(p.messages, m)
}

// Extend is Add for bytes that continue the last message.
func (p *Parcel) Extend(buffer []byte) {
	p.buffer.B, p.messages[len(p.messages)-1].end = buffer, uint32(len(buffer))
}

// Size returns the bytes in the parcel.
func (p *Parcel) Size() int { return len(p.buffer.B) + len(p.envelopes) }

// dropSettled leaves only the messages that are still to be delivered.
func (p *Parcel) dropSettled() {
	data, kept, start := p.buffer.B[:0], p.messages[:0], uint32(0)
	for _, m := range p.messages {
		payload := p.buffer.B[start:m.end]
		if start = m.end; !m.settled {
			data = append(data, payload...)
			m.end = uint32(len(data))
			kept = append(kept, m)
		}
	}
	p.buffer.B, p.messages = data, kept
}

// Discard frees a parcel that was never sent.
func (p *Parcel) Discard() {
	budget := p.outlet.budget
	budget.buffers.put(p.buffer)
	*p = Parcel{messages: p.messages[:0], envelopes: p.envelopes[:0]}
	budget.parcels.Put(p)
}
