package http

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"temblor/codec"
	"temblor/codec/frame/compression"
)

const (
	// A buffer up to freeBuffer is part of what a connection costs, and is not counted.
	freeBuffer = 16 << 10
	// inflations is how many bodies may be decompressed at once.
	inflations = 2
)

// bodies reads request bodies, in bounded memory however many there are.
//
// A buffer is charged to the allowance as it grows, so a client gains nothing by announcing more
// than it sends. Lest half-read bodies use it all and wait for each other, one at a time may overdraw.
type bodies struct {
	tooLarge  codec.LimitError
	limits    codec.Limits
	allowance *semaphore.Weighted
	overdraft chan struct{}
	inflating *semaphore.Weighted
	buffers   buffers
	engines   [compression.Count]sync.Pool
}

func newBodies(largest int, limits codec.Limits) *bodies {
	return &bodies{
		tooLarge: codec.LimitError{What: "the body is larger", Limit: largest, Unit: "bytes", Setting: "`max_body_size`"},
		limits:   limits, allowance: semaphore.NewWeighted(int64(limits.Memory / 4)),
		overdraft: make(chan struct{}, 1), inflating: semaphore.NewWeighted(inflations),
	}
}

// body is one request's buffer, with what has been charged for it.
type body struct {
	*bodies
	data      []byte
	charged   int64
	overdrawn bool
}

// read passes the whole, decompressed body to use, which borrows it. An error that is not a
// *refusal means that the wait for memory was given up.
func (s *bodies) read(x *exchange, use func([]byte)) error {
	algorithm, err := contentEncoding(x.r)
	if err != nil {
		return err
	}
	if x.r.ContentLength > int64(s.tooLarge.Limit) {
		return &refusal{http.StatusRequestEntityTooLarge, s.tooLarge.Error()}
	}
	if err := x.admit(); err != nil {
		return err
	}
	b := body{bodies: s}
	defer b.release()
	if err := b.fill(x); err != nil {
		return err
	}
	if err := x.admit(); err != nil {
		return err
	}
	if algorithm == compression.None || len(b.data) == 0 {
		use(b.data)
		return nil
	}
	return s.inflate(x, algorithm, b.data, use)
}

func contentEncoding(r *http.Request) (compression.Algorithm, error) {
	switch strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return compression.None, nil
	case "gzip", "x-gzip":
		return compression.Gzip, nil
	case "zstd":
		return compression.Zstd, nil
	case "deflate":
		return compression.Zlib, nil
	default:
		return compression.None, &refusal{http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, zstd, deflate or identity"}
	}
}

func (b *body) fill(x *exchange) error {
	if x.r.ContentLength == 0 {
		return nil
	}
	defer context.AfterFunc(x.reading, func() { _ = x.control.SetReadDeadline(time.Now()) })()
	deadline := time.Now().Add(x.Timeout)
	for {
		if len(b.data) == cap(b.data) {
			began := time.Now()
			if err := b.grow(x); err != nil {
				return err
			}
			deadline = deadline.Add(time.Since(began))
			if _ = x.control.SetReadDeadline(deadline); x.reading.Err() != nil {
				return x.reading.Err()
			}
		}
		n, err := x.r.Body.Read(b.data[len(b.data):cap(b.data)])
		switch b.data = b.data[:len(b.data)+n]; {
		case len(b.data) > b.tooLarge.Limit:
			return &refusal{http.StatusRequestEntityTooLarge, b.tooLarge.Error()}
		case errors.Is(err, io.EOF):
			_ = x.control.SetReadDeadline(time.Time{})
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return &refusal{http.StatusRequestTimeout, "the body did not arrive in time (`timeout`)"}
		case err != nil:
			return &refusal{http.StatusBadRequest, "reading the body: " + err.Error()}
		}
	}
}

// grow makes room to read into.
func (b *body) grow(x *exchange) error {
	most := b.tooLarge.Limit
	if x.r.ContentLength >= 0 {
		most = int(x.r.ContentLength)
	}
	size := nextSize(cap(b.data), most+1) // the extra byte shows where the body ends
	if !b.charge(size) {
		if err := x.await(func(ctx context.Context) error { return b.awaitCharge(ctx, size) }); err != nil {
			return err
		}
	}
	b.data = b.buffers.move(b.data, size)
	return nil
}

func (b *body) awaitCharge(ctx context.Context, size int) error {
	for !b.charge(size) {
		select {
		case b.overdraft <- struct{}{}:
			b.overdrawn = true
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// charge reports whether the body may have a buffer of the given size.
func (b *body) charge(size int) bool {
	more := int64(size-freeBuffer) - b.charged
	if more <= 0 || b.overdrawn {
		return true
	}
	if !b.allowance.TryAcquire(more) {
		return false
	}
	b.charged += more
	return true
}

func (b *body) release() {
	b.buffers.put(b.data)
	if b.allowance.Release(b.charged); b.overdrawn {
		<-b.overdraft
	}
}

func (s *bodies) inflate(x *exchange, algorithm compression.Algorithm, compressed []byte, use func([]byte)) error {
	if !s.inflating.TryAcquire(1) {
		if err := x.await(func(ctx context.Context) error { return s.inflating.Acquire(ctx, 1) }); err != nil {
			return err
		}
	}
	defer s.inflating.Release(1)
	engine, pooled := s.engines[algorithm].Get().(*compression.Decompressor)
	if !pooled {
		engine = compression.NewDecompressor(algorithm, s.limits)
	}
	out := &inflated{bodies: s}
	defer func() { s.buffers.put(out.data) }()
	err := engine.All(compressed, out)
	s.engines[algorithm].Put(engine)
	if limit, tooLarge := errors.AsType[*codec.LimitError](err); tooLarge {
		return &refusal{http.StatusRequestEntityTooLarge, limit.Error()}
	}
	if err != nil {
		return &refusal{http.StatusBadRequest, "decompressing the body: " + err.Error()}
	}
	use(out.data)
	return nil
}

// inflated gathers a decompressed body, up to its limit.
type inflated struct {
	*bodies
	data []byte
}

func (o *inflated) Write(p []byte) (int, error) {
	needed, size := len(o.data)+len(p), cap(o.data)
	if needed > o.limits.Decompressed {
		return 0, o.limits.ExpandsTooFar()
	}
	if size < needed {
		for size < needed {
			size = nextSize(size, o.limits.Decompressed)
		}
		o.data = o.buffers.move(o.data, size)
	}
	o.data = append(o.data, p...)
	return len(p), nil
}
