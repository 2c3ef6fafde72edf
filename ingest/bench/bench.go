// Package bench replays a file from memory, and measures the events that come back to it.
//
// An event's latency runs from its ingest time, which travels in its envelope, to when the sink
// takes its parcel.
package bench

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"temblor/codec/config"
	"temblor/codec/frame/compression"
	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Path          string        `config:"path|source,required" doc:"The file to replay, a line an event. It is decompressed if its name ends in .xz."`
	Interval      time.Duration `config:"interval" doc:"The time between events, or 0 for none."`
	ChunkSize     config.Size   `config:"chunk_size" doc:"Replay chunks of this size as a byte stream, not lines."`
	Iterations    uint32        `config:"iters" doc:"How often to replay the file, or 0 for ever."`
	Base64        bool          `config:"base64" doc:"Whether each line or chunk is base64."`
	Transactional bool          `config:"is_transactional" doc:"Whether events are acknowledged, so that the cost of that is measured."`
	Structured    bool          `config:"structured" doc:"Whether the report is JSON."`
	StopAfter     uint32        `config:"stop_after_secs" doc:"How long to run, warm-up included, or 0 for ever."`
	Warmup        uint32        `config:"warmup_secs" doc:"How long to run before measuring."`
	Figures       int           `config:"significant_figures" doc:"The precision of latencies, from 1 to 5."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if c.Figures < 1 || c.Figures > 5 {
		return config.Invalid("significant_figures", "it must be from 1 to 5")
	}
	if c.StopAfter > 0 && c.Warmup >= c.StopAfter {
		return config.Invalid("warmup_secs", "it must be less than `stop_after_secs`")
	}
	return nil
}

// Type returns the `bench` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "bench", DefaultCodec: "json", Debug: true,
		Doc: "Replays a file from memory. If events come back to its `in` port, it prints their latencies in nanoseconds and their throughput " +
			"when the replay is over, and ends the agent.",
	}, Config{Figures: 2}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		b := &bench{Config: c, env: env, replayed: make(chan struct{})}
		made := &connector.Connector{Sink: b, Resource: b, NewAddresser: func() connector.Addresser { return stamper{} }}
		if env.Reads {
			made.Source = b
		}
		return made, nil
	})
}

type bench struct {
	Config
	env      *connector.Env
	elements [][]byte
	// replayed is closed once the last event has left the agent.
	replayed chan struct{}
}

func (b *bench) Open() error {
	data, err := os.ReadFile(b.Path)
	if err != nil {
		return err
	}
	if filepath.Ext(b.Path) == ".xz" {
		var plain bytes.Buffer
		if err := compression.NewDecompressor(compression.XZ, b.env.Limits).All(data, &plain); err != nil {
			return fmt.Errorf("%s: %w", b.Path, err)
		}
		data = plain.Bytes()
	}
	if b.ChunkSize > 0 {
		b.elements = slices.Collect(slices.Chunk(data, int(b.ChunkSize)))
	} else {
		for line := range bytes.Lines(data) {
			b.elements = append(b.elements, bytes.TrimRight(line, "\r\n"))
		}
	}
	for i := 0; b.Base64 && i < len(b.elements); i++ {
		if b.elements[i], err = base64.StdEncoding.AppendDecode(nil, b.elements[i]); err != nil {
			return fmt.Errorf("%s, line or chunk %d: %w", b.Path, i+1, err)
		}
	}
	if len(b.elements) == 0 {
		return errors.New(b.Path + " is empty")
	}
	return nil
}

func (b *bench) Close() error { return nil }

// limited returns a context that also ends with the run's time.
func (b *bench) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	if b.StopAfter == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(b.StopAfter)*time.Second)
}

func (b *bench) Read(ctx context.Context, in *connector.Inlet) error {
	ctx, cancel := b.limited(ctx)
	defer cancel()
	stream := in.Open(connector.StreamOptions{Name: b.Path, Origin: event.Origin{Scheme: "tremor-blaster", Path: []string{b.Path}}})
	send := stream.Message
	if b.ChunkSize > 0 {
		send = stream.Write
	}
	start, sent := time.Now(), 0
	more := func() bool { return b.Iterations == 0 || sent < int(b.Iterations)*len(b.elements) }
	for more() && poll.Sleep(ctx, time.Until(start.Add(time.Duration(sent)*b.Interval))) && stream.Wait(ctx) == nil {
		var ack *event.Ack
		if b.Transactional {
			ack = event.NewAck(func(bool) {})
			stream.Track(ack)
		}
		elapsed := time.Since(start)
		for size := 0; size < connector.ReadSize/2 && more() && time.Duration(sent)*b.Interval <= elapsed; sent++ {
			element := b.elements[sent%len(b.elements)]
			send(element)
			size += len(element) + 1
		}
		stream.Flush()
		ack.Release(true)
	}
	if stream.Close(); b.env.Writes && stream.Drained(ctx) == nil {
		close(b.replayed)
	}
	return nil
}
