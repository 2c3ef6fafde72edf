// Package wal is a queue on disk between two parts of a flow.
//
// The sink packs parcels into the records of a segment log, syncs once for all that have arrived,
// and only then settles them. The source reads what has been synced. Its cursor, the number of the
// first event not yet delivered, advances on acknowledgement; files wholly before it are deleted,
// which is what makes room. A gap in the numbers is damage, and is reported.
package wal

import (
	"cmp"
	"math"

	"temblor/codec/config"
	"temblor/codec/exact"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

const (
	defaultSize  = 1 << 30
	smallestSize = 1 << 20
	// By default a file is an eighth of the queue, but at most largestChunk.
	chunksByDefault = 8
	largestChunk    = 16 << 20
)

// Config is the connector's settings.
type Config struct {
	Path        string       `config:"path|dir" doc:"The folder, which no other queue may use. By default it is in the state folder."`
	MaxSize     *config.Size `config:"max_size" doc:"The most that the queue keeps on disk, from 1MiB up. By default it is 1GiB."`
	ChunkSize   *config.Size `config:"chunk_size" doc:"The size of one file. By default it is an eighth of the queue, up to 16MiB."`
	MaxChunks   *uint32      `config:"max_chunks" doc:"Instead of max_size: the most that the queue keeps, in units of chunk_size."`
	Compression string       `config:"compression" doc:"\"zstd\" compresses what is written from now on."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	switch {
	case c.MaxSize != nil && *c.MaxSize < smallestSize:
		return config.Invalid("max_size", `it must be "1MiB" or more`)
	case c.MaxSize != nil && c.MaxChunks != nil:
		return config.Invalid("max_chunks", "give either `max_size` or `max_chunks`")
	case c.MaxChunks != nil && *c.MaxChunks == 0:
		return config.Invalid("max_chunks", "it must be 1 or more")
	case c.ChunkSize != nil && (*c.ChunkSize < 1 || *c.ChunkSize > math.MaxInt32):
		return config.Invalid("chunk_size", `it must be 1 or more, and under "2GiB"`)
	case c.ChunkSize != nil && c.MaxSize != nil && *c.ChunkSize > *c.MaxSize:
		return config.Invalid("chunk_size", "it must not be more than `max_size`")
	}
	return config.Under(config.OneOf("compression", c.Compression, "none", "zstd"), "compression")
}

func (c *Config) sizes() (chunk, whole int64) {
	whole = int64(*cmp.Or(c.MaxSize, new(config.Size(defaultSize))))
	if chunk = min(whole/chunksByDefault, largestChunk); c.ChunkSize != nil {
		chunk = int64(*c.ChunkSize)
	}
	if c.MaxChunks != nil {
		whole = chunk * int64(*c.MaxChunks)
	}
	return chunk, whole
}

const doc = "A queue on disk. What reaches `in` is acknowledged once it is synced, and leaves by `out` in order, with its " +
	"values, `$` metadata and ingest time unchanged. It is deleted when it has been delivered, so each event arrives " +
	"exactly once, or at least once after a crash. A full queue or disk holds the sources back; one event that is " +
	"larger than the queue is taken when that is empty. Damage costs only the records that it touches (at most 8 " +
	"events each, or 128 KiB with zstd), which are logged and counted as dropped."

// WALType returns the `wal` connector.
func WALType() connector.Type {
	t := connector.Type{Name: "wal", Doc: doc, Structured: true}
	return connector.Define(t, Config{Compression: "none"}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		q := &queue{env: env, dir: c.Path, compress: c.Compression == "zstd", forReader: make(signal, 1), forWriter: make(signal, 1)}
		q.chunkSize, q.maxSize = c.sizes()
		format := exact.New(env.Limits)
		made := &connector.Connector{
			Source: q, Sink: q, Resource: q, Acknowledges: true, Codec: format, Describe: format.Meta,
			NewAddresser: func() connector.Addresser { return addresser{format.NewEnveloper()} },
		}
		if env.Writes {
			made.CaughtUp = q.caughtUp
		}
		return made, nil
	})
}

// addresser stores an event's ingest time and metadata as its envelope.
type addresser struct{ *exact.Enveloper }

func (a addresser) Address(dst []byte, _ string, ctx *event.Context, e *event.Event) ([]byte, error) {
	return a.Append(dst, ctx.IngestNS, e.Meta)
}
