// Package dns looks up the names in events' `$dns` metadata.
//
// Several lookups run at a time, and their answers leave in the order of the requests. Lookups of
// the same question share one exchange, whose answer is kept for its time to live.
package dns

import (
	"context"
	"sync"
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/msgpack"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Server      endpoint.Address `config:"server" doc:"The name server to ask. By default /etc/hosts is read, and those in /etc/resolv.conf are asked."`
	Timeout     time.Duration    `config:"timeout" doc:"How long to wait for a server, which is asked twice."`
	Concurrency int              `config:"concurrency" doc:"The most lookups at a time."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if c.Timeout <= 0 {
		return config.Invalid("timeout", "it must be above 0")
	}
	if c.Concurrency < 1 || c.Concurrency > 1024 {
		return config.Invalid("concurrency", "it must be from 1 to 1024")
	}
	return nil
}

// ClientType returns the `dns_client` connector.
func ClientType() connector.Type {
	return connector.Define(connector.Type{
		Name: "dns_client", Structured: true,
		Doc: "Looks up `$dns.lookup`: a name, for its IPv4 or else its IPv6 addresses, or `{\"name\": NAME, \"type\": \"MX\"}`. " +
			"The answer leaves by `out` as an array of records such as `{\"A\": \"192.0.2.1\", \"ttl\": 60}`, with the request's `$correlation`, in the order of the requests. " +
			"A lookup that fails or finds nothing goes to `err`. Answers are kept for their time to live.",
	}, Config{Server: endpoint.Address{Port: 53}, Timeout: 5 * time.Second, Concurrency: 16}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		packed, err := msgpack.New(value.Null(), env.Limits)
		s := &sink{Config: c, env: env, packed: packed}
		return &connector.Connector{
			Sink: s, Resource: s, Responds: true, Describe: s.describe,
			NewAddresser: func() connector.Addresser { return addresser{packed.NewEncoder()} },
		}, err
	})
}

type sink struct {
	Config
	env      *connector.Env
	packed   codec.Codec
	resolver *resolver
}

func (s *sink) Open() (err error) {
	s.resolver, err = newResolver(s.Config, "/etc/resolv.conf", "/etc/hosts")
	return err
}

func (s *sink) Close() error { return nil }

func (s *sink) unpack(arena *value.Arena, envelope []byte) value.Value {
	meta, _ := s.packed.NewDecoder(codec.Demand{}).Decode(envelope, &codec.Input{Arena: arena})
	return meta
}

func (s *sink) describe(arena *value.Arena, note []byte) value.Value {
	return pick(arena, s.unpack(arena, note), "correlation").Value()
}

// request is a message whose lookup has begun.
type request struct {
	parcel *connector.Parcel
	index  int
	lookup *lookup
}

func (s *sink) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	const ahead = 1024 // requests that may wait behind a slow one
	requests := make(chan request, ahead)
	var running sync.WaitGroup
	defer running.Wait()
	defer close(requests)
	running.Go(func() { s.answer(ctx, requests, in) })
	lookups, arena := newLookups(s.resolver, s.Concurrency, &running), new(value.Arena)
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		for i := range p.Len() {
			arena.Reset()
			q, _ := questionOf(s.unpack(arena, p.Envelope(i)))
			select {
			case requests <- request{p, i, lookups.begin(ctx, q)}:
			case <-ctx.Done():
				return nil
			}
		}
	}
	return nil
}

func (s *sink) answer(ctx context.Context, requests <-chan request, in *connector.Inlet) {
	stream := in.Open(connector.StreamOptions{Sole: true, Origin: event.Origin{Scheme: "tremor-dns"}})
	defer stream.Close()
	var answered []request
	settle := func() {
		stream.Flush()
		for _, r := range answered {
			r.parcel.Delivered(r.index, r.index+1)
		}
		answered = answered[:0]
	}
	defer settle()
	var text []byte
	for r := range requests {
		if !r.lookup.ended() {
			settle()
			<-r.lookup.done
		}
		if ctx.Err() != nil {
			return
		}
		if envelope := r.parcel.Envelope(r.index); r.lookup.err != nil {
			r.parcel.Reject(r.index, refusal(r.lookup.err, s.unpack(new(value.Arena), envelope)))
		} else if answered = append(answered, r); s.env.Reads {
			text = r.lookup.appendJSON(text[:0])
			stream.Annotate(nil, envelope)
			stream.Record(text, 0)
		}
		if len(requests) == 0 || len(answered) >= cap(requests) {
			settle()
			_ = stream.WaitForRoom() // it fails only when the agent is in a hurry to finish
		}
	}
}
