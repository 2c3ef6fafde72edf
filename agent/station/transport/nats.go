package transport

import (
	"bytes"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

type natsSettings struct{}

func (natsSettings) open(Pipe) (Transport, error) { return inline{}, nil }

// inline is the nats transport. The ticket is the payload as an S2 block, so the commit itself
// carries it. JetStream copies and writes each byte several times, which costs more than compressing.
type inline struct{}

// Put compresses on every core, as the task can take no other step meanwhile.
func (inline) Put(_ context.Context, _ Lane, payloads [][]byte) ([][]byte, error) {
	tickets := make([][]byte, len(payloads))
	var taken atomic.Int64
	compress := func() {
		var scratch []byte
		for i := taken.Add(1) - 1; i < int64(len(payloads)); i = taken.Add(1) - 1 {
			scratch = s2.Encode(scratch[:cap(scratch)], payloads[i])
			tickets[i] = bytes.Clone(scratch)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(payloads)) - 1 {
		others.Go(compress)
	}
	compress()
	others.Wait()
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
