package ws

import (
	"bufio"
	"bytes"
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"temblor/codec"
	"temblor/egress/deliver"
	"temblor/egress/socket"
	"temblor/pipeline/connector"
)

const (
	// writeSize is how much is gathered for one write. Buffers that grew well past it are not kept.
	writeSize = 128 << 10
	readSize  = 32 << 10
	// shownOfOversized is how much of a response that is too large goes to the `err` port.
	shownOfOversized = 1024
	// closePatience is how long the answer to the peer's close waits for a write under way.
	closePatience = 250 * time.Millisecond
)

// framer is the socket.Protocol of a WebSocket whose handshake is over.
type framer struct {
	conn   *socket.Conn
	source *bufio.Reader
	limits codec.Limits
	note   []byte
	ping   atomic.Pointer[[]byte] // the latest, until it is answered

	mu     sync.Mutex // over writing
	masks  *rand.ChaCha8
	frames []byte
	closed bool
}

// newFramer takes over early, which holds what the handshake read too much, or is nil.
func newFramer(conn *socket.Conn, early *bufio.Reader, limits codec.Limits, note []byte) *framer {
	var source io.Reader = conn
	if early != nil {
		source = early
	}
	var seed [32]byte
	_, _ = crand.Read(seed[:])
	return &framer{conn: conn, source: bufio.NewReaderSize(source, readSize), limits: limits, note: note, masks: rand.NewChaCha8(seed)}
}

func (f *framer) appendFrame(op ws.OpCode, payload []byte) {
	const final, masked, twoBytes, eightBytes = 0x80, 0x80, 126, 127
	b := append(f.frames, final|byte(op))
	switch n := len(payload); {
	case n < twoBytes:
		b = append(b, masked|byte(n))
	case n <= math.MaxUint16:
		b = binary.BigEndian.AppendUint16(append(b, masked|twoBytes), uint16(n))
	default:
		b = binary.BigEndian.AppendUint64(append(b, masked|eightBytes), uint64(n))
	}
	b = binary.LittleEndian.AppendUint32(b, uint32(f.masks.Uint64()))
	f.frames = append(b, payload...)
	ws.Cipher(f.frames[len(b):], [4]byte(b[len(b)-4:]), 0)
}

func (f *framer) flush() error {
	_, err := f.conn.Write(f.frames)
	if f.frames = f.frames[:0]; cap(f.frames) > 4*writeSize {
		f.frames = nil
	}
	return err
}

func (f *framer) Send(r *deliver.Request) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return io.EOF
	}
	gathered := 0
	for i, m := range r.Messages() {
		op := ws.OpText
		if len(m.Envelope) > 0 || !utf8.Valid(m.Payload) {
			op = ws.OpBinary
		}
		f.appendFrame(op, m.Payload)
		if gathered += len(m.Payload); len(f.frames) >= writeSize || i == r.Len()-1 {
			f.appendPong()
			if err := f.flush(); err != nil {
				return err
			}
			f.conn.Mark(gathered)
			gathered = 0
		}
	}
	return nil
}

func (f *framer) appendPong() {
	if ping := f.ping.Swap(nil); ping != nil {
		f.appendFrame(ws.OpPong, *ping)
	}
}

func (f *framer) pong() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.appendPong(); !f.closed {
		_ = f.flush()
	}
	f.frames = f.frames[:0]
}

func (f *framer) Finish() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		f.closed = true
		f.appendFrame(ws.OpClose, ws.NewCloseFrameBody(ws.StatusNormalClosure, ""))
		_ = f.flush()
	}
}

// control does not wait long for a write under way, since the peer may be waiting for us to read.
func (f *framer) control(header ws.Header, frame io.Reader) error {
	payload, err := io.ReadAll(frame)
	switch {
	case err != nil:
		return err
	case header.OpCode == ws.OpPing:
		if f.ping.Swap(&payload) == nil {
			go f.pong()
		}
	case header.OpCode == ws.OpClose:
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			f.Finish()
		}()
		select {
		case <-answered:
		case <-time.After(closePatience):
		}
		if code, reason := ws.ParseCloseFrameData(payload); !code.Empty() && code != ws.StatusNormalClosure {
			return fmt.Errorf("the peer closed the WebSocket with status %d %q", code, reason)
		}
		return io.EOF
	}
	return nil
}

func (f *framer) Receive(ctx context.Context, responses *connector.Stream) error {
	var closed error // which within a message would pass for the message's end
	reader := &wsutil.Reader{Source: flushingReader{ctx, f.source, responses}, State: ws.StateClientSide}
	reader.OnIntermediate = func(header ws.Header, frame io.Reader) error {
		closed = f.control(header, frame)
		return closed
	}
	var message bytes.Buffer
	bounded := &io.LimitedReader{R: reader}
	for {
		header, err := reader.NextFrame()
		switch {
		case err != nil:
		case header.OpCode.IsControl():
			err = f.control(header, reader)
		case responses == nil:
			err = reader.Discard()
		default:
			message.Reset()
			bounded.N = int64(f.limits.Event) + 1
			if _, err = message.ReadFrom(bounded); err != nil || closed != nil {
				break
			}
			f.note[noteOpcode] = byte(header.OpCode)
			if responses.Annotate(nil, f.note); bounded.N > 0 {
				responses.Message(message.Bytes())
			} else {
				responses.Reject(message.Bytes()[:min(message.Len(), shownOfOversized)], f.limits.EventTooLarge())
				err = reader.Discard()
			}
			if message.Cap() > 4*writeSize {
				message = bytes.Buffer{}
			}
		}
		if closed != nil {
			return closed
		} else if err != nil {
			return err
		}
	}
}

// flushingReader hands on the responses so far, and waits for room for more, before it reads the socket.
type flushingReader struct {
	ctx       context.Context
	source    *bufio.Reader
	responses *connector.Stream
}

func (r flushingReader) Read(p []byte) (int, error) {
	if r.responses != nil && r.source.Buffered() == 0 {
		r.responses.Flush()
		if err := r.responses.Wait(r.ctx); err != nil {
			return 0, err
		}
		defer r.responses.Inlet().AwaitResume(r.ctx)
	}
	return r.source.Read(p)
}
