package ws

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/gobwas/ws"

	"temblor/codec"
)

const (
	finalBit, maskBit = 0x80, 0x80
	// These lengths say that the real one follows, in so many bits.
	length16, length64 = 126, 127
	// An unfinished message up to this size is never refused for want of memory.
	modestMessage = 64 << 10
	// shownStart is how much of a refused message goes to `err`.
	shownStart = 1 << 10
)

// limits are shared by the connections of one listener.
type limits struct {
	message, unfinished codec.LimitError
	held                atomic.Int64
}

// receiver takes what a parser finds. The bytes are valid only during the call.
type receiver interface {
	message(opcode ws.OpCode, data []byte)
	reject(opcode ws.OpCode, start []byte, cause error)
	// control returns an error to end the connection.
	control(opcode ws.OpCode, payload []byte) error
}

// parser finds the messages in a client's bytes, however those are cut up.
type parser struct {
	limits *limits
	out    receiver

	head     [ws.MaxHeaderSize]byte
	headSize int // bytes of an unfinished header
	inFrame  bool
	frame    ws.Header
	position int64 // within the frame's payload
	control  []byte

	opcode   ws.OpCode // of the unfinished message, or ws.OpContinuation if there is none
	gathered []byte
	skipping bool // it has been refused
}

// write takes the next bytes, and unmasks them in place.
func (p *parser) write(chunk []byte) error {
	for len(chunk) > 0 {
		if !p.inFrame {
			had := p.headSize
			p.headSize += copy(p.head[had:], chunk)
			size := p.readHeader()
			if size == 0 {
				return nil
			}
			chunk = chunk[size-had:]
			if err := p.beginFrame(); err != nil {
				return err
			}
		}
		piece := chunk[:min(int64(len(chunk)), p.frame.Length-p.position)]
		chunk = chunk[len(piece):]
		ws.Cipher(piece, p.frame.Mask, int(p.position%4))
		p.position += int64(len(piece))
		p.inFrame = p.position < p.frame.Length
		if !p.frame.OpCode.IsControl() {
			p.take(piece, p.frame.Fin && !p.inFrame)
		} else if p.control = append(p.control, piece...); !p.inFrame {
			if err := p.out.control(p.frame.OpCode, p.control); err != nil {
				return err
			}
		}
	}
	return nil
}

// readHeader is ws.ReadHeader without its allocation or its waiting. It returns the header's size,
// or 0 if that has not all come.
func (p *parser) readHeader() int {
	head := &p.head
	p.frame = ws.Header{
		Fin: head[0]&finalBit != 0, Rsv: head[0] >> 4 & 7, OpCode: ws.OpCode(head[0] & 0xf),
		Masked: head[1]&maskBit != 0, Length: int64(head[1] &^ maskBit),
	}
	size := 2
	switch p.frame.Length {
	case length16:
		p.frame.Length, size = int64(binary.BigEndian.Uint16(head[2:])), 4
	case length64:
		p.frame.Length, size = int64(binary.BigEndian.Uint64(head[2:])), 10
	}
	if p.frame.Masked {
		size += copy(p.frame.Mask[:], head[size:])
	}
	if p.headSize < size {
		return 0
	}
	return size
}

func (p *parser) beginFrame() error {
	state := ws.StateServerSide
	if p.opcode != ws.OpContinuation {
		state |= ws.StateFragmented
	}
	if p.frame.Length < 0 {
		return ws.ProtocolError("the frame's length is negative")
	}
	if err := ws.CheckHeader(p.frame, state); err != nil {
		return err
	}
	if p.opcode == ws.OpContinuation && !p.frame.OpCode.IsControl() {
		p.opcode = p.frame.OpCode
	}
	p.headSize, p.position, p.control = 0, 0, p.control[:0]
	return nil
}

// take adds a piece to the message.
func (p *parser) take(piece []byte, last bool) {
	size := len(p.gathered) + len(piece)
	switch {
	case p.skipping:
	case p.frame.Length-p.position > int64(p.limits.message.Limit-size):
		p.refuse(piece, &p.limits.message)
	case last && len(p.gathered) == 0:
		p.out.message(p.opcode, piece)
	case size > modestMessage && p.limits.held.Load()+int64(len(piece)) > int64(p.limits.unfinished.Limit):
		p.refuse(piece, &p.limits.unfinished)
	default:
		p.limits.held.Add(int64(len(piece)))
		if p.gathered = append(p.gathered, piece...); last {
			p.out.message(p.opcode, p.gathered)
			p.release()
		}
	}
	if last {
		p.opcode, p.skipping = ws.OpContinuation, false
	}
}

func (p *parser) refuse(piece []byte, cause error) {
	if len(p.gathered) > 0 {
		piece = p.gathered
	}
	p.out.reject(p.opcode, piece[:min(len(piece), shownStart)], cause)
	p.skipping = true
	p.release()
}

func (p *parser) release() {
	p.limits.held.Add(int64(-len(p.gathered)))
	p.gathered = nil
}

// end rejects a message that the connection ended in.
func (p *parser) end() {
	if len(p.gathered) > 0 {
		p.out.reject(p.opcode, p.gathered, errors.New("the connection ended within a message"))
		p.release()
	}
}
