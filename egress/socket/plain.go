package socket

import (
	"context"
	"crypto/tls"
	"io"
	"net"

	"temblor/egress/deliver"
	"temblor/pipeline/connector"
)

// tlsPiece is the most that is encrypted between two marks. Runs shorter than a TLS record are joined first.
const (
	tlsPiece  = 64 << 10
	tlsRecord = 16 << 10
)

// plain is the Protocol of messages end to end.
type plain struct {
	conn     *Conn
	readSize int
	runs     [][]byte
	unsent   net.Buffers
	joined   []byte
}

func (p *plain) Send(r *deliver.Request) error {
	p.runs = r.AppendRuns(p.runs[:0])
	defer clear(p.runs)
	if !p.conn.framed {
		p.unsent = p.runs
		return p.conn.wire.writeRuns(&p.unsent)
	}
	p.joined = p.joined[:0]
	for _, run := range p.runs {
		if len(p.joined)+len(run) > tlsRecord {
			if err := p.encrypt(p.joined); err != nil {
				return err
			}
			p.joined = p.joined[:0]
		}
		if len(run) <= tlsRecord {
			p.joined = append(p.joined, run...)
		} else if err := p.encrypt(run); err != nil {
			return err
		}
	}
	return p.encrypt(p.joined)
}

func (p *plain) encrypt(data []byte) error {
	for len(data) > 0 {
		n, err := p.conn.Write(data[:min(len(data), tlsPiece)])
		if err != nil {
			return err
		}
		p.conn.Mark(n)
		data = data[n:]
	}
	return nil
}

func (p *plain) Receive(ctx context.Context, responses *connector.Stream) error {
	if responses == nil {
		if _, err := io.Copy(io.Discard, p.conn.Conn); err != nil {
			return err
		}
		return io.EOF
	}
	buffer := make([]byte, p.readSize)
	for {
		if err := responses.Wait(ctx); err != nil {
			return err
		}
		n, err := p.conn.Read(buffer)
		if n > 0 {
			responses.Inlet().AwaitResume(ctx)
			responses.Write(buffer[:n])
			responses.Flush()
		}
		if err != nil {
			return err
		}
	}
}

func (p *plain) Finish() {
	if secure, is := p.conn.Conn.(*tls.Conn); is {
		_ = secure.CloseWrite()
	}
	if socket, can := p.conn.wire.Conn.(interface{ CloseWrite() error }); can {
		_ = socket.CloseWrite()
	}
}
