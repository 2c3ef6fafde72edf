package worker

import (
	"sync"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Sink is a connector's input ports. It holds the encoding state that all workers share, and
// outlives a reload together with its connector.
type Sink struct {
	*Node
	Outlet       *connector.Outlet
	Codec        codec.Codec
	Encoding     *frame.Encoding
	NewAddresser func() connector.Addresser
	JoinsBatches bool
	Begun        func() (head []byte, begun bool)

	stateful codec.Encoder

	// For postprocessors that join messages.
	mu       sync.Mutex
	writer   *frame.Writer
	envelope []byte
	output   *connector.Parcel
	events   int
	held     []*event.Ack // of the events inside writer
	shipment connector.Shipment
}

func (s *Sink) encoder() codec.Encoder {
	if !s.Codec.Traits().StatefulEncoder {
		return s.Codec.NewEncoder()
	}
	if s.stateful == nil {
		s.stateful = &lateEncoder{sink: s}
	}
	return s.stateful
}

// lateEncoder looks at the sink's output only at the first event, as until then a predecessor or
// another session may write to it.
type lateEncoder struct {
	sink   *Sink
	chosen codec.Encoder
}

func (e *lateEncoder) Encode(dst []byte, v value.Value) ([]byte, error) {
	if e.chosen == nil {
		e.chosen = e.sink.firstEncoder()
	}
	return e.chosen.Encode(dst, v)
}

func (s *Sink) firstEncoder() codec.Encoder {
	continued := s.Codec.Traits().Continue
	if continued == nil || s.Begun == nil {
		return s.Codec.NewEncoder()
	}
	head, begun := s.Begun()
	if !begun {
		return s.Codec.NewEncoder()
	}
	if suffix, _ := s.Encoding.Suffix(); suffix != "\n" && suffix != "\r\n" {
		head = nil // postprocessors have made it something other than the codec's lines
	}
	return continued(head)
}

// process runs a parcel through postprocessors that keep state. Unless they hold events back, their
// stream ends with the parcel, so that each parcel can be read by itself after a reconnection.
func (s *Sink) process(p *connector.Parcel, from connector.Shipment, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from.Ack.Retain()
	from.Replayable = from.Replayable && (len(s.held) == 0 || s.shipment.Replayable)
	s.held, s.shipment = append(s.held, from.Ack), from
	for i := range p.Len() {
		if string(p.Envelope(i)) != string(s.envelope) {
			s.closeWriter()
			s.envelope = append(s.envelope[:0], p.Envelope(i)...)
		}
		if s.writer == nil {
			s.writer = s.Encoding.NewWriter(s.gather)
		}
		if err := s.writer.Write(p.Payload(i), now); err != nil {
			s.Outlet.Reject(p.Payload(i), connector.Encoding, err, from)
		} else {
			s.events++
		}
	}
	p.Discard()
	if s.check(s.writer.Flush()); !s.writer.Holding() {
		s.closeWriter()
	}
	s.send()
}

// Flush lets go of the events that postprocessors hold.
func (s *Sink) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeWriter()
	s.send()
}

func (s *Sink) gather(message []byte) {
	if s.output == nil {
		s.output = s.Outlet.NewParcel(len(message))
	}
	s.output.Add(append(s.output.Buffer(), message...), s.envelope)
}

func (s *Sink) closeWriter() {
	if s.writer != nil {
		s.check(s.writer.Close())
		s.writer = nil
	}
}

func (s *Sink) check(err error) {
	if err != nil {
		s.Outlet.Reject(nil, connector.Encoding, err, s.shipment)
	}
}

func (s *Sink) send() {
	if s.output == nil && s.writer != nil {
		if n := len(s.held); n > 1 && s.held[n-1] == nil {
			s.held = s.held[:n-1]
		}
		return
	}
	shipment := s.shipment
	shipment.Ack = event.Join(s.held)
	if s.held = nil; s.writer != nil {
		// The rest of the last parcel is still inside.
		s.shipment.Ack.Retain()
		s.held = append(s.held, s.shipment.Ack)
	}
	if s.output != nil {
		s.Outlet.Send(s.output, s.events, shipment)
		s.output, s.events = nil, 0
	}
	shipment.Ack.Release(true)
}
