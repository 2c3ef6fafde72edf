package ws

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gobwas/ws"

	"temblor/ingest/listen"
	"temblor/pipeline/connector"
)

// connection takes what its parser finds, and is the listen.Link for its replies.
type connection struct {
	*listen.Wire
	stream  *connector.Stream
	note    []byte
	buffers *sync.Pool
	// ping is the payload of the latest ping, until a goroutine has it to answer.
	ping    atomic.Pointer[[]byte]
	ponging sync.WaitGroup

	writing  sync.Mutex
	upgraded bool
	status   atomic.Uint32 // for the closing frame
}

func (c *connection) setStatus(status ws.StatusCode) { c.status.Store(uint32(status)) }

func (c *connection) annotate(opcode ws.OpCode) {
	if c.note[0] != byte(opcode) {
		c.note[0] = byte(opcode)
		c.stream.Annotate(nil, c.note)
	}
}

func (c *connection) message(opcode ws.OpCode, data []byte) {
	c.annotate(opcode)
	c.stream.Message(data)
}

func (c *connection) reject(opcode ws.OpCode, start []byte, cause error) {
	c.annotate(opcode)
	c.stream.Reject(start, cause)
}

func (c *connection) control(opcode ws.OpCode, payload []byte) error {
	switch opcode {
	case ws.OpPing:
		// Reading must not wait for a peer that is slow to take its replies.
		if c.ping.Swap(new(bytes.Clone(payload))) == nil {
			c.ponging.Go(c.pong)
		}
	case ws.OpClose:
		status, reason := ws.ParseCloseFrameData(payload)
		if len(payload) == 0 {
			status = ws.StatusNormalClosure
		}
		if err := ws.CheckCloseFrameData(status, reason); err != nil {
			return err
		}
		c.setStatus(status)
		return io.EOF
	}
	return nil
}

func (c *connection) pong() {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.Write(appendFrame(nil, ws.OpPong, *c.ping.Swap(nil))); err != nil {
		c.Drop()
	}
}

// Send implements listen.Link.
func (c *connection) Send(p *connector.Parcel, from, to int) (int, error) {
	buffer, pooled := c.buffers.Get().(*[]byte)
	if !pooled {
		buffer = new([]byte)
	}
	defer c.buffers.Put(buffer)
	c.writing.Lock()
	defer c.writing.Unlock()
	wanted := ws.OpCode(p.Envelope(from)[0])
	for from < to {
		frames, next := (*buffer)[:0], from
		for ; next < to && len(frames) < 64<<10; next++ {
			opcode := wanted
			if opcode == ws.OpText && !utf8.Valid(p.Payload(next)) {
				opcode = ws.OpBinary
			}
			frames = appendFrame(frames, opcode, p.Payload(next))
		}
		if cap(frames) <= connector.ReadSize {
			*buffer = frames
		}
		if _, err := c.Write(frames); err != nil {
			return from, err
		}
		from = next
	}
	return to, nil
}

// Close implements listen.Link. It sends the closing frame, if the peer has room for it.
func (c *connection) Close() error {
	c.Hurry()
	giveUp := time.AfterFunc(time.Second, c.Drop) // a pong may be stuck
	defer giveUp.Stop()
	c.ponging.Wait()
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.upgraded {
		_, _ = c.Write(appendFrame(nil, ws.OpClose, ws.NewCloseFrameBody(ws.StatusCode(c.status.Load()), "")))
	}
	return c.Wire.Close()
}

// appendFrame is ws.WriteFrame without its allocation.
func appendFrame(dst []byte, opcode ws.OpCode, payload []byte) []byte {
	dst = append(dst, finalBit|byte(opcode))
	switch n := len(payload); {
	case n < length16:
		dst = append(dst, byte(n))
	case n <= math.MaxUint16:
		dst = binary.BigEndian.AppendUint16(append(dst, length16), uint16(n))
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, length64), uint64(n))
	}
	return append(dst, payload...)
}
