package otel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"temblor/codec"
	"temblor/codec/frame/compression"
	"temblor/codec/otlp"
	"temblor/egress/deliver"
	"temblor/pipeline/connector/endpoint"
)

const (
	// prefixSize is the length of what comes before a gRPC message: whether it is compressed, and its size.
	prefixSize      = 5
	longestResponse = 1 << 20
	longestDelay    = 5 * time.Minute
)

// caller makes unary gRPC calls over net/http's HTTP/2.
type caller struct {
	Config
	quote       func([]byte) string
	header      http.Header
	transport   *http.Transport
	algorithm   compression.Algorithm
	compressors sync.Pool
}

func (c *caller) open() error {
	secure, err := c.TLS.Load()
	if err != nil {
		return err
	}
	c.header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {"temblor"}}
	for name, secret := range c.Headers.secrets {
		text, err := secret.Reveal()
		if err != nil {
			return err
		}
		c.header.Set(name, text)
	}
	if c.Auth.Enabled() {
		authorization, err := c.Auth.Header()
		if err != nil {
			return err
		}
		c.header.Set("Authorization", authorization)
	}
	if c.Compression != "none" {
		c.header.Set("Grpc-Encoding", c.Compression)
		if c.algorithm, err = compression.Parse(c.Compression); err != nil {
			return err
		}
	}
	const connecting = 10 * time.Second
	c.transport = &http.Transport{
		DialContext: (&net.Dialer{Timeout: connecting}).DialContext, TLSClientConfig: secure, TLSHandshakeTimeout: connecting,
		// gRPC servers hang up on frequent pings, so a connection that may be dead is closed instead.
		Protocols: new(http.Protocols), DisableCompression: true, IdleConnTimeout: 50 * time.Second,
	}
	c.transport.Protocols.SetHTTP2(true)
	c.transport.Protocols.SetUnencryptedHTTP2(true)
	return nil
}

// frame returns the export as a gRPC message, in memory of its own: net/http may read it after the call.
func (c *caller) frame(e *export) ([]byte, error) {
	message := make([]byte, prefixSize, prefixSize+len(e.header)+e.size)
	message = append(message, e.header...)
	for _, run := range e.runs {
		message = append(message, run...)
	}
	if c.algorithm != compression.None {
		compressor, pooled := c.compressors.Get().(compression.Compressor)
		if !pooled {
			level, err := c.algorithm.Level(nil)
			if err != nil {
				return nil, err
			}
			if compressor, err = compression.NewCompressor(c.algorithm, level, false); err != nil {
				return nil, err
			}
		}
		packed := bytes.NewBuffer([]byte{1, 0, 0, 0, 0})
		compressor.Reset(packed)
		_, err := compressor.Write(message[prefixSize:])
		if err = cmp.Or(err, compressor.Close()); err != nil {
			return nil, err
		}
		c.compressors.Put(compressor)
		message = packed.Bytes()
	}
	binary.BigEndian.PutUint32(message[1:], uint32(len(message)-prefixSize))
	return message, nil
}

func (c *caller) call(ctx context.Context, at int, e *export) deliver.Result {
	message, err := c.frame(e)
	if err != nil {
		return deliver.Failed(err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	target := c.URL[at].Reveal()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.Scheme+"://"+target.Host+e.signal.GRPCPath(), bytes.NewReader(message))
	if err != nil {
		return deliver.Failed(endpoint.WithoutURL(err))
	}
	if request.Header = c.header.Clone(); target.User != nil && !c.Auth.Enabled() {
		password, _ := target.User.Password()
		request.SetBasicAuth(target.User.Username(), password)
	}
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		e.response, err = io.ReadAll(io.LimitReader(response.Body, longestResponse))
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.transport.CloseIdleConnections()
		err = fmt.Errorf("there was no answer within %v (`timeout`)", c.Timeout)
	}
	if err != nil {
		return deliver.Failed(endpoint.WithoutURL(err))
	}
	e.response = c.unframe(e.response)
	return c.judge(response)
}

// unframe returns the message in a response, or nil. A server may compress it as the request was.
func (c *caller) unframe(response []byte) []byte {
	if len(response) < prefixSize {
		return nil
	}
	if response[0] == 0 || c.algorithm == compression.None {
		return response[prefixSize:]
	}
	plain := &bounded{}
	_ = compression.NewDecompressor(c.algorithm, codec.DefaultLimits()).All(response[prefixSize:], plain) // the status still counts
	return plain.data
}

// bounded gathers up to longestResponse bytes.
type bounded struct{ data []byte }

func (b *bounded) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > longestResponse {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED",
	"FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// judge goes by whose fault a status shows, as over HTTP: unless it is the events', they are held.
func (c *caller) judge(response *http.Response) deliver.Result {
	trailer := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, err := strconv.ParseUint(trailer("Grpc-Status"), 10, 8)
	switch {
	case response.StatusCode == http.StatusRequestEntityTooLarge:
		return deliver.Result{Verdict: deliver.TooLarge, Cause: errors.New("the server answered 413")}
	case err != nil || code >= uint64(len(codeNames)):
		return deliver.Failed(fmt.Errorf("the server answered %d without a gRPC status; is `protocol` right?", response.StatusCode))
	case code == 0:
		return deliver.Result{}
	}
	message := trailer("Grpc-Message")
	if decoded, err := url.PathUnescape(message); err == nil {
		message = decoded
	}
	result := deliver.Failed(fmt.Errorf("the collector answered %s: %s", codeNames[code], c.quote([]byte(message))))
	switch result.After = retryDelay(trailer("Grpc-Status-Details-Bin")); codeNames[code] {
	case "INVALID_ARGUMENT", "ALREADY_EXISTS":
		result.Verdict = deliver.Split
	case "RESOURCE_EXHAUSTED":
		// The code is also a rate limit's. Only the words tell the two apart.
		if lower := strings.ToLower(message); result.After == 0 && (strings.Contains(lower, "large") || strings.Contains(lower, "exceeds maximum size")) {
			result.Verdict = deliver.TooLarge
		}
	}
	return result
}

// retryDelay finds the RetryInfo among the details of a google.rpc.Status.
func retryDelay(encoded string) time.Duration {
	status, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	for detail := (otlp.Field{}); len(status) > 0 && err == nil; {
		if status, err = detail.Next(status); detail.Number == 3 && bytes.HasSuffix(otlp.Find(detail.Bytes, 1).Bytes, []byte("google.rpc.RetryInfo")) {
			delay := otlp.Find(otlp.Find(detail.Bytes, 2).Bytes, 1).Bytes
			seconds, nanoseconds := min(otlp.Find(delay, 1).Bits, uint64(longestDelay/time.Second)), min(otlp.Find(delay, 2).Bits, uint64(time.Second))
			return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
		}
	}
	return 0
}
