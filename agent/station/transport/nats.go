package transport

import (
	"context"

	"github.com/klauspost/compress/s2"
)

type natsSettings struct{}

func (natsSettings) open(Pipe) (Transport, error) { return inline{}, nil }

// inline is the nats transport. The ticket is the payload as an S2 block, so the commit itself
// carries it. JetStream copies and writes each byte several times, which costs more than compressing.
type inline struct{}

func (inline) Put(_ context.Context, _ Lane, payloads [][]byte) ([][]byte, error) {
	tickets, scratch := make([][]byte, len(payloads)), []byte(nil)
	for i, payload := range payloads {
		if most := s2.MaxEncodedLen(len(payload)); len(scratch) < most {
			scratch = make([]byte, most+(len(payloads)-i-1)*most/8)
		}
		tickets[i] = s2.Encode(scratch, payload)
		scratch = scratch[len(tickets[i]):]
	}
	return tickets, nil
}

func (inline) Get(_ context.Context, ticket []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(ticket); err != nil || size > MaxPayload {
		return nil, errTicket
	}
	return s2.Decode(nil, ticket)
}

func (inline) Read(Lane) Reader                   { return inline{} }
func (inline) Drop(context.Context, string) error { return nil }
func (inline) Destroy(context.Context) error      { return nil }
func (inline) Done()                              {}
func (inline) Close()                             {}
