// Package null discards events, without the cost of encoding them.
package null

import (
	"context"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Type returns the `null` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "null", DefaultCodec: "json",
		Doc: "Acknowledges, counts and discards every event. As a source it ends at once. Its name is a keyword, so write it in backticks.",
	}, struct{}{}, func(struct{}, *connector.Env) (*connector.Connector, error) {
		return &connector.Connector{Source: void{}, Sink: void{}, NewAddresser: func() connector.Addresser { return void{} }}, nil
	})
}

type void struct{}

func (void) Read(context.Context, *connector.Inlet) error { return nil }

func (void) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		p.Delivered(0, p.Len())
	}
	return nil
}

func (void) Address(dst []byte, _ string, _ *event.Context, _ *event.Event) ([]byte, error) {
	return dst, nil
}

func (v void) Encoder() codec.Encoder { return v }

func (void) Encode(dst []byte, _ value.Value) ([]byte, error) { return dst, nil }
