// Package metronome emits an event at a fixed interval.
package metronome

import (
	"context"
	"fmt"
	"time"

	"temblor/codec/config"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Interval time.Duration `config:"interval,required" doc:"The time between events."`
}

// Type returns the `metronome` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "metronome", Structured: true,
		Doc: "Emits `{\"connector\": \"metronome\", \"ingest_ns\": TIME, \"id\": N}` at once and then at each interval. " +
			"Beats that fall due while it is held back are skipped.",
	}, Config{}, func(c Config, _ *connector.Env) (*connector.Connector, error) {
		if c.Interval <= 0 {
			return nil, config.Invalid("interval", "it must be above 0")
		}
		return &connector.Connector{Source: c}, nil
	})
}

// Read implements connector.Source.
func (c Config) Read(ctx context.Context, in *connector.Inlet) error {
	stream := in.Open(connector.StreamOptions{Origin: event.Origin{Scheme: "tremor-metronome"}})
	defer stream.Close()
	ticker := time.NewTicker(c.Interval)
	defer ticker.Stop()
	var beat []byte
	for id := 0; stream.Wait(ctx) == nil; id++ {
		now := time.Now().UnixNano()
		beat = fmt.Appendf(beat[:0], `{"connector":"metronome","ingest_ns":%d,"id":%d}`, now, id)
		stream.Record(beat, now)
		stream.Flush()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil
}
