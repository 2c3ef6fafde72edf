package http

import (
	"bytes"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"

	"temblor/codec/config"
	"temblor/codec/frame/compression"
	"temblor/pipeline/connector"
)

// packer compresses bodies. Its compressors are pooled, so an idle sink holds none.
type packer struct {
	encoding    string // "" for none
	algorithm   compression.Algorithm
	level       int
	compressors sync.Pool
	// working admits a request for each CPU. More would be no faster, and each needs a compressor.
	working chan struct{}
}

func newPacker(name string, level *int) (*packer, error) {
	if err := config.OneOf("compression", name, "none", "gzip", "zstd"); err != nil {
		return nil, config.Under(err, "compression")
	}
	if name == "none" {
		if level != nil {
			return nil, config.Invalid("compression_level", "there is no `compression`")
		}
		return &packer{}, nil
	}
	p := &packer{encoding: name, working: make(chan struct{}, runtime.GOMAXPROCS(0))}
	var err error
	if p.algorithm, err = compression.Parse(name); err == nil {
		p.level, err = p.algorithm.Level(level)
	}
	return p, config.Under(err, "compression_level")
}

// pack returns call's body as it is to be sent, and labels it.
func (p *packer) pack(call *Call) (*body, error) {
	b := &body{runs: append([][]byte{call.Body}, call.Runs...)}
	for _, run := range b.runs {
		b.size += len(run)
	}
	if p.encoding == "" || b.size == 0 {
		return b, nil
	}
	p.working <- struct{}{}
	defer func() { <-p.working }()
	compressor, pooled := p.compressors.Get().(compression.Compressor)
	if !pooled {
		var err error
		if compressor, err = compression.NewCompressor(p.algorithm, p.level, true); err != nil {
			return nil, err
		}
	}
	out := bytes.NewBuffer(call.packed)
	compressor.Reset(out)
	for _, run := range b.runs {
		if _, err := compressor.Write(run); err != nil {
			return nil, err
		}
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	p.compressors.Put(compressor)
	call.packed = out.Bytes()
	call.Header.Add("Content-Encoding", p.encoding)
	return &body{runs: [][]byte{call.packed}, size: out.Len()}, nil
}

// body lends borrowed bytes to net/http, which may go on reading after a call has ended.
type body struct {
	size int
	mu   sync.Mutex
	runs [][]byte // nil once revoked
}

var errRevoked = errors.New("the request is over")

func (b *body) revoke() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs = nil
}

func (b *body) open() io.ReadCloser { return &bodyReader{body: b} }

type bodyReader struct {
	*body
	run, offset, read int
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.read == r.size:
		return 0, io.EOF
	case r.runs == nil:
		return 0, errRevoked
	}
	for n < len(p) && r.run < len(r.runs) {
		copied := copy(p[n:], r.runs[r.run][r.offset:])
		if n, r.offset = n+copied, r.offset+copied; r.offset == len(r.runs[r.run]) {
			r.run, r.offset = r.run+1, 0
		}
	}
	r.read += n
	return n, nil
}

func (*bodyReader) Close() error { return nil }

// bodyConn keeps the buffer that net/http would otherwise allocate for each long body without TLS.
type bodyConn struct {
	net.Conn
	buffer []byte
}

func (c *bodyConn) ReadFrom(r io.Reader) (int64, error) {
	if c.buffer == nil {
		c.buffer = make([]byte, connector.ReadSize)
	}
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, c.buffer)
}
