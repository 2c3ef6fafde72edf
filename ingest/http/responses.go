package http

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// An envelope is the request's id, the status or 0, and then a line "name:value" for each header.
const statusAt, headersAt = 8, 10

var errAnswered = errors.New("no request is waiting for this response")

// responses is the sink of an `http_server`. It copies each response to the request that waits for
// it, so a client that is slow to take one holds up nothing else.
type responses struct {
	timeout  time.Duration
	tooLarge codec.LimitError

	mu       sync.Mutex
	byID     map[uint64]*response
	byOrigin map[*event.Origin]uint64
}

// response belongs to the sink until it is taken out of byID.
type response struct {
	begun    chan struct{}
	envelope []byte
	body     []byte
}

func newResponses(timeout time.Duration, limits codec.Limits) *responses {
	return &responses{
		timeout: timeout, byID: map[uint64]*response{}, byOrigin: map[*event.Origin]uint64{},
		tooLarge: codec.LimitError{What: "the response is larger", Limit: limits.Memory / 2, Unit: "bytes", Setting: "half of " + codec.MemorySetting},
	}
}

func (s *responses) expect(id uint64, origin *event.Origin) *response {
	r := &response{begun: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[id], s.byOrigin[origin] = r, id
	return r
}

func (s *responses) forget(id uint64, origin *event.Origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, id)
	delete(s.byOrigin, origin)
}

// Write implements connector.Sink.
func (s *responses) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		for from, n := 0, p.Len(); from < n; {
			to := p.Run(from)
			if err := s.add(p.Envelope(from), p.Payloads(from, to)); err == nil {
				p.Delivered(from, to)
			} else {
				for i := from; i < to; i++ {
					p.Reject(i, err)
				}
			}
			from = to
		}
	}
	return nil
}

func (s *responses) add(envelope, payloads []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.byID[binary.BigEndian.Uint64(envelope)]
	switch {
	case r == nil:
		return errAnswered
	case len(r.body)+len(payloads) > s.tooLarge.Limit:
		return &s.tooLarge
	case r.envelope == nil:
		r.envelope = append(r.envelope, envelope...)
		close(r.begun)
	}
	r.body = append(r.body, payloads...)
	return nil
}

// relay waits for the flow's response to a request that has been ingested, and sends it.
func (s *responses) relay(x *exchange, id uint64, r *response) *refusal {
	ctx, cancel := x.attended()
	defer cancel()
	if x.stream.Drained(ctx) != nil {
		return unavailable("the events were not delivered")
	}
	undecoded := x.undecoded()
	if undecoded == nil {
		timer := time.NewTimer(s.timeout)
		defer timer.Stop()
		select {
		case <-r.begun:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	s.forget(id, x.origin)
	status := 0
	if r.envelope != nil {
		status = int(binary.BigEndian.Uint16(r.envelope[statusAt:]))
	}
	switch {
	case status != 0:
	case undecoded != nil:
		return undecoded
	case r.envelope == nil && ctx.Err() != nil:
		return unavailable("the agent stopped before the flow made a response")
	case r.envelope == nil:
		return &refusal{http.StatusGatewayTimeout, "the flow made no response in time (`response_timeout`)"}
	case x.r.Method == http.MethodPost:
		status = http.StatusCreated
	case x.r.Method == http.MethodDelete:
		status = http.StatusNoContent
	default:
		status = http.StatusOK
	}
	for line := range strings.Lines(string(r.envelope[headersAt:])) {
		name, content, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		x.w.Header().Add(name, content)
	}
	x.w.Header().Del("Content-Length") // one passed on from elsewhere is that of another encoding
	x.answer(status, "", r.body)
	return nil
}

// addresser makes the head of a response, and picks the codec for its body.
type addresser struct {
	responses *responses
	encoders  *endpoint.Encoders
	encoder   codec.Encoder
}

// Encoder implements connector.EncoderPicker.
func (a *addresser) Encoder() codec.Encoder { return a.encoder }

// Address implements connector.Addresser.
func (a *addresser) Address(dst []byte, _ string, ctx *event.Context, e *event.Event) (_ []byte, err error) {
	meta, _ := e.Meta.Get(serverKind)
	id, _ := meta.Get("request_id")
	if id.Kind() != value.KindInt {
		// A script that replaces the metadata still answers the request in hand.
		a.responses.mu.Lock()
		id = value.Uint(a.responses.byOrigin[ctx.Origin])
		a.responses.mu.Unlock()
	}
	if id.Int() <= 0 {
		return dst, errors.New("the event has no `$http_server.request_id` to answer")
	}
	status, given := meta.Get("response", "status")
	if given && (status.Kind() != value.KindInt || status.Int() < 200 || status.Int() > 599) {
		return dst, errors.New("`$http_server.response.status` must be an integer from 200 to 599")
	}
	code := 0
	if given {
		code = int(status.Int())
	} else if _, described := meta.Get("response"); described {
		code = http.StatusOK
	}
	dst = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(dst, id.Uint()), uint16(code))

	var contentType string
	headers, _ := meta.Get("response", "headers")
	err = endpoint.EachHeader(headers, func(name, content string) {
		if strings.EqualFold(name, "Content-Type") {
			contentType = content
		} else {
			dst = appendHeader(dst, name, content)
		}
	})
	if err != nil {
		return dst, fmt.Errorf("`$http_server.response.headers`: %w", err)
	}
	if a.encoder, contentType, err = a.encoders.Pick(contentType); err != nil {
		return dst, err
	}
	return appendHeader(dst, "Content-Type", contentType), nil
}

func appendHeader(dst []byte, name, content string) []byte {
	return append(append(append(append(dst, name...), ':'), content...), '\n')
}
