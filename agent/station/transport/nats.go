package transport

import "context"

type natsSettings struct{}

func (natsSettings) open(Pipe) (Transport, error) { return inline{}, nil }

// inline is the nats transport. The ticket is the payload, so the commit itself carries it.
type inline struct{}

func (inline) Put(_ context.Context, _ Lane, payloads [][]byte) ([][]byte, error) {
	return payloads, nil
}

func (inline) Read(Lane) Reader                                     { return inline{} }
func (inline) Get(_ context.Context, ticket []byte) ([]byte, error) { return ticket, nil }
func (inline) Drop(context.Context, string) error                   { return nil }
func (inline) Destroy(context.Context) error                        { return nil }
func (inline) Done()                                                {}
func (inline) Close()                                               {}
