package frame

import (
	"bytes"
	"cmp"
	"container/list"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
)

// A GELF chunk is a signature, a message id of 8 bytes, its own number from 0, the number of chunks, and data.
const (
	gelfSignature = "\x1e\x0f"
	// gelfPlainSignature is how some senders mark a whole, uncompressed message.
	gelfPlainSignature = "\x1f\x3c"
	gelfHeaderSize     = 12
	gelfMostChunks     = 128
	gelfTimeout        = 5 * time.Second
	// gelfMostWaiting bounds the unfinished messages of one stream.
	gelfMostWaiting = 4096
	// gelfOverhead is what the bookkeeping for a chunk or a message is taken to cost.
	gelfOverhead = 64
)

var (
	errGELFHeader  = errors.New("invalid GELF chunk: its header is cut short, or its number is past its count")
	errGELFCount   = errors.New("invalid GELF chunk: its count differs from that of earlier chunks")
	errGELFExpired = errors.New("the rest did not come within " + gelfTimeout.String())
	errGELFCrowded = errors.New("too many others are waiting")
	errGELFEnded   = errors.New("the stream ended")
)

type gelfChunk struct {
	number byte
	data   []byte
}

// gelfMessage is a message that lacks chunks.
type gelfMessage struct {
	id     uint64
	count  int
	chunks []gelfChunk // in order; none once it is rejected
	size   int
	// rejected means that later chunks are passed over.
	rejected         bool
	deadline, origin int64
}

func (m *gelfMessage) memory() int { return m.size + gelfOverhead*(1+len(m.chunks)) }

// gelfAssembler is the `gelf-chunking` preprocessor. Its part stands for all that is waiting.
type gelfAssembler struct {
	link
	limit   sizeLimit
	waiting list.List // of *gelfMessage, oldest first
	byID    map[uint64]*list.Element
	memory  int
}

func (g *gelfAssembler) put(p piece) {
	if !bytes.HasPrefix(p.Data, []byte(gelfSignature)) {
		p.Data = bytes.TrimPrefix(p.Data, []byte(gelfPlainSignature))
		g.emit(p)
		return
	}
	if len(p.Data) < gelfHeaderSize || p.Data[10] >= p.Data[11] {
		g.reject(p.Frame, errGELFHeader)
		return
	}
	id, count := binary.BigEndian.Uint64(p.Data[2:]), int(p.Data[11])
	chunk := gelfChunk{p.Data[10], p.Data[gelfHeaderSize:]}
	if count == 1 {
		g.emit(p.derive(chunk.data, whole, p.at))
		return
	}
	g.expire(g.reader.now)
	if g.byID[id] == nil {
		if g.byID == nil {
			g.byID = map[uint64]*list.Element{}
		}
		g.byID[id] = g.waiting.PushBack(&gelfMessage{id: id, count: count, deadline: g.reader.now + int64(gelfTimeout), origin: p.at})
		g.memory += gelfOverhead
	}
	if m := g.byID[id].Value.(*gelfMessage); m.count != count {
		g.reject(p.Frame, errGELFCount)
	} else if !m.rejected {
		g.add(&p, m, chunk)
	}
	g.dropWhile(errGELFCrowded, func(*gelfMessage) bool {
		return g.waiting.Len() > gelfMostWaiting || g.waiting.Len() > 1 && g.memory > 2*g.limit.bytes+gelfMostWaiting*gelfOverhead
	})
}

func (g *gelfAssembler) add(p *piece, m *gelfMessage, chunk gelfChunk) {
	at, repeated := slices.BinarySearchFunc(m.chunks, chunk, func(a, b gelfChunk) int { return cmp.Compare(a.number, b.number) })
	if repeated {
		return
	}
	last := len(m.chunks)+1 == m.count
	if !last {
		chunk.data = bytes.Clone(chunk.data)
	}
	m.chunks = slices.Insert(m.chunks, at, chunk)
	m.size += len(chunk.data)
	g.memory += len(chunk.data) + gelfOverhead
	switch {
	case m.size > g.limit.bytes:
		g.refuseMessage(m, g.limit.exceeded)
	case last:
		g.forget(m)
		g.emit(p.derive(g.join(m), whole, m.origin))
	}
}

func (g *gelfAssembler) join(m *gelfMessage) []byte {
	joined := g.spare(m.size)
	for _, chunk := range m.chunks {
		joined = append(joined, chunk.data...)
	}
	return joined
}

func (g *gelfAssembler) refuseMessage(m *gelfMessage, cause error) {
	g.rejectSample(Frame{Data: g.join(m)}, g.limit.sampleSize(), cause)
	g.memory -= m.memory() - gelfOverhead
	m.chunks, m.size, m.rejected = nil, 0, true
}

func (g *gelfAssembler) forget(m *gelfMessage) {
	g.waiting.Remove(g.byID[m.id])
	delete(g.byID, m.id)
	g.memory -= m.memory()
}

// dropWhile rejects the oldest messages for as long as they are due, and brings the part up to date.
func (g *gelfAssembler) dropWhile(why error, due func(*gelfMessage) bool) {
	for g.waiting.Len() > 0 {
		m := g.waiting.Front().Value.(*gelfMessage)
		if !due(m) {
			g.own[0] = part{open: true, origin: m.origin, deadline: m.deadline, extra: g.memory}
			return
		}
		if !m.rejected {
			g.refuseMessage(m, fmt.Errorf("GELF message %016x has %d of its %d chunks: %w", m.id, len(m.chunks), m.count, why))
		}
		g.forget(m)
	}
	g.own[0] = part{}
}

func (g *gelfAssembler) expire(now int64) {
	g.dropWhile(errGELFExpired, func(m *gelfMessage) bool { return m.deadline <= now })
}

func (g *gelfAssembler) finish() { g.dropWhile(errGELFEnded, func(*gelfMessage) bool { return true }) }

func (g *gelfAssembler) shed(cause error) (found bool) {
	for e := g.waiting.Front(); e != nil; e = e.Next() {
		if m := e.Value.(*gelfMessage); !m.rejected {
			g.refuseMessage(m, cause)
			found = true
		}
	}
	g.own[0].extra = g.memory
	return found
}

type gelfConfig struct {
	ChunkSize config.Size `config:"chunk_size" doc:"The most bytes in a chunk, with its header."`
}

func (c *gelfConfig) Validate() error {
	if c.ChunkSize <= gelfHeaderSize {
		return config.Invalid("chunk_size", "it must be more than the 12 bytes of a header")
	}
	return nil
}

func planGELFChunker(settings value.Value) (outputStep, error) {
	c := gelfConfig{ChunkSize: 8192}
	err := config.Bind(settings, &c)
	room := int(c.ChunkSize) - gelfHeaderSize
	limit := sizeLimit{}.orSetting(room*gelfMostChunks, "gelf-chunking", "chunk_size")
	return outputStep{frames: true, stateful: true, make: func(next send) outputStage {
		// A random start keeps the ids of different senders apart.
		return &gelfChunker{room: room, limit: limit, id: rand.Uint64(), next: next}
	}}, err
}

// gelfChunker is the `gelf-chunking` postprocessor.
type gelfChunker struct {
	room  int
	limit sizeLimit
	id    uint64
	next  send
	out   []byte
}

func (g *gelfChunker) write(message []byte, ingestNS int64) error {
	if len(message) > g.limit.bytes {
		return fmt.Errorf("GELF allows %d chunks: %w", gelfMostChunks, g.limit.exceeded)
	}
	g.id++
	count := max(1, (len(message)+g.room-1)/g.room)
	for i := range count {
		g.out = binary.BigEndian.AppendUint64(append(g.out[:0], gelfSignature...), g.id)
		g.out = append(append(g.out, byte(i), byte(count)), message[i*g.room:min(len(message), (i+1)*g.room)]...)
		if err := g.next(g.out, ingestNS); err != nil {
			return err
		}
	}
	return nil
}
